import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import DictInfoToList
from support import PROBE, choose

from dsprt_baselines import (
    BeliefPolicy,
    NotExactError,
    RegretInfo,
    ThresholdRule,
    VectorRegretInfo,
    evaluate,
    simulate,
    solve,
    tuned_rule,
)
from dsprt_baselines.scoring.estimates import score_trials
from dsprt_env import TASKS

RULE = ThresholdRule(0.2, 0.8, 12, problem=TASKS["easy"])  # stops at a lead of three
EXACT = evaluate(RULE, "easy")


def assert_agrees(estimate, exact=EXACT):
    assert abs(estimate.regret - exact.regret) < 4 * estimate.regret_stderr
    spread = np.sqrt(exact.response_times @ (np.arange(len(exact.correct)) - exact.mean_time) ** 2)
    assert abs(estimate.mean_time - exact.mean_time) < 4 * spread / estimate.episodes**0.5
    assert abs(estimate.accuracy - exact.accuracy) < 2 / estimate.episodes**0.5


def by_lead(lead, clock):
    return choose((abs(lead) < 3) & (clock * 20 < 11.5), lead + 0.5)


class Recurrent:
    """RULE, from raw samples."""

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        lead = observation[:, 1] + (0 if state is None else state * ~episode_start)
        return by_lead(lead, observation[:, 0]), lead


class KeepsItsOwnMemory:
    def reset(self):
        self.lead = 0

    def __call__(self, seen):
        self.lead += seen[..., 1]
        return by_lead(self.lead, seen[..., 0])


def test_memory_is_carried_and_cleared():
    estimate = simulate(Recurrent(), "easy", 20_000, observation="sample")
    assert_agrees(estimate)
    assert estimate.regret == simulate(Recurrent(), "easy", 20_000, observation="sample").regret
    assert estimate.breakdown.regret_by_state.sum() == pytest.approx(estimate.regret)
    between = float(TASKS["easy"].belief(2.5, 2.5))  # it waits at a lead of two, and stops at three
    assert estimate.thresholds.upper[3:10] == pytest.approx(between, abs=0.01)
    assert_agrees(simulate(KeepsItsOwnMemory(), "easy", 500, observation="sample"))


def test_short_episodes_are_not_over_counted():
    estimate = simulate(Recurrent(), "easy", 1500, observation="sample")
    assert estimate.episodes == 1500
    assert_agrees(estimate)


def test_frame_stacking_and_swapped_actions():
    env = gym.wrappers.FrameStackObservation(gym.make("dsprt/Easy-v0"), 3)
    env = gym.wrappers.TransformAction(env, lambda action: 2 - action, env.action_space)
    assert_agrees(simulate(lambda stack: 2 - RULE.predict(stack[:, -1])[0], env, 600))


@pytest.mark.parametrize("autoreset", AutoresetMode)
def test_wrapped_vector_envs(autoreset):
    envs = gym.make_vec("dsprt/Easy-v0", 64, autoreset_mode=autoreset)
    envs = gym.wrappers.vector.TransformAction(envs, lambda actions: 2 - actions)
    assert_agrees(simulate(lambda seen: 2 - RULE.predict(seen)[0], envs, 4000))


SOFT = BeliefPolicy(lambda t, p: np.c_[0.9 + 0 * p, 0.1 * (1 - p), 0.1 * p])


@pytest.mark.parametrize(
    ("policy", "task"),
    [(PROBE, "uncertain"), (SOFT, "easy"), (ThresholdRule(0.2, 0.8, 37), "classic")],
)
def test_the_interval_covers_95_percent(policy, task):
    exact = evaluate(policy, task).regret
    low, high = np.array(
        [simulate(policy, task, 2000, seed).regret_interval for seed in range(150)]
    ).T
    assert 0.92 < np.mean((low <= exact) & (exact <= high)) < 0.995


def test_the_interval_allows_for_a_mistake_that_memory_hides():
    class RarelyLate:
        """Makes small mistakes all the time, and a large one in a few episodes."""

        def predict(self, observation, state=None, episode_start=None):
            time, belief = observation[:, 0] * 20, 1 / (1 + np.exp(-observation[:, 1]))
            return rule(time.round(), belief), "a memory"

    def rule(time, belief):
        return np.where((time == 11) & (belief > 0.8), 1, RULE(time, belief))

    exact = evaluate(BeliefPolicy(rule), "easy").regret
    found = [simulate(RarelyLate(), "easy", 60, seed, observation="belief") for seed in range(60)]
    assert np.mean([abs(each.regret - exact) < 2 * each.regret_stderr for each in found]) < 0.9
    assert np.mean([e.regret_interval[0] <= exact <= e.regret_interval[1] for e in found]) >= 0.95


@pytest.mark.parametrize("task", ["classic", "uncertain"])
def test_variance_is_100_times_below_the_mean_losss(task):
    rule, problem = tuned_rule("sprt-cutoff", task), TASKS[task]
    exact, estimate = evaluate(rule, task), simulate(rule, task, 200_000)
    waits = problem.time_cost * np.arange(len(exact.correct))
    squares = exact.correct @ waits**2 + exact.wrong @ (waits + 1) ** 2
    variance = squares + exact.timed_out @ (waits + problem.deadline_cost) ** 2 - exact.loss**2
    assert variance / (estimate.regret_stderr**2 * estimate.episodes) > 100


def test_rare_mistakes_get_a_safe_bound():
    best = solve("classic").policy
    rarely_stuck = BeliefPolicy(lambda t, p: np.where((t == 9) & (p > 0.85), 1, best(t, p)))
    exact = evaluate(rarely_stuck, "classic").regret
    estimates = [simulate(rarely_stuck, "classic", 200, seed) for seed in range(20)]
    assert any(each.regret_stderr == 0 for each in estimates)
    assert all(exact < each.regret_upper_bound < 0.1 for each in estimates)
    assert simulate(RULE, "easy").regret_upper_bound is None


def test_refusals():
    with pytest.raises(NotExactError, match="does not stop"):
        simulate(
            lambda seen: np.zeros(len(seen), int), "wald", 5, observation="belief", max_steps=50
        )
    with pytest.raises(ValueError, match="episodes must be"):
        simulate(RULE, "easy", 10**12)
    stacked = gym.wrappers.FrameStackObservation(gym.make("dsprt/Easy-v0"), 2)
    with pytest.raises(NotExactError, match="limit of 3 steps"):
        simulate(RULE, stacked, 50, max_steps=3)
    with pytest.raises(NotExactError, match="limit of 4 steps"):
        simulate(RULE, gym.wrappers.TimeLimit(stacked, 4), 50)


def test_a_time_limit_counts_the_steps_of_the_env_that_it_wraps():
    env = gym.wrappers.TimeLimit(gym.wrappers.MaxAndSkipObservation(gym.make("dsprt/Fixed-v0")), 4)
    assert simulate(ThresholdRule(cutoff=12), env, 10).mean_time == 12


class ShowsTheAnswer(gym.Wrapper):
    def step(self, action):
        seen, *rest = self.env.step(action)
        seen[1] = 9 * (2 * self.unwrapped._state[3] - 1)
        return seen, *rest


class JoinsEpisodes(gym.Wrapper):
    def step(self, action):
        seen, reward, over, _, info = self.env.step(action)
        return self.env.reset()[0] if over else seen, reward, False, False, info


@pytest.mark.parametrize(
    ("wrapper", "words"), [(ShowsTheAnswer, "what is hidden"), (JoinsEpisodes, "joins")]
)
def test_an_env_that_is_no_longer_the_problem_is_refused(wrapper, words):
    with pytest.raises(NotExactError, match=words):
        simulate(lambda seen: RULE.predict(seen)[0], wrapper(gym.make("dsprt/Easy-v0")), 500)


def test_recorded_trials_are_scored_as_simulated_episodes_are():
    samples = [np.array(each, np.uint8) for each in ([1, 1, 0, 1], [], [0] * 3)]
    scored, oracle = score_trials("someone", TASKS["easy"], samples, [1, 0, None]), solve("easy")
    for trial, last_action, regret in zip(samples, [2, 1, 0], scored.regrets, strict=True):
        time = np.arange(len(trial) + 1)
        costs = oracle.action_costs(time, TASKS["easy"].belief(time, np.cumsum([0, *trial])))
        lost = costs[time, [0] * len(trial) + [last_action]] - costs.min(axis=1)
        assert regret == pytest.approx(lost.sum())
    assert scored.mean_time == pytest.approx(8 / 3) and scored.timeout_rate == pytest.approx(1 / 3)


def test_an_episode_that_is_cut_off_has_no_episode_regret():
    single = RegretInfo(gym.make("dsprt/Easy-v0", max_episode_steps=1))
    single.reset(seed=0)
    assert "episode_regret" not in single.step(0)[4]
    vector = gym.make_vec("dsprt/Easy-v0", 2, max_episode_steps=1)
    for envs in (VectorRegretInfo(vector), VectorRegretInfo(DictInfoToList(vector))):
        envs.reset(seed=0)
        info = envs.step(np.array([0, 1]))[4]
        has = (
            ["episode_regret" in each for each in info]
            if isinstance(info, list)
            else info["_episode_regret"]
        )
        assert list(has) == [False, True]


def test_regret_in_the_info_of_a_single_env():
    env = RegretInfo(gym.make("dsprt/Easy-v0"))
    seen, _ = env.reset(seed=0)
    total = 0
    for time, action in enumerate([0, 0, 0, 1]):
        costs = solve("easy").action_costs(time, 1 / (1 + np.exp(-float(seen[1]))))
        seen, _, _, _, info = env.step(action)
        assert info["regret"] == pytest.approx(costs[action] - costs.min(), abs=1e-6)
        total += info["regret"]
    assert info["episode_regret"] == total > 0
    assert evaluate(RULE, env).loss == EXACT.loss


@pytest.mark.parametrize("autoreset", AutoresetMode)
@pytest.mark.parametrize("kind", ["sync", "vector_entry_point"])
def test_the_vector_wrapper_equals_the_single_one(kind, autoreset):
    mode = {"autoreset_mode": autoreset}
    options = {"vector_kwargs": mode} if kind == "sync" else mode
    ours = VectorRegretInfo(gym.make_vec("dsprt/Easy-v0", 3, kind, **options))
    singles = gym.make_vec("dsprt/Easy-v0", 3, "sync", mode, [RegretInfo])
    for envs in (ours, singles):
        envs.reset(seed=[1, 2, 3])
    for actions in np.random.default_rng(0).choice(3, (100, 3), p=[0.9, 0.05, 0.05]):
        (*_, done, _, info), (*_, expected) = ours.step(actions), singles.step(actions)
        for key in ("regret", "episode_regret"):
            total = expected.get(key, 0) + expected.get("final_info", {}).get(key, np.zeros(3))
            assert info[key] == pytest.approx(total)
        if autoreset is AutoresetMode.DISABLED and done.any():
            for envs in (ours, singles):
                envs.reset(options={"reset_mask": done})


def test_a_belief_policy_that_draws_its_own_actions():
    random = np.random.default_rng(0)
    drawing = BeliefPolicy(lambda t, p: (random.random((len(t), 1)) > SOFT(t, p).cumsum(1)).sum(1))
    assert_agrees(simulate(drawing, "easy", 5000), evaluate(SOFT, "easy"))
