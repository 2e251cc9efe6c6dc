"""Policies without memory, as functions of the state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dsprt_env import Problem
from dsprt_env.model.formulas import belief_of
from dsprt_env.observations import Mode
from dsprt_env.support.arrays import Array, Bools, Floats, Ints

_SURE = np.eye(3)  # row a: the probabilities of a policy that is sure to take action a


class NotExactError(ValueError):
    """This policy cannot be evaluated exactly. The message says why."""


class NeedsSimulationError(NotExactError):
    """The policy or its env has memory, draws at random, or is not known. `simulate` can tell."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.cause}; use simulate, which estimates the regret"


class BadAnswerError(ValueError):
    """What the policy returned is neither actions nor scores for them."""


class States(NamedTuple):
    """States of running episodes. `ones` may be fractional, to probe between the real ones."""

    time: Ints
    ones: Array
    latest: Ints  # the last sample as −1 or +1, or 0 if there is none or it does not matter

    def take(self, index: Array | slice) -> "States":
        return States(self.time[index], self.ones[index], self.latest[index])


@dataclass(frozen=True)
class StatePolicy:
    """The form that every memoryless policy is brought into."""

    probabilities: Callable[[States], Floats]  # a row of three for each state
    mode: Mode
    believed: Problem  # whose evidence its belief is computed with
    takes_batches: bool = True  # if not, it is asked only about states that episodes reach
    # Given states, their chances of being reached and the answers used, raises if those answers
    # are not what plain episodes would get. None for our own code.
    confirm: Callable[[States, Floats, Floats], None] | None = None


class BeliefPolicy:
    """A rule on arrays of times and beliefs, which it reads from the true state of an episode.

    Args:
        rule: A function of (times, beliefs) that returns actions (n,) or probabilities (n, 3).
        name: How tables and verdicts call it.
        problem: If given, the belief is computed with this problem's evidence wherever the policy
            is scored, and `predict` reads this problem's `belief` observations.

    Raises:
        ValueError: If `rule` cannot be called.
    """

    # Our own rules set this, so that they need no checking. Subclasses do not inherit it.
    has_no_memory = False

    def __init__(
        self,
        rule: Callable[[Ints, Floats], Any],
        name: str = "belief policy",
        problem: Problem | None = None,
    ) -> None:
        if not callable(rule):
            raise ValueError("rule must be a function of (time, belief)")
        self.rule, self.name, self.problem = rule, name, problem
        self._random = np.random.default_rng(0)

    def __call__(self, time: Any, belief: Any) -> Array:
        times, beliefs = np.broadcast_arrays(time, np.asarray(belief, np.float64))
        answer = np.asarray(self.rule(times.ravel(), beliefs.ravel()))
        return answer.reshape(times.shape + answer.shape[1:])

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def on_states(self, believed: Problem, time: Ints, ones: Array) -> Any:
        """The rule's answer at these states, for one who believes in `believed`'s evidence."""
        return self.rule(time, believed.belief(time, ones))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Ints, None]:
        """SB3's interface. A rule that gives probabilities is always sampled."""
        actions = draw_actions(self.probabilities(observation), self._random)
        return actions.reshape(np.shape(observation)[:-1]), None

    def probabilities(self, observation: Any) -> Floats:
        """A row of three for each `belief` observation."""
        if self.problem is None:
            raise ValueError("observations have a clock: make the BeliefPolicy with problem=")
        seen = np.asarray(observation, np.float64).reshape(-1, 2)
        time = np.rint(seen[:, 0] * self.problem.time_scale).astype(np.int64)
        return as_probabilities(self.rule(time, belief_of(seen[:, 1])), len(time))


def wait_or_choose(wait: Bools, belief: Floats) -> Ints:
    """Wait where told to, and elsewhere choose the likelier hypothesis."""
    return np.where(wait, 0, np.where(belief > 0.5, 2, 1))


def draw_actions(chances: Floats, random: np.random.Generator) -> Ints:
    if (chances.max(axis=1) == 1).all():  # leave the generator alone: it is watched for chance
        return np.asarray(chances.argmax(axis=1))
    draws = random.random(len(chances))
    return (draws >= chances[:, 0]).astype(np.int64) + (draws >= chances[:, 0] + chances[:, 1])


def as_probabilities(answer: Any, count: int, greedy: bool = False) -> Floats:
    """A policy's answer for `count` states as checked rows of three probabilities.

    If `greedy`, rows of three may be any scores, and the best action gets all the probability.
    """
    values = np.asarray(answer)
    if values.dtype.kind not in "iuf" or values.shape not in ((count,), (count, 1), (count, 3)):
        raise BadAnswerError(
            f"the policy must return actions of shape ({count},) or scores of shape "
            f"({count}, 3), got {values.dtype} of shape {values.shape}"
        )
    if values.shape != (count, 3):
        wrong = values[(values != 0) & (values != 1) & (values != 2)]
        if len(wrong):
            raise BadAnswerError(f"the policy's action must be 0, 1 or 2, got {wrong[0]}")
        return _SURE.take(values.ravel().astype(np.int64), axis=0)
    if greedy:
        if np.isnan(values).any():
            raise BadAnswerError("the policy's scores must be numbers, got NaN")
        return np.asarray(_SURE.take(values.argmax(axis=1), axis=0))
    chances = values.astype(np.float64)
    totals = chances.sum(axis=1, keepdims=True)
    valid = (chances >= 0).all(axis=1) & (np.abs(totals[:, 0] - 1) <= 1e-6)
    if not valid.all():
        raise BadAnswerError(
            f"the policy's probabilities must be ≥ 0 and sum to 1, got {chances[~valid][0]}; "
            "only a greedy policy may return Q-values or logits"
        )
    return np.asarray(chances / totals)
