"""A breakdown of regret, in words."""

from functools import lru_cache

import numpy as np

from dsprt_baselines.optimum.oracle import LEAST_GAMMA, discounted_policy, solve
from dsprt_baselines.scoring.evaluation import Evaluation, Performance, evaluate
from dsprt_baselines.scoring.step_limits import DoesNotStopError
from dsprt_baselines.scoring.visits import Visits
from dsprt_env import Problem
from dsprt_env.support.arrays import Floats

_TOO_EARLY, _TOO_LATE, _WRONG_SIDE = range(3)  # the columns of `regret_by_state`


def main_cause(problem: Problem, own: Performance, visits: Visits, regret_by_state: Floats) -> str:
    parts = regret_by_state.sum(axis=0)
    if parts.sum() < 1e-9:
        is_exact = isinstance(own, Evaluation)
        return f"plays as well as the optimum{'' if is_exact else ' in these episodes'}"
    if own.cut_off * problem.time_cost * len(own.correct) > parts.sum() / 2:
        return f"never answers in {_percent(own.cut_off)} of episodes, which are cut off"
    best, mistake = _optimal_result(problem), int(parts.argmax())
    by_time = np.cumsum(np.bincount(visits.time, regret_by_state[:, mistake]))
    first, last = np.searchsorted(by_time, by_time[-1] * np.array([0.1, 0.9]))
    when = f"t = {first}" if first == last else f"t = {first} to {last}"
    share = f"{parts[mistake] / parts.sum():.0%} of the regret, mostly at {when}"
    if mistake == _WRONG_SIDE:
        return f"chooses the less likely hypothesis ({share})"
    # Two figures are set side by side only if a reader can see that they differ.
    extra_penalty = (own.timeout_rate - best.timeout_rate) * problem.deadline_cost
    misses_more = own.timeout_rate > 1.25 * best.timeout_rate and own.timeout_rate > 1e-5
    if mistake == _TOO_LATE and misses_more and extra_penalty > parts[_TOO_LATE] / 2:
        return (
            f"runs into the deadline in {_percent(own.timeout_rate)} of episodes; "
            f"the optimum does in {_percent(best.timeout_rate)}"
        )
    words = f"{'stops too early' if mistake == _TOO_EARLY else 'waits too long'} ({share})"
    slower = (own.mean_time - best.mean_time) * (1 if mistake == _TOO_LATE else -1)
    if slower < 0.1:
        return words
    return f"{words}; mean time {own.mean_time:.1f}, the optimum's {best.mean_time:.1f}"


@lru_cache(maxsize=64)
def discounting_regret(problem: Problem, gamma: float | None) -> float | None:
    if gamma is None or not 0 <= gamma < 1:
        return None
    try:
        return evaluate(discounted_policy(problem, max(gamma, LEAST_GAMMA)), problem).regret
    except DoesNotStopError:  # with no deadline, a discount can make waiting for ever look cheap
        return None


@lru_cache(maxsize=64)
def _optimal_result(problem: Problem) -> Evaluation:
    return evaluate(solve(problem).policy, problem)


def _percent(share: float) -> str:
    return "under 0.001%" if 0 < share < 1e-5 else f"{float(f'{100 * share:.2g}'):g}%"
