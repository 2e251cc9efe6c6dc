"""The agents of one budget, compared on the tasks that they share."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsprt_env.support.arrays import Floats
from dsprt_env.support.progress import with_progress
from dsprt_experiments.report.references import (
    RULE_DEFINITIONS,
    Reference,
    references_on,
    regrets_on,
)
from dsprt_experiments.report.results import Attempts, Entrant, ReportTask, Results
from dsprt_experiments.report.statistics import (
    RESAMPLES,
    Bounded,
    chance_by_luck,
    interquartile_mean,
    is_less,
    probability_of_improvement,
)
from dsprt_experiments.report.wording import steps_text

SIGNIFICANCE = 0.05


class Standing(NamedTuple):
    """An agent's result on a ranking's tasks. See `Ranking.shortfall` for that figure."""

    entrant: Entrant
    attempts: list[Attempts]
    shortfall: Bounded


class Duel(NamedTuple):
    """The probability of improvement, and whether it is above ½ by more than luck."""

    chance: Bounded
    lead_holds: bool


class Ranking:
    """The agents that ran on all of `tasks` at `budget`: model-free ones first, then by result.

    With no budget the steps were not counted. Those agents are listed in order, but not ranked.
    """

    def __init__(
        self, results: Results, budget: int | None, tasks: Sequence[ReportTask] | None = None
    ) -> None:
        self.results, self.budget = results, budget
        present = [entrant for entrant in results.entrants if budget in entrant.attempts]
        self.tasks = list(tasks or _shared_tasks(results, budget))
        standings = []
        for entrant in with_progress(present, "ranking"):
            attempts = [entrant.attempts[budget].get(task) for task in self.tasks]
            ended = [each for each in attempts if each and len(each.regrets)]
            if len(ended) == len(self.tasks) and any(each.runs for each in ended):
                shortfall = self.shortfall([each.regrets for each in ended])
                standings.append(Standing(entrant, ended, shortfall))
        self.standings = sorted(
            standings, key=lambda each: (each.entrant.track == "assisted", each.shortfall.value)
        )
        ranked = [each.entrant for each in self.standings]
        self.left_out = [entrant for entrant in present if entrant not in ranked]

    @property
    def is_aggregate(self) -> bool:
        return len(self.tasks) > 1

    @property
    def entrants(self) -> list[Entrant]:
        """All at this budget, in the order of the tables."""
        everyone = [*(each.entrant for each in self.standings), *self.left_out]
        return sorted(everyone, key=lambda entrant: entrant.track == "assisted")

    @property
    def own(self) -> list[Standing]:
        """The standings of the agents that the report is about."""
        return [each for each in self.standings if each.entrant in self.results.own]

    @property
    def leader(self) -> Standing | None:
        """The agent that is held against the references: the user's best, or else the best."""
        return next(iter(self.own or self.standings), None)

    @property
    def when(self) -> str:
        return f"after {steps_text(self.budget)} steps" if self.budget else "with uncounted steps"

    @property
    def stem(self) -> str:
        """For the names of its files."""
        return str(self.budget or "uncounted")

    def shortfall(self, regrets: Sequence[Floats], resamples: int = RESAMPLES) -> Bounded:
        """The figure that ranks, from each task's regrets. Less is better, and 0 is optimal.

        On one task it is the median regret, with the range. On several it is 1 minus the
        interquartile mean of the score, with its 95% interval.
        """
        if not self.is_aggregate:
            (only,) = regrets
            ends = float(only.min()), float(only.max())
            return Bounded(float(np.median(only)), ends if len(only) > 1 else None)
        scores = [
            1 - each / (task.gain or 1) for task, each in zip(self.tasks, regrets, strict=True)
        ]
        value, bounds = interquartile_mean(scores, resamples)
        return Bounded(1 - value, bounds and (1 - bounds[1], 1 - bounds[0]))

    @cached_property
    def references(self) -> list[tuple[Reference, float]]:
        """Each with its shortfall, the best first.

        The interquartile mean drops whole runs, so the share that it drops depends on their
        number. A reference counts once for each seed of the leader, and so loses the same share.
        """
        leader = self.leader
        seeds = [len(each.regrets) for each in leader.attempts] if leader else [1] * len(self.tasks)
        pairs = [
            (each, self.shortfall(list(map(np.full, seeds, each.regrets)), resamples=0).value)
            for each in references_on(self.tasks)
        ]
        return sorted(pairs, key=lambda pair: pair[1])

    @property
    def best_rules(self) -> list[tuple[Reference, float]]:
        """The two that figures show."""
        return [pair for pair in self.references if pair[0].name in RULE_DEFINITIONS][:2]

    def on_track(self, track: str) -> list[Standing]:
        return [each for each in self.standings if each.entrant.track == track]

    def is_best(self, standing: Standing) -> bool:
        """Whether it is the best of several on its track, or level with that one."""
        rivals = self.on_track(standing.entrant.track)
        level = not is_less(rivals[0].shortfall.value, standing.shortfall.value)
        return bool(self.budget) and len(rivals) > 1 and level


def rankings_of(results: Results) -> list[Ranking]:
    """One for each budget. Those with only published runs come after the user's."""
    for task in with_progress(results.tasks, "tuning the classical rules"):
        regrets_on(task)  # it keeps its answers
    rankings = [Ranking(results, budget) for budget in results.budgets]
    return sorted(rankings, key=lambda each: not any(e in results.own for e in each.entrants))


def duel(ours: Standing, theirs: Standing) -> Duel:
    first, second = ([each.merits for each in side.attempts] for side in (ours, theirs))
    chance = probability_of_improvement(first, second)
    return Duel(chance, chance.value > 0.5 and chance_by_luck(first, second) < SIGNIFICANCE)


def chance_against(ours: Standing, reference: Reference) -> Bounded:
    theirs = [np.array([-regret]) for regret in reference.regrets]
    return probability_of_improvement([each.merits for each in ours.attempts], theirs)


def _shared_tasks(results: Results, budget: int | None) -> list[ReportTask]:
    """The tasks on which the most can be compared.

    That is those that all agents ran, unless it pays to leave out an agent that ran only a few.
    Only tasks with a score can be aggregated.
    """
    tasks = results.tasks_at(budget)
    usable = [task for task in tasks if task.gain] or tasks[:1]
    covered = {
        entrant: {
            t for t, each in entrant.attempts[budget].items() if t in usable and len(each.regrets)
        }
        for entrant in results.entrants
        if any(each.runs for each in entrant.attempts.get(budget, {}).values())
    }
    sets = list(dict.fromkeys(frozenset(each) for each in covered.values()))
    candidates = [shared for first in sets for second in sets if (shared := first & second)]

    def worth(shared: frozenset[ReportTask]) -> tuple[bool, int, int, int]:
        agents = [entrant for entrant, own in covered.items() if shared <= own]
        has_ours = any(entrant in results.own for entrant in agents)
        return has_ours, (len(agents) - 1) * len(shared), len(agents), len(shared)

    if sets and (common := frozenset.intersection(*sets)):
        candidates.append(common)
    best = max(candidates, key=worth, default=frozenset(usable))
    return [task for task in usable if task in best]
