import copy
import json
import pickle
import random
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from dsprt_env import TASKS, Outcome
from dsprt_env.observations import MODES

IDS = [name for name in gym.registry if name.startswith("dsprt/")]


def wait_out(env, steps=10**9):
    history = []
    while len(history) < steps and not (history and any(history[-1][2:4])):
        seen, *rest = env.step(0)
        history.append((seen.tolist(), *rest))
    return history


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", IDS)
def test_checkers(name, mode):
    env = gym.make(name, observation=mode)
    check_env(env.unwrapped, skip_render_check=name != "dsprt/Easy-v0")
    sb3_check_env(env)
    remade = gym.make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    assert remade.unwrapped.problem == env.unwrapped.problem
    assert len(IDS) == 11


@pytest.mark.parametrize("mode", MODES)
def test_observations_follow_the_samples(mode):
    env, problem = gym.make("dsprt/Skewed-v0", observation=mode), TASKS["skewed"]
    env.reset(seed=3)
    odds, samples = 0.35 / 0.65, []
    for time, (seen, reward, over, _, info) in enumerate(wait_out(env), 1):
        assert over == ("sample" not in info) == ("hypothesis" in info) == ("outcome" in info)
        if not over:
            samples.append(info["sample"])
            odds *= 0.4 / 0.2 if info["sample"] else 0.6 / 0.8
        assert seen == pytest.approx(
            {
                "belief": [time / 30, np.log(odds)],
                "counts": [samples.count(0) / 30, samples.count(1) / 30],
                "sample": [time / 30, 2 * samples[-1] - 1],
            }[mode],
            abs=1e-5,
        )
        assert (info["time"], info["ones"]) == (time, sum(samples))
        assert reward == -problem.time_cost - over * problem.deadline_cost
    assert info["outcome"] is Outcome.TIMED_OUT


def test_the_last_chance_is_one_step_before_the_deadline():
    env = gym.make("dsprt/Custom-v0", deadline={"kind": "fixed", "time": 3})
    for seed in range(20):
        env.reset(seed=seed)
        assert not wait_out(env, 2)[-1][2]
        _, reward, over, _, info = env.step(2)
        assert over and reward == info["hypothesis"] - 1
        assert info["outcome"] is (Outcome.CORRECT if info["hypothesis"] else Outcome.WRONG)
        env.reset()
        assert len(wait_out(env)) == 3


@pytest.mark.parametrize(
    ("name", "options", "steps"),
    [
        ("dsprt/Wald-v0", {}, 10_000),
        ("dsprt/Wald-v0", {"max_episode_steps": 12_000}, 12_000),
        ("dsprt/Custom-v0", {"deadline": "none"}, 10_000),
        ("dsprt/Custom-v0", {"deadline": "fixed:time=11000"}, 11_000),
    ],
)
def test_only_a_task_without_a_deadline_truncates(name, options, steps):
    env = gym.make(name, **options)
    env.reset(seed=0)
    history = wait_out(env)
    assert len(history) == steps
    assert history[-1][2:4] == (steps == 11_000, steps != 11_000)


def test_a_seed_gives_the_same_episodes_in_a_fresh_process():
    program = (
        "import gymnasium as gym, sys; env = gym.make('dsprt_env:dsprt/Classic-v0');"
        "env.reset(seed=7); print([env.step(0)[4]['sample'] for _ in range(30)]);"
        "import dsprt_baselines, dsprt_agents;"
        "assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    env = gym.make("dsprt/Classic-v0")
    env.reset(seed=7)
    assert [step[4]["sample"] for step in wait_out(env, 30)] == json.loads(printed.stdout)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_later_episodes_do_not_depend_on_earlier_play():
    episodes = []
    for steps in (0, 9):
        env = gym.make("dsprt/Classic-v0")
        env.reset(seed=1)
        wait_out(env, steps)
        env.reset()
        episodes.append(wait_out(env))
    assert episodes[0] == episodes[1]


def test_copies_made_mid_episode_share_the_future():
    env = gym.make("dsprt/Bimodal-v0")
    env.reset(seed=2)
    wait_out(env, 4)
    futures = []
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env):
        first = wait_out(twin)
        twin.reset()
        futures.append((first, wait_out(twin)))
    assert futures[0] == futures[1] == futures[2]


def test_misuse_is_named():
    env = gym.make("dsprt/Easy-v0")
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    for action in (3, -1, 1.5, "wait", None, [0, 1]):
        with pytest.raises(ValueError, match=r"action must be 0 \(wait\)"):
            env.step(action)
    env.step(np.array(1))
    with pytest.raises(ResetNeeded, match="reset"):
        env.step(0)
    with pytest.raises(ValueError, match="unknown observation 'beliefs'"):
        gym.make("dsprt/Easy-v0", observation="beliefs")
    with pytest.raises(ValueError, match="unknown keyword 'cost'"):
        gym.make("dsprt/Custom-v0", cost=1)


def test_keywords_override_any_id():
    assert gym.make("dsprt/Classic-v0", problem=TASKS["easy"]).unwrapped.problem == TASKS["easy"]
    assert gym.make_vec("dsprt/Easy-v0", q0=0.1).problem == TASKS["easy"].replace(q0=0.1)
