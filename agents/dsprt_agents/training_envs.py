"""The envs that recipes train on: the ordinary one made lean, and the assisted one."""

from typing import Any

import numpy as np

from dsprt_agents.vec_env import DeadlineVecEnv
from dsprt_env.arrays import Bools, Floats, Observations
from dsprt_env.batch import Report
from dsprt_env.config import EnvConfig


class TrainingEnv(DeadlineVecEnv):
    """The task as it is, with rewards in other units and only the infos that learners read."""

    def __init__(self, config: EnvConfig, n_envs: int, seed: int, reward_scale: float) -> None:
        super().__init__(config, n_envs, seed)
        self._reward_scale = reward_scale

    def _rewards(self, sampled: Floats) -> Floats:
        return sampled * self._reward_scale

    def _infos(self, last: Report) -> list[dict[str, Any]]:
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        for index in np.flatnonzero(last.truncated):
            seen = last.observations[index]
            infos[index] = {"terminal_observation": seen, "TimeLimit.truncated": True}
        return infos


class AssistedEnv(TrainingEnv):
    """Uses the known model, never its solution: expected rewards and exploring starts."""

    _LOG_ODDS_SPREAD = 1.5  # of the beliefs that exploring starts have

    def __init__(
        self, config: EnvConfig, n_envs: int, seed: int, reward_scale: float, exploring: float
    ) -> None:
        super().__init__(config, n_envs, seed, reward_scale)
        self._exploring = exploring
        self._random = np.random.default_rng([seed, 1])
        self._hazards = config.hazards_past(0)
        # A start is as likely as the deadline is to let an episode get there.
        alive = self.problem.deadline.survival(np.arange(int(2 * self.problem.time_scale) + 2))
        self._start_times = np.cumsum(alive[: config.step_limit]) / alive[: config.step_limit].sum()

    def _begin(self, fresh: Bools) -> Observations:
        where = np.flatnonzero(fresh)
        where = where[self._random.random(len(where)) < self._exploring]
        time = np.searchsorted(self._start_times[:-1], self._random.random(len(where)))
        wanted = self._random.normal(0, self._LOG_ODDS_SPREAD, len(where))
        start, per_one, per_zero = self.problem.evidence
        ones = np.rint((wanted - start - time * per_zero) / (per_one - per_zero)).clip(0, time)
        hypothesis = self._random.random(len(where)) < self.problem.belief(time, ones)
        self._batch.place(where, time, ones, hypothesis)
        self._now = self._batch.report()
        return self._now.observations

    def _rewards(self, sampled: Floats) -> Floats:
        problem, time = self.problem, self._now.time
        if time.max() >= len(self._hazards):
            self._hazards = self.config.hazards_past(int(time.max()))
        belief = problem.belief(time, self._now.ones)
        waiting = problem.time_cost + problem.deadline_cost * self._hazards[time]
        return super()._rewards(-np.choose(self._actions, [waiting, belief, 1 - belief]))
