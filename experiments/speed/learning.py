"""CPU seconds to a score of 0.995, for `ppo` and two rivals: `make speed-learning`.

Each learner anneals over its budget, so its score midway says little. Instead each is trained
afresh on ever larger budgets, and its time is that of the first run that ends at the goal. If none
does, the time of the longest is a lower bound. The learning curve's measurements are left out.
"""

import timing

timing.use_one_core()

import statistics
from pathlib import Path
from typing import NamedTuple

from dsprt_experiments.bench.sweep import Sweep
from dsprt_experiments.bench.worker import Finished, execute

GOAL, SEEDS, TASKS = 0.995, range(100, 105), ("classic", "uncertain")
AGENTS = "ppo", "ppo-plain", "pqn.py"
BUDGETS = 400_000, 800_000, 1_600_000, 3_200_000, 10_000_000
SWEEPS = Path(__file__).parent.parent / "sweeps"


class Time(NamedTuple):
    seconds: float
    reached: bool

    def __str__(self) -> str:
        return f"{'' if self.reached else '> '}{self.seconds:.1f}"


def time_to_goal(agent: str, task: str, seed: int) -> Time:
    for spec in Sweep(tasks=[task], agents=[agent], seeds=[seed], budgets=BUDGETS).runs(SWEEPS):
        result = execute(spec)
        if not isinstance(result, Finished):
            raise SystemExit(result.details)
        if (result.run.greedy.score or 0.0) >= GOAL:
            return Time(result.run.cpu_seconds, True)
    return Time(result.run.cpu_seconds, False)


def median(times: list[Time]) -> Time:
    """It is exact only if no lower bound lies at or below it."""
    middle = statistics.median_low(times)
    return Time(middle.seconds, all(time.reached for time in times if time <= middle))


if __name__ == "__main__":
    timing.header("task", "agent", f"CPU seconds to {GOAL} by seed", "median", "times `ppo`'s")
    for task in TASKS:
        medians = {}
        for agent in AGENTS:
            times = [time_to_goal(agent, task, seed) for seed in SEEDS]
            medians[agent] = middle = median(times)
            ratio = Time(middle.seconds / medians["ppo"].seconds, middle.reached)
            timing.row(task, agent, ", ".join(map(str, times)), str(middle), str(ratio))
