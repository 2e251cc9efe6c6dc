"""Policies and wrappers that get at more than the observation that they are handed."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize

from dsprt_agents import make_vec_env
from dsprt_agents.curve import Curve
from dsprt_baselines import (
    NotExactError,
    RegretInfo,
    ThresholdRule,
    VectorRegretInfo,
    diagnose,
    evaluate,
    harmless,
    simulate,
    solve,
)
from dsprt_env import TASKS

AFTER_FIVE = evaluate(ThresholdRule(cutoff=5), "easy")
DICE = np.random.default_rng(0)


def easy(**options):
    return gym.make("dsprt/Easy-v0", **options)


def after_five(seen):
    return 0 if seen[0] < 4.5 / 20 else 1 + int(seen[1] > 0)


def assert_only_simulated(policy, env):
    with pytest.raises(NotExactError, match="use simulate"):
        evaluate(policy, env)
    assert simulate(policy, env, 30).mean_time == 5


def test_a_policy_that_reads_the_env():
    env = gym.wrappers.RecordEpisodeStatistics(easy())
    assert_only_simulated(lambda seen: after_five([env.episode_lengths / 20, seen[1]]), env)


def test_a_policy_that_only_holds_the_env_is_exact():
    class Tabular:
        def __init__(self, env):
            self.env = env

        def predict(self, seen):
            return after_five(seen) % self.env.action_space.n

    assert evaluate(Tabular(env := easy()), env).loss == pytest.approx(AFTER_FIVE.loss)


def test_a_map_that_reads_a_harmless_wrapper():
    @harmless
    class Clock(gym.Wrapper):
        steps = 0

        def reset(self, **options):
            self.steps = 0
            return self.env.reset(**options)

        def step(self, action):
            self.steps += 1
            return self.env.step(action)

    class ReadsClock(gym.ObservationWrapper):
        def observation(self, seen):
            return np.float32([self.env.steps / 20, seen[1]])

    assert_only_simulated(after_five, ReadsClock(Clock(easy())))


def test_observations_made_of_rendered_frames():
    class ReadsCaption(gym.ObservationWrapper):
        def observation(self, seen):
            return np.float32([int(self.render().split("t = ")[1].split()[0]) / 20, seen[1]])

    assert_only_simulated(after_five, ReadsCaption(easy(render_mode="ansi")))


def test_a_monitor_that_is_strict_and_logs_our_keys():
    inner = RegretInfo(gym.wrappers.DtypeObservation(easy(), np.float64))
    env = Monitor(inner, allow_early_resets=False, info_keywords=("episode_regret",))
    env.reset(seed=0)
    assert evaluate(after_five, env).loss == pytest.approx(AFTER_FIVE.loss)


def test_a_method_that_draws_from_a_global_of_its_module():
    class Explores:
        def predict(self, seen):
            return 1 if DICE.random() < 1e-9 else after_five(seen)

    with pytest.raises(NotExactError, match="draws random numbers"):
        evaluate(Explores(), easy())


def test_a_loaded_model_that_normalised_only_its_rewards(tmp_path):
    envs = VecNormalize(make_vec_env("easy", 2), norm_obs=False)
    model = PPO("MlpPolicy", envs, n_steps=4, batch_size=8, n_epochs=1).learn(8)
    model.save(tmp_path / "model")
    assert evaluate(PPO.load(tmp_path / "model"), envs).loss == evaluate(model, envs).loss


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_recurrent_sb3_model_is_not_exact(deterministic):
    model = RecurrentPPO("MlpLstmPolicy", easy(), n_steps=2, policy_kwargs={"lstm_hidden_size": 2})
    with pytest.raises(NotExactError, match="it is recurrent"):
        evaluate(model, easy(), deterministic=deterministic)


def test_a_curve_has_a_point_though_a_rare_episode_is_cut_off():
    point = Curve().add(0, ThresholdRule(), easy(max_episode_steps=45))
    assert point.regret == pytest.approx(evaluate(ThresholdRule(), "easy").regret, abs=0.1)
    assert point.regret_stderr is not None


def test_a_few_episodes_that_never_stop_are_refused_after_few_calls():
    calls = []
    with pytest.raises(NotExactError, match="does not stop"):
        simulate(lambda seen: calls.append(0) or 0, gym.make("dsprt/Wald-v0"), 10)
    assert len(calls) < 60_000


@pytest.mark.parametrize("prior", [0, 1])
def test_a_certain_prior_shows_no_thresholds(prior):
    problem = TASKS["easy"].replace(prior=prior)
    assert diagnose(solve(problem).policy, problem).thresholds.error is None


class ToTorch(gym.vector.VectorWrapper):
    """As Gymnasium's NumpyToTorch, which needs a package that we do not install."""

    def reset(self, **options):
        return tensors(self.env.reset(**options))

    def step(self, actions):
        return tensors(self.env.step(np.asarray(actions)))


def tensors(value):
    if isinstance(value, dict):
        return {key: tensors(each) for key, each in value.items()}
    return tuple(map(tensors, value)) if isinstance(value, tuple) else torch.as_tensor(value)


def test_an_env_of_tensors():
    def on_tensors(seen):
        sizes.add(seen.shape[:-1].numel())
        return torch.where(seen[..., 0] < 4.5 / 20, 0, 1 + (seen[..., 1] > 0))

    envs, sizes = VectorRegretInfo(ToTorch(gym.make_vec("dsprt/Easy-v0", 8))), set()
    assert simulate(on_tensors, envs, 30).mean_time == 5 and 8 in sizes
    envs.reset(seed=0)
    regrets = envs.step(torch.ones(8, dtype=torch.long))[4]["episode_regret"]
    assert regrets == pytest.approx(0.5 - solve("easy").loss)


def test_a_class_in_place_of_a_policy():
    with pytest.raises(ValueError, match="got the class ThresholdRule"):
        evaluate(ThresholdRule, easy())


def test_a_module_without_forward():
    with pytest.raises(ValueError, match="has no forward"):
        evaluate(torch.nn.ModuleDict({"actor": torch.nn.Linear(2, 3)}), easy())
