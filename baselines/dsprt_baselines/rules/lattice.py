"""The exact loss of rules that wait between two thresholds, quickly enough to try thousands.

This is backward induction on U = V·(1 + odds), with V the cost to go. In those units a choice costs
min(1, odds), and the next sample has the same chances at every belief, those of hypothesis 0:

    wait(t, odds) = (c + h·d)·(1 + odds) + (1 − h)·E₀[U(t + 1, odds′)].

So a state needs no division, and nothing has to be stored for it.
"""

import math

import numpy as np

from dsprt_baselines.optimum.induction import model_of
from dsprt_baselines.optimum.oracle import solve
from dsprt_env import Problem
from dsprt_env.engine.jit import compiled, inlined
from dsprt_env.model.formulas import belief_of
from dsprt_env.support.arrays import Array, Floats, Ints

LogOddsRange = tuple[float, float]  # of log-odds, without its ends

_DECISIVE = 100.0  # a sample or a prior with larger log-odds leaves no more doubt than this does
_LARGEST_EXPONENT = 300.0
_ONE = np.uint64(1)


class Lattice:
    """A problem's states up to its horizon. An "up" is a sample that favours hypothesis 1."""

    def __init__(self, problem: Problem) -> None:
        model = model_of(problem)
        self.horizon = solve(problem).horizon
        self.start, self.per_up, self.per_down = np.clip(
            [problem.evidence[0], model.per_up, model.per_down], -_DECISIVE, _DECISIVE
        ).tolist()
        self.spacing = self.per_up - self.per_down  # between neighbours at one time
        self._chance_of_0 = float(belief_of(-self.start))
        # A state's odds are those of its time's anchor, the state nearest to ½, times a power.
        time = np.arange(self.horizon + 1)
        anchors = np.rint(-self.log_odds(time, 0) / self.spacing).clip(0, time).astype(np.int64)
        anchor_log_odds = self.log_odds(time, anchors)
        powers = _exp(self.spacing * np.arange(-self.horizon, self.horizon + 1))
        hazards = problem.deadline.hazards(0, self.horizon)
        costs = model.up_if_0, hazards, problem.wait_cost(hazards)
        self._tables = *costs, self.spacing, anchors, anchor_log_odds, _exp(anchor_log_odds), powers

    def log_odds(self, time: Array, ups: Array | int) -> Floats:
        return np.asarray(self.start + (ups * self.per_up + (time - ups) * self.per_down))

    def least_loss(
        self, scales: Floats, may_wait: LogOddsRange, must_wait: LogOddsRange, must_until: int
    ) -> float:
        """The least loss of a policy that waits where it must, and nowhere but where it may.

        Args:
            scales: A factor on both intervals for each time. After the last, every episode stops.
            may_wait: Where it is free to wait.
            must_wait: Where it has to, inside `may_wait`.
            must_until: The time from which it never has to.
        """
        limits = *may_wait, *must_wait, must_until
        return self._chance_of_0 * _backward_induction(*self._tables, scales, *limits)


def _exp(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(log_odds.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)))


@inlined
def _ups_inside(lower: float, upper: float, row: tuple[int, int, float, float]) -> tuple[int, int]:
    """The range of ups at one time whose log-odds lie strictly between `lower` and `upper`."""
    time, anchor, anchor_log_odds, per_unit = row
    first = anchor + math.floor((lower - anchor_log_odds) * per_unit) + 1
    stop = anchor + math.ceil((upper - anchor_log_odds) * per_unit)
    first = min(max(first, 0), time + 1)
    return first, min(max(stop, first), time + 1)


@compiled
def _backward_induction(
    up_if_0: float,
    hazards: Floats,
    tolls: Floats,
    spacing: float,
    anchors: Ints,
    anchor_log_odds: Floats,
    anchor_odds: Floats,
    powers: Floats,
    scales: Floats,
    may_lower: float,
    may_upper: float,
    must_lower: float,
    must_upper: float,
    must_until: int,
) -> float:
    centre = len(powers) // 2
    values = np.empty(len(scales) + 2)  # U by the number of ups, where the step after may wait
    known_first = known_stop = 0
    for time in range(len(scales) - 1, -1, -1):
        scale, row = scales[time], (time, anchors[time], anchor_log_odds[time], 1 / spacing)
        first, stop = _ups_inside(scale * may_lower, scale * may_upper, row)
        must_first, must_stop = _ups_inside(scale * must_lower, scale * must_upper, row)
        if time >= must_until:
            must_stop = must_first
        if first < stop:  # the other successors stop
            odds, shift = anchor_odds[time + 1], centre - anchors[time + 1]
            for ups in range(first, min(known_first, stop + 1)):
                values[ups] = min(1.0, odds * powers[shift + ups])
            for ups in range(max(known_stop, first), stop + 1):
                values[ups] = min(1.0, odds * powers[shift + ups])
        alive, toll, odds = 1 - hazards[time], tolls[time], anchor_odds[time]
        up, down = alive * up_if_0, alive * (1 - up_if_0)
        base, shift = np.uint64(first), np.uint64(centre - anchors[time] + first)
        for k in range(stop - first):
            at = np.uint64(k)  # unsigned indices skip the check for negative ones
            here = odds * powers[shift + at]
            wait = toll * (1 + here) + down * values[base + at] + up * values[base + at + _ONE]
            must = (must_first - first <= k) & (k < must_stop - first)
            values[base + at] = wait if must else min(wait, min(1.0, here))
        known_first, known_stop = first, stop
    return float(values[0]) if known_first < known_stop else min(1.0, float(anchor_odds[0]))
