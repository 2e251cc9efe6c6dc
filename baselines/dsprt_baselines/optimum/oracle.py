"""The exact optimum.

With h the hazard, c the time cost and d the deadline cost, the costs to go at belief p are

    stop(p) = min(p, 1 − p),    wait(t, p) = c + h(t)·d + (1 − h(t))·E[V(t + 1, p′)],

and V = min(stop, wait), where a tie goes to stopping.
"""

from functools import cached_property, lru_cache
from typing import Any, overload

import numpy as np

from dsprt_baselines.optimum.cost_table import CostTable
from dsprt_baselines.optimum.horizon import Horizon
from dsprt_baselines.optimum.induction import discounted, model_of, threshold, wait_line
from dsprt_baselines.policies.envs import Task, as_problem
from dsprt_baselines.policies.forms import BeliefPolicy, wait_or_choose
from dsprt_env import Geometric, NoDeadline, Problem
from dsprt_env.model.formulas import choice_costs, stop_cost
from dsprt_env.support.arrays import Array, Floats, Ints
from dsprt_env.support.progress import progress_bar

LEAST_GAMMA = 1e-6
_AFFORDABLE_STATES = 500_000_000
_FEW_TIMES = 16
_LATEST_TIME = 10**7  # beyond it, hazards from differences of logs lose too many digits


def solve(task: Task) -> "Oracle":
    """The exact optimum of a task. Recent ones are remembered.

    Args:
        task: A `Problem`, a task's name or id, or an env.

    Returns:
        The optimal loss, policy, thresholds and action costs.

    Raises:
        TooLargeError: If solving it would take more than the stated limits allow.

    Example:
        >>> round(solve("classic").loss, 4)
        0.2997
    """
    return _solved(as_problem(task))


def discounted_policy(task: Task, gamma: float) -> BeliefPolicy:
    """What a perfect learner would do if it discounted the future, as SB3 does by default.

    Discounting multiplies the cost to go after a wait by `gamma`, so it makes waiting look cheap.

    Args:
        task: A `Problem`, a task's name or id, or an env.
        gamma: The discount, from 1e-6 to 1.

    Returns:
        The policy with the least discounted cost. `evaluate` gives its true, undiscounted regret.

    Raises:
        ValueError: If `gamma` is out of range.

    Example:
        >>> from dsprt_baselines import evaluate
        >>> round(evaluate(discounted_policy("classic", 0.99), "classic").regret, 4)
        0.0064
    """
    if not isinstance(gamma, int | float | np.floating) or not LEAST_GAMMA <= gamma <= 1:
        raise ValueError(f"gamma must be a number from {LEAST_GAMMA:g} to 1, got {gamma!r}")
    return Oracle(as_problem(task), float(gamma)).policy


@lru_cache(maxsize=16)
def _solved(problem: Problem) -> "Oracle":
    return Oracle(problem)


class Oracle:
    """The exact optimum of one problem. Get it from `solve`.

    Attributes:
        problem: What was solved.
        loss: The least mean cost that any policy can have.
        loss_at_once: The mean cost of choosing without a single sample.
        policy: The optimal policy.
    """

    def __init__(self, problem: Problem, gamma: float = 1.0) -> None:
        self.problem, self.gamma = problem, gamma
        self._model = model_of(problem, gamma)
        self._packed = tuple(self._model)
        self._horizon = Horizon(problem)
        self._table: CostTable | None = None
        self._thresholds: dict[int, tuple[float, float]] = {}
        # The hazard is constant, and so are the thresholds.
        self.is_timeless = isinstance(problem.deadline, Geometric | NoDeadline)
        self.loss_at_once = float(stop_cost(problem.prior))
        self.loss = min(self._wait_cost(0, problem.prior), self.loss_at_once)

    @cached_property
    def policy(self) -> BeliefPolicy:
        """The optimal policy, which every scoring function takes."""
        return _OptimalPolicy(self)

    @property
    def horizon(self) -> int:
        """The step beyond which nothing affects the optimal loss."""
        return len(self._horizon.ahead_of(0))

    @cached_property
    def affordable_times(self) -> int:
        """At how many times thresholds can be asked for in a second or two. Each needs sweeps."""
        states = 1 if self.is_timeless else self.table(0).waiting_states + 1
        return int(np.clip(_AFFORDABLE_STATES // states, 16, 1000))

    def score(self, regret: float) -> float | None:
        """1 at the optimum and 0 for choosing at once. None if choosing at once is optimal."""
        gain = self.loss_at_once - self.loss
        return 1 - regret / gain if gain > 1e-14 * self.loss_at_once else None

    @overload
    def thresholds(self, time: int | np.integer[Any]) -> tuple[float, float]: ...
    @overload
    def thresholds(self, time: Array | range | list[int]) -> tuple[Floats, Floats]: ...
    def thresholds(self, time: Any) -> tuple[Any, Any]:
        """The beliefs strictly between which it is optimal to wait.

        Args:
            time: A whole number of samples seen, or an array of them.

        Returns:
            The lower and the upper threshold, shaped as `time`. Both are ½ if waiting never pays.

        Raises:
            ValueError: If the deadline has always come by then.
        """
        lower, upper = self._thresholds_at(self._checked(time))
        return (lower, upper) if np.ndim(time) else (float(lower), float(upper))

    def action_costs(self, time: Any, belief: Any) -> Floats:
        """The mean cost still to come after each action, if play is optimal from then on.

        Args:
            time: A whole number of samples seen, or an array of them.
            belief: Any chance of hypothesis 1, or an array of them.

        Returns:
            The costs of waiting, choosing 0 and choosing 1, along a last axis of length 3.

        Raises:
            ValueError: If a time or a belief is not possible.
        """
        times, beliefs = np.broadcast_arrays(self._checked(time), np.asarray(belief, np.float64))
        if not np.all((beliefs >= 0) & (beliefs <= 1)):
            raise ValueError("belief must be a probability in [0, 1]")
        pairs = zip(times.ravel().tolist(), beliefs.ravel().tolist(), strict=True)
        waiting = np.reshape([self._wait_cost(*pair) for pair in pairs], times.shape)
        return np.concatenate([waiting[..., None], choice_costs(beliefs)], axis=-1)

    def table(self, until: int) -> CostTable:
        """The solution at the states (time, ones), for times up to at least `until`."""
        if self._table is None or self._table.until < until:
            until = max(until, int(1.5 * self._table.until) if self._table else 64)
            hazards = discounted(self._horizon.through(until), self.gamma)
            self._table = CostTable(self.problem, self._model, until, hazards)
        return self._table

    def step_regrets(self, time: Ints, ones: Ints) -> Floats:
        """What each of the three actions loses against the best one, a row for each state."""
        costs = self.table(int(np.max(time, initial=0))).action_costs(time, ones)
        regrets = costs - costs.min(axis=1, keepdims=True)
        return np.where(regrets > 2e-14 * costs, regrets, 0.0)  # ties differ only by rounding

    def _hazards_from(self, time: int) -> Floats:
        return discounted(self._horizon.ahead_of(time), self.gamma)

    def _wait_cost(self, time: int, belief: float) -> float:
        if_0, if_1 = wait_line(self._packed, belief, self._hazards_from(time))
        return (1 - belief) * if_0 + belief * if_1

    def _thresholds_at(self, times: Ints) -> tuple[Floats, Floats]:
        times = times * (not self.is_timeless)
        if times.size > _FEW_TIMES:
            distinct, position = np.unique(times, return_inverse=True)
        else:  # looking up a few is quicker than sorting them
            distinct, position = times.ravel(), np.arange(times.size)
        wanted = distinct.tolist()
        if new := sorted(set(wanted).difference(self._thresholds)):
            self._find_thresholds(new)
        pairs = np.array([self._thresholds[time] for time in wanted]).reshape(-1, 2)
        lower, upper = pairs.T.take(position.reshape(times.shape), axis=1)
        return lower, upper

    def _find_thresholds(self, times: list[int]) -> None:
        packed, is_symmetric = self._packed, self._model.per_up == -self._model.per_down
        # The thresholds' distances from 0 and from 1, at the last time and the one before it.
        below = above = earlier_below = earlier_above = 0.5
        with progress_bar("finding thresholds") as show:

            def show_share() -> None:
                show(done / len(times))

            for done, time in enumerate(times):
                if done % 8 == 0:
                    show_share()
                hazards = self._hazards_from(time)
                guess, earlier_below = _next_in_line(earlier_below, below), below
                below = threshold(packed, hazards, False, guess, show_share)
                if is_symmetric or below == 0.5:
                    above = below
                else:
                    guess, earlier_above = _next_in_line(earlier_above, above), above
                    above = threshold(packed, hazards, True, guess, show_share)
                self._thresholds[time] = below, 1 - above

    def _checked(self, time: Any) -> Ints:
        times = np.asarray(time)
        numeric = times.dtype.kind in "iuf"
        latest = 10**15 if self.is_timeless else _LATEST_TIME
        if not numeric or not np.all((times >= 0) & (times <= latest) & (times % 1 == 0)):
            raise ValueError(f"time must be a whole number from 0 to {latest:,}")
        last = int(times.max(initial=0))
        if not self.problem.deadline.can_outlast(last):
            raise ValueError(f"time must be one that the deadline can outlast, got {last}")
        return times.astype(np.int64)


def _next_in_line(earlier: float, last: float) -> float:
    """A first guess at a threshold's distance from certainty, which saves a sweep or so."""
    guess = 2 * last - earlier
    return guess if 0 < guess < 0.5 else last


class _OptimalPolicy(BeliefPolicy):
    has_no_memory = True

    def __init__(self, oracle: Oracle) -> None:
        name = "optimal" if oracle.gamma == 1 else f"optimal for gamma = {oracle.gamma:g}"
        super().__init__(self._by_thresholds, name, oracle.problem)
        self._oracle = oracle

    def _by_thresholds(self, time: Ints, belief: Floats) -> Ints:
        lower, upper = self._oracle._thresholds_at(np.asarray(time, np.int64))
        return wait_or_choose((lower < belief) & (belief < upper), belief)

    def on_states(self, believed: Problem, time: Ints, ones: Array) -> Ints:
        belief = believed.belief(time, ones)
        if ones.dtype.kind == "f" or believed.evidence != self._oracle.problem.evidence:
            return self._by_thresholds(time, belief)  # off its own lattice
        return wait_or_choose(self._oracle.table(int(time.max())).waits(time, ones), belief)
