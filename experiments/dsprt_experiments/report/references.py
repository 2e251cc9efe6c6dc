"""The policies that stand beside the agents for scale. None of them learns."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from dsprt_baselines import TooLargeError, discounted_policy, evaluate
from dsprt_baselines.scoring.step_limits import DoesNotStopError
from dsprt_env import Problem
from dsprt_experiments.bench.scoring import rule_results
from dsprt_experiments.report.results import ReportTask
from dsprt_experiments.report.wording import listing, strong

HEADING = "references"
RULE_DEFINITIONS = {
    "collapsing": "waits while the evidence is between two thresholds that close in with time",
    "sprt-cutoff": "waits while the evidence is between two fixed thresholds, up to a set time",
    "sprt": "waits while the evidence is between two fixed thresholds (Wald's sequential test)",
    "fixed-sample": "takes a fixed number of samples, and then chooses",
    "at-once": "chooses without taking a sample",
}
_GAMMA, _DISCOUNTED = 0.99, "discounted"
DEFINITIONS = RULE_DEFINITIONS | {
    _DISCOUNTED: f"is what a perfect learner would do with the usual discount, γ = {_GAMMA}"
}


class Reference(NamedTuple):
    """A reference's regret on each of some tasks."""

    name: str
    regrets: list[float]


def regrets_on(task: ReportTask) -> dict[str, float]:
    """Each reference's regret, the least first. One that is too large to tune has no entry."""
    return _regrets(task.problem) if task.problem else {}


def references_on(tasks: Sequence[ReportTask]) -> list[Reference]:
    """Those that have a regret on every one of `tasks`."""
    by_task = [regrets_on(task) for task in tasks]
    names = [name for name in by_task[0] if all(name in each for each in by_task)]
    return [Reference(name, [each[name] for each in by_task]) for name in names]


def levels(task: ReportTask) -> dict[str, float]:
    """The best two rules' regrets, by their names in a legend."""
    rules = [
        (name, regret) for name, regret in regrets_on(task).items() if name in RULE_DEFINITIONS
    ]
    return {label(name): regret for name, regret in rules[:2]}


def label(name: str) -> str:
    return f"{name} [reference]"


def about_rule(name: str, available: Collection[str]) -> str:
    """Introduces the best of the `available` rules, up to the words that give its result."""
    opening = "The best classical rule"
    if missing := [each for each in RULE_DEFINITIONS if each not in available]:
        opening = f"A task is too large for {listing(missing)}. The best of the other rules"
    how = "by a search " * (name == "collapsing")
    return (
        f"{opening}, {strong(name)}, {RULE_DEFINITIONS[name]}. "
        f"Tuned {how}with the model known, it has"
    )


@cache
def _regrets(problem: Problem) -> dict[str, float]:
    regrets = {name: result.regret for name, result in rule_results(problem).items()}
    with suppress(TooLargeError, DoesNotStopError):
        regrets[_DISCOUNTED] = evaluate(discounted_policy(problem, _GAMMA), problem).regret
    return dict(sorted(regrets.items(), key=lambda pair: pair[1]))
