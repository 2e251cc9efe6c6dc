"""Where a memoryless policy's episodes go: probability pushed forward through the lattice.

The policy is asked about a block of steps at a time, and only about states that the episodes still
running could reach. Nothing is assumed about the shape of its answers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dsprt_baselines.policies.forms import StatePolicy, States
from dsprt_baselines.scoring.step_limits import DoesNotStopError, StepLimit
from dsprt_env import Problem
from dsprt_env.engine.jit import compiled
from dsprt_env.support.arrays import Floats, Ints
from dsprt_env.support.progress import progress_bar

MAX_STILL_WAITING = 1e-12
_NEGLIGIBLE = 1e-19  # the share of all episodes at which the pass ends, if no cost is above 1
_BLOCK_STEPS = 48
_BLOCK_STATES = 2**21  # a very wide front takes fewer steps at a time, to fit in memory


class Totals(NamedTuple):
    """For each step, the chance that an episode does this there."""

    correct: Floats
    false_ones: Floats  # chooses 1 while the hypothesis is 0
    false_zeros: Floats
    waiting: Floats
    timing_out: Floats


class Block(NamedTuple):
    """Some consecutive steps of the pass."""

    states: States
    reach: Floats  # the chance that an episode comes to each state
    probabilities: Floats  # of the three actions there
    totals: Floats  # a row of `Totals` for each step


def forward_pass(policy: StatePolicy, problem: Problem, limit: StepLimit) -> Iterator[Block]:
    """The blocks of the pass, each once the policy's answers in it have been confirmed."""
    front = _Front(policy, problem)
    with progress_bar("following episodes") as show:
        while front.is_running and front.time < limit.steps:
            hazards = front.next_hazards(limit.steps)
            block = (
                front.advance(hazards) if policy.takes_batches else front.advance_singly(hazards)
            )
            if policy.confirm:
                policy.confirm(block.states, block.reach, block.probabilities)
            show(max(front.time / limit.steps, 1 - front.waiting))
            yield block
    if front.waiting > MAX_STILL_WAITING and not limit.scores_cut_off:
        raise DoesNotStopError.at(limit.steps, front.waiting)


class _Front:
    """The episodes that are still running at `time`."""

    def __init__(self, policy: StatePolicy, problem: Problem) -> None:
        self._policy, self._problem = policy, problem
        self._negligible = _NEGLIGIBLE / max(1, problem.deadline_cost, problem.time_cost)
        # A state has a layer for each value of the latest sample only if the policy can see that.
        self._layers = 2 if policy.mode == "sample" else 1
        self._mass = np.zeros((1, self._layers, 2))  # by ones − fewest ones, layer, hypothesis
        self._mass[0, 0] = 1 - problem.prior, problem.prior
        self.time = self._fewest_ones = 0
        self.waiting = 1.0

    @property
    def is_running(self) -> bool:
        return self.waiting > self._negligible

    def next_hazards(self, end: int) -> Floats:
        """Those of the next block, which stops where the deadline alone would end all episodes."""
        affordable = max(_BLOCK_STATES // (len(self._mass) * self._layers), 1)
        steps = min(_BLOCK_STEPS, affordable, end - self.time)
        hazards = self._problem.deadline.hazards(self.time, self.time + steps)
        could_wait = self.waiting * np.cumprod(1 - hazards)
        return hazards[: np.count_nonzero(could_wait > self._negligible) + 1]

    def advance(self, hazards: Floats) -> Block:
        states = self._states_within(len(hazards))
        return self._push(states, self._policy.probabilities(states), hazards)

    def advance_singly(self, hazards: Floats) -> Block:
        """A step at a time, so that the policy is asked only about states that episodes reach."""
        blocks: list[Block] = []
        while self.is_running and len(blocks) < len(hazards):
            states, reached = self._states_within(1), self._mass.any(axis=2).ravel()
            probabilities = np.zeros((len(reached), 3))
            probabilities[reached] = self._policy.probabilities(states.take(reached))
            blocks.append(self._push(states, probabilities, hazards[len(blocks) :][:1]))
        each_states, *others = zip(*blocks, strict=True)
        states = States(*map(np.concatenate, zip(*each_states, strict=True)))
        return Block(states, *map(np.concatenate, others))

    def _states_within(self, steps: int) -> States:
        return States(*_states(self.time, self._fewest_ones, len(self._mass), steps, self._layers))

    def _push(self, states: States, probabilities: Floats, hazards: Floats) -> Block:
        rates = self._problem.q0, self._problem.q1
        mass, reach, totals = _push(self._mass, probabilities, hazards, *rates)
        by_ones = mass.sum(axis=(1, 2))
        kept = np.flatnonzero(by_ones > 1e-6 * self._negligible)
        self.time, self.waiting = self.time + len(hazards), float(by_ones[kept].sum())
        if len(kept):
            self._fewest_ones += int(kept[0])
            self._mass = mass[kept[0] : kept[-1] + 1]
        return Block(states, reach, probabilities, totals)


@compiled
def _states(now: int, low: int, width: int, steps: int, layers: int) -> tuple[Ints, Ints, Ints]:
    """The fields of `States`, for all that so many steps can reach from a row at time `now`."""
    count = layers * (steps * width + steps * (steps - 1) // 2)
    time, ones = np.empty(count, np.int64), np.empty(count, np.int64)
    latest = np.zeros(count, np.int64)
    i = 0
    for t in range(now, now + steps):
        for k in range(low, low + width + t - now):
            for layer in range(layers):
                time[i], ones[i] = t, k
                if layers == 2 and t > 0:  # impossible pairs get no mass, so any answer will do
                    latest[i] = 2 * layer - 1
                i += 1
    return time, ones, latest


@compiled
def _push(
    start: Floats, probabilities: Floats, hazards: Floats, q0: float, q1: float
) -> tuple[Floats, Floats, Floats]:
    """The mass after these steps, the chance of each of their `_states`, and their `Totals`."""
    width, layers, steps = start.shape[0], start.shape[1], len(hazards)
    mass, following = np.zeros((width + steps, layers, 2)), np.zeros((width + steps, layers, 2))
    mass[:width] = start
    reach, totals = np.empty(len(probabilities)), np.zeros((steps, 5))
    i = 0
    for n in range(steps):
        following[:] = 0.0
        alive = 1 - hazards[n]
        correct = false_ones = false_zeros = waiting = 0.0
        for k in range(width + n):
            for layer in range(layers):
                if_0, if_1 = mass[k, layer, 0], mass[k, layer, 1]
                wait, say_0, say_1 = probabilities[i, 0], probabilities[i, 1], probabilities[i, 2]
                reach[i] = if_0 + if_1
                correct += if_0 * say_0 + if_1 * say_1
                false_ones += if_0 * say_1
                false_zeros += if_1 * say_0
                waiting += reach[i] * wait
                following[k, 0, 0] += if_0 * wait * alive * (1 - q0)
                following[k, 0, 1] += if_1 * wait * alive * (1 - q1)
                following[k + 1, layers - 1, 0] += if_0 * wait * alive * q0
                following[k + 1, layers - 1, 1] += if_1 * wait * alive * q1
                i += 1
        totals[n] = correct, false_ones, false_zeros, waiting, waiting * hazards[n]
        mass, following = following, mass
    return mass, reach, totals
