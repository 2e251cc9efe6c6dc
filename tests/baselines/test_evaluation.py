import itertools

import gymnasium as gym
import numpy as np
import pytest
from support import PROBE, REFERENCE, choose

from dsprt_baselines import BeliefPolicy, NotExactError, ThresholdRule, evaluate, solve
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


class Doubling(gym.ObservationWrapper):
    def observation(self, observation):
        return 2 * observation


def test_what_cannot_be_exact_is_refused():
    env, random = gym.make("dsprt/Classic-v0"), np.random.default_rng(0)
    swapped = gym.wrappers.TransformAction(env, lambda action: 2 - action, env.action_space)
    cases = [
        ("asked twice", Counting(), env, {}),
        ("asked twice", lambda seen: random.integers(3, size=len(seen)), env, {}),
        ("asked twice", lambda seen: (seen[:, 0] > seen[:, 0].mean()).astype(int), env, {}),
        ("asked twice", BeliefPolicy(lambda time, _: random.integers(3, size=len(time))), env, {}),
        ("memory", Stateful(), env, {}),
        ("mode is not known", probe_on_beliefs, "classic", {}),
        ("modes differ", probe_on_beliefs, env, {"observation": "counts"}),
        ("Doubling", probe_on_beliefs, Doubling(env), {}),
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
        (lambda n: np.full((n, 3), np.nan), "sum to 1"),
        (lambda n: np.tile([1.5, -0.5, 0], (n, 1)), "sum to 1"),
    ],
)
def test_bad_answers_are_refused(answer, words):
    for policy in (BeliefPolicy(lambda time, _: answer(len(time))), lambda seen: answer(len(seen))):
        with pytest.raises(ValueError, match=words):
            evaluate(policy, "easy", observation="belief")
