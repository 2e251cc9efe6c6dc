"""Backward induction over the band of the lattice where waiting pays.

From a starting belief, the state after n samples is the number k of them that favour hypothesis 1.
For each state we carry the cost to go under each hypothesis, (A₀, A₁). Choosing 0 is (0, 1),
choosing 1 is (1, 0), and waiting is

    A_θ(n, k) = c + h·d + (1 − h)·[r_θ·A_θ(n+1, k+1) + (1 − r_θ)·A_θ(n+1, k)],

with r_θ the chance of a favourable sample. At belief p the cost is (1 − p)·A₀ + p·A₁.

Why a band is enough. wait(p) is concave and positive at 0 and 1, so on either side of ½ the states
that wait are an unbroken run that starts next to ½. Each row's two edges are found by walking from
the last row's until the first state that stops, and every state beyond is proved to stop.

Thresholds. (A₀, A₁) at the start is a tangent of the concave, piecewise linear wait(p). Moving p
to where that line meets stop(p) is Newton's method, and ends on the root in finitely many steps.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dsprt_env import Problem
from dsprt_env.engine.jit import compiled, inlined
from dsprt_env.model.formulas import logistic, stop_cost, wait_cost
from dsprt_env.support.arrays import Floats, Ints

LOW, HIGH, OFFSET = range(3)  # the columns of `waiting_bands`
_TIE = 1 - 1e-14  # waiting must win by more than rounding: a tie goes to stopping
_NOTHING = np.empty(0)
_MOST_SWEEPS = 200  # for one threshold
_LONG_HORIZON = 20_000


class Model(NamedTuple):
    """A problem with its samples relabelled so that "up" favours hypothesis 1.

    Compiled functions take it `packed` into a plain tuple, which is ten times quicker to pass.
    """

    up_if_0: float
    up_if_1: float
    per_up: float
    per_down: float
    time_cost: float
    deadline_cost: float


class _Row(NamedTuple):
    """The states after so many samples, by their number of ups.

    Only those in [first, last) have been backed up. Below them both successors choose 0, and above
    them both choose 1.
    """

    steps: int
    first: int
    last: int
    middle: int  # the first state whose belief is above ½
    toll: float  # the cost of this step's wait
    alive: float  # the chance that it does not miss the deadline


def discounted(hazards: Floats, gamma: float) -> Floats:
    """A discount acts as an extra chance of 1 − γ that the episode ends, at no cost."""
    return hazards if gamma == 1 else 1 - gamma * (1 - hazards)


def model_of(problem: Problem, gamma: float = 1.0) -> Model:
    """With a discount, the costs are those that keep c + h·d under the `discounted` hazards."""
    _, per_one, per_zero = problem.evidence
    costs = (
        problem.time_cost + problem.deadline_cost * (1 - 1 / gamma),
        problem.deadline_cost / gamma,
    )
    if problem.q1 > problem.q0:
        return Model(problem.q0, problem.q1, per_one, per_zero, *costs)
    return Model(1 - problem.q0, 1 - problem.q1, per_zero, per_one, *costs)


@inlined
def belief_at(model: Model, start: float, steps: int, ups: int) -> float:
    return float(logistic(start + (ups * model.per_up + (steps - ups) * model.per_down)))


@inlined
def _first_above_half(model: Model, start: float, steps: int) -> int:
    guess = (-start - steps * model.per_down) / (model.per_up - model.per_down)
    ups = int(min(max(guess, 0.0), steps + 1.0))
    while ups <= steps and start + (ups * model.per_up + (steps - ups) * model.per_down) <= 0:
        ups += 1
    return ups


@inlined
def _closes(model: Model, hazard: float) -> bool:
    """Whether waiting at ½ costs ½ or more, given that every state of the next step stops."""
    toll = wait_cost(hazard, model.time_cost, model.deadline_cost)
    return bool(toll + (1 - hazard) * (1 - model.up_if_1 + model.up_if_0) / 2 >= 0.5)


@compiled
def sweep(
    packed: tuple[float, ...], start: float, hazards: Floats, bands: Ints, waits: Floats
) -> tuple[float, float]:
    """(A₀, A₁) of waiting at log-odds `start`, if one must choose after `len(hazards)` steps.

    If `bands` has rows, row n receives the run [low, high) of states that wait. If `waits` is
    not empty, it receives their costs of waiting, from the row's OFFSET on.
    """
    model = Model(*packed)
    up_if_0, up_if_1 = model.up_if_0, model.up_if_1
    rows = len(hazards)
    while rows > 1 and _closes(model, hazards[rows - 1]):
        rows -= 1
    if_0, if_1 = np.empty(rows + 2), np.empty(rows + 2)
    low = high = _first_above_half(model, start, rows)
    for n in range(rows - 1, -1, -1):
        alive = 1 - hazards[n]
        toll = wait_cost(hazards[n], model.time_cost, model.deadline_cost)
        if low > 0:
            if_0[low - 1], if_1[low - 1] = 0.0, 1.0
        if_0[high], if_1[high] = 1.0, 0.0
        first, last = max(low - 1, 0), min(high, n + 1)
        _back_up(if_0[first : last + 1], toll, alive * up_if_0, alive * (1 - up_if_0))
        _back_up(if_1[first : last + 1], toll, alive * up_if_1, alive * (1 - up_if_1))
        row = _Row(n, first, last, _first_above_half(model, start, n), toll, alive)
        low = _lower_edge(model, start, row, if_0, if_1)
        high = _upper_edge(model, start, row, if_0, if_1)
        if len(bands):
            bands[n, LOW], bands[n, HIGH] = low, high
        if len(waits):
            for k in range(low, high):
                belief = belief_at(model, start, n, k)
                waits[bands[n, OFFSET] + k - low] = (1 - belief) * if_0[k] + belief * if_1[k]
    return if_0[0], if_1[0]


@inlined
def _lower_edge(model: Model, start: float, row: _Row, if_0: Floats, if_1: Floats) -> int:
    """The first state that waits. The walk goes outwards, or inwards if its first state stops."""
    low = min(row.first + 1, row.middle)
    while low > 0 and _waits_at(model, start, row, if_0, if_1, low - 1):
        low -= 1
    if low == row.first + 1:
        while low < min(row.middle, row.last) and not _waits_at(model, start, row, if_0, if_1, low):
            low += 1
    return low


@inlined
def _upper_edge(model: Model, start: float, row: _Row, if_0: Floats, if_1: Floats) -> int:
    """The first state above ½ that stops, found as `_lower_edge` is."""
    high, least = max(row.last - 1, row.middle), max(row.middle, row.first)
    while high <= row.steps and _waits_at(model, start, row, if_0, if_1, high):
        high += 1
    if high == row.last - 1:
        while high > least and not _waits_at(model, start, row, if_0, if_1, high - 1):
            high -= 1
    return high


@inlined
def _waits_at(model: Model, start: float, row: _Row, if_0: Floats, if_1: Floats, ups: int) -> bool:
    """Whether waiting beats stopping. Fills in the state's costs, if it was not backed up."""
    if not row.first <= ups < row.last:
        if_0[ups] = row.toll + (0.0 if ups < row.first else row.alive)
        if_1[ups] = row.toll + (row.alive if ups < row.first else 0.0)
    belief = belief_at(model, start, row.steps, ups)
    return bool((1 - belief) * if_0[ups] + belief * if_1[ups] < stop_cost(belief) * _TIE)


@inlined
def _back_up(costs: Floats, toll: float, up: float, down: float) -> None:
    for k in range(len(costs) - 1):
        costs[k] = toll + up * costs[k + 1] + down * costs[k]


@compiled
def wait_line(packed: tuple[float, ...], belief: float, hazards: Floats) -> tuple[float, float]:
    """The tangent (A₀, A₁) of the cost of waiting at `belief`."""
    start = -1e26 if belief <= 0 else 1e26 if belief >= 1 else math.log(belief / (1 - belief))
    return sweep(packed, start, hazards, np.empty((0, 3), np.int64), np.empty(0))


def threshold(
    packed: tuple[float, ...],
    hazards: Floats,
    upper: bool,
    guess: float,
    between_sweeps: Callable[[], None],
) -> float:
    """The threshold's distance from certainty: the lower one, or 1 − the upper. ½ if none waits.

    Over a long horizon a sweep takes a second or so, and `between_sweeps` is called after each.
    """
    if len(hazards) <= _LONG_HORIZON:
        return _newton_steps(packed, hazards, upper, guess, 0, _MOST_SWEEPS)[0]
    doubt = guess
    for sweeps in range(_MOST_SWEEPS):
        doubt, found = _newton_steps(packed, hazards, upper, doubt, sweeps, sweeps + 1)
        if found:
            break
        between_sweeps()
    return doubt


@compiled
def _newton_steps(
    packed: tuple[float, ...], hazards: Floats, upper: bool, doubt: float, first: int, stop: int
) -> tuple[float, bool]:
    """Where attempts `first` to `stop` − 1 lead from `doubt`, and whether that is the root."""
    for attempt in range(first, stop):
        if_0, if_1 = wait_line(packed, 1 - doubt if upper else doubt, hazards)
        if_right, if_wrong = (if_1, if_0) if upper else (if_0, if_1)
        if (if_right + if_wrong) / 2 >= 0.5 * _TIE:  # this tangent has no root below ½
            if doubt == 0.5 or attempt:
                return doubt, True
            doubt = 0.5
            continue
        root = if_right / (1 + if_right - if_wrong)
        if abs(root - doubt) < 1e-12 or (attempt and root > doubt):
            return root, True
        doubt = root
    return doubt, False


def waiting_bands(model: Model, start: float, hazards: Floats) -> Ints:
    """For each step: the run [low, high) of states that wait, and how many came before it."""
    bands = np.zeros((len(hazards) + 1, 3), np.int64)
    sweep(tuple(model), start, hazards, bands, _NOTHING)
    bands[1:, OFFSET] = np.cumsum(bands[:-1, HIGH] - bands[:-1, LOW])
    return bands
