"""A report on sweeps: what it says, and in which order."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dsprt_env.support.progress import with_progress
from dsprt_experiments.figures import style
from dsprt_experiments.output.folder import OutputFolder
from dsprt_experiments.report import agent_figures, references, seeds, summary, task_figures
from dsprt_experiments.report.document import (
    Document,
    Folded,
    Gallery,
    Heading,
    Notice,
    Paragraph,
    Part,
    Picture,
)
from dsprt_experiments.report.findings import findings
from dsprt_experiments.report.formats import file_names, write_document
from dsprt_experiments.report.introduction import (
    THE_TASK,
    about_problem,
    about_references,
    about_runs,
    lost_runs,
)
from dsprt_experiments.report.provenance import provenance
from dsprt_experiments.report.ranking import Ranking, rankings_of
from dsprt_experiments.report.results import ReportTask, Results, lost_runs_text
from dsprt_experiments.report.sources import read_results
from dsprt_experiments.report.wording import count, listing, regret_text, steps_text

# Each figure for a paper takes a fifth of a second, so past these sizes they are made on request.
MOST_TASKS_DRAWN, MOST_SEEDS_DRAWN = 10, 6


def write_report(
    folders: Sequence[Path],
    published: bool = False,
    out: Path | None = None,
    all_figures: bool = False,
) -> list[Path]:
    """Write the report on one or more sweeps.

    Args:
        folders: What `dsprt bench` was given as `--out`.
        published: Whether to put the published runs beside these.
        out: The folder to write to. By default, the first of `folders`.
        all_figures: Whether every task and seed gets its figures, however many there are.

    Returns:
        The page, the Markdown file and the LaTeX file. Each table and figure is also in `report/`.

    Raises:
        ValueError: If a folder holds no sweep, or a file that dsprt did not write is in the way.
    """
    outputs = OutputFolder(out or folders[0])
    outputs.check(*file_names())
    return write_document(report_on(read_results(folders, published), all_figures), outputs)


def report_on(results: Results, all_figures: bool = False) -> Document:
    """The whole report, from the answer at its top to the command that repeats it."""
    rankings = rankings_of(results)
    task_pictures = {
        task: _task_pictures(rankings, task, f"task-{index}")
        for index, task in enumerate(results.tasks, 1)
        if all_figures or index <= MOST_TASKS_DRAWN
    }
    opening = _opening_pictures(rankings, task_pictures)
    parts: list[Part] = [
        *(Paragraph(text, "answer") for text in findings(rankings)),
        *lost_runs(results),
        *map(Notice, results.notes),
        Gallery(opening),
        Heading("The task"),
        Paragraph(THE_TASK),
        Paragraph(about_runs(results)),
        *about_references({name for task in results.tasks for name in references.regrets_on(task)}),
    ]
    for ranking in rankings:
        parts += _budget_section(ranking, ranking is rankings[0], opening)
    parts += _task_sections(rankings, task_pictures, opening, all_figures)
    parts += [Heading("How to repeat this"), *provenance(results)]
    return Document(results.name, _subtitle(results), parts)


def _subtitle(results: Results) -> str:
    budgets = sorted(budget for budget in results.budgets if budget)
    sizes = {
        "agent": len(results.entrants),
        "task": len(results.tasks),
        "finished run": len(results.runs),
    }
    pieces = [count(size, noun) for noun, size in sizes.items()]
    return " · ".join(pieces + [f"{listing(map(steps_text, budgets))} steps"] * bool(budgets))


def _opening_pictures(
    rankings: Sequence[Ranking], task_pictures: dict[ReportTask, list[Picture]]
) -> list[Picture]:
    """Those that show the answer: the comparison if there is one, and what an agent learned."""
    first = rankings[0]
    pictures = agent_figures.against_parameter(first.results, first.budget)
    pictures += filter(None, [agent_figures.against_budget(rankings)])
    if not pictures and (len(first.standings) > 1 or (first.standings and first.is_aggregate)):
        pictures.append(agent_figures.standings(first))
    about_a_task = task_pictures.get(first.tasks[0], [])
    return pictures + about_a_task[: len(pictures) % 2 if pictures else 2]


def _budget_section(ranking: Ranking, is_first: bool, shown: Sequence[Picture]) -> Iterator[Part]:
    results, budget = ranking.results, ranking.budget
    yield Heading(f"Results {ranking.when}")
    others = [task for task in results.tasks_at(budget) if task not in ranking.tasks]
    unshared, unscored = ([t.name for t in others if bool(t.gain) is has] for has in (True, False))
    if others:
        yield Paragraph(
            f"The agents are compared on {listing(task.name for task in ranking.tasks)}."
            + f" Not all of them ran {listing(unshared)}." * bool(unshared)
            + f" There is no score on {listing(unscored)}." * bool(unscored)
        )
    yield (
        summary.overall(ranking)
        if ranking.is_aggregate
        else summary.on_one_task(ranking, "ranking")
    )
    pictures = [] if is_first else agent_figures.against_parameter(results, budget)
    if is_first and len(ranking.standings) > 1:
        if all(not each.name.startswith("standings") for each in shown):
            pictures.append(agent_figures.standings(ranking))
        if ranking.is_aggregate:
            pictures.append(agent_figures.profile(ranking))
    if pictures:
        yield Gallery(pictures)
    if ranking.is_aggregate or others:
        yield summary.by_task(ranking)
    yield from filter(None, [summary.improvement(ranking)])
    if drawn := summary.stochastic(ranking):
        yield Folded("With actions drawn at random", "the stochastic policies", [drawn])


def _on_task(rankings: Sequence[Ranking], task: ReportTask) -> list[Ranking]:
    results = rankings[0].results
    return [
        Ranking(results, each.budget, [task])
        for each in rankings
        if results.on_task(task, each.budget)
    ]


def _task_pictures(rankings: Sequence[Ranking], task: ReportTask, stem: str) -> list[Picture]:
    ranking = _on_task(rankings, task)[0]
    pictures = [
        task_figures.thresholds(ranking, f"{stem}-thresholds"),
        task_figures.learning(ranking, f"{stem}-learning"),
    ]
    if len(ranking.results.tasks) == 1 and len(ranking.standings) > 1:
        pictures.append(task_figures.learning(ranking, f"{stem}-learning-cpu", "cpu_seconds"))
    return [each for each in pictures if each]


def _task_sections(
    rankings: Sequence[Ranking],
    task_pictures: dict[ReportTask, list[Picture]],
    shown: Sequence[Picture],
    all_figures: bool,
) -> Iterator[Part]:
    results = rankings[0].results
    yield Heading("Task by task" if len(results.tasks) > 1 else "Seed by seed")
    yield Paragraph(seeds.HOW_TO_READ)
    drawable = sum(bool(run.thresholds) for run in results.runs)
    draws_seeds = all_figures or drawable <= MOST_SEEDS_DRAWN
    if not draws_seeds or len(task_pictures) < len(results.tasks):
        remark = "dsprt report --all-figures also writes each task and seed as PDF and SVG."
        yield Paragraph(remark, "note")
    for index, task in enumerate(with_progress(results.tasks, "describing the tasks"), 1):
        pictures = [each for each in task_pictures.get(task, []) if each not in shown]
        yield from _task_section(rankings, task, f"task-{index}", pictures, draws_seeds)


def _task_section(
    rankings: Sequence[Ranking],
    task: ReportTask,
    stem: str,
    pictures: Sequence[Picture],
    draws_seeds: bool,
) -> Iterator[Part]:
    on_task, results = _on_task(rankings, task), rankings[0].results
    yield Heading(task.name, 3)
    if task.problem:
        yield Paragraph(about_problem(task.problem), "note")
    if pictures:
        yield Gallery(pictures)
    if all(each.tasks != [task] for each in rankings if each.budget == on_task[0].budget):
        yield summary.on_one_task(on_task[0], stem)
    for ranking in on_task:
        by_entrant = results.on_task(task, ranking.budget)
        for entrant in ranking.entrants:
            if entrant not in by_entrant or entrant not in results.own:
                continue
            attempts, index = by_entrant[entrant], results.colour(entrant)
            facts = [ranking.when]
            facts += [f"regret {regret_text(attempts.median)}"] if attempts.runs else []
            facts += [lost_runs_text([attempts]) or count(len(attempts.runs), "seed")]
            name = f"{stem}-agent-{index + 1}-{ranking.stem}" if draws_seeds else None
            cards = seeds.seed_cards(attempts, style.colour(index), name)
            is_open = len(results.runs) <= MOST_SEEDS_DRAWN
            yield Folded(entrant.name, " · ".join(facts), [cards], style.colour(index), is_open)
