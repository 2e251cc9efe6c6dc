import itertools
import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from support import PROBE, REFERENCE, choose

from dsprt_baselines import (
    BeliefPolicy,
    NotExactError,
    ThresholdRule,
    diagnose,
    evaluate,
    measure,
    simulate,
    solve,
)
from dsprt_env import TASKS, Problem
from dsprt_env.observations import MODES, Observer


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_probe(name):
    assert evaluate(PROBE, name).loss == pytest.approx(
        REFERENCE[name]["probe_policy_loss"], abs=1e-12
    )


def erratic(seen):
    """Stochastic, full of islands, and often on the wrong side."""
    weights = 1.05 + np.sin(seen @ np.array([[17, 31, 5], [7, 3, 13]], float) + [1, 2, 3])
    weights[:, 0] *= 6
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("mode", MODES)
def test_any_shape_of_policy_against_every_history(mode):
    pmf = [0.1, 0, 0.2, 0.1, 0, 0.6]
    problem = Problem(q0=0.7, q1=0.2, prior=0.4, deadline={"kind": "table", "pmf": pmf})
    endings = np.zeros((3, 7))  # correct, wrong, timed out
    for truth, deadline, *samples in itertools.product((0, 1), range(1, 7), *[(0, 1)] * 5):
        rate = (0.7, 0.2)[truth]
        chance = (
            (0.6, 0.4)[truth] * pmf[deadline - 1] * np.prod([(1 - rate, rate)[s] for s in samples])
        )
        for time in range(deadline):
            latest = 2 * samples[time - 1] - 1 if time else 0
            wait, *choices = erratic(Observer(problem, mode)(time, sum(samples[:time]), latest))[0]
            endings[:2, time] += chance * np.array([choices[truth], choices[1 - truth]])
            chance *= wait
        endings[2, deadline] += chance
    result = evaluate(erratic, problem, observation=mode, deterministic=False)
    correct, wrong, timed_out = endings.sum(axis=1)
    mean_time = endings.sum(axis=0) @ np.arange(7)
    assert np.array([result.correct, result.wrong, result.timed_out]) == pytest.approx(endings)
    assert result.loss == pytest.approx(wrong + 0.001 * mean_time + 2 * timed_out, abs=1e-13)
    assert (result.accuracy, result.timeout_rate, result.mean_time) == pytest.approx(
        (correct / (correct + wrong), timed_out, mean_time)
    )


def probe_on_beliefs(seen):
    belief = 1 / (1 + np.exp(-seen[..., 1]))
    return choose((abs(belief - 0.5) < 0.26) & (seen[..., 0] * 40 < 14.5), belief)


class Predictor:
    def predict(self, observation, deterministic=True):
        return probe_on_beliefs(observation), None


def one_at_a_time(seen):
    if abs(seen[1]) < np.log(0.76 / 0.24) and seen[0] * 40 < 14.5:
        return 0
    return 2 if seen[1] > 0 else 1


@pytest.mark.parametrize("policy", [probe_on_beliefs, Predictor(), one_at_a_time])
def test_every_form_of_policy(policy):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("dsprt/Classic-v0"))
    for task in (
        env,
        gym.make_vec("dsprt/Classic-v0", 2),
        gym.make_vec("dsprt/Classic-v0", 2, "sync"),
    ):
        assert evaluate(policy, task).loss == pytest.approx(
            REFERENCE["classic"]["probe_policy_loss"]
        )


def test_waiting_for_ever_under_a_deadline():
    result = evaluate(
        BeliefPolicy(lambda time, belief: 0 * time),
        TASKS["easy"].replace(deadline="geometric:mean=20"),
    )
    assert result.loss == pytest.approx(2 + 0.005 * 20, abs=1e-12)
    assert result.accuracy is None and result.score < 0


def test_a_moved_policy_keeps_its_belief_model():
    mirrored = TASKS["classic"].replace(q0=0.55, q1=0.45)
    result = evaluate(solve(mirrored).policy, "classic")
    assert result.accuracy == pytest.approx(
        1 - evaluate(solve("classic").policy, "classic").accuracy
    )


class Counting:
    calls = 0

    def __call__(self, seen):
        self.calls += 1
        return np.full(len(seen), self.calls % 3)


class Stateful:
    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return np.ones(len(observation), int), np.zeros(len(observation))


def test_what_cannot_be_exact_is_refused():
    env, dice = gym.make("dsprt/Classic-v0"), np.random.default_rng(0)
    swapped = gym.wrappers.TransformAction(env, lambda action: 2 - action, env.action_space)
    cases = [
        ("asked twice", Counting(), env, {}),
        ("asked twice", lambda seen: dice.integers(3, size=len(seen)), env, {}),
        ("asked twice", BeliefPolicy(lambda time, _: dice.integers(3, size=len(time))), env, {}),
        ("memory", Stateful(), env, {}),
        ("mode is not known", probe_on_beliefs, "classic", {}),
        ("modes differ", probe_on_beliefs, env, {"observation": "counts"}),
        ("TransformAction", probe_on_beliefs, gym.wrappers.TimeLimit(swapped, 99), {}),
        ("needs probabilities", probe_on_beliefs, env, {"deterministic": False}),
        ("limit of 10,000 steps", ThresholdRule(0.1, 2), "wald", {}),
        ("limit of 5 steps", PROBE, gym.make("dsprt/Classic-v0", max_episode_steps=5), {}),
    ]
    for words, policy, task, options in cases:
        with pytest.raises(NotExactError, match=words):
            evaluate(policy, task, **options)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda n: np.full(n, np.nan), "action must be 0, 1 or 2"),
        (lambda n: np.full(n, 3), "action must be 0, 1 or 2"),
        (lambda n: np.full((n, 2), 0.5), "shape"),
        (lambda n: np.full(n, True), "shape"),
        (lambda n: np.full((n, 3), 0.3), "sum to 1"),
        (lambda n: np.full((n, 3), np.nan), "sum to 1|NaN"),
        (lambda n: np.tile([1.5, -0.5, 0], (n, 1)), "sum to 1"),
    ],
)
def test_bad_answers_are_refused(answer, words):
    for policy in (BeliefPolicy(lambda time, _: answer(len(time))), lambda seen: answer(len(seen))):
        with pytest.raises(ValueError, match=words):
            evaluate(policy, "easy", observation="belief", deterministic=words != "sum to 1")


def test_a_function_of_one_observation_is_asked_about_one_at_a_time():
    def rescales(seen):
        x = np.array(seen)
        x[0] *= 40  # of a batch, this is the first row
        return choose((abs(x[..., 1]) < 1.5) & (x[..., 0] < 29.5), x[..., 1] + 0.5)

    same = ThresholdRule(1 / (1 + np.exp(1.5)), 1 / (1 + np.exp(-1.5)), 30)
    found = evaluate(rescales, "classic", observation="belief")
    assert found.loss == pytest.approx(evaluate(same, "classic").loss, abs=1e-12)


def test_a_table_of_the_states_that_episodes_reach():
    table = {(t, lead): 0 for t in range(40) for lead in (-1, 0, 1)}
    table |= {(t, lead): 1 + (lead > 0) for t in range(40) for lead in (-2, 2)}

    def looks_up(seen):
        return table[round(seen[0] * 40), round(seen[1] / np.log(55 / 45))]

    found = diagnose(looks_up, "fixed", observation="belief")
    assert found.result.loss == pytest.approx(evaluate(ThresholdRule(0.42, 0.58), "fixed").loss)
    assert found.thresholds.upper[4:9] == pytest.approx(0.575, abs=0.02)


@pytest.mark.parametrize("epsilon", [0.05, 1e-6])
@pytest.mark.parametrize("coin", [random.random, np.random.rand, np.random.default_rng(0).random])
def test_one_coin_for_each_call_is_noticed(coin, epsilon):
    def explores(seen):
        return np.ones(seen.shape[:-1], int) if coin() < epsilon else probe_on_beliefs(seen)

    with pytest.raises(NotExactError, match="draws random numbers"):
        evaluate(explores, "classic", observation="belief")


def test_a_coin_that_cannot_be_watched_is_noticed():
    coins = itertools.cycle([False] * 19 + [True])

    def explores(seen):
        return np.ones(seen.shape[:-1], int) if next(coins) else probe_on_beliefs(seen)

    with pytest.raises(NotExactError, match="asked twice"):
        evaluate(explores, "classic", observation="belief")


def test_believes_gives_any_policy_another_problems_observations():
    believed = TASKS["classic"].replace(q0=0.4, q1=0.6, deadline="fixed:time=80")
    expected = evaluate(ThresholdRule(0.24, 0.76, 29, problem=believed), "classic")
    for policy in (probe_on_beliefs, one_at_a_time, ThresholdRule(0.24, 0.76, 29)):
        found = evaluate(policy, gym.make("dsprt/Classic-v0"), believes=believed)
        assert found.loss == pytest.approx(expected.loss, abs=1e-12)
        assert "believes=q0=0.4" in repr(found) and "believes=q0=0.4" in repr(expected)
    stacked = gym.wrappers.FrameStackObservation(gym.make("dsprt/Classic-v0"), 2)
    played = simulate(lambda stack: one_at_a_time(stack[-1]), stacked, 400, believes=believed)
    assert played.mean_time == pytest.approx(expected.mean_time, abs=1.2) and played.believes
    assert "believes" not in repr(evaluate(solve("uncertain").policy, "classic"))


def test_error_rates_against_gsdesign():
    """binomialSPRT(p0=.04, p1=.1, alpha=.04, beta=.2, minn=4, maxn=75), as its manual gives it."""
    problem = Problem(q0=0.04, q1=0.1, deadline="fixed:time=76")
    lower, upper = (odds / (1 + odds) for odds in (0.2 / 0.96, 0.8 / 0.04))
    rule = BeliefPolicy(
        lambda t, p: choose((t < 4) | ((lower < p) & (p < upper)), p), problem=problem
    )
    assert evaluate(rule, problem).error_rates == pytest.approx((0.019, 0.155), abs=5e-4)
    for prior, samples in [(0, 46.4), (1, 52.8)]:
        result = evaluate(rule, problem.replace(prior=prior))
        assert result.mean_time - result.timeout_rate == pytest.approx(samples, abs=0.05)
        assert result.error_rates[1 - prior] is None


def test_a_policy_that_never_stops_is_measured_as_played():
    problem = TASKS["wald"].replace(q0=0, q1=1e-9)  # the answer stays in doubt
    for policy in (ThresholdRule(), NeverStops()):
        found = measure(policy, problem, 2, observation="belief")
        assert (found.result.loss, found.result.mean_time) == pytest.approx((100, 10_000))
        assert found.too_late == pytest.approx(found.result.regret)
        assert found.verdict.startswith("never answers in 100%")
    with pytest.raises(NotExactError, match="does not stop"):  # which would flatter it
        measure(ThresholdRule(), gym.make("dsprt/Wald-v0", max_episode_steps=5))


def test_episodes_are_followed_as_far_as_the_env_lets_them_run():
    problem, late = TASKS["wald"].replace(q0=0, q1=1e-9), ThresholdRule(cutoff=12_000)
    for task in (
        gym.make("dsprt/Custom-v0", problem=problem, step_limit=20_000),
        gym.make("dsprt/Wald-v0", problem=problem, max_episode_steps=20_000),
    ):
        assert evaluate(late, task).mean_time == pytest.approx(12_000)
        assert measure(late, task).result.mean_time == pytest.approx(12_000)
    with pytest.raises(NotExactError, match="does not stop"):  # no episode would end at 10,000
        measure(late, gym.make("dsprt/Custom-v0", problem=problem, step_limit=None))


class NeverStops:
    def predict(self, observation, state=None, episode_start=None):
        return np.zeros(len(observation), int), "a memory"


def test_results_can_be_pickled():
    env = gym.make("dsprt/Classic-v0")
    for policy in (lambda seen: one_at_a_time(seen), ThresholdRule(0.3, 0.7)):
        for found in (evaluate(policy, env), diagnose(policy, env), simulate(policy, env, 100)):
            assert pickle.loads(pickle.dumps(found)).summary() == found.summary()
