"""The sweep file, checked in full and expanded into runs before anything trains."""

import itertools
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue

from dsprt_agents import recipe_named, recipe_names
from dsprt_agents.agent import Track
from dsprt_agents.training import MAX_SEED
from dsprt_env.observations import Mode, as_mode
from dsprt_env.support.validation import Record, lower_keys, unknown
from dsprt_experiments.bench.own.user_agents import default_name, find_user_agent, is_users
from dsprt_experiments.bench.runs import HEADLINE_BUDGET, MAX_RUNS, RunSpec
from dsprt_experiments.bench.sweep_tasks import SweepTask, checked_name, sweep_tasks

MAX_SEEDS = 1000  # a report compares each seed of one agent with each of another
MAX_SWEEP_FILE_BYTES = 16 * 2**20


def _whole(value: object) -> object:
    """TOML reads 1e6 as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


_Seeds = tuple[Annotated[int, Field(ge=0, le=MAX_SEED, strict=True)], ...]
_SEEDS = "a list of 1 to 1,000 whole numbers from 0 to 4,294,967,295"
_Budgets = tuple[Annotated[int, Field(ge=1, le=10**12, strict=True), BeforeValidator(_whole)], ...]
_BUDGETS = "a list of one or more whole numbers of steps from 1 to 1e12"
_Entries = tuple[str | dict[str, object], ...]
_ENTRIES = "a list of one or more names or tables"
_MODES = "a list of one or more of belief, counts and sample"


class AgentEntry(Record):
    """An agent's table. Its `tasks`, `observations`, `budgets` and `seeds` replace the sweep's."""

    agent: str = Field(description="a recipe's name, module:function or a Python file")
    name: str | None = None
    track: Track | None = None  # of a user's agent; a recipe's follows from its settings
    tasks: tuple[str, ...] | None = Field(None, min_length=1, description="a list of task names")
    observations: tuple[str, ...] | None = Field(None, min_length=1, description=_MODES)
    budgets: _Budgets | None = Field(None, min_length=1, description=_BUDGETS)
    seeds: _Seeds | None = Field(None, min_length=1, max_length=MAX_SEEDS, description=_SEEDS)
    overrides: dict[str, JsonValue] = Field(default_factory=dict)


class Sweep(Record):
    """What a sweep file holds: every agent runs on every task, at every budget, with every seed."""

    name: str | None = None
    tasks: _Entries = Field(min_length=1, description=_ENTRIES)
    agents: _Entries = Field(min_length=1, description=_ENTRIES)
    seeds: _Seeds = Field(min_length=1, max_length=MAX_SEEDS, description=_SEEDS)
    budgets: _Budgets | None = Field(None, min_length=1, description=_BUDGETS)
    observations: tuple[str, ...] | None = Field(None, min_length=1, description=_MODES)
    overrides: dict[str, JsonValue] = Field(default_factory=dict)  # for every recipe

    def runs(self, folder: Path | None = None) -> list[RunSpec]:
        """Every run of the sweep.

        Args:
            folder: Where users' modules are looked for, before the current folder.

        Raises:
            ValueError: If any part of the sweep is wrong.
        """
        if self.name is not None:
            checked_name(self.name)
        with in_part("tasks"):
            tasks = sweep_tasks(self.tasks)
        runs: dict[tuple[object, ...], RunSpec] = {}
        with in_part("agents"):
            for value in self.agents:
                entry = AgentEntry(**({"agent": value} if isinstance(value, str) else value))
                for run in self._runs_of(entry, tasks, folder, MAX_RUNS - len(runs)):
                    identity = run.task, run.agent, run.observation, run.budget, run.seed
                    if runs.setdefault(identity, run) is not run:
                        raise ValueError(
                            f"{run.agent!r} would run twice on {run.task!r} with seed {run.seed}: "
                            "remove the repeat from seeds, budgets, observations or agents, "
                            "or add a name"
                        )
            _check_names_mean_one_thing(list(runs.values()))
        return list(runs.values())

    def _runs_of(
        self, entry: AgentEntry, tasks: list[SweepTask], folder: Path | None, room: int
    ) -> Iterator[RunSpec]:
        tasks = _chosen(tasks, entry.tasks) if entry.tasks else tasks
        modes = [as_mode(mode) for mode in entry.observations or self.observations or ()]
        budgets, seeds = entry.budgets or self.budgets or (), entry.seeds or self.seeds
        if len(tasks) * max(len(modes), 1) * max(len(budgets), 1) * len(seeds) > room:
            raise ValueError(f"a sweep may have at most {MAX_RUNS:,} runs")
        methods = (
            _users_methods(entry, folder, modes, budgets)
            if is_users(entry.agent)
            else _recipe_methods(entry, self.overrides, modes, budgets)
        )
        for method, task, seed in itertools.product(methods, tasks, seeds):
            yield RunSpec(
                task=task.name, problem=task.problem, variation=task.variation, seed=seed, **method
            )


def read_sweep(path: Path) -> list[RunSpec]:
    """The runs of a sweep file.

    Raises:
        ValueError: If any part of it is wrong. The message names the file and the part.
    """
    sweep, _ = load_sweep(path)
    with in_part(str(path)):
        return sweep.runs(path.parent)


def load_sweep(path: Path) -> tuple[Sweep, str]:
    """A sweep file's content, and its text."""
    if path.stat().st_size > MAX_SWEEP_FILE_BYTES:
        raise ValueError(f"{path} is larger than {MAX_SWEEP_FILE_BYTES // 2**20} MiB")
    try:
        text = path.read_text("utf-8-sig").replace("\xa0", " ")  # as pasted from a web page
        return Sweep(**tomllib.loads(text)), text
    except tomllib.TOMLDecodeError as error:
        where = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(where[1]) - 1 if where else -1]
        raise ValueError(f"{path}: not valid TOML: {error}: {line[:80]!r}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it with the encoding UTF-8") from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _chosen(tasks: list[SweepTask], names: tuple[str, ...]) -> list[SweepTask]:
    """A name means the task of that name, or else all the tasks of its entry."""
    chosen = []
    for name in names:
        matches = [task for task in tasks if task.name.lower() == name.lower()]
        matches = matches or [task for task in tasks if task.entry.lower() == name.lower()]
        if not matches:
            raise unknown("entry in tasks", name, [task.name for task in tasks])
        chosen += matches
    return chosen


def _users_methods(
    entry: AgentEntry, folder: Path | None, modes: list[Mode], budgets: tuple[int, ...]
) -> Iterator[dict[str, object]]:
    """The fields of a `RunSpec` that say how to train, for each mode and budget."""
    user = find_user_agent(entry.agent, folder, entry.overrides)
    # Without `run` a function cannot know its budget, so it would do the same at each.
    known_budgets = (budgets or (HEADLINE_BUDGET,)) if user.takes_run else (None,)
    for mode, budget in itertools.product(modes or ["belief"], known_budgets):
        yield {
            "agent": checked_name(entry.name or default_name(entry.agent)),
            "observation": mode,
            "track": entry.track or "model-free",
            "budget": budget,
            "user": user,
            "method": entry.agent,
            "overrides": entry.overrides,
        }


def _recipe_methods(
    entry: AgentEntry, shared: dict[str, JsonValue], modes: list[Mode], budgets: tuple[int, ...]
) -> Iterator[dict[str, object]]:
    """The same for a recipe. Without `budgets`, the recipe's `steps` are its budget."""
    if entry.track:
        raise ValueError("track is only for your own agents; a recipe's settings decide its own")
    if entry.agent.lower() not in recipe_names():
        error = unknown("agent", entry.agent, recipe_names())
        raise ValueError(f"{error}; or your own, as FILE.py or module:function")
    overrides = lower_keys(shared) | lower_keys(entry.overrides)
    if budgets and "steps" in overrides:
        raise ValueError(f"{entry.agent!r} is given both budgets and steps: keep only budgets")
    asked_modes: list[Mode | None] = [*modes] or [None]  # None leaves the recipe's own
    for mode, budget in itertools.product(asked_modes, budgets or [None]):
        steps = {"steps": budget} if budget else {}
        recipe = recipe_named(entry.agent, mode).overridden({**overrides, **steps})
        yield {
            "agent": checked_name(entry.name or entry.agent.lower()),
            "observation": recipe.observation,
            "track": recipe.track,
            "budget": recipe.steps,
            "recipe": recipe.model_dump(mode="json"),
            "method": entry.agent.lower(),
            "overrides": overrides,
        }


def _check_names_mean_one_thing(runs: list[RunSpec]) -> None:
    """Otherwise a report would pool the seeds of different agents."""
    methods: dict[tuple[object, ...], object] = {}
    for run in runs:
        settings = run.overrides if run.user else {**run.overrides, "steps": None}
        method = run.method, settings, run.track
        if methods.setdefault((run.agent, run.observation), method) != method:
            raise ValueError(f"two with different settings share the name {run.agent!r}")


@contextmanager
def in_part(name: str) -> Iterator[None]:
    """Begin the message of a `ValueError` with the file or the part of it that is wrong."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
