"""CPU seconds for PPO to score 0.98 on `classic`, against stock SB3: `make speed-learning`.

Ours is scored only at the end of a fixed small budget. Stock PPO has the easier test: it is
scored after every update, and counts as done the first time that it touches 0.98.
"""

import statistics
import sys
import time

import gymnasium as gym
import timing
import torch
from joblib import Parallel, delayed
from stable_baselines3 import PPO

from dsprt_agents import train
from dsprt_baselines import evaluate

GOAL, LIMIT, SEEDS = 0.98, 300.0, range(100, 105)
BUDGETS = 1_000_000, 2_000_000, 4_000_000


def ours(seed: int) -> float:
    """Budgets double until one is enough, and all of the attempts are counted."""
    seconds = 0.0
    for steps in BUDGETS:
        agent = train("classic", "ppo", seed, steps=steps, curve_points=0)
        seconds += agent.training.cpu_seconds if agent.training else 0.0
        if (evaluate(agent, "classic").score or 0.0) >= GOAL:
            return seconds
    return float("inf")


def stock(seed: int) -> float:
    torch.set_num_threads(1)
    env, seconds = gym.make("dsprt_env:dsprt/Classic-v0"), 0.0
    model = PPO("MlpPolicy", env, seed=seed, device="cpu")
    while seconds < LIMIT:
        start = time.process_time()
        model.learn(model.n_steps, reset_num_timesteps=False)
        seconds += time.process_time() - start
        if (evaluate(model, env).score or 0.0) >= GOAL:
            return seconds
    return float("inf")


if __name__ == "__main__":
    timing.header("PPO to 0.98 on `classic`", "CPU seconds by seed", "median")
    for learner in (ours, stock):
        if learner.__name__ in sys.argv[1:] or not sys.argv[1:]:
            times = Parallel(n_jobs=-1)(delayed(learner)(seed) for seed in SEEDS)
            shown = [
                f"{t:.1f}" if t < LIMIT else "not reached"
                for t in (*times, statistics.median(times))
            ]
            timing.row(learner.__name__, ", ".join(shown[:-1]), shown[-1])
