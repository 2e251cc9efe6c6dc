"""A learning curve, on a clock that leaves out the time spent measuring it."""

import time
from typing import Any

from dsprt_agents.agent import CurvePoint
from dsprt_baselines import evaluate, simulate, solve
from dsprt_baselines.forward import DoesNotStopError
from dsprt_env.unwrapping import Task

_RECURRENT_EPISODES = 2000


class Curve:
    def __init__(self) -> None:
        self.points: list[CurvePoint] = []
        self._zero = time.process_time()

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._zero

    def add(
        self, steps: int, policy: Any, task: Task, observation: str | None = None
    ) -> CurvePoint:
        """Measure the greedy policy: exactly, or by simulation for a recurrent agent."""
        seconds = self.cpu_seconds
        result: Any
        try:
            if getattr(policy, "recurrent", False):
                result = simulate(policy, task, episodes=_RECURRENT_EPISODES, seed=0)
            else:
                # An untrained net may wait for ever, and following it there would take seconds.
                oracle = solve(task)
                limit = max(oracle.horizon, int(10 * oracle.problem.time_scale))
                result = evaluate(policy, task, observation=observation, max_steps=limit)
            regret, score = result.regret, result.score
        except DoesNotStopError:
            regret = score = None
        self.points.append(CurvePoint(steps=steps, cpu_seconds=seconds, regret=regret, score=score))
        self._zero = time.process_time() - seconds
        return self.points[-1]
