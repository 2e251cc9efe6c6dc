import itertools

import numpy as np
import pytest
from scipy.special import expit
from support import choose, plain_wait_cost, random_problem

from dsprt_baselines import (
    BeliefPolicy,
    ThresholdRule,
    classical_rules,
    discounted_policy,
    evaluate,
    tuned_rule,
)
from dsprt_baselines.rules import search
from dsprt_baselines.rules.lattice import Lattice
from dsprt_env import SUITE, TASKS

COARSE_SEARCH = {
    "classic": (0.657, 0.988),
    "fixed": (0.644, 0.991),
    "uncertain": (0.790, 0.959),
    "costly": (0.841, 0.978),
    "easy": (0.854, 0.969),
    "skewed": (0.745, 0.950),
    "memoryless": (1, 1),
    "bimodal": (0.965, 0.972),
    "long": (0.732, 0.969),
    "wald": (1, 1),
}


@pytest.mark.parametrize("task", COARSE_SEARCH)
def test_tuning_matches_a_coarse_search(task):
    for rule, score in zip(("sprt", "sprt-cutoff"), COARSE_SEARCH[task], strict=True):
        assert evaluate(tuned_rule(rule, task), task).score >= score - 5e-4


EXTREMES = [{"q0": 0}, {"q0": 1}, {"q0": 1, "q1": 0}, {"prior": 0}, {"prior": 1}]


@pytest.mark.parametrize(("seed", "changes"), list(enumerate([{}] * 6 + EXTREMES)))
def test_tuning_equals_trying_every_rule(seed, changes):
    deadline = "table:pmf=[0.01,0.02,0.07,0.1,0.3,0.5]"
    problem = random_problem(seed).replace(deadline=deadline, **changes)
    beliefs = np.unique([0, 1, *problem.belief(*np.tril_indices(6))])
    edges = (beliefs[1:] + beliefs[:-1]) / 2
    pairs = list(itertools.product([*edges[edges < 0.5], 0.5], [0.5, *edges[edges > 0.5]]))
    losses = np.array(
        [
            [evaluate(ThresholdRule(*pair, cutoff), problem).loss for cutoff in range(7)]
            for pair in pairs
        ]
    )
    tuned = {name: evaluate(rule, problem).loss for name, rule in classical_rules(problem).items()}
    by_size = [evaluate(ThresholdRule(cutoff=size), problem).loss for size in range(7)]
    assert tuned["sprt"] == pytest.approx(losses[:, 6].min(), abs=1e-12)
    assert tuned["sprt-cutoff"] == pytest.approx(losses.min(), abs=1e-12)
    assert tuned["fixed-sample"] == pytest.approx(min(by_size), abs=1e-12)
    assert tuned["at-once"] == pytest.approx(min(problem.prior, 1 - problem.prior))


@pytest.mark.parametrize(("seed", "changes"), list(enumerate([{}] * 10 + EXTREMES)))
def test_the_loss_that_tuning_minimises_is_the_rules_own(seed, changes):
    problem, random = random_problem(seed).replace(**changes), np.random.default_rng(seed)
    lattice, (below, above) = Lattice(problem), random.uniform(0.5, 6, 2)
    scales = random.uniform(0.3, 1, min(lattice.horizon, 30))

    def rule(time, belief):
        scale = np.append(scales, 0)[np.minimum(time, len(scales))]
        return choose((expit(-below * scale) < belief) & (belief < expit(above * scale)), belief)

    loss = lattice.least_loss(scales, (-below, above), (-below, above), len(scales))
    assert loss == pytest.approx(evaluate(BeliefPolicy(rule), problem).loss, abs=1e-12)


def test_a_search_that_ends_early_says_how_far_off_it_may_be(monkeypatch):
    monkeypatch.setattr(search, "MAX_UPDATES", 5e5)
    with pytest.warns(UserWarning, match="only within") as caught:
        rough = ThresholdRule(*search.RuleSearch(TASKS["long"]).with_cutoff())
    monkeypatch.undo()
    gap = float(str(caught[-1].message).split()[7])
    best = evaluate(tuned_rule("sprt-cutoff", "long"), "long").loss
    assert best < evaluate(rough, "long").loss < best + gap


def test_a_threshold_rule_cannot_be_changed():
    with pytest.raises(AttributeError, match="make a new ThresholdRule"):
        ThresholdRule(0.2, 0.8).upper = 0.9


@pytest.mark.parametrize("seed", range(10))
def test_look_ahead_is_induction_over_one_step(seed):
    problem, beliefs = random_problem(seed), np.linspace(0.01, 0.99, 30)
    expected = [plain_wait_cost(problem, 1, p, steps=1) < min(p, 1 - p) for p in beliefs]
    assert (tuned_rule("look-ahead", problem)(1, beliefs) == 0).tolist() == expected


@pytest.mark.parametrize("task", SUITE)
def test_the_collapsing_rule_on_the_suite(task):
    most = {"long": 2.4e-4, "bimodal": 0.0106}.get(task, 5e-6)
    assert evaluate(tuned_rule("collapsing", task), task).regret < most


@pytest.mark.parametrize("seed", range(12))
def test_the_collapsing_rule_is_no_worse_than_constant_thresholds(seed):
    problem = random_problem(seed)
    collapsing, constant = (tuned_rule(name, problem) for name in ("collapsing", "sprt-cutoff"))
    assert evaluate(collapsing, problem).loss <= evaluate(constant, problem).loss + 1e-9


@pytest.mark.parametrize("seed", range(10))
def test_the_discounted_policy_against_plain_induction(seed):
    problem, gamma, steps = random_problem(seed), [0.99, 0.9, 0.5][seed % 3], 500
    policy, hazards = discounted_policy(problem, gamma), problem.deadline.hazards(0, steps)
    values = np.zeros(steps + 1)
    for time in range(steps - 1, -1, -1):
        ones = np.arange(time + 1)
        belief = problem.belief(time, ones)
        one = belief * problem.q1 + (1 - belief) * problem.q0
        wait = gamma * (1 - hazards[time]) * (one * values[1:] + (1 - one) * values[:-1])
        wait += problem.time_cost + hazards[time] * problem.deadline_cost
        stop = np.minimum(belief, 1 - belief)
        values = np.minimum(wait, stop)
        if time < 20 and problem.deadline.can_outlast(time):
            assert np.array_equal(policy(time, belief) == 0, wait < stop)
            assert np.array_equal(
                policy.on_states(problem, 0 * ones + time, ones) == 0, wait < stop
            )


def test_what_sb3s_default_discount_costs():
    for task, regret in {"classic": 0.006382, "costly": 0.009619, "long": 0.041040}.items():
        assert evaluate(discounted_policy(task, 0.99), task).regret == pytest.approx(
            regret, abs=1e-6
        )
