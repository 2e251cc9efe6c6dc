"""Performance from a sample of episodes, with an interval that allows for rare mistakes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.playing import Steps
from dsprt_baselines.scoring.diagnosis import Breakdown
from dsprt_baselines.scoring.evaluation import Performance
from dsprt_baselines.scoring.tally import Episodes, Tally
from dsprt_baselines.scoring.threshold_fit import fit_thresholds
from dsprt_baselines.scoring.thresholds import Thresholds
from dsprt_baselines.scoring.visits import Visits
from dsprt_env import NoDeadline, Problem
from dsprt_env.engine.dynamics import CORRECT, TIMED_OUT, TRUNCATED, WRONG
from dsprt_env.model.formulas import choice_costs
from dsprt_env.support.arrays import Array, Floats, Ints
from dsprt_env.support.progress import with_progress

FEW_LOSING_EPISODES = 30
_Z = 1.96
_CAUTIOUS_Z = 2.1  # the mean is only nearly normal, and 95% is to be the least coverage
_STEPS_AT_A_TIME = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Performance):
    """A policy's performance in a sample of episodes, from `simulate`.

    It has the figures of `Evaluation`, but for the error rates.

    Attributes:
        regret_interval: Covers the true regret at least 95 times in 100.
        regret_stderr: The sample's standard error, which can be too small. NaN for one episode.
        regrets: Each episode's regret.
        visits: The states that the episodes came to, and what they did there.
    """

    regret_stderr: float
    regret_interval: tuple[float, float]
    regrets: Floats
    name: str
    problem: Problem
    visits: Visits
    gamma: float | None = field(default=None, kw_only=True)

    @property
    def episodes(self) -> int:
        return len(self.regrets)

    @cached_property
    def losing_episodes(self) -> int:
        return _count_losing(self.regrets)

    @property
    def regret_upper_bound(self) -> float | None:
        """The interval's upper end, if too few episodes lost anything to trust `regret_stderr`."""
        return self.regret_interval[1] if self.losing_episodes < FEW_LOSING_EPISODES else None

    @cached_property
    def breakdown(self) -> Breakdown:
        """Where the regret was lost, as `diagnose` gives it for a memoryless policy."""
        return SampledBreakdown(self.name, self.problem, self, self.visits, gamma=self.gamma)

    @cached_property
    def thresholds(self) -> Thresholds:
        """Fitted to where the episodes waited and stopped, with a 95% band."""
        return fit_thresholds(self.problem, self.visits, self.episodes)

    def summary(self) -> dict[str, Any]:
        names = "regret_stderr", "regret_interval", "regret_upper_bound", "episodes"
        return {**super().summary(), **{name: getattr(self, name) for name in names}}


@dataclass(frozen=True, eq=False)
class SampledBreakdown(Breakdown):
    result: Estimate

    @property
    def thresholds(self) -> Thresholds:
        return self.result.thresholds


def estimate_from(
    name: str, problem: Problem, played: Episodes, true_variance: float | None = None
) -> Estimate:
    """`true_variance` is that of an episode's regret, if the policy is known well enough."""
    oracle, count = solve(problem), len(played.regrets)
    seen = played.counts.sum(axis=1)
    chances = played.counts / seen[:, None]
    visits = Visits.of(problem, played.time, played.ones, seen / count, chances)
    shares = _endings_by_time(played) / count
    regret = float(played.regrets.mean())
    variance = _deviations(played.regrets, regret, 2) / (count - 1) if count > 1 else math.nan
    if true_variance is not None and _count_losing(played.regrets) >= FEW_LOSING_EPISODES:
        # The sample's variance is too low just when it has missed the rare, large mistakes.
        margin = _CAUTIOUS_Z * math.sqrt(max(variance, true_variance) / count)
        margin += float(played.regrets.max()) / count / 2  # half of what one more episode can move
        interval = max(regret - margin, 0.0), regret + margin
    else:
        interval = _interval_with_unseen_mistake(problem, played.regrets)
    return Estimate(
        loss=oracle.loss + regret,
        regret=regret,
        score=oracle.score(regret),
        correct=shares[:, CORRECT],
        wrong=shares[:, WRONG],
        timed_out=shares[:, TIMED_OUT],
        cut_off=float(shares[:, TRUNCATED].sum()),
        regret_stderr=math.sqrt(variance / count),
        regret_interval=interval,
        regrets=played.regrets,
        name=name,
        problem=problem,
        visits=visits,
    )


def _endings_by_time(played: Episodes) -> Ints:
    """How many episodes ended at each time (a row) with each outcome (a column)."""
    endings = np.zeros((int(played.end_times.max()) + 1, TRUNCATED + 1), np.int64)
    for times, outcomes in zip(_parts(played.end_times), _parts(played.outcomes), strict=True):
        cells = endings.shape[1] * times + outcomes
        endings += np.bincount(cells, minlength=endings.size).reshape(endings.shape)
    return endings


def score_trials(
    name: str, problem: Problem, samples: Sequence[Array], choices: Sequence[int | None]
) -> Estimate:
    """Score recorded trials, which must be possible ones, as `simulate` scores its episodes.

    A trial is the samples seen and the choice then made, or None for a timeout. Which hypothesis
    was true is not needed: `correct` and `wrong` hold the chances that the choices had.
    """
    tally, size = Tally(problem, len(samples)), 1 + _STEPS_AT_A_TIME // (1 + max(map(len, samples)))
    for first in with_progress(range(0, len(samples), size), "scoring trials"):
        tally.add(_steps_of(samples[first : first + size], choices[first : first + size], first))
    estimate = estimate_from(name, problem, tally.episodes())
    visits = estimate.visits
    mistaken = (visits.flows[:, 1:] * choice_costs(visits.belief)).sum(axis=1)
    estimate.wrong[:] = np.bincount(visits.time, mistaken, len(estimate.wrong))
    estimate.correct[:] = estimate.correct - estimate.wrong
    return estimate


def _steps_of(samples: Sequence[Array], choices: Sequence[int | None], first_trial: int) -> Steps:
    lengths = np.array([len(each) for each in samples])
    first = np.cumsum(lengths + 1) - lengths - 1  # a trial has a step for each sample, and a last
    trial = np.repeat(np.arange(len(lengths)), lengths + 1)
    time = np.arange(len(trial)) - first[trial]
    arrived = np.zeros(len(trial), np.int64)
    arrived[time > 0] = np.concatenate(samples)
    ones_so_far = np.cumsum(arrived)
    ones = ones_so_far - ones_so_far[first][trial]
    action, outcome = np.zeros((2, len(trial)), np.int64)
    action[first + lengths] = [0 if choice is None else choice + 1 for choice in choices]
    outcome[first + lengths] = np.where(action[first + lengths], CORRECT, TIMED_OUT)
    return Steps(first_trial + trial, time, ones, action, outcome)


def _interval_with_unseen_mistake(problem: Problem, regrets: Floats) -> tuple[float, float]:
    """Gaffke's interval, from its first three moments by the Cornish-Fisher expansion.

    Its upper end is the Bayesian bootstrap's with one more episode, as bad as the worst one seen
    plus the costliest single mistake. Its lower end adds an episode without regret instead.
    """
    can_time_out = not isinstance(problem.deadline, NoDeadline)
    worst = float(regrets.max()) + max(1.0, problem.deadline_cost * can_time_out)
    ends = []
    for added, z in ((0.0, -_Z), (worst, _Z)):
        count = len(regrets) + 1
        mean = (float(regrets.sum()) + added) / count
        squares, cubes = (_deviations(regrets, mean, n) + (added - mean) ** n for n in (2, 3))
        spread = math.sqrt(squares / (count * (count + 1)))
        third_moment = 2 * cubes / (count * (count + 1) * (count + 2))
        ends.append(mean + z * spread + (z**2 - 1) * third_moment / (6 * spread**2 + 1e-300))
    few = _count_losing(regrets) < FEW_LOSING_EPISODES
    return 0.0 if few else max(ends[0], 0.0), ends[1]


def _parts(values: Array) -> list[Array]:
    """Views of a million episodes each, as one copy of them all can take 800 MB."""
    return [values[start : start + 2**20] for start in range(0, len(values), 2**20)]


def _deviations(regrets: Floats, centre: float, power: int) -> float:
    """The sum of (regret − centre) to this power."""
    deviations = (part - centre for part in _parts(regrets))
    return sum(float((each**2 * each ** (power - 2)).sum()) for each in deviations)


def _count_losing(regrets: Floats) -> int:
    return sum(int(np.count_nonzero(part > 1e-12)) for part in _parts(regrets))
