"""The report's tables. Each holds the runs of one budget."""

from collections.abc import Sequence
from dataclasses import replace

from dsprt_env.support.progress import with_progress
from dsprt_experiments.output.tables import NOTHING, Cell, TextTable
from dsprt_experiments.report import references
from dsprt_experiments.report.cells import (
    EMPTY,
    chance_cell,
    median_cell,
    name_cell,
    regret_cell,
    score_cell,
    seconds_cell,
    spread_cell,
    steps_cell,
    with_best,
)
from dsprt_experiments.report.ranking import Ranking, Standing, chance_against, duel
from dsprt_experiments.report.results import Attempts, Entrant, ReportTask, lost_runs_text
from dsprt_experiments.report.wording import (
    listing,
    regret_text,
    score_text,
)

_MOST_COMPARED = 6  # columns of the probability of improvement
_SIMULATED = "≈ marks a figure that was estimated from simulated episodes."
_FAILED = "A failed run counts as choosing at once, or as the agent's worst seed if that is worse."


def overall(ranking: Ranking) -> TextTable:
    """The interquartile mean of the score, for a ranking over several tasks."""
    standings = {each.entrant: each for each in ranking.standings}
    rows = []
    for entrant in ranking.entrants:
        attempts = list(entrant.attempts[ranking.budget].values())
        score, shared = EMPTY, attempts
        if standing := standings.get(entrant):
            score, shared = score_cell(standing, ranking.is_best(standing)), standing.attempts
        elif any(each.runs for each in attempts):
            score = Cell(NOTHING, spread="not run on all of these tasks")
        runs = [run for each in shared for run in each.runs]
        name = name_cell(ranking, entrant, lost_runs_text(attempts))
        rows.append(
            [name, score, Cell(str(len(runs)), len(runs)), steps_cell(runs), seconds_cell(runs)]
        )
    for reference, shortfall in ranking.references:
        rows.append(
            [Cell(reference.name), Cell(score_text(1 - shortfall), 1 - shortfall), *[EMPTY] * 3]
        )
    spread = " with its 95% interval" if any(s.shortfall.bounds for s in standings.values()) else ""
    caption = (
        f"The score is the interquartile mean{spread}: the mean of the runs on "
        f"{listing(task.name for task in ranking.tasks)}, without the best and worst quarter. "
        "Steps and CPU seconds are the medians of a run."
    )
    if spread and any(len(each.regrets) <= 3 for s in ranking.standings for each in s.attempts):
        caption += " With three seeds or fewer, as here, an interval tends to be too narrow."
    header = "agent", "score", "runs", "steps", "CPU s"
    return _table(ranking, f"Score {ranking.when}", header, rows, caption, "score")


def on_one_task(ranking: Ranking, name: str = "regret") -> TextTable:
    """Everything about the agents on a ranking's only task."""
    (task,) = ranking.tasks
    on_task = ranking.results.on_task(task, ranking.budget)
    entrants = [entrant for entrant in ranking.entrants if entrant in on_task]
    rows = [_row_on_task(ranking, entrant, on_task[entrant]) for entrant in entrants]
    for reference, value in ranking.references:
        regret = Cell(regret_text(value), value)
        rows.append([Cell(reference.name), regret, *_score_on_task(task, value), *[EMPTY] * 4])
    score = ["score"] if task.gain else []
    header = ["agent", "regret", *score, "threshold error", "seeds", "steps", "CPU s"]
    caption = (
        f"{_about_seeds(list(on_task.values()))} The threshold error is the mean distance, in "
        "belief, from the optimal thresholds."
    )
    title = f"Regret on {task.name} {ranking.when}"
    return _table(ranking, title, header, rows, caption, name, entrants)


def by_task(ranking: Ranking) -> TextTable:
    """Each agent's regret on each task, beside the references'."""
    results, budget = ranking.results, ranking.budget
    tasks, entrants = results.tasks_at(budget), ranking.entrants
    columns = []
    everything: list[Attempts] = []
    for task in tasks:
        on_task = results.on_task(task, budget)
        everything += on_task.values()
        cells = [regret_cell(on_task[e]) if e in on_task else EMPTY for e in entrants]
        columns.append(with_best(cells, entrants) if budget else cells)
    rows = [
        [name_cell(ranking, entrant, "", with_steps=not budget), *cells]
        for entrant, *cells in zip(entrants, *columns, strict=True)
    ]
    known = [references.regrets_on(task) for task in tasks]
    names = [each.name for each, _ in ranking.references] + [n for each in known for n in each]
    for name in dict.fromkeys(names):
        cells = [
            Cell(regret_text(each[name]), each[name]) if name in each else EMPTY for each in known
        ]
        rows.append([Cell(name), *cells])
    header = ["agent", *(task.name for task in tasks)]
    title = f"Regret on each task {ranking.when}"
    return _table(ranking, title, header, rows, _about_seeds(everything), "regret")


def stochastic(ranking: Ranking) -> TextTable | None:
    """The regret of the policies that have probabilities, when their actions are drawn."""
    tasks, rows, groups = ranking.results.tasks_at(ranking.budget), [], []
    for entrant in ranking.entrants:
        own, cells = entrant.attempts[ranking.budget], []
        for task in tasks:
            drawn = (
                [run.stochastic for run in own[task].runs if run.stochastic] if task in own else []
            )
            regrets = [each.regret for each in drawn]
            cell = spread_cell(regrets, any(each.episodes for each in drawn)) if drawn else EMPTY
            cells.append(
                replace(cell, warning=lost_runs_text([own[task]])) if task in own else cell
            )
        if any(cell.value is not None for cell in cells):
            rows.append([name_cell(ranking, entrant, "", with_steps=not ranking.budget), *cells])
            groups.append(entrant.track)
    caption = (
        "All other figures are those of the greedy policy, which takes its likeliest action. Here "
        "the same policy draws its actions by their probabilities. Medians of the finished seeds."
    ) + f" {_SIMULATED}" * any(cell.simulated for row in rows for cell in row)
    title = f"Regret of the stochastic policy {ranking.when}"
    header = ["agent", *(task.name for task in tasks)]
    name = f"stochastic-{ranking.stem}"
    return (
        TextTable(title, header, rows, groups=groups, caption=caption, name=name) if rows else None
    )


def improvement(ranking: Ranking) -> TextTable | None:
    """The probability that each of the report's own agents beats each other one."""
    ours = ranking.own[:_MOST_COMPARED]
    if not ours or len(ranking.standings) < 2:
        return None
    rows: list[tuple[str, list[Cell]]] = [
        (theirs.entrant.track, _row_against(ranking, ours, theirs))
        for theirs in with_progress(ranking.standings, "comparing agents")
        if ours != [theirs]
    ]
    for reference, _ in ranking.best_rules:
        chances = [chance_cell(chance_against(each, reference), best=False) for each in ours]
        rows.append((references.HEADING, [Cell(reference.name), *chances]))
    where = "a random one of the tasks" if ranking.is_aggregate else ranking.tasks[0].name
    spread = ", with its 95% interval" * any(cell.bounds for _, row in rows for cell in row)
    caption = (
        f"The chance that a run of the column's agent beats one of the row's on {where}{spread}. "
    ) + (
        "Bold marks a lead over another agent that holds."
        if ranking.budget
        else "The agents may have trained for very different numbers of steps."
    )
    return TextTable(
        f"Probability of improvement {ranking.when}",
        ["against", *(each.entrant.name for each in ours)],
        [row for _, row in rows],
        groups=[group for group, _ in rows],
        caption=caption,
        name=f"improvement-{ranking.stem}",
    )


def _table(
    ranking: Ranking,
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    caption: str,
    name: str,
    entrants: Sequence[Entrant] | None = None,
) -> TextTable:
    """The agents' rows and then the references', with a caption that explains the marks used."""
    entrants = ranking.entrants if entrants is None else entrants
    groups = [
        *(each.track for each in entrants),
        *[references.HEADING] * (len(rows) - len(entrants)),
    ]
    cells = [cell for row in rows for cell in row]
    remarks = {
        "Bold marks the best of each track.": any(cell.best for cell in cells),
        _SIMULATED: any(cell.simulated for cell in cells),
        _FAILED: any("failed" in cell.warning for cell in cells),
        "The references know the model.": len(rows) > len(entrants),
        "These runs are not ranked.": not ranking.budget,
    }
    caption = " ".join([caption, *(remark for remark, applies in remarks.items() if applies)])
    return TextTable(
        title, header, rows, groups=groups, caption=caption, name=f"{name}-{ranking.stem}"
    )


def _row_on_task(ranking: Ranking, entrant: Entrant, attempts: Attempts) -> list[Cell]:
    best = any(each.entrant is entrant and ranking.is_best(each) for each in ranking.standings)
    regret, runs = replace(regret_cell(attempts), best=best, warning=""), attempts.runs
    return [
        name_cell(ranking, entrant, lost_runs_text([attempts])),
        regret,
        *_score_on_task(attempts.task, regret.value),
        median_cell([run.greedy.threshold_error for run in runs], "{:.3f}".format),
        Cell(str(len(runs)), len(runs)),
        steps_cell(runs),
        seconds_cell(runs),
    ]


def _row_against(ranking: Ranking, ours: Sequence[Standing], theirs: Standing) -> list[Cell]:
    """The name of `theirs`, and the chance that each of `ours` beats it."""
    lost = lost_runs_text(theirs.attempts)
    row = [name_cell(ranking, theirs.entrant, lost, with_steps=not ranking.budget)]
    for each in ours:
        if each is theirs:
            row.append(EMPTY)
        else:
            found = duel(each, theirs)
            row.append(chance_cell(found.chance, best=bool(ranking.budget) and found.lead_holds))
    return row


def _score_on_task(task: ReportTask, regret: float | None) -> list[Cell]:
    """One cell, or none if the task has no score."""
    if task.gain is None:
        return []
    if regret is None:
        return [EMPTY]
    score = 1 - regret / task.gain
    return [Cell(score_text(score), score)]


def _about_seeds(attempts: Sequence[Attempts]) -> str:
    if all(len(each.regrets) < 2 for each in attempts):
        return "Each figure is that of one seed."
    return "Figures are medians over the seeds, and under a regret is its range."
