"""The best constant thresholds, with or without a cut-off time, by branch and bound.

A rule's loss changes only when a threshold passes a belief that episodes can have, so the rules
form a finite grid: how many of those beliefs to wait at below ½, how many above, and the cut-off.
A box of that grid has a lower bound: backward induction that must wait where all of its rules
wait, must stop where all stop, and is free elsewhere. Boxes are split, best bound first, until
none can beat the best rule found.

Only beliefs at which the oracle waits at some time are candidates. At any other, stopping beats
every way of going on, so narrowing a rule to them never makes it worse.
"""

import heapq
import itertools
import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsprt_baselines.optimum.horizon import TooLargeError
from dsprt_baselines.optimum.induction import HIGH, LOW
from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.rules.lattice import Lattice, LogOddsRange
from dsprt_env import Problem
from dsprt_env.model.formulas import belief_of
from dsprt_env.support.arrays import Floats, Ints
from dsprt_env.support.progress import progress_bar, with_progress

MAX_SEARCHED_STATES = 20_000_000
MAX_UPDATES = 1e10  # of states, in one search
_TOLERANCE = 1e-13
_STATES_AT_A_TIME = 2**20
_CERTAIN = 50  # log-odds beyond which beliefs are not told apart
_TIME_WEIGHT = 8  # a free cut-off loosens the bound far more than free thresholds do
_SPLITS_PER_TRIAL = 16  # rules from inside boxes matter only if the search has to end early


class Box(NamedTuple):
    """Some rules: the range of beliefs waited at on each side of ½, and of the cut-off time."""

    least_below: int
    most_below: int
    least_above: int
    most_above: int
    earliest: int
    latest: int

    @property
    def middle(self) -> "Box":
        """A box of one rule."""
        below = (self.least_below + self.most_below) // 2
        above = (self.least_above + self.most_above) // 2
        time = (self.earliest + self.latest) // 2
        return Box(below, below, above, above, time, time)


class RuleSearch:
    def __init__(self, problem: Problem) -> None:
        self._lattice = lattice = Lattice(problem)
        self._unscaled = np.ones(lattice.horizon)
        time = np.arange(lattice.horizon + 1)
        low, high = solve(problem).table(0).bands[: len(time), [LOW, HIGH]].T
        lowest = lattice.log_odds(time, low)[low < high].min(initial=0.0) - 1e-9
        highest = lattice.log_odds(time, high - 1)[low < high].max(initial=0.0) + 1e-9
        # The candidates and their successors are all that a rule's episodes can come to.
        first, self._states_before = _rows_between(
            lattice, lowest + lattice.per_down, highest + lattice.per_up
        )
        levels = _distinct_log_odds(lattice, first, self._states_before)
        self._centre = int(np.searchsorted(levels, 0.0))
        self._below = self._centre - int(np.searchsorted(levels, lowest))
        self._above = int(np.searchsorted(levels, highest)) - self._centre
        self._levels = np.concatenate([[-_CERTAIN - 1], levels, [_CERTAIN + 1]])

    def constant(self) -> tuple[float, float]:
        """The best lower and upper thresholds."""
        return self._thresholds(self._uncut)

    def with_cutoff(self) -> tuple[float, float, int | None]:
        """The best thresholds and cut-off time. The time is None if no cut-off helps."""
        best = self._cut
        return *self._thresholds(best), best.latest if best.latest < self._lattice.horizon else None

    @cached_property
    def _uncut(self) -> Box:
        end = self._lattice.horizon
        return self._best(Box(0, self._below, 0, self._above, end, end))

    @cached_property
    def _cut(self) -> Box:
        whole = Box(0, self._below, 0, self._above, 0, self._lattice.horizon)
        return self._best(whole, self._uncut)

    def _thresholds(self, rule: Box) -> tuple[float, float]:
        """The beliefs midway between the last level that waits and the first that stops."""
        edges = self._centre - rule.most_below, self._centre + rule.most_above
        lower, upper = (float(belief_of(self._levels[at : at + 2]).mean()) for at in edges)
        return lower, upper

    def _interval(self, below: int, above: int) -> LogOddsRange:
        """The log-odds that take in so many levels on each side of ½."""
        lower, upper, level = self._centre - below, self._centre + above, self._levels.item
        return (level(lower) + level(lower + 1)) / 2, (level(upper) + level(upper + 1)) / 2

    def _bound(self, box: Box) -> float:
        """No rule in the box has a lower loss. For a box of one rule, this is its loss."""
        self._updates += self._states_before.item(box.latest)
        may_wait = self._interval(box.most_below, box.most_above)
        must_wait = self._interval(box.least_below, box.least_above)
        scales = self._unscaled[: box.latest]
        return self._lattice.least_loss(scales, may_wait, must_wait, box.earliest)

    def _best(self, whole: Box, rival: Box | None = None) -> Box:
        self._updates = 0
        best = rival or whole.middle
        best_loss = self._bound(best)
        boxes = [(self._bound(whole), whole)]
        with progress_bar("tuning a rule") as show:
            for splits in itertools.count():
                bound, box = heapq.heappop(boxes)
                if bound >= best_loss - _TOLERANCE:
                    break
                if box == box.middle:  # one rule, and no box can beat it
                    return box
                if splits % _SPLITS_PER_TRIAL == 0:
                    if (loss := self._bound(box.middle)) < best_loss - _TOLERANCE:
                        best, best_loss = box.middle, loss
                    show(self._updates / MAX_UPDATES)
                if self._updates > MAX_UPDATES:
                    gap = f"{1.05 * (best_loss - bound):.2g}"  # never rounded down
                    warnings.warn(
                        f"the tuned rule's loss is only within {gap} of the best", stacklevel=1
                    )
                    break
                for half in self._halves(box):
                    heapq.heappush(boxes, (self._bound(half), half))
        return best

    def _halves(self, box: Box) -> tuple[Box, Box]:
        """Split along the side that is longest for its size."""
        middle = box.middle
        below = (box.most_below - box.least_below) / (self._below + 1)
        above = (box.most_above - box.least_above) / (self._above + 1)
        time = _TIME_WEIGHT * (box.latest - box.earliest) / (box.latest + 1)
        if below >= max(above, time):
            at = middle.most_below
            return box._replace(most_below=at), box._replace(least_below=at + 1)
        if above >= time:
            at = middle.most_above
            return box._replace(most_above=at), box._replace(least_above=at + 1)
        return box._replace(latest=middle.latest), box._replace(earliest=middle.latest + 1)


def _rows_between(lattice: Lattice, lowest: float, highest: float) -> tuple[Ints, Ints]:
    """The states that cover these log-odds: each time's fewest ups, and how many came before."""
    time = np.arange(lattice.horizon + 1)
    without_ups = lattice.log_odds(time, 0)
    first = np.floor((lowest - without_ups) / lattice.spacing).clip(0, time).astype(np.int64)
    last = np.ceil((highest - without_ups) / lattice.spacing).clip(0, time).astype(np.int64)
    states_before = np.append(0, np.cumsum(last - first + 1))
    if states_before[-1] > MAX_SEARCHED_STATES:
        raise TooLargeError(
            f"tuning thresholds exactly needs more than {MAX_SEARCHED_STATES:,} states"
        )
    return first, states_before


def _distinct_log_odds(lattice: Lattice, first: Ints, states_before: Ints) -> Floats:
    """The levels: those states' log-odds in order. Ones that differ only by rounding count once."""
    parts, count = [], states_before[-1]
    # All the states at once would take gigabytes.
    for start in with_progress(range(0, count, _STATES_AT_A_TIME), "preparing to tune a rule"):
        state = np.arange(start, min(start + _STATES_AT_A_TIME, count))
        time = np.searchsorted(states_before, state, "right") - 1
        log_odds = lattice.log_odds(time, state - states_before[time] + first[time])
        parts.append(np.unique(log_odds.clip(-_CERTAIN, _CERTAIN)))
    ordered = np.concatenate(parts)
    ordered.sort()
    return np.asarray(ordered[np.append(True, np.diff(ordered) > 1e-10)])
