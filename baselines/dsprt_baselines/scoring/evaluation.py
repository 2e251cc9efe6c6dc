"""The exact performance of a memoryless policy."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.callers import AnyPolicy
from dsprt_baselines.policies.envs import Task
from dsprt_baselines.policies.exact import exactly
from dsprt_baselines.policies.forms import StatePolicy
from dsprt_baselines.policies.subjects import subject_of
from dsprt_baselines.scoring.forward import MAX_STILL_WAITING, Totals, forward_pass
from dsprt_baselines.scoring.step_limits import step_limit_for
from dsprt_env import Problem
from dsprt_env.support.arrays import Floats

_FIGURES = ("loss", "regret", "score", "accuracy", "timeout_rate", "mean_time")


@dataclass(frozen=True, eq=False)
class Performance:
    """What a policy achieves.

    Attributes:
        loss: The mean cost of an episode.
        regret: The loss minus the optimal one.
        score: 1 for the optimum and 0 for choosing at once. None if that is optimal.
        correct: The chance that an episode ends with the right answer at t = 0, 1, 2, …
        wrong: The same for a wrong answer.
        timed_out: The same for missing the deadline.
    """

    loss: float
    regret: float
    score: float | None
    correct: Floats = field(repr=False)
    wrong: Floats = field(repr=False)
    timed_out: Floats = field(repr=False)
    # The problem whose clock or evidence the policy was given, if not the task's.
    believes: Problem | None = field(default=None, kw_only=True)
    # The share of episodes that were scored as played up to the step limit, with no answer.
    cut_off: float = field(default=0.0, kw_only=True)

    @property
    def accuracy(self) -> float | None:
        """P(correct | answered in time), or None if the policy never answers."""
        answered = self.correct.sum() + self.wrong.sum()
        return float(self.correct.sum() / answered) if answered > 0 else None

    @property
    def timeout_rate(self) -> float:
        """The share of episodes that miss the deadline."""
        return float(self.timed_out.sum())

    @property
    def response_times(self) -> Floats:
        """P(the episode ends at t), timeouts included."""
        return self.correct + self.wrong + self.timed_out

    @property
    def mean_time(self) -> float:
        """The mean number of waits in an episode."""
        last = len(self.correct) - 1
        return float(self.response_times @ np.arange(last + 1) + self.cut_off * last)

    @property
    def accuracy_by_time(self) -> Floats:
        """P(correct | answered at t), and NaN at times when nobody answers."""
        with np.errstate(invalid="ignore"):
            return self.correct / (self.correct + self.wrong)

    def summary(self) -> dict[str, Any]:
        """The headline numbers, ready for JSON."""
        figures = {name: getattr(self, name) for name in _FIGURES}
        rare = {"believes": self.believes and str(self.believes), "cut_off": self.cut_off}
        return figures | {name: value for name, value in rare.items() if value}

    def __repr__(self) -> str:
        figures = (
            f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.summary().items()
        )
        return f"{type(self).__name__}({', '.join(figures)})"


class ErrorRates(NamedTuple):
    """Wald's error rates. One is None if the prior rules its hypothesis out."""

    alpha: float | None  # P(choose 1 | the hypothesis is 0)
    beta: float | None  # P(choose 0 | the hypothesis is 1)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Performance):
    """A policy's exact performance, from `evaluate`.

    It also has `accuracy`, `timeout_rate`, `mean_time`, `response_times` and `accuracy_by_time`.

    Attributes:
        loss: The mean cost of an episode.
        regret: The loss minus the optimal one.
        score: 1 for the optimum and 0 for choosing at once. None if that is optimal.
        error_rates: Wald's α and β: the chance of choosing 1 when 0 is true, and the reverse.
        believes: The problem whose clock or evidence the policy was given, if not the task's.
    """

    error_rates: ErrorRates

    @classmethod
    def of_totals(cls, problem: Problem, by_step: Floats, believes: Problem | None = None) -> Self:
        """From the `totals` of a whole forward pass."""
        totals = Totals(*by_step[: np.flatnonzero(by_step.any(axis=1))[-1] + 1].T)
        wrong = totals.false_ones + totals.false_zeros
        waits, timeouts = totals.waiting.sum(), totals.timing_out.sum()
        loss = float(wrong.sum() + problem.time_cost * waits + problem.deadline_cost * timeouts)
        oracle = solve(problem)
        regret = loss - oracle.loss
        if -1e-10 < regret < 2e-13:  # rounding, and the solver's own tolerance
            regret = 0.0
        errors = (totals.false_ones, 1 - problem.prior), (totals.false_zeros, problem.prior)
        unanswered = float(totals.waiting[-1] - totals.timing_out[-1])
        return cls(
            loss,
            regret,
            oracle.score(regret),
            correct=np.append(totals.correct, 0),
            wrong=np.append(wrong, 0),
            timed_out=np.append(0, totals.timing_out),
            error_rates=ErrorRates(
                *(float(e.sum() / prior) if prior else None for e, prior in errors)
            ),
            believes=believes,
            cut_off=unanswered if unanswered > MAX_STILL_WAITING else 0.0,
        )


def evaluate(
    policy: AnyPolicy,
    task: Task,
    *,
    observation: str | None = None,
    deterministic: bool = True,
    believes: Task | None = None,
    max_steps: int | None = None,
) -> Evaluation:
    """The exact mean cost of the plain episodes that a memoryless policy plays in an env.

    Args:
        policy: An agent of ours, an SB3 model, a torch module, an object with `predict`, a
            function of observations, or a `BeliefPolicy`.
        task: An env, with its wrappers. A `Problem` or a task's name means its plain env.
        observation: The observation mode, where neither the env nor the policy says.
        deterministic: Whether to score the greedy policy. A `BeliefPolicy` is scored as it is.
        believes: Compute what the policy reads with this problem's clock and evidence.
        max_steps: How long to follow episodes, if not up to the usual limit.

    Returns:
        The loss, regret, score, error rates and response times.

    Raises:
        NotExactError: If the figure might not be exact, with the cause: memory, chance, a wrapper
            that is not known, or more than 1e-12 of the episodes still waiting at the step limit.
        ValueError: If an argument, or an answer of the policy, is not valid.

    Example:
        >>> from dsprt_baselines import ThresholdRule
        >>> round(evaluate(ThresholdRule(0.2, 0.8, cutoff=37), "classic").regret, 4)
        0.0024
    """
    subject = subject_of(policy, task, observation, deterministic, believes)
    limit = step_limit_for(subject.env, max_steps)

    def totals(on_states: StatePolicy) -> Floats:
        blocks = forward_pass(on_states, subject.problem, limit)
        return np.concatenate([block.totals for block in blocks])

    return Evaluation.of_totals(subject.problem, exactly(subject, totals), subject.believes)
