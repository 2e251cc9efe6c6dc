"""Regret taken apart.

For any policy, regret = E[Σ over steps of (the cost to go of the action taken − V)]. A term is

    too late   = wait(t, p) − V      for waiting,
    too early  = stop(p) − V         for either choice,
    wrong side = its cost − stop(p)  for choosing the less likely hypothesis.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.callers import AnyPolicy
from dsprt_baselines.policies.envs import Task
from dsprt_baselines.policies.exact import exactly
from dsprt_baselines.policies.forms import StatePolicy
from dsprt_baselines.policies.subjects import Subject, subject_of
from dsprt_baselines.scoring import verdicts
from dsprt_baselines.scoring.evaluation import Evaluation, Performance
from dsprt_baselines.scoring.step_limits import StepLimit, step_limit_for
from dsprt_baselines.scoring.threshold_scan import scan_thresholds
from dsprt_baselines.scoring.thresholds import Thresholds
from dsprt_baselines.scoring.visits import Visits, record_visits
from dsprt_env import Problem
from dsprt_env.support.arrays import Floats

MISTAKES = ("too_early", "too_late", "wrong_side")


def _split_regret(problem: Problem, visits: Visits) -> Floats:
    flows, regrets = visits.flows, solve(problem).step_regrets(visits.time, visits.ones)
    stopping = regrets[:, 1:].min(axis=1)
    too_early, too_late = stopping * (flows[:, 1] + flows[:, 2]), regrets[:, 0] * flows[:, 0]
    wrong_side = ((regrets[:, 1:] - stopping[:, None]) * flows[:, 1:]).sum(axis=1)
    return np.stack([too_early, too_late, wrong_side], axis=1)


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Where a policy's regret was lost, whether that was found exactly or by simulation.

    Attributes:
        name: The policy's.
        problem: The problem that it was scored on.
        result: Its `Evaluation` or `Estimate`.
        visits: The states that its episodes come to: `time`, `ones`, `belief`, `reach` (the chance
            of coming there) and `probabilities` (of the three actions).
    """

    name: str
    problem: Problem = field(repr=False)
    result: Performance
    visits: Visits = field(repr=False)
    gamma: float | None = field(default=None, kw_only=True, repr=False)  # if the policy has one

    @cached_property
    def regret_by_state(self) -> Floats:
        """A row for each state of `visits`: too early, too late, and the wrong side."""
        by_state, start = np.empty((len(self.visits.time), 3)), 0
        solve(self.problem).table(int(self.visits.time[-1]))  # once, not again for each part
        for part in self.visits.in_parts():
            by_state[start : start + len(part.time)] = _split_regret(self.problem, part)
            start += len(part.time)
        if self.result.cut_off:
            # Those episodes were spared the cost of a final choice, which the terms count on.
            # Taking it from their waits makes the three parts add up to the regret again.
            too_early, too_late, wrong_side = by_state.sum(axis=0)
            by_state[:, 1] *= (self.result.regret - too_early - wrong_side) / too_late
        return by_state

    @property
    def too_early(self) -> float:
        """The regret from stopping where waiting was better."""
        return float(self.regret_by_state[:, 0].sum())

    @property
    def too_late(self) -> float:
        """The regret from waiting where stopping was better."""
        return float(self.regret_by_state[:, 1].sum())

    @property
    def wrong_side(self) -> float:
        """The regret from choosing the less likely hypothesis."""
        return float(self.regret_by_state[:, 2].sum())

    @property
    def thresholds(self) -> Thresholds:
        """The beliefs between which the policy waits."""
        raise NotImplementedError

    @cached_property
    def discounting_regret(self) -> float | None:
        """The regret of a perfect learner with this policy's gamma.

        None if the policy has no gamma below 1, or if that learner would not stop.
        """
        return verdicts.discounting_regret(self.problem, self.gamma)

    @cached_property
    def verdict(self) -> str:
        """The main cause of the regret, in one line."""
        clauses = [
            verdicts.main_cause(self.problem, self.result, self.visits, self.regret_by_state)
        ]
        if self.result.believes:
            clauses.append(f"it believes that the problem is {self.result.believes}")
        if self.discounting_regret is not None:
            clauses.append(
                f"it was trained with gamma = {self.gamma:g}, which costs even a perfect learner "
                f"a regret of {self.discounting_regret:.4g} here"
            )
        return "; ".join(clauses)

    def summary(self) -> dict[str, Any]:
        """The headline numbers and the verdict, ready for JSON."""
        parts = {mistake: getattr(self, mistake) for mistake in MISTAKES}
        extras = {"threshold_error": self.thresholds.error, "verdict": self.verdict}
        if self.discounting_regret is not None:
            extras["discounting_regret"] = self.discounting_regret
        return {**self.result.summary(), **parts, **extras}


@dataclass(frozen=True, eq=False)
class Diagnosis(Breakdown):
    """An exact `Breakdown`, from `diagnose`.

    Attributes:
        result: The policy's `Evaluation`.
    """

    result: Evaluation
    _thresholds: Thresholds | Callable[[], Thresholds] = field(repr=False)

    @cached_property
    def thresholds(self) -> Thresholds:
        return self._thresholds() if callable(self._thresholds) else self._thresholds

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_thresholds": self.thresholds}  # the policy is left behind


def diagnose(
    policy: AnyPolicy,
    task: Task,
    *,
    observation: str | None = None,
    deterministic: bool = True,
    believes: Task | None = None,
    max_steps: int | None = None,
) -> Diagnosis:
    """Where a memoryless policy loses against the optimum.

    Args:
        policy: As for `evaluate`, and so are all the other arguments.

    Returns:
        The exact regret by state and by kind of mistake, the policy's thresholds, and a verdict.

    Raises:
        NotExactError: As `evaluate` does.

    Example:
        >>> from dsprt_baselines import ThresholdRule
        >>> diagnose(ThresholdRule(cutoff=39), "classic").verdict
        'runs into the deadline in 16% of episodes; the optimum does in 0.011%'
    """
    subject = subject_of(policy, task, observation, deterministic, believes)
    return diagnosis_of(subject, step_limit_for(subject.env, max_steps))


def diagnosis_of(subject: Subject, limit: StepLimit) -> Diagnosis:
    problem = subject.problem
    solve(problem).table(0).check_size()

    def work(policy: StatePolicy) -> Diagnosis:
        visits, result = record_visits(policy, problem, limit, subject.believes)
        scan = partial(scan_thresholds, policy, problem, visits)
        # A user's policy or normaliser may go on learning, so it must be probed now.
        can_wait = subject.caller.is_ours and not subject.env.changing_layers
        thresholds = scan if can_wait else scan()
        return Diagnosis(subject.name, problem, result, visits, thresholds, gamma=subject.gamma)

    return exactly(subject, work)
