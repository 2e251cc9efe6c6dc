import numpy as np
import pytest
from support import choose, random_problem

from dsprt_baselines import BeliefPolicy, ThresholdRule, diagnose, evaluate, solve


@pytest.mark.parametrize("mode", ["belief", "counts", "sample"])
@pytest.mark.parametrize("seed", range(10))
def test_the_parts_add_up(seed, mode):
    weights = np.random.default_rng(seed).normal(0, 2, (2, 3))

    def policy(seen):
        odds = np.exp(np.sin(seen @ weights) + np.array([2.5, 0, 0]))
        return odds / odds.sum(axis=1, keepdims=True)

    options = {"observation": mode, "deterministic": False}
    found = diagnose(policy, random_problem(seed), **options)
    regret = evaluate(policy, random_problem(seed), **options).regret
    assert found.too_early + found.too_late + found.wrong_side == pytest.approx(regret, abs=1e-12)
    assert found.regret_by_state.min() >= 0 and found.wrong_side > 0


def test_each_mistake_is_named():
    best = solve("classic").policy
    hasty = diagnose(ThresholdRule(cutoff=0), "classic")
    assert hasty.too_early == pytest.approx(0.5 - solve("classic").loss)
    assert hasty.verdict.startswith("stops too early")
    late = diagnose(ThresholdRule(cutoff=39), "classic")
    assert late.too_early == late.wrong_side == 0
    assert late.verdict == "runs into the deadline in 16% of episodes; the optimum does in 0.011%"
    contrary = diagnose(BeliefPolicy(lambda t, p: np.array([0, 2, 1])[best(t, p)]), "classic")
    assert contrary.wrong_side == pytest.approx(contrary.result.regret)
    assert contrary.verdict.startswith("chooses the less likely")
    assert diagnose(ThresholdRule(0.05, 0.95), "wald").verdict.startswith("waits too long")
    assert diagnose(best, "classic").verdict == "plays as well as the optimum"


def test_thresholds_are_finer_than_the_lattice():
    sloped = BeliefPolicy(lambda t, p: choose((p > 0.2 + t / 100) & (p < 0.9) & (t < 20), p))
    found = diagnose(sloped, "classic").thresholds
    assert found.lower == pytest.approx([*(0.2 + np.arange(20) / 100), 0.5], abs=1e-9)
    assert found.upper == pytest.approx([0.9] * 20 + [0.5], abs=1e-9)
    assert found.shape.tolist() == ["interval"] * 20 + ["empty"] and found.note is None
    assert found.reach == pytest.approx(
        evaluate(sloped, "classic").response_times[::-1].cumsum()[::-1][:21]
    )


def test_thresholds_from_counts():
    def lead_of_three(seen):
        lead = (seen[:, 1] - seen[:, 0]) * 40
        return choose(abs(lead) < 2.5, lead + 0.5)

    found = diagnose(lead_of_three, "classic", observation="counts").thresholds
    assert np.isnan(found.upper[:3]).all()  # no counts can show it yet
    assert found.upper[3:30] == pytest.approx(1 / (1 + (45 / 55) ** 2.5), abs=1e-6)


def test_threshold_error():
    assert diagnose(solve("skewed").policy, "skewed").thresholds.error < 1e-9
    lower, upper = solve("wald").thresholds(0)
    shifted = ThresholdRule(lower - 0.05, upper + 0.05)
    assert diagnose(shifted, "wald").thresholds.error == pytest.approx(0.05, abs=1e-6)


def test_a_split_region_has_no_thresholds():
    def islands(time, belief):
        return choose(
            (abs(belief - 0.5) < 0.3) & ~((time == 7) & (abs(belief - 0.6) < 0.02)), belief
        )

    found = diagnose(BeliefPolicy(islands), "classic").thresholds
    assert found.split_times.tolist() == [7] and np.isnan(found.upper[7])
    assert found.note == "the waiting region is not one interval at t = 7"
