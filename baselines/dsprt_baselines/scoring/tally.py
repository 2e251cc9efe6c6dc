"""The one scorer of episodes that were played: simulated, recorded, or in the game.

Each step adds the oracle's cost of the action taken minus that of the best one. The sum over an
episode has the policy's regret as its mean, without the luck of the samples and the hypothesis
that makes the plain loss noisy.
"""

from typing import NamedTuple

import numpy as np

from dsprt_baselines.optimum.horizon import TooLargeError
from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.playing import NO_ACTION, Steps
from dsprt_baselines.scoring.visits import MAX_KEPT_STATES
from dsprt_env import Problem
from dsprt_env.engine.dynamics import RUNNING, TRUNCATED
from dsprt_env.model.formulas import stop_cost
from dsprt_env.support.arrays import Array, Floats, Ints

_STATE_STRIDE = 2**31  # a step's code is (time · this + ones) · 3 + action


class Episodes(NamedTuple):
    """What was played."""

    time: Ints  # of each state that was visited, in order
    ones: Ints
    counts: Array  # how often each of the three actions was taken there
    regrets: Floats  # of each episode
    end_times: Array
    outcomes: Array


class Tally:
    """Gathers the steps of episodes numbered from 0, in memory that does not grow with them."""

    def __init__(self, problem: Problem, episodes: int) -> None:
        self._oracle = solve(problem)
        self._regrets = np.zeros(episodes)
        self._end_times, self._outcomes = np.zeros(episodes, np.int32), np.zeros(episodes, np.int8)
        self._codes, self._counts = np.empty(0, np.int64), np.empty(0)
        self.earliest_cut_off: int | None = None

    def add(self, steps: Steps) -> None:
        ended = steps.outcome != RUNNING
        end_times = (steps.time + (steps.action == 0))[ended]
        self._end_times[steps.episode[ended]] = end_times
        self._outcomes[steps.episode[ended]] = steps.outcome[ended]
        if (cut := steps.outcome == TRUNCATED).any():
            earliest = int(end_times[cut[ended]].min())
            self.earliest_cut_off = min(earliest, self.earliest_cut_off or earliest)
            # Step regrets count on an optimal ending, which a cut-off episode never pays for.
            belief = self._oracle.problem.belief(steps.time[cut], steps.ones[cut])
            self._regrets[steps.episode[cut]] -= stop_cost(belief)
        episode, time, ones, action, _ = (column[steps.action != NO_ACTION] for column in steps)
        codes, position, counts = np.unique(
            (time * _STATE_STRIDE + ones) * 3 + action, return_inverse=True, return_counts=True
        )
        regrets = self._oracle.step_regrets(*np.divmod(codes // 3, _STATE_STRIDE))
        np.add.at(self._regrets, episode, regrets[np.arange(len(codes)), codes % 3][position])
        self._count(codes, counts)

    def _count(self, codes: Ints, counts: Ints) -> None:
        """Add to the counts of these codes. Both they and the known ones are sorted."""
        places = np.searchsorted(self._codes, codes)
        new = places == np.searchsorted(self._codes, codes, "right")
        self._counts[places[~new]] += counts[~new]
        if len(self._codes) + new.sum() > MAX_KEPT_STATES:
            raise TooLargeError(
                f"the episodes come to more than {MAX_KEPT_STATES:,} states: score fewer episodes"
            )
        self._codes = np.insert(self._codes, places[new], codes[new])
        self._counts = np.insert(self._counts, places[new], counts[new])

    def episodes(self) -> Episodes:
        opens = np.diff(self._codes // 3, prepend=-1) > 0
        states = self._codes[opens] // 3
        counts = np.zeros((len(states), 3))
        counts[np.cumsum(opens) - 1, self._codes % 3] = self._counts
        time, ones = np.divmod(states, _STATE_STRIDE)
        return Episodes(time, ones, counts, self._regrets, self._end_times, self._outcomes)
