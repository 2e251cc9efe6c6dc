"""Episodes of a memoryless policy, played from a table in one compiled loop."""

import numpy as np

from dsprt_baselines.oracle import solve
from dsprt_baselines.visits import Visits
from dsprt_env import Problem
from dsprt_env.arrays import Array, Floats, Ints
from dsprt_env.config import stream_keys
from dsprt_env.dynamics import EPISODE_STRIDE, RUNNING, transition, uniform
from dsprt_env.jit import compiled


def play_table(
    problem: Problem, visits: Visits, episodes: int, seed: int
) -> tuple[Floats, Floats, Array, Array]:
    """How often each action was taken in each state, and each episode's regret, end and outcome."""
    # Rows are laid out without gaps, with a last entry that stands for every state not visited.
    steps = int(visits.time[-1]) + 1
    bounds = np.searchsorted(visits.time, np.arange(steps + 1))
    first, last = visits.ones[bounds[:-1]], visits.ones[bounds[1:] - 1]
    offsets = np.append(0, np.cumsum(last - first + 1))
    cells = offsets[visits.time] + visits.ones - first[visits.time]
    chances, regrets = np.zeros((2, offsets[-1] + 1, 3))
    chances[cells] = visits.probabilities.cumsum(axis=1)
    regrets[cells] = solve(problem).step_regrets(visits.time, visits.ones)
    rows = np.vstack([np.c_[first, last, offsets[:-1]], [0, -1, 0]])
    hazards = problem.deadline.hazards(0, steps + 1)
    evidence = problem.q0, problem.q1, problem.prior
    counts, *each_episode = _play(
        evidence, hazards, rows, chances, regrets, stream_keys(seed, 2), episodes
    )
    return counts[cells], *each_episode  # type: ignore[return-value]


@compiled
def _play(
    evidence: tuple[float, float, float],
    hazards: Floats,
    rows: Ints,
    chances: Floats,
    regrets: Floats,
    keys: Array,
    episodes: int,
) -> tuple[Floats, Floats, Array, Array]:
    q0, q1, prior = evidence
    counts, totals = np.zeros(chances.shape), np.empty(episodes)
    end_times, outcomes = np.empty(episodes, np.int32), np.empty(episodes, np.int8)
    world, mind = keys[0], keys[1]
    for episode in range(episodes):
        world, mind = world + EPISODE_STRIDE, mind + EPISODE_STRIDE
        hypothesis = int(uniform(world, 0) < prior)
        time = ones = 0
        total, outcome = 0.0, RUNNING
        while outcome == RUNNING:
            now = np.uint64(time)  # unsigned indices skip the check for negative ones
            inside = (rows[now, 0] <= ones) & (ones <= rows[now, 1])
            cell = np.uint64(rows[now, 2] + ones - rows[now, 0] if inside else len(chances) - 1)
            action = 0
            if chances[cell, 0] < 1:
                draw = uniform(mind, time)
                action = int(draw >= chances[cell, 0]) + int(draw >= chances[cell, 1])
            counts[cell, action] += 1
            total += regrets[cell, action]
            draw = uniform(world, time + 1)
            outcome, sample = transition(action, hypothesis, draw, hazards[now], q0, q1)
            time += action == 0
            ones += sample == 1
        totals[episode], end_times[episode], outcomes[episode] = total, time, outcome
    return counts, totals, end_times, outcomes
