import numpy as np
import pytest
from support import choose, random_problem

from dsprt_baselines import BeliefPolicy, ThresholdRule, diagnose, evaluate, simulate, solve
from dsprt_env import TASKS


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


def with_hole(lower, upper, times, belief):
    def rule(t, p):
        return choose(
            (lower < p) & (p < upper) & ~(np.isin(t, times) & (abs(p - belief) < 0.02)), p
        )

    return BeliefPolicy(rule)


def test_a_split_region_has_stretches_in_place_of_thresholds():
    found = diagnose(with_hole(0.2, 0.8, [7], 0.55), "classic").thresholds
    assert found.split_times.tolist() == [7] and np.isnan(found.upper[7])
    assert found.note == "the waiting region is not one interval at t = 7"
    at_7 = found.stretches[found.stretches[:, 0] == 7, 1:]
    assert at_7 == pytest.approx(np.array([[0.2, 0.53], [0.57, 0.8]]), abs=1e-6)


def test_a_split_region_shows_in_simulated_episodes():
    found = simulate(with_hole(0.2, 0.8, [7], 0.55), "classic").thresholds
    assert found.split_times.tolist() == [7]
    leads = np.array([[-6, 0], [2, 6]])  # midway to the stops, at leads of 1 and ±7
    at_7 = found.stretches[found.stretches[:, 0] == 7, 1:]
    assert at_7 == pytest.approx(1 / (1 + (45 / 55) ** leads))


def test_a_verdict_needs_no_discounted_learner_that_stops():
    rule = ThresholdRule(cutoff=0)
    rule.gamma = 0.9
    found = diagnose(rule, TASKS["wald"].replace(q0=0.499, q1=0.501))
    assert found.summary()["verdict"] == "plays as well as the optimum"


def test_what_no_episode_meets_hides_no_threshold():
    plain = diagnose(ThresholdRule(0.2, 0.8), "classic").thresholds
    island = BeliefPolicy(lambda t, p: choose((abs(p - 0.5) < 0.3) | (abs(p - 0.97) < 0.01), p))
    for policy in (island, with_hole(0.2, 0.8, [7], 0.6)):
        found = diagnose(policy, "classic").thresholds
        assert found.note is None and found.error == pytest.approx(plain.error, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_a_real_split_never_lowers_the_error(seed):
    random = np.random.default_rng(seed)
    lower, upper = random.uniform(0.02, 0.3), random.uniform(0.7, 0.98)
    times = 2 * random.integers(3, 18, random.integers(1, 9)) + 1
    split = diagnose(with_hole(lower, upper, times, random.choice([0.45, 0.55])), "classic")
    assert split.thresholds.note
    assert (
        split.thresholds.error > diagnose(ThresholdRule(lower, upper), "classic").thresholds.error
    )


def test_a_table_without_regret_has_next_to_no_error():
    best, step = solve("easy").policy, np.log(65 / 35)

    def only_on_the_lattice(time, belief):
        ones = (np.log(belief / (1 - belief)) / step + time) / 2
        return np.where(abs(ones - ones.round()) < 0.04, best(time, belief), 1)

    found = diagnose(BeliefPolicy(only_on_the_lattice), "easy")
    assert found.result.regret == 0 and found.thresholds.error < 0.01


@pytest.mark.parametrize("task", ["easy", "classic", "skewed", "uncertain", "wald"])
def test_thresholds_fitted_to_the_optimums_stops(task):
    found = simulate(solve(task).policy, task).thresholds
    assert found.error < 0.01 and found.note is None
    optimal = np.array(solve(task).thresholds(found.time))
    low, high = np.stack([found.lower_band, found.upper_band], axis=1)
    assert np.mean(((low <= optimal) & (optimal <= high))[:, found.reach > 0.01]) > 0.8


@pytest.mark.parametrize("episodes", [100, 5000])
def test_thresholds_fitted_to_a_noisy_player(episodes):
    def noisy(time, belief):
        stops = 1 / (1 + np.exp((2 - time / 12 - abs(np.log(belief / (1 - belief)))) / 0.3))
        return np.c_[1 - stops, stops * (belief <= 0.5), stops * (belief > 0.5)]

    found = simulate(BeliefPolicy(noisy), "easy", episodes).thresholds
    true = 1 / (1 + np.exp(np.arange(3, 12) / 12 - 2))
    assert found.upper[3:12] == pytest.approx(true, abs=0.015 + 0.5 / episodes**0.5)
    assert np.mean((found.upper_band[0, 3:12] < true) & (true < found.upper_band[1, 3:12])) > 0.7
    assert found.note is None


@pytest.mark.parametrize("width", [0.6, 0.85, 1.2])
def test_the_fit_does_not_pull_a_policy_towards_the_optimum(width):
    best = solve("classic").policy
    wider = BeliefPolicy(lambda t, p: best(t, 1 / (1 + (1 / p - 1) ** (1 / width))))
    probed = diagnose(wider, "classic", max_steps=60).thresholds.error
    assert simulate(wider, "classic").thresholds.error == pytest.approx(probed, abs=0.005)


def test_a_policy_that_ignores_its_belief_has_a_large_error():
    def fixed_sample(seen):
        return choose(seen.sum(axis=1) * 40 < 36.5, 0.5 + seen[:, 1] - seen[:, 0])

    for route in (diagnose, simulate):
        assert route(fixed_sample, "classic", observation="counts").thresholds.error > 0.1


def test_a_verdict_sets_two_figures_side_by_side_only_if_they_differ():
    best = solve("bimodal").policy
    late = BeliefPolicy(lambda t, p: np.where(t == 6, 0, best(t, p)))
    assert diagnose(late, "bimodal").verdict.startswith("waits too long (100% of the regret")
