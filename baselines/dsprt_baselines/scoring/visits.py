"""Every state that a memoryless policy's episodes come to, and what it does there."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from dsprt_baselines.optimum.horizon import TooLargeError
from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.exact import exactly
from dsprt_baselines.policies.forms import StatePolicy
from dsprt_baselines.policies.subjects import subject_of
from dsprt_baselines.scoring.evaluation import Evaluation
from dsprt_baselines.scoring.forward import forward_pass
from dsprt_baselines.scoring.step_limits import StepLimit, step_limit_for
from dsprt_env import Problem
from dsprt_env.support.arrays import Array, Floats, Ints

MAX_KEPT_STATES = 12_000_000
_NEGLIGIBLE = 1e-15  # the chance below which a state is not kept, if no cost is above 1
_RARE = 1e-7


@dataclass(frozen=True, eq=False)
class Visits:
    """One entry for each state that episodes come to, in order of time."""

    time: Ints
    ones: Ints
    belief: Floats
    reach: Floats  # the chance that an episode comes to the state
    probabilities: Floats  # of waiting, choosing 0 and choosing 1 there

    @classmethod
    def of(cls, problem: Problem, time: Ints, ones: Ints, reach: Floats, chances: Floats) -> Self:
        """Visits with the beliefs that `problem` gives those states."""
        visits = cls(time, ones, np.empty(len(time)), reach, chances)
        for part in visits.in_parts():
            part.belief[:] = problem.belief(part.time, part.ones)
        return visits

    @cached_property
    def reach_by_time(self) -> Floats:
        return np.asarray(np.bincount(self.time, self.reach), np.float64)

    @property
    def common_steps(self) -> int:
        """How many times, from 0 on, more than one episode in ten million comes to."""
        return int(np.count_nonzero(self.reach_by_time > _RARE))

    @property
    def flows(self) -> Floats:
        """The chance that an episode comes to each state and takes each action there."""
        return self.reach[:, None] * self.probabilities

    def in_parts(self) -> Iterator[Self]:
        """A million states at a time, for work whose temporaries would otherwise be gigabytes."""
        for start in range(0, len(self.time), 2**20):
            yield type(self)(
                *(getattr(self, each.name)[start : start + 2**20] for each in fields(self))
            )

    def stops_by_time(self, steps: int) -> tuple[Floats, Floats]:
        """The chance of stopping at each t < `steps`: below a belief of ½, and above it."""
        stops = np.zeros((2, steps))
        for part in self.in_parts():
            stopping = part.reach * (1 - part.probabilities[:, 0])
            above = (1 + np.sign(part.belief - 0.5)) / 2
            for side, share in enumerate((1 - above, above)):
                stops[side] += np.bincount(part.time, stopping * share, steps)[:steps]
        return stops[0], stops[1]


def record_visits(
    policy: StatePolicy,
    problem: Problem,
    limit: StepLimit,
    believes: Problem | None = None,
    most_states: int = MAX_KEPT_STATES,
) -> tuple[Visits, Evaluation]:
    """The forward pass, with every state kept."""
    negligible = _NEGLIGIBLE / max(1, problem.deadline_cost, problem.time_cost)
    columns: list[Array] = [np.empty(0, np.int64), np.empty(0, np.int64)]
    columns += np.empty(0), np.empty((0, 3))
    totals, count = [], 0
    for block in forward_pass(policy, problem, limit):
        kept = block.reach > negligible
        start, count = count, count + int(kept.sum())
        if count > min(most_states, MAX_KEPT_STATES):
            raise TooLargeError(
                f"regret by state needs more than {MAX_KEPT_STATES:,} states; in Python, evaluate "
                "gives the total for any number"
            )
        values = block.states.time, block.states.ones, block.reach, block.probabilities
        for column, each in zip(columns, values, strict=True):
            # Grown in place: parts that were joined at the end would take twice the memory.
            column.resize((count, *column.shape[1:]), refcheck=False)
            column[start:] = each[kept]
        totals.append(block.totals)
    time, ones, reach, probabilities = columns
    if policy.mode == "sample":  # the latest sample splits each state in two: join them
        firsts = np.flatnonzero(np.diff(time, prepend=-1) | np.diff(ones, prepend=-1))
        flows = np.add.reduceat(reach[:, None] * probabilities, firsts)
        time, ones, reach = time[firsts], ones[firsts], np.add.reduceat(reach, firsts)
        probabilities = flows / reach[:, None]
    visits = Visits.of(problem, time, ones, reach, probabilities)
    return visits, Evaluation.of_totals(problem, np.concatenate(totals), believes)


@lru_cache(maxsize=16)
def optimal_stops(problem: Problem) -> Floats:
    """The chance that the optimal policy stops at each time: a row below ½, and a row above."""
    subject = subject_of(solve(problem).policy, problem)

    def by_block(policy: StatePolicy) -> Floats:
        stops = []
        for (time, ones, _), reach, chances, totals in forward_pass(policy, problem, limit):
            visits = Visits(time - time[0], ones, problem.belief(time, ones), reach, chances)
            stops.append(visits.stops_by_time(len(totals)))
        return np.concatenate(stops, axis=1)

    limit = step_limit_for(subject.env)
    return exactly(subject, by_block)
