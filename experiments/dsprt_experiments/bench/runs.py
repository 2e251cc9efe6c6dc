"""What a run is, and what is kept of it."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field, JsonValue

from dsprt_agents import Recipe
from dsprt_agents.agent import CurvePoint, Track
from dsprt_agents.recipes.settings import FAMILIES
from dsprt_env import Problem
from dsprt_env.observations import Mode
from dsprt_env.support.sealing import digest
from dsprt_env.support.validation import Record
from dsprt_experiments.bench.own.user_agents import UserAgent
from dsprt_experiments.bench.stored_thresholds import StoredThresholds

BUDGETS = (100_000, 1_000_000, 10_000_000)  # the benchmark's, in steps of the env
HEADLINE_BUDGET = 1_000_000
MAX_RUNS = 50_000  # in a sweep or a report, where each takes about 15 kB of memory
MOST_RUNS_DRAWN = 2000  # what is drawn of a run takes ten times the memory of its scores


class Variation(Record):
    """A task's place in a series: tasks that differ in a parameter, such as `deadline.mean`."""

    series: str
    parameter: str  # the first, if several vary together
    value: int | float | str


class RunLabel(Record):
    """What tells a run from the others of its sweep."""

    task: str
    agent: str
    observation: Mode
    track: Track
    seed: int
    budget: int | None = None  # None for a function that takes no `run`, and in format 1
    variation: Variation | None = None
    # As the sweep gave them: a recipe's name or a user's function, and the changes to it.
    method: str | None = None
    overrides: dict[str, JsonValue] = Field(default_factory=dict)

    def __str__(self) -> str:
        budget = f", {self.budget:,} steps" if self.budget else ""
        return f"{self.agent} on {self.task} ({self.observation}, seed {self.seed}{budget})"


class RunSpec(RunLabel):
    """Everything that decides a run's result. It has either a `recipe` or a `user`."""

    problem: Problem
    recipe: dict[str, JsonValue] | None = None  # plain JSON, which outlasts changes to `Recipe`
    user: UserAgent | None = None

    @property
    def label(self) -> RunLabel:
        return RunLabel(**{name: getattr(self, name) for name in RunLabel.model_fields})

    @property
    def key(self) -> str:
        """A file name that changes with any setting, but not when a record gains a default."""
        settings = _without_defaults(type(self), dict(self))
        for name in ("method", "overrides"):  # their effect is in `recipe` or `user`
            settings.pop(name, None)
        if self.recipe:
            family = FAMILIES.get(str(self.recipe.get("algorithm")), Recipe)
            settings["recipe"] = _without_defaults(family, self.recipe)
        readable = re.sub(r"[^a-z0-9]+", "-", f"{self.task[:30]} {self.agent[:30]}".lower())
        return f"{readable}-{self.seed}-{digest(settings)[:16]}".lstrip("-")

    def agrees_with(self, stored: "RunSpec") -> bool:
        """Whether a run stored under this key is this run: a changed default keeps the key."""
        ours, theirs = self.recipe or {}, stored.recipe or {}
        same_recipe = all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())
        return same_recipe and self.problem == stored.problem


class Scores(Record):
    """A breakdown's summary. Fields that do not apply, as to an exact figure, are None."""

    loss: float
    regret: float
    score: float | None
    accuracy: float | None
    timeout_rate: float
    mean_time: float
    too_early: float
    too_late: float
    wrong_side: float
    threshold_error: float | None
    verdict: str
    regret_stderr: float | None = None
    regret_upper_bound: float | None = None
    episodes: int | None = None  # if it was simulated
    regret_interval: tuple[float, float] | None = None
    believes: str | None = None  # the problem that the policy believes in, if not the task's
    cut_off: float | None = None  # the share of episodes that reach the step limit
    discounting_regret: float | None = None  # what its gamma would cost a perfect learner


class Run(Record):
    """A finished run. A published one has no `thresholds` and no `regret_cells`."""

    spec: RunSpec
    steps: int | None  # unless `counted`, only what the policy says of itself
    counted: bool = False
    cpu_seconds: float
    versions: dict[str, str]
    greedy: Scores
    stochastic: Scores | None  # None if the policy has no probabilities
    curve: tuple[CurvePoint, ...]
    thresholds: StoredThresholds | None = None
    regret_cells: tuple[tuple[float, float, float, float], ...] = ()  # see `RegretCells.rows`

    @property
    def ranked_budget(self) -> int | None:
        """The budget at which it is ranked: none, if its steps were not counted."""
        return self.spec.budget if self.counted else None

    def without_drawings(self) -> "Run":
        """All that a table needs of it."""
        return self.replace(curve=(), thresholds=None, regret_cells=())


class MissingRun(RunLabel):
    """A run that its sweep wants, and that failed or has not finished."""

    problem: Problem | None  # format 1 did not keep that of a task without a finished run
    cause: str | None  # why it failed, or None if it has not finished

    def __str__(self) -> str:
        return f"{super().__str__()}: {self.cause or 'not finished'}"


class Origin(Record):
    """Where a sweep came from."""

    name: str
    command: str | None = None  # the one that repeats it
    sweep_file: str | None = None  # the text of the file that the command names


class SweepRuns(NamedTuple):
    """A sweep as it is read from its folder or from the package. Runs are in the sweep's order."""

    origin: Origin
    runs: list[Run]
    missing: list[MissingRun]
    published: bool = False
    undrawn: int = 0  # how many of `runs` are `without_drawings`, to save memory


def keys_to_draw(labels: Mapping[str, RunLabel], most: int) -> set[str]:
    """The keys of at most so many runs: every agent's first seed, then its second, and so on.

    If not even the first seeds fit, those on the first tasks are taken.
    """
    seeds_so_far: Counter[tuple[object, ...]] = Counter()
    task_numbers: dict[str, int] = {}
    turns = {}
    for key, label in labels.items():
        siblings = label.task, label.agent, label.observation, label.budget
        seeds_so_far[siblings] += 1
        turns[key] = seeds_so_far[siblings], task_numbers.setdefault(label.task, len(task_numbers))
    return set(sorted(turns, key=turns.__getitem__)[:most])


def _without_defaults(kind: type[Record], fields: Mapping[str, object]) -> dict[str, object]:
    kept = {}
    for name, value in fields.items():
        field = kind.model_fields.get(name)
        # A deadline's kind is a default of its class, and all that tells two classes apart.
        if field is None or name == "kind":
            kept[name] = value
        elif not field.exclude and value != field.get_default(call_default_factory=True):
            kept[name] = _plain(value)
    return kept


def _plain(value: object) -> object:
    if isinstance(value, Record):
        return _without_defaults(type(value), dict(value))
    return [_plain(each) for each in value] if isinstance(value, tuple) else value
