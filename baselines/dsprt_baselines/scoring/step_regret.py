"""What each env did in a step, read from its info, so that wrappers cannot disguise it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.playing import action_that
from dsprt_env import Problem
from dsprt_env.engine.dynamics import CORRECT, RUNNING, TRUNCATED, WRONG
from dsprt_env.model.formulas import stop_cost
from dsprt_env.support.arrays import Array, Bools, Floats, Ints


class StepResults(NamedTuple):
    """The state of each env after a step, before any reset."""

    taken: Bools  # False where the step only reset the env
    time: Array
    ones: Array
    outcome: Array
    hypothesis: Array

    def actions_from(self, earlier_time: Array) -> Ints:
        """The actions that the innermost envs received."""
        chose = (self.outcome == CORRECT) | (self.outcome == WRONG)
        if np.any(self.taken & (self.time - earlier_time != ~chose)):
            raise ValueError("a wrapper skips or repeats steps, so regret cannot be attributed")
        return np.asarray(action_that(self.outcome, self.hypothesis))


def steps_of_dicts(infos: Sequence[dict[str, Any]], done: Any) -> StepResults:
    rows = [
        (
            i["time"],
            i["ones"],
            i.get("outcome", TRUNCATED if over else RUNNING),
            i.get("hypothesis", 0),
        )
        for i, over in zip(infos, done, strict=True)
    ]
    return StepResults(np.ones(len(rows), np.bool_), *np.array(rows, np.int64).T)


def steps_of_vector_info(info: Any, done: Bools, taken: Bools) -> StepResults:
    if isinstance(info, list):  # behind DictInfoToList
        finals = [each.get("final_info", each) for each in info]
        return steps_of_dicts(finals, done)._replace(taken=taken)

    def column(key: str) -> Ints:
        values = np.zeros(len(done), np.int64)
        for source in (info, info.get("final_info", {})):
            if key in source:
                given = np.asarray(source[f"_{key}"])  # behind NumpyToTorch these are tensors
                values[given] = np.asarray(source[key])[given]
        return values

    outcome = column("outcome")
    outcome[done & (outcome == RUNNING)] = TRUNCATED
    return StepResults(taken, column("time"), column("ones"), outcome, column("hypothesis"))


class Regrets(NamedTuple):
    of_step: Floats
    of_episode: Floats  # so far
    complete: Bools  # where the episode is over, and that sum is its whole regret

    def write_into(self, infos: Sequence[dict[str, Any]]) -> None:
        for info, step, episode, complete in zip(
            infos, *(each.tolist() for each in self), strict=True
        ):
            info["regret"] = step
            if complete:
                info["episode_regret"] = episode


class RegretMeter:
    """Follows some envs, and gives the regret of each step and of each episode so far."""

    def __init__(self, problem: Problem, count: int) -> None:
        self._oracle = solve(problem)
        self.time, self.ones = np.zeros((2, count), np.int64)
        self._total = np.zeros(count)

    def reset(self, mask: Any = slice(None)) -> None:
        self.time[mask] = self.ones[mask] = self._total[mask] = 0

    def measure(self, steps: StepResults) -> Regrets:
        actions = steps.actions_from(self.time)
        regrets = self._oracle.step_regrets(self.time, self.ones)
        regret = regrets[np.arange(len(actions)), actions] * steps.taken
        total = self._total + regret
        complete = (steps.outcome != RUNNING) & steps.taken
        if (cut := steps.outcome == TRUNCATED).any():
            # The sum leaves out the choice that was never made, unless that had become certain.
            belief = self._oracle.problem.belief(steps.time, steps.ones)
            complete &= ~cut | ((stop_cost(belief) < 1e-9) & (total > 0))
        self.time[:], self.ones[:], self._total[:] = steps.time, steps.ones, total
        self.reset(steps.outcome != RUNNING)
        return Regrets(regret, total, complete)
