"""Puts sweeps together. What shares a name but not its settings is kept and named apart."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from dsprt_env import TASKS, Problem
from dsprt_experiments.bench.published import read_published
from dsprt_experiments.bench.runs import (
    HEADLINE_BUDGET,
    MAX_RUNS,
    MOST_RUNS_DRAWN,
    MissingRun,
    Run,
    RunSpec,
    SweepRuns,
)
from dsprt_experiments.bench.store import Store, read_folder
from dsprt_experiments.report.results import Attempts, Entrant, ReportTask, Results
from dsprt_experiments.report.wording import count, listing, steps_text

Attempt = Run | MissingRun
_TaskKey = tuple[str, Problem | None]
_Uncounted = set[tuple[str, int | None]]  # agents, each with a budget that it was offered
_ABLATION = "ablation"  # the published sweep of recipes that each lack a part
_SAMPLES = "samples"  # and that of the suite on `sample` observations, a much harder problem


def read_results(folders: Sequence[Path], published: bool = False) -> Results:
    """The runs in some sweeps' folders.

    Args:
        folders: What `dsprt bench` was given as `--out`.
        published: Whether to add the published runs on the same problems and budgets.

    Raises:
        ValueError: If a folder holds no sweep, no run has ended yet, or there are too many.
    """
    distinct = list({folder.resolve(): folder for folder in folders}.values())
    names = [folder.resolve().name for folder in distinct]
    if (total := sum(len(Store(folder).manifest().runs) for folder in distinct)) > MAX_RUNS:
        raise ValueError(f"a report may have at most {MAX_RUNS:,} runs, and these have {total:,}")
    most_drawn = MOST_RUNS_DRAWN // len(distinct)
    sweeps = {
        name if names.count(name) == 1 else str(folder): read_folder(folder, most_drawn)
        for name, folder in zip(names, distinct, strict=True)
    }
    if not any(s.runs or any(run.cause for run in s.missing) for s in sweeps.values()):
        raise ValueError(f"no run in {listing(map(str, folders))} has finished yet")
    return combined(sweeps, read_published() if published else None)


def combined(
    sweeps: Mapping[str, SweepRuns], published: Sequence[SweepRuns] | None = None
) -> Results:
    """Sweeps, by their folders' names, as one set of results."""
    merger = _Merger()
    for source, sweep in sweeps.items():
        merger.add(source, sweep)
    if published is not None:
        merger.add_published(published)
    merger.name_apart()
    if undrawn := sum(sweep.undrawn for sweep in sweeps.values()):
        merger.notes.append(
            "Every run counts in the tables and rankings. Learning curves, thresholds and maps of "
            f"regret are drawn for the first seeds only, which leaves out {count(undrawn, 'run')}."
        )
    name = listing(dict.fromkeys(sweep.origin.name for sweep in sweeps.values()))
    return Results(name, list(merger.tasks.values()), list(merger.entrants), merger.notes)


class _Merger:
    def __init__(self) -> None:
        self.tasks: dict[_TaskKey, ReportTask] = {}
        self.entrants: list[Entrant] = []
        self.notes: list[str] = []
        self._sources: dict[Entrant | ReportTask, list[str]] = {}
        self._repeats = 0

    def add(
        self, source: str, sweep: SweepRuns, names: Mapping[_TaskKey, str] | None = None
    ) -> None:
        """`names` gives another name for some of the sweep's tasks."""
        uncounted = _uncounted(sweep)
        for (name, _), runs in _by_agent(sweep, uncounted).items():
            entrant = self._entrant(name, runs, sweep.published)
            entrant.origins.append(sweep.origin)
            self._sources.setdefault(entrant, []).append(source)
            for run in runs:
                label = _label(run)
                key = (names or {}).get((label.task, label.problem), label.task), label.problem
                task = self.tasks.setdefault(key, ReportTask(*key, label.variation))
                self._sources.setdefault(task, [source])
                by_task = entrant.attempts.setdefault(_budget(run, uncounted), {})
                self._place(run, by_task.setdefault(task, Attempts(task)))

    def add_published(self, published: Sequence[SweepRuns]) -> None:
        """Those on the same problems, at the same budgets or else at the headline one."""
        on_samples = any(entrant.observation == "sample" for entrant in self.entrants)
        unwanted = {_ABLATION} if on_samples else {_ABLATION, _SAMPLES}
        rivals = [sweep for sweep in published if sweep.origin.name not in unwanted]
        labels = [_label(run) for sweep in rivals for run in _attempts(sweep)]
        theirs = dict.fromkeys((label.task, label.problem) for label in labels)
        # Each of our tasks gets one of theirs: that of its name, or else one with its problem.
        names = {key: key[0] for key in self.tasks if key in theirs}
        for name, problem in self.tasks:
            alike = [key for key in theirs if key[1] == problem and key not in names]
            if (name, problem) not in theirs and alike:
                names[min(alike, key=lambda key: key[0] not in TASKS)] = name
        offered = {label.budget for label in labels if (label.task, label.problem) in names}
        shared = offered & {budget for entrant in self.entrants for budget in entrant.attempts}
        budgets = shared or offered & {HEADLINE_BUDGET} or offered

        def kept(label: RunSpec | MissingRun) -> bool:
            return label.budget in budgets and (label.task, label.problem) in names

        for sweep in rivals:
            runs = [run for run in sweep.runs if kept(run.spec)]
            missing = list(filter(kept, sweep.missing))
            self.add("published", sweep._replace(runs=runs, missing=missing), names)
        if not budgets:
            self.notes.append("There are no published runs on these tasks to compare with.")
        elif not shared:
            self.notes.append(
                "The published runs share no counted budget with these, so they are ranked apart. "
                f"They were run at {listing(map(steps_text, sorted(filter(None, offered))))} steps."
            )

    def name_apart(self) -> None:
        for entrant in self.entrants:
            sources = list(dict.fromkeys(self._sources[entrant]))
            if entrant.published:
                entrant.name += " (published)"
            elif len(sources) > 1:
                self.notes.append(
                    f"{entrant.name} has the same settings in {listing(sources)}, "
                    "so its runs there are counted together."
                )
        self._rename(list(self.tasks.values()), "tasks", "are different problems")
        self._rename(self.entrants, "agents", "differ in their settings")
        if self._repeats:
            self.notes.append(
                "A seed that is in several folders counts once, which leaves out "
                f"{count(self._repeats, 'run')}."
            )

    def _rename(self, items: Sequence[Entrant | ReportTask], kind: str, reason: str) -> None:
        taken = {item.name for item in items}
        for name, times in Counter(item.name for item in items).items():
            if times == 1:
                continue
            namesakes = [item for item in items if item.name == name]
            for item in namesakes:
                item.name = next(
                    n for n in _numbered(name, self._sources[item][0]) if n not in taken
                )
                taken.add(item.name)
            self.notes.append(
                f"The {kind} named {name} {reason}, so they are shown apart, as "
                f"{listing(item.name for item in namesakes)}."
            )

    def _entrant(self, name: str, runs: list[Attempt], published: bool) -> Entrant:
        first = _label(runs[0])
        new = Entrant(name, first.observation, first.track, published)
        for known in self.entrants:
            alike = (known.name, known.track, known.published) == (name, new.track, published)
            if alike and _same_settings([*known.runs, *known.missing], runs):
                return known
        self.entrants.append(new)
        return new

    def _place(self, run: Attempt, attempts: Attempts) -> None:
        seed = _label(run).seed
        if any(other.spec.seed == seed for other in attempts.runs):
            self._repeats += isinstance(run, Run)
        elif isinstance(run, Run):
            attempts.missing = [other for other in attempts.missing if other.seed != seed]
            attempts.runs.append(run)
        elif all(other.seed != seed for other in attempts.missing):
            attempts.missing.append(run)


def _label(run: Attempt) -> RunSpec | MissingRun:
    return run.spec if isinstance(run, Run) else run


def _attempts(sweep: SweepRuns) -> list[Attempt]:
    return [*sweep.runs, *sweep.missing]


def _uncounted(sweep: SweepRuns) -> _Uncounted:
    return {(run.spec.agent, run.spec.budget) for run in sweep.runs if not run.counted}


def _budget(run: Attempt, uncounted: _Uncounted) -> int | None:
    """Where it is ranked. A run that did not finish goes where its finished siblings are."""
    if isinstance(run, Run):
        return run.ranked_budget
    return None if (run.agent, run.budget) in uncounted else run.budget


def _by_agent(sweep: SweepRuns, uncounted: _Uncounted) -> dict[tuple[str, str], list[Attempt]]:
    """By the name to show and the observation mode. Within a sweep these mean one thing."""
    budgets_offered = Counter(agent for agent, _ in uncounted)
    agents: dict[tuple[str, str], list[Attempt]] = {}
    for run in _attempts(sweep):
        label = _label(run)
        name = label.agent + f" on {label.observation}" * (label.observation != "belief")
        if label.budget and not _budget(run, uncounted) and budgets_offered[label.agent] > 1:
            name += f" (offered {steps_text(label.budget)} steps)"  # or these would be pooled
        agents.setdefault((name, label.observation), []).append(run)
    return agents


def _same_settings(ours: Sequence[Attempt], theirs: Sequence[Attempt]) -> bool:
    """Whether the runs of two namesakes, from different sweeps, may be counted together."""

    def given(runs: Sequence[Attempt]) -> object:
        label = _label(runs[0])
        user = label.user.model_dump() if isinstance(label, RunSpec) and label.user else None
        overrides = {name: value for name, value in label.overrides.items() if name != "steps"}
        return label.observation, label.method, overrides, user

    def recipes(runs: Sequence[Attempt]) -> dict[int | None, object]:
        return {run.spec.budget: run.spec.recipe for run in runs if isinstance(run, Run)}

    # Uncounted runs share one table, so there the budget that they were offered is a setting.
    offered = {r.spec.budget for r in (*ours, *theirs) if isinstance(r, Run) and not r.counted}
    first, second = recipes(ours), recipes(theirs)  # a recipe may depend on the budget
    return (
        given(ours) == given(theirs)
        and len(offered) <= 1
        and all(first[budget] == second[budget] for budget in first.keys() & second)
    )


def _numbered(name: str, source: str) -> Iterator[str]:
    yield f"{name} ({source})"
    yield from (f"{name} ({source} {number})" for number in range(2, 10**6))
