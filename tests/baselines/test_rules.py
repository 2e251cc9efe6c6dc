import itertools

import numpy as np
import pytest
from support import plain_wait_cost, random_problem

from dsprt_baselines import ThresholdRule, classical_rules, evaluate, tuned_rule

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


@pytest.mark.parametrize("seed", range(8))
def test_tuning_equals_trying_every_rule(seed):
    problem = random_problem(seed).replace(deadline="table:pmf=[0.01,0.02,0.07,0.1,0.3,0.5]")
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


@pytest.mark.parametrize("seed", range(10))
def test_look_ahead_is_induction_over_one_step(seed):
    problem, beliefs = random_problem(seed), np.linspace(0.01, 0.99, 30)
    expected = [plain_wait_cost(problem, 1, p, steps=1) < min(p, 1 - p) for p in beliefs]
    assert (tuned_rule("look-ahead", problem)(1, beliefs) == 0).tolist() == expected
