"""The figures about one task."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from dsprt_baselines import Thresholds
from dsprt_experiments import plots
from dsprt_experiments.bench.runs import Run
from dsprt_experiments.figures import style
from dsprt_experiments.report import references
from dsprt_experiments.report.agent_figures import drawn_entrants, legend_name
from dsprt_experiments.report.document import Picture
from dsprt_experiments.report.ranking import Ranking
from dsprt_experiments.report.sheets import finished, sheet
from dsprt_experiments.report.wording import count

_MOST_SEEDS_DRAWN = 10
BELIEF = (
    "The belief is the chance of hypothesis 1, given the samples so far. The optimal policy waits "
    "in the grey region between its two thresholds, and chooses outside it."
)


def learning(
    ranking: Ranking, name: str, x: Literal["steps", "cpu_seconds"] = "steps"
) -> Picture | None:
    """The learning curves on a ranking's only task, or None if no run kept one."""
    results = ranking.results
    curves = {
        each.entrant: found
        for each in ranking.standings
        if (found := [run.curve for run in each.attempts[0].runs if run.curve])
    }
    if not (entrants := drawn_entrants(results, list(curves))):
        return None
    ax = plots.plot_learning_curves(
        sheet(),
        {legend_name(entrant): curves[entrant] for entrant in entrants},
        references.levels(ranking.tasks[0]),
        x,
        colours=[results.colour(entrant) for entrant in entrants],
    )
    on_task = results.on_task(ranking.tasks[0], ranking.budget)
    has_all = all(len(curves[entrant]) == len(on_task[entrant].runs) for entrant in entrants)
    caption = f"The regret during training, in the runs that end {ranking.when}." + (
        f" Lines are medians over {'' if has_all else 'some of '}the finished seeds, and bands "
        "their range." * any(len(curves[entrant]) > 1 for entrant in entrants)
    )
    title = f"Learning on {ranking.tasks[0].name}" + ", by CPU time" * (x == "cpu_seconds")
    return Picture(name, title, caption, finished(ax))


def thresholds(ranking: Ranking, name: str) -> Picture | None:
    """What the first agent of a one-task ranking learned, of those whose runs kept thresholds."""
    best = next((each for each in ranking.standings if each.attempts[0].runs[0].thresholds), None)
    if best is None:
        return None
    runs = [run for run in best.attempts[0].runs if run.thresholds][:_MOST_SEEDS_DRAWN]
    colour = ranking.results.colour(best.entrant)
    problem, agent = runs[0].spec.problem, best.entrant.name
    seeds = [run.thresholds.restored(problem) for run in runs if run.thresholds]
    split = sum(float(each.reach[each.shape == "split"].sum()) for each in seeds)
    ax = sheet()
    if split < 0.2 * sum(float(each.reach.sum()) for each in seeds) or any(map(about_gaps, seeds)):
        plots.plot_thresholds(ax, problem, {legend_name(best.entrant): seeds}, first_colour=colour)
        which = (
            "one seed"
            if len(seeds) == 1
            else f"{count(len(seeds), 'seed')}, each with its own pair"
        )
        caption = f"The coloured lines are the thresholds of {agent} {ranking.when}: {which}."
        caption += about_shading(seeds, with_bands=len(seeds) == 1)
    else:  # two lines a seed cannot show a region that is in pieces
        middle = sorted(range(len(runs)), key=lambda i: runs[i].greedy.regret)[len(runs) // 2]
        plots.plot_waiting_region(ax, seeds[middle], colour=style.colour(colour))
        caption = (
            f"The coloured region is where {agent} waits {ranking.when}, with "
            f"{_which_seed(runs[middle], len(runs))}."
        )
    title = f"What {agent} learned on {ranking.tasks[0].name}"
    return Picture(name, title, f"{BELIEF} {caption}", finished(ax))


def about_shading(found: Sequence[Thresholds], with_bands: bool = True) -> str:
    """The end of a caption for `plot_thresholds`."""
    fitted = with_bands and any(each.lower_band is not None for each in found)
    split = any(len(each.split_stretches) for each in found)
    gaps = "".join(dict.fromkeys(map(about_gaps, found)))
    return " Bands are 95% intervals." * fitted + " Bars show a region in pieces." * split + gaps


def about_gaps(found: Thresholds) -> str:
    """The end of a caption, if a picture of the waiting region would be blank where it waits."""
    if np.any(found.shape[found.reach > 0.05] == "unknown"):
        return " Where nothing is drawn, the episodes may not show the thresholds."
    if len(found.split_times) and not len(found.split_stretches):
        return " This older run did not keep its region at times when that was in pieces."
    return ""


def _which_seed(run: Run, among: int) -> str:
    return f"seed {run.spec.seed}" + f", the middle one of {among} by regret" * (among > 1)
