"""Classical stopping rules, and each one's best setting for a task."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from dsprt_baselines.optimum.induction import model_of
from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.envs import Task, as_problem
from dsprt_baselines.policies.forms import BeliefPolicy, wait_or_choose
from dsprt_baselines.rules.collapsing import Collapse, CollapsingRule, tune_collapse
from dsprt_baselines.rules.search import RuleSearch
from dsprt_env import Problem
from dsprt_env.model.formulas import stop_cost, stop_cost_after_sample
from dsprt_env.support.arrays import Floats, Ints
from dsprt_env.support.validation import unknown, whole_number

QUICK_STATES = 200_000  # at which the optimum waits


class ThresholdRule(BeliefPolicy):
    """Wait while lower < belief < upper and time < cutoff, then choose the likelier hypothesis.

    Args:
        lower: The belief at or below which it stops.
        upper: The belief at or above which it stops.
        cutoff: The time at which it stops whatever its belief, if any.
        name: As for `BeliefPolicy`, and so is `problem`.

    Raises:
        ValueError: If `lower` is above `upper`, or `cutoff` is not a whole number.
    """

    has_no_memory = True

    def __init__(
        self,
        lower: float = -np.inf,
        upper: float = np.inf,
        cutoff: int | None = None,
        name: str = "threshold rule",
        problem: Problem | None = None,
    ) -> None:
        if not lower <= upper:
            raise ValueError(f"lower must be at most upper, got {lower} and {upper}")
        super().__init__(self._act, name, problem)
        self.lower, self.upper = lower, upper
        self.cutoff = None if cutoff is None else whole_number("cutoff", cutoff, 0, 10**9)

    def __setattr__(self, name: str, value: object) -> None:
        # A diagnosis asks the rule again later, and a copy of it acts through the original.
        if name in ("lower", "upper", "cutoff") and name in vars(self):
            raise AttributeError(f"a rule's {name} cannot be changed: make a new ThresholdRule")
        super().__setattr__(name, value)

    def _act(self, time: Ints, belief: Floats) -> Ints:
        in_time = time < (np.inf if self.cutoff is None else self.cutoff)
        return wait_or_choose(in_time & (self.lower < belief) & (belief < self.upper), belief)

    def __repr__(self) -> str:
        bounded = np.isfinite([self.lower, self.upper]).any()
        parts = [f"{self.lower:.3f} < p < {self.upper:.3f}"] if bounded else []
        parts += [] if self.cutoff is None else [f"t < {self.cutoff}"]
        return f"<{self.name}: wait while {' and '.join(parts) or 'there is time'}>"


class LookAhead(BeliefPolicy):
    """Wait if one more sample, followed by a choice, beats choosing now."""

    has_no_memory = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(self._act, "look-ahead", problem)
        self._known = problem

    def _act(self, time: Ints, belief: Floats) -> Ints:
        problem, first = self._known, int(time.min())
        hazard = problem.deadline.hazards(first, int(time.max()) + 1)[time - first]
        after = stop_cost_after_sample(belief, problem.q0, problem.q1)
        wait = problem.wait_cost(hazard) + (1 - hazard) * after
        return wait_or_choose(wait < stop_cost(belief) - 1e-15, belief)


def _best_sample_size(problem: Problem) -> int:
    from scipy.special import bdtr

    up_if_0, up_if_1, per_up, per_down, _, _ = model_of(problem)
    size = np.arange(solve(problem).horizon + 1)
    most_for_0 = np.floor((-problem.evidence[0] - size * per_down) / (per_up - per_down))

    def says_0(rate: float) -> Floats:
        return np.where(most_for_0 < 0, 0.0, bdtr(np.clip(most_for_0, 0, size), size, rate))

    error = problem.prior * says_0(up_if_1) + (1 - problem.prior) * (1 - says_0(up_if_0))
    alive = problem.deadline.survival(size)
    waits = np.cumsum(alive) - alive
    loss = problem.time_cost * waits + problem.deadline_cost * (1 - alive) + alive * error
    return int(np.argmax(loss <= loss.min() + 1e-15))


@lru_cache(maxsize=1)
def _search(problem: Problem) -> RuleSearch:
    return RuleSearch(problem)


def _best_constant(problem: Problem, with_cutoff: bool) -> ThresholdRule:
    if (oracle := solve(problem)).is_timeless:  # the optimum itself is such a rule
        return ThresholdRule(*oracle.thresholds(0))
    search = _search(problem)
    return (
        ThresholdRule(*search.with_cutoff()) if with_cutoff else ThresholdRule(*search.constant())
    )


@lru_cache(maxsize=256)
def _best_collapse(problem: Problem) -> Collapse:
    oracle = solve(problem)
    constant = _best_constant(problem, with_cutoff=True)
    edges = constant.upper, 1 - constant.lower
    above, below = (math.log(max(p, 0.5) / max(min(1 - p, 0.5), 1e-13)) for p in edges)
    if oracle.is_timeless:
        return Collapse(above, below, math.inf, power=0.0)
    end = 4 * oracle.horizon if constant.cutoff is None else constant.cutoff - 0.5
    return tune_collapse(problem, Collapse(above, below, end, power=0.0))


_TUNERS: dict[str, Callable[[Problem], BeliefPolicy]] = {
    "at-once": lambda _: ThresholdRule(cutoff=0),
    "fixed-sample": lambda problem: ThresholdRule(cutoff=_best_sample_size(problem)),
    "sprt": lambda problem: _best_constant(problem, with_cutoff=False),
    "sprt-cutoff": lambda problem: _best_constant(problem, with_cutoff=True),
    "collapsing": lambda problem: CollapsingRule(_best_collapse(problem)),
    "look-ahead": LookAhead,
}
RULES = tuple(_TUNERS)


def tuned_rule(name: str, task: Task) -> BeliefPolicy:
    """A classical rule, at the setting with the least exact loss on a task.

    Tuning uses the known model. It is proved to find the best setting, except for `collapsing`,
    whose tuning is a search, and on the largest problems, where a warning gives the possible gap.

    Args:
        name: One of `RULES`.
        task: A `Problem`, a task's name or id, or an env.

    Returns:
        The rule. On other tasks it keeps this one's evidence for its belief.

    Raises:
        ValueError: If there is no such rule.
        TooLargeError: If tuning it would take more than the stated limits allow.

    Example:
        >>> tuned_rule("fixed-sample", "classic")
        <fixed-sample: wait while t < 37>
    """
    if name not in _TUNERS:
        raise unknown("rule", name, RULES)
    problem = as_problem(task)
    rule = _TUNERS[name](problem)
    rule.name, rule.problem = name, problem
    return rule


def is_quick_to_tune(name: str, problem: Problem) -> bool:
    """Whether tuning takes seconds at most. On a large lattice the searches take minutes."""
    oracle = solve(problem)
    searches = name in ("sprt", "sprt-cutoff", "collapsing") and not oracle.is_timeless
    return not searches or oracle.table(0).waiting_states <= QUICK_STATES


def classical_rules(task: Task) -> dict[str, BeliefPolicy]:
    """Every classical rule, tuned as `tuned_rule` does.

    Args:
        task: A `Problem`, a task's name or id, or an env.

    Returns:
        The rules by name.
    """
    return {name: tuned_rule(name, task) for name in RULES}
