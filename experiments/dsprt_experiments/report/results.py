"""The runs of one or more sweeps, arranged by budget, agent and task."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsprt_agents.agent import Track
from dsprt_baselines import solve
from dsprt_env import Problem
from dsprt_env.observations import Mode
from dsprt_env.support.arrays import Floats
from dsprt_experiments.bench.runs import HEADLINE_BUDGET, MissingRun, Origin, Run, Variation
from dsprt_experiments.report.wording import count


@dataclass(eq=False)
class ReportTask:
    """A task. Its `name` is unique in the report."""

    name: str
    problem: Problem | None  # None only in format 1, if none of its runs finished
    variation: Variation | None

    @cached_property
    def gain(self) -> float | None:
        """The regret of choosing at once, which is the unit of the score. None if it has none."""
        if self.problem is None:
            return 1.0  # it has only failures, which score 0 in any unit
        oracle = solve(self.problem)
        return None if oracle.score(0) is None else oracle.loss_at_once - oracle.loss


class Series(NamedTuple):
    """Tasks that differ in one parameter, each with its value."""

    name: str
    parameter: str
    values: dict[ReportTask, float | str]


@dataclass(eq=False)
class Attempts:
    """What became of one agent's seeds on one task, at one budget."""

    task: ReportTask
    runs: list[Run] = field(default_factory=list)
    missing: list[MissingRun] = field(default_factory=list)

    @property
    def failures(self) -> int:
        return sum(run.cause is not None for run in self.missing)

    @property
    def simulated(self) -> bool:
        return any(run.greedy.episodes for run in self.runs)

    @cached_property
    def regrets(self) -> Floats:
        """Of the runs that ended. A failure counts as choosing at once, or as the worst seed."""
        finished = [run.greedy.regret for run in self.runs]
        worst = max([self.task.gain or 0.0, *finished])
        return np.array(finished + [worst] * self.failures)

    @property
    def merits(self) -> Floats:
        """Higher is better, and a failure is below any finished run."""
        return np.array([-run.greedy.regret for run in self.runs] + [-np.inf] * self.failures)

    @property
    def median(self) -> float:
        return float(np.median(self.regrets))

    @property
    def scores(self) -> Floats:
        assert self.task.gain
        return 1 - self.regrets / self.task.gain


@dataclass(eq=False)
class Entrant:
    """An agent with one set of settings. Its `name` is unique in the report."""

    name: str
    observation: Mode
    track: Track
    published: bool
    origins: list[Origin] = field(default_factory=list)
    # By budget, which is None for runs whose steps were not counted, and then by task.
    attempts: dict[int | None, dict[ReportTask, Attempts]] = field(default_factory=dict)

    def all_attempts(self) -> Iterator[Attempts]:
        return (each for by_task in self.attempts.values() for each in by_task.values())

    @property
    def runs(self) -> list[Run]:
        return [run for each in self.all_attempts() for run in each.runs]

    @property
    def missing(self) -> list[MissingRun]:
        return [run for each in self.all_attempts() for run in each.missing]


@dataclass(eq=False)
class Results:
    """All that a report shows. `notes` says how its sweeps were put together."""

    name: str
    tasks: list[ReportTask]
    entrants: list[Entrant]
    notes: list[str]

    @cached_property
    def runs(self) -> list[Run]:
        return [run for entrant in self.entrants for run in entrant.runs]

    @cached_property
    def budgets(self) -> list[int | None]:
        """The one that leads the report, the others in rising order, and None last.

        The leading one is the benchmark's headline budget, or else the largest.
        """
        found = {budget for entrant in self.entrants for budget in entrant.attempts}
        counted = sorted(budget for budget in found if budget)
        first = HEADLINE_BUDGET if HEADLINE_BUDGET in counted else max(counted, default=None)
        return sorted(found, key=lambda budget: (budget != first, budget or np.inf))

    @cached_property
    def own(self) -> list[Entrant]:
        """Those that the report is about: the published ones only if there are no others."""
        return [entrant for entrant in self.entrants if not entrant.published] or self.entrants

    def stands_out(self, entrant: Entrant) -> bool:
        return entrant in self.own and len(self.own) < len(self.entrants)

    def colour(self, entrant: Entrant) -> int:
        """Its index for `style.colour`, the same all through the report."""
        return self.entrants.index(entrant)

    def on_task(self, task: ReportTask, budget: int | None) -> dict[Entrant, Attempts]:
        return {
            entrant: entrant.attempts[budget][task]
            for entrant in self.entrants
            if task in entrant.attempts.get(budget, {})
        }

    def tasks_at(self, budget: int | None) -> list[ReportTask]:
        return [task for task in self.tasks if self.on_task(task, budget)]

    def series_at(self, budget: int | None) -> list[Series]:
        """Those with two tasks or more."""
        found: dict[tuple[str, str], dict[ReportTask, float | str]] = {}
        for task in self.tasks_at(budget):
            if task.variation:
                key = task.variation.series, task.variation.parameter
                found.setdefault(key, {})[task] = task.variation.value
        return [Series(*key, values) for key, values in found.items() if len(values) > 1]


def lost_runs_text(attempts: list[Attempts]) -> str:
    """Such as "2 of 6 runs failed", or nothing if every run finished."""
    total = sum(len(each.runs) + len(each.missing) for each in attempts)
    failed = sum(each.failures for each in attempts)
    unfinished = sum(len(each.missing) for each in attempts) - failed
    lost = {"failed": failed, "not finished": unfinished}
    return ", ".join(f"{n} of {count(total, 'run')} {fate}" for fate, n in lost.items() if n)
