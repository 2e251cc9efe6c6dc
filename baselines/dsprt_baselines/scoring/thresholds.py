"""A policy's waiting region over time, and its distance from the optimal one."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.scoring.visits import optimal_stops
from dsprt_env import Problem
from dsprt_env.support.arrays import Array, Bools, Floats, Ints


def sampled_times(problem: Problem, steps: int) -> Ints:
    """All times below `steps` or, if optimal thresholds there would take long, an even sample."""
    stride = -(-steps // solve(problem).affordable_times)
    return np.arange(0, steps, stride | 1)  # odd, as the lattice alternates


def runs_of_waiting(time: Ints, waits: Bools) -> tuple[Ints, Ints]:
    """For points in order of time and then belief: the first and last of each run that waits."""
    continues = waits[1:] & waits[:-1] & (time[1:] == time[:-1])
    opens, closes = waits & ~np.append(False, continues), waits & ~np.append(continues, False)
    return np.flatnonzero(opens), np.flatnonzero(closes)


@dataclass(frozen=True, eq=False)
class Thresholds:
    """The beliefs between which a policy waits, at each of `time`.

    `shape` says what the waiting region is at each time:
    - "interval": `lower` and `upper` are its ends. One is NaN if nothing shows where it is.
    - "empty": the policy stops at every belief. Both thresholds are ½.
    - "split": episodes stop at a belief between two at which others wait. Both are NaN, and
      `stretches` has the parts.
    - "unknown": nothing shows either threshold. Both are NaN.

    Attributes:
        time: The times that episodes reach, or an even sample of very many.
        lower: The belief at or below which the policy stops, at each time.
        upper: The belief at or above which it stops.
        shape: See above.
        reach: The chance that an episode is still running at each time.
        stops_low: The chance that it stops there at a belief below ½.
        stops_high: The same above ½.
        lower_band: If the thresholds were fitted to stops, the two edges of a 95% band by time.
        upper_band: The same for `upper`.
    """

    problem: Problem
    time: Ints
    lower: Floats
    upper: Floats
    shape: Array
    reach: Floats
    stops_low: Floats
    stops_high: Floats
    split_stretches: Floats = field(default_factory=lambda: np.empty((0, 3)))  # see `stretches`
    lower_band: Floats | None = None
    upper_band: Floats | None = None

    @property
    def stretches(self) -> Floats:
        """Rows of time, lowest and highest belief: one for each stretch where the policy waits."""
        ends = np.nan_to_num(self.lower, nan=0.0), np.nan_to_num(self.upper, nan=1.0)
        whole = np.column_stack([self.time, *ends])[self.shape == "interval"]
        rows = np.vstack([whole, self.split_stretches])
        return np.asarray(rows[np.argsort(rows[:, 0], kind="stable")])

    @property
    def split_times(self) -> Ints:
        return np.asarray(self.time[self.shape == "split"])

    @property
    def note(self) -> str | None:
        """Says so if the waiting region is not one interval."""
        times = self.split_times
        if not len(times):
            return None
        when = (
            f"t = {times[0]}"
            if len(times) == 1
            else f"{len(times)} times from t = {times[0]} to {times[-1]}"
        )
        return f"the waiting region is not one interval at {when}"

    @cached_property
    def error(self) -> float | None:
        """The mean distance in belief from the optimal thresholds, or None if none is known.

        Each threshold at each time is weighted by the chance that this policy stops there plus the
        chance that the optimal one does. A split region counts with its worst edge on each side,
        and never for less than the mean of the other times. Of very many times, an even sample
        is used.
        """
        best = optimal_stops(self.problem)
        best = np.pad(best, [(0, 0), (0, max(int(self.time[-1]) + 1 - best.shape[1], 0))])
        weights = best[:, self.time] + [self.stops_low, self.stops_high]
        own, split = np.array([self.lower, self.upper]), self.shape == "split"
        if self.lower_band is None:
            # A probed threshold is NaN where the policy waits even after all ones or all zeros.
            # It is then at least as far out as the belief that those give.
            ones = np.outer([0, 1], self.time)
            farthest = np.sort(self.problem.belief(self.time, ones), axis=0)
            own = np.where(np.isnan(own) & (self.shape == "interval"), farthest, own)
        weights[np.isnan(own) & ~split] = 0
        used = np.flatnonzero(weights.any(axis=0))
        if not len(used):
            return None
        used = used[sampled_times(self.problem, len(used))]
        optimal = np.array(solve(self.problem).thresholds(self.time[used]))
        errors, weights = np.nan_to_num(np.abs(own[:, used] - optimal)), weights[:, used]
        whole = weights * ~split[used]
        floor = float(np.average(errors, weights=whole)) if whole.any() else 0.0
        for column in np.flatnonzero(split[used]):
            worst = self._worst_edges(int(self.time[used[column]]), optimal[:, column])
            errors[:, column] = np.maximum(worst, floor)
        return float(np.average(errors, weights=weights))

    def _worst_edges(self, time: int, optimal: Floats) -> Floats:
        """On each side of ½, how far the farthest edge of a stretch is from the optimal one."""
        edges = self.split_stretches[self.split_stretches[:, 0] == time, 1:].ravel()
        below = edges[edges <= max(0.5, edges.min(initial=1))]
        above = edges[edges >= min(0.5, edges.max(initial=0))]
        return np.array(
            [
                np.abs(e - best).max(initial=0)
                for e, best in zip((below, above), optimal, strict=True)
            ]
        )
