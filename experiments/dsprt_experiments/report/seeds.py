"""Each seed alone: its verdict, where it waits, and where it loses.

A page may hold a thousand seeds, far more than matplotlib can draw in seconds, so on the page
each is a few SVG paths. Its figure for a paper is matplotlib's, and is made on request.
"""

import math
from functools import lru_cache, partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dsprt_baselines import Thresholds
from dsprt_env import Problem
from dsprt_experiments.bench.runs import Run
from dsprt_experiments.figures import belief_plots, extent, style
from dsprt_experiments.figures.regret_cells import Mistake, RegretCells
from dsprt_experiments.report.document import Picture, SeedCard, SeedCards, SeedFrame
from dsprt_experiments.report.results import Attempts
from dsprt_experiments.report.task_figures import about_gaps
from dsprt_experiments.report.wording import regret_text

WIDTH, HEIGHT = 440, 260
HOW_TO_READ = (
    "Open an agent to see each seed alone. The first picture shows in colour where it waits, over "
    "the optimal region in grey. The second shows where it loses: ● where it stops too early, "
    "□ where it waits too long, and × where it chooses the less likely hypothesis. A mark's area "
    "is in proportion to its share of that seed's regret."
)
_MOST_STRETCHES, _MOST_MARKS = 300, 90
_LARGEST_RADIUS = 12


def seed_cards(attempts: Attempts, colour: str, stem: str | None) -> SeedCards:
    """A card for each seed. With a `stem` for its file's name, each gets a figure too."""
    problem = attempts.task.problem
    found = {
        run.spec.seed: run.thresholds.restored(run.spec.problem)
        for run in attempts.runs
        if run.thresholds
    }
    until = extent.time_shown(problem, found.values()) if problem and found else 0
    cards = {
        run.seed: SeedCard(
            f"Seed {run.seed}", f"failed: {run.cause}" if run.cause else "has not finished."
        )
        for run in attempts.missing
    }
    for run in attempts.runs:
        cards[run.spec.seed] = _card(run, found.get(run.spec.seed), until, colour, stem)
    frame = _frame(problem, until) if problem and found else None
    return SeedCards(colour, frame, [cards[seed] for seed in sorted(cards)])


def _card(
    run: Run, thresholds: Thresholds | None, until: int, colour: str, stem: str | None
) -> SeedCard:
    seed, scores = run.spec.seed, run.greedy
    regret = regret_text(scores.regret)
    if scores.episodes:
        regret = f"about {regret}"
    if scores.regret_interval:
        regret += f" (95% interval {' to '.join(map(regret_text, scores.regret_interval))})"
    title, text = f"Seed {seed}", f"has a regret of {regret}. It {scores.verdict}."
    if thresholds is None:
        return SeedCard(title, text)
    cells = RegretCells.from_rows(run.regret_cells)
    draw = partial(_figure, thresholds, cells, colour)
    picture = Picture(f"{stem}-seed-{seed}", str(run.spec), "", draw) if stem else None
    text += about_gaps(thresholds)
    return SeedCard(title, text, _region(thresholds, until), _marks(cells, until), picture)


@lru_cache(maxsize=64)
def _frame(problem: Problem, until: int) -> SeedFrame:
    times, lower, upper = extent.optimal_thresholds(problem, until)
    x = np.concatenate([times, times[::-1]]) * WIDTH / until
    y = (1 - np.concatenate([upper, lower[::-1]])) * HEIGHT
    outline = "M" + " ".join(f"{a:.0f} {b:.1f}" for a, b in zip(x, y, strict=True))
    ticks = [int(t) for t in MaxNLocator(4, integer=True).tick_values(0, until) if t <= until]
    return SeedFrame(outline, [(round(time * WIDTH / until), time) for time in ticks])


def _region(thresholds: Thresholds, until: int) -> str:
    """A bar for each stretch of beliefs in which the policy waits."""
    times = thresholds.time[(thresholds.reach > extent.SELDOM) & (thresholds.time <= until)]
    in_view = len(extent.stretches_at(thresholds.stretches, times).time)
    stride = max(math.ceil(in_view / _MOST_STRETCHES), 1)
    time, low, high = extent.stretches_at(thresholds.stretches, times[::stride])
    half = stride * (times[1] - times[0] if len(times) > 1 else 1) / 2
    left, right = (np.rint(np.clip((time + side) / until, 0, 1) * WIDTH) for side in (-half, half))
    top, bottom = (np.rint((1 - belief) * HEIGHT) for belief in (high, low))
    bars = np.column_stack([left, top, right - left, np.maximum(bottom - top, 1)]).astype(int)
    return "".join(f"M{x} {y}h{wide}v{tall}h-{wide}" for x, y, wide, tall in bars.tolist())


def _marks(cells: RegretCells, until: int) -> list[str]:
    """One path for each kind of mistake. Those past the last time shown are drawn at its edge."""
    cells = cells._replace(time=np.minimum(cells.time, until))
    for bins in (40, 20, 10):
        cells = cells.gathered(bins, bins)
        radii = _LARGEST_RADIUS * np.sqrt(cells.shares)
        if np.count_nonzero(radii >= 1) <= _MOST_MARKS:
            break
    x, y, radii = cells.time * WIDTH / until, (1 - cells.belief) * HEIGHT, radii.round(1)
    marks = np.column_stack([x, y, radii])
    return [
        "".join(
            _mark(kind, *mark) for mark in marks[(cells.mistake == kind) & (radii >= 1)].tolist()
        )
        for kind in Mistake
    ]


def _mark(mistake: Mistake, x: float, y: float, radius: float) -> str:
    """A disc, a square or a cross."""
    if mistake is Mistake.TOO_EARLY:
        return f"M{x - radius:.0f} {y:.0f}a{radius:g} {radius:g} 0 1 0 0-.1"
    side = round(radius * math.sqrt(math.pi))  # of a square as large as that disc
    corner = f"M{x - side / 2:.0f} {y - side / 2:.0f}"
    if mistake is Mistake.TOO_LATE:
        return f"{corner}h{side}v{side}h-{side}z"
    return f"{corner}l{side} {side}m0-{side}l-{side} {side}"


def _figure(thresholds: Thresholds, cells: RegretCells, colour: str) -> Figure:
    figure, (waits, loses) = style.panels(1, 2, (4.8, 3.6))
    belief_plots.plot_waiting_region(waits, thresholds, "Where it waits", colour=colour)
    belief_plots.plot_regret_cells(loses, thresholds.problem, cells, "Where it loses", colour)
    return figure
