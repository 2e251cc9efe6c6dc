import random

import gymnasium as gym
import numpy as np
import pytest
import torch

from dsprt_agents import load, pretrained_names, recipe_named, recipe_names, train
from dsprt_agents.sb3.training_envs import AssistedEnv, TrainingEnv
from dsprt_baselines import ThresholdRule, evaluate, simulate
from dsprt_env import SUITE, TASKS, Problem
from dsprt_env.config import EnvConfig
from dsprt_env.engine.batch import Batch


def briefly(agent):
    """Settings under which a recipe makes a few updates."""
    if agent.endswith("ppo-stock"):
        return {"steps": 100, "n_steps": 32, "batch_size": 32, "n_epochs": 1}
    return {"steps": 150 if "stock" in agent else 4321}


@pytest.mark.parametrize(
    ("agent", "steps", "least"),
    [
        ("ppo", 60_000, 0.97),
        ("ppo-assisted", 50_000, 0.97),
        ("ppo-plain", 50_000, 0.7),
        ("ppo-stacked", 100_000, 0.8),
        ("a2c", 60_000, 0.95),
        ("dqn", 60_000, 0.85),
        ("q-learning", 1_000_000, 0.95),
        ("recurrent-ppo", 30_000, 0.6),
        ("estimate-and-solve", 100_000, 0.995),
    ],
)
def test_each_algorithm_learns_easy(agent, steps, least):
    trained = train("easy", agent, seed=0, steps=steps, curve_points=1)
    score = (simulate if trained.recurrent else evaluate)(trained, "easy").score
    assert score > least
    assert trained.training.curve[-1].score == pytest.approx(score, abs=0.05 * trained.recurrent)
    assisted = agent in ("ppo-assisted", "estimate-and-solve")
    assert trained.training.track == ("assisted" if assisted else "model-free")


@pytest.mark.parametrize("agent", recipe_names())
def test_a_seed_decides_the_agent_and_global_state_is_kept(agent):
    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before = generators()
    first, again, other = (
        train("easy", agent, seed, curve_points=points, **briefly(agent)).network.arrays
        for seed, points in [(3, 0), (3, 2), (4, 0)]
    )
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not all(np.array_equal(first[name], other[name]) for name in first)
    assert generators() == before


@pytest.mark.parametrize("agent", [name for name in recipe_names() if name != "q-learning"])
def test_steps_are_the_envs_and_stay_within_the_budget(agent, monkeypatch):
    """Steps are counted apart from the learner: every wait moves a clock, and a choice does not."""
    counted, step, keep_waiting = [], Batch.step, Batch.keep_waiting

    def counting_step(batch, actions):
        counted.append(len(actions))
        return step(batch, actions)

    def counting_waits(batch, *arguments):
        before, claimed = batch.snapshot().time, keep_waiting(batch, *arguments)
        counted.append(int((batch.snapshot().time - before).sum()))
        return claimed

    monkeypatch.setattr(Batch, "step", counting_step)
    monkeypatch.setattr(Batch, "keep_waiting", counting_waits)
    settings = briefly(agent) | ({} if "stock" in agent else {"steps": 20_000})
    trained = train("long", agent, curve_points=0, **settings)
    assert 0.7 * settings["steps"] < sum(counted) == trained.training.steps <= settings["steps"]


def test_a_budget_below_one_rollout_is_refused():
    with pytest.raises(ValueError, match="steps must be at least 2,048"):
        train("easy", "ppo-stock", steps=2000)


def test_training_never_asks_the_oracle(monkeypatch):
    from dsprt_baselines.optimum import induction, oracle

    oracle._solved.cache_clear()
    monkeypatch.delattr(oracle.Oracle, "__init__")
    monkeypatch.delattr(induction, "sweep")
    for agent in ("ppo", "ppo-assisted", "q-learning"):
        assert train("easy", agent, steps=5120, curve_points=0).training.steps == 5120


def test_an_envs_step_limit_is_kept_and_its_wrappers_are_refused():
    env = gym.make("dsprt_env:dsprt/Classic-v0", step_limit=5)
    table = train(env, "q-learning", steps=20_000, curve_points=0, cells_per_time_scale=40)
    table = table.network.arrays["table"]
    tried = (table > -1e8).any(axis=(1, 2))
    assert np.flatnonzero(tried).tolist() == [0, 1, 2, 3, 4]
    agent = train(env, "q-learning", steps=2000, curve_points=1)
    assert agent.training.curve[-1].regret is None  # the limit cuts its episodes off
    with pytest.raises(ValueError, match="NormalizeObservation"):
        train(gym.wrappers.NormalizeObservation(env))
    with pytest.raises(ValueError, match="the env's observations are 'belief'"):
        train(env, observation="counts")


def first_returns(env, policy):
    seen, totals, running = env.reset(), np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    while running.any():
        seen, rewards, over, _ = env.step(policy.predict(seen)[0])
        totals += rewards * running
        running &= ~over
    return totals


@pytest.mark.parametrize(("kind", "expected"), [(TrainingEnv, False), (AssistedEnv, True)])
def test_training_envs_keep_the_mean_return(kind, expected):
    changes = {"n_envs": 50_000, "n_steps": 1, "expected_rewards": expected, "decisions": 0}
    changes["estimated_rewards"] = False
    rule = ThresholdRule(0.2, 0.8, 35, problem=TASKS["uncertain"])
    env = kind(EnvConfig("uncertain"), recipe_named("ppo").overridden(changes), 0)
    totals = first_returns(env.wrapped(), rule)
    assert abs(-totals.mean() - evaluate(rule, "uncertain").loss) < 4 * totals.std() / 50_000**0.5


@pytest.mark.parametrize(("kind", "expected"), [(TrainingEnv, False), (AssistedEnv, True)])
def test_repeated_waits_are_all_paid_for(kind, expected):
    problem = TASKS["long"].replace(deadline="fixed:time=400")
    changes = {"n_envs": 8, "expected_rewards": expected, "decisions": 30}
    changes["estimated_rewards"] = False
    env = kind(EnvConfig(problem), recipe_named("ppo").overridden(changes), 0)
    assert first_returns(env.wrapped(), ThresholdRule(problem=problem)) == pytest.approx(-2.04)
    assert env.steps_taken == 8 * 400


def test_waits_are_no_longer_held_once_episodes_turn_out_short():
    problem = TASKS["easy"].replace(deadline="fixed:time=2000")
    env = TrainingEnv(EnvConfig(problem), recipe_named("ppo").overridden({"decisions": 100}), 0)
    seen, holds, rule = env.reset(), [], ThresholdRule(0.1, 0.9, problem=problem)
    for _ in range(200):
        seen = env.step(rule.predict(seen)[0])[0]
        holds.append(env.held.max())
    assert (holds[0], holds[-1]) == (20, 1)


@pytest.mark.parametrize("seed", [5, 6])
def test_ppo_learns_to_stop_without_a_deadline(seed):
    """An uncapped critic rises above 0 here, and the policy then waits for ever."""
    problem = Problem(deadline="none")
    assert evaluate(train(problem, seed=seed, steps=400_000, curve_points=0), problem).score > 0.9


@pytest.mark.parametrize("observation", ["belief", "counts"])
@pytest.mark.parametrize(
    "problem",
    [
        TASKS["skewed"],
        TASKS["wald"],
        TASKS["memoryless"],
        Problem(q0=0.7, q1=0.4, prior=0.8, deadline="fixed:time=12"),
        Problem(q0=0.0, q1=0.2, time_cost=0.01),
    ],
    ids=str,
)
def test_estimating_and_solving_finds_the_optimum(problem, observation):
    trained = train(
        problem, "estimate-and-solve", observation=observation, steps=300_000, curve_points=0
    )
    assert evaluate(trained, problem).score > 0.99


@pytest.mark.parametrize("task", SUITE)
def test_pretrained_agents_load_by_name(task):
    assert f"ppo-{task}" in pretrained_names()
    agent = load(f"ppo-{task}")
    assert agent.problem == TASKS[task] and agent.training.seed == 100
    assert evaluate(agent, task).regret == pytest.approx(agent.training.curve[-1].regret, abs=1e-9)
    assert evaluate(agent, task).score > 0.97
