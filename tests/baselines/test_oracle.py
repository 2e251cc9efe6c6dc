import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import brentq
from support import REFERENCE, plain_wait_cost, random_problem

from dsprt_baselines import TooLargeError, evaluate, solve, solve_on_grid, transition_table
from dsprt_env import TASKS, Problem


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_values(name):
    oracle = solve(name)
    assert oracle.loss == pytest.approx(REFERENCE[name]["optimal_loss"], abs=1e-12)
    for time, pair in REFERENCE[name]["thresholds"].items():
        assert oracle.thresholds(int(time)) == pytest.approx(pair, abs=1e-10)
    assert evaluate(oracle.policy, name).loss == pytest.approx(oracle.loss, abs=1e-13)


def over_all_histories(q0, q1, prior, c, d, pmf):
    """The least expected loss by the definition: no beliefs, no hazards and no lattice."""

    def least(time, if_0, if_1):
        alive = sum(pmf[time:])
        stop = alive * (min(if_0, if_1) + c * time * (if_0 + if_1))
        wait = pmf[time] * (if_0 + if_1) * (c * (time + 1) + d)
        if time + 1 < len(pmf):
            wait += least(time + 1, if_0 * q0, if_1 * q1)
            wait += least(time + 1, if_0 * (1 - q0), if_1 * (1 - q1))
        return min(stop, wait)

    return least(0, 1 - prior, prior)


@pytest.mark.parametrize("seed", range(40))
def test_brute_force_in_exact_fractions(seed):
    random = np.random.default_rng(seed)
    q0, q1 = (Fraction(int(n), 10) for n in random.choice(11, 2, replace=False))
    prior, c, d = (Fraction(int(random.integers(1, 10)), n) for n in (10, 500, 8))
    weights = [*random.integers(0, 3, 7).tolist(), 9]
    pmf = [Fraction(weight, sum(weights)) for weight in weights]
    deadline = {"kind": "table", "pmf": list(map(float, pmf))}
    problem = Problem(q0=q0, q1=q1, prior=prior, time_cost=c, deadline_cost=d, deadline=deadline)
    expected = float(over_all_histories(q0, q1, prior, c, d, pmf))
    assert solve(problem).loss == pytest.approx(expected, abs=1e-14)
    assert evaluate(solve(problem).policy, problem).loss == pytest.approx(expected, abs=1e-14)


def test_wald_by_gamblers_ruin():
    ratio, drift = 0.4 / 0.6, 0.2
    error = [ratio**level / (1 + ratio**level) for level in range(12)]
    time = [level * (1 - 2 * error[level]) / drift for level in range(12)]
    level = np.argmin(losses := np.add(error, 0.01 * np.array(time)))
    result = evaluate(solve("wald").policy, "wald")
    assert solve("wald").loss == pytest.approx(losses[level], abs=1e-13)
    assert (result.accuracy, result.mean_time) == pytest.approx((1 - error[level], time[level]))


@pytest.mark.filterwarnings("ignore:infinite horizon")
@pytest.mark.parametrize("task", ["classic", "skewed", "bimodal", *map(random_problem, (1, 2))])
def test_quantecon_on_the_transition_table(task):
    from quantecon.markov import DiscreteDP

    table = transition_table(task)
    assert table.transitions.sum(axis=1) == pytest.approx(1)
    states, actions = np.indices(table.rewards.shape).reshape(2, -1)
    model = DiscreteDP(table.rewards.ravel(), table.transitions, 1, states, actions)
    values = np.zeros(len(table.rewards))
    for _ in range(table.time.max() + 1):
        values = model.bellman_operator(values)
    assert -values[0] == pytest.approx(solve(task).loss, abs=1e-12)


@pytest.mark.parametrize("seed", range(60))
def test_costs_and_thresholds_match_the_whole_lattice(seed):
    problem, random = random_problem(seed), np.random.default_rng(seed)
    oracle = solve(problem)
    time = max(t for t in (0, 2, int(random.integers(30))) if problem.deadline.can_outlast(t))
    belief = random.random()
    expected = [plain_wait_cost(problem, time, belief), belief, 1 - belief]
    assert oracle.action_costs(time, belief) == pytest.approx(expected, abs=1e-11)
    lower, upper = oracle.thresholds(time)
    if lower == upper:
        assert plain_wait_cost(problem, time, 0.5) >= 0.5 - 1e-12
    else:
        assert plain_wait_cost(problem, time, lower) == pytest.approx(lower, abs=1e-11)
        assert plain_wait_cost(problem, time, upper) == pytest.approx(1 - upper, abs=1e-11)


@pytest.mark.parametrize("deadline", ["gamma:mean=40,std=30", "lognormal:mean=20,std=15"])
def test_no_false_collapse_far_in_the_tail(deadline):
    problem = TASKS["easy"].replace(deadline=deadline, deadline_cost=0.6)
    root = brentq(lambda p: plain_wait_cost(problem, 50_000, p) - p, 1e-6, 0.5, xtol=1e-13)
    assert solve(problem).thresholds(50_000) == pytest.approx((root, 1 - root), abs=1e-9)


EXTREMES = [
    *({"q0": q0, "q1": q1} for q0, q1 in [(0, 0.3), (1, 0.5), (0, 1), (1, 0), (0.5, 0.500001)]),
    *({"prior": prior} for prior in (0, 1, 1e-12)),
    {"q0": 1e-300, "q1": 1 - 1e-16},
    {"time_cost": 1e-9},
    {"time_cost": 5},
    {"deadline_cost": 0},
    {"deadline_cost": 1e6},
]
DEADLINES = [
    "fixed:time=1",
    "geometric:mean=1",
    "gamma:mean=9,std=0.001",
    "gamma:mean=3,std=40",
    "none",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("fields", "deadline"), list(itertools.product(EXTREMES, DEADLINES)))
def test_extreme_problems(fields, deadline):
    from dsprt_baselines import classical_rules, diagnose, simulate

    problem = TASKS["easy"].replace(deadline=deadline, **fields)
    oracle = solve(problem)
    expected = min(plain_wait_cost(problem, 0, problem.prior), oracle.loss_at_once)
    assert oracle.loss == pytest.approx(expected, abs=1e-11)
    lower, upper = oracle.thresholds(0)
    assert 0 < lower <= 0.5 <= upper <= 1
    assert simulate(oracle.policy, problem, 50).regret == 0
    for rule in classical_rules(problem).values():
        parts = diagnose(rule, problem).summary()
        assert 0 <= parts["regret"] <= 1 and np.isfinite(parts["threshold_error"] or 0)
        total = parts["too_early"] + parts["too_late"] + parts["wrong_side"]
        assert total == pytest.approx(parts["regret"], abs=1e-12)


def test_a_tie_goes_to_stopping():
    problem = Problem(q0=0.25, q1=0.75, time_cost=0.25, deadline="fixed:time=5")
    assert solve(problem).action_costs(0, 0.5).tolist() == [0.5, 0.5, 0.5]
    result = evaluate(solve(problem).policy, problem)
    assert (result.mean_time, result.score) == (0, None)


def test_refusals():
    with pytest.raises(TooLargeError, match="raise time_cost"):
        solve(Problem(q0=0.5, q1=0.500001, time_cost=1e-9, deadline="none"))
    for time, words in [(40, "outlast"), (-1, "whole number"), (1.5, "whole number")]:
        with pytest.raises(ValueError, match=words):
            solve("fixed").thresholds(time)
    with pytest.raises(ValueError, match="belief"):
        solve("fixed").action_costs(0, np.nan)
    with pytest.raises(ValueError, match="0 ≤ ones ≤ time"):
        solve("fixed").step_regrets(np.array([3]), np.array([4]))
    with pytest.raises(ValueError, match="unknown task 'clasic'"):
        solve("clasic")


def test_the_belief_grid_converges_from_below():
    oracle = solve("classic")
    coarse, fine = solve_on_grid("classic", 31), solve_on_grid("classic", 3001)
    assert coarse.loss < fine.loss < oracle.loss < fine.loss + 1e-5
    assert fine.upper[:38] == pytest.approx(oracle.thresholds(range(38))[1], abs=3e-4)
    assert evaluate(coarse.policy, "classic").regret > evaluate(fine.policy, "classic").regret
