"""Runs what is missing of a sweep."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from joblib import cpu_count

from dsprt_baselines import solve
from dsprt_env.support.progress import with_progress
from dsprt_env.support.validation import whole_number
from dsprt_experiments.bench.executors import on_cluster, on_this_machine
from dsprt_experiments.bench.results_csv import RESULTS, write_results
from dsprt_experiments.bench.runs import (
    MOST_RUNS_DRAWN,
    MissingRun,
    Origin,
    Run,
    RunSpec,
    SweepRuns,
    keys_to_draw,
)
from dsprt_experiments.bench.store import Store
from dsprt_experiments.bench.worker import Failed, Finished
from dsprt_experiments.output.folder import OutputFolder

MAX_WORKERS = 1024


@dataclass(frozen=True)
class SweepResult:
    sweep: SweepRuns  # as a report would read it from the folder
    reused: int
    failures: dict[str, str]  # by key: the run, and why it failed
    table: Path  # results.csv, or the file beside it while that one cannot be replaced

    @property
    def runs(self) -> list[Run]:
        return self.sweep.runs


def run_sweep(
    specs: list[RunSpec],
    out: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
    origin: Origin | None = None,
) -> SweepResult:
    """Do the runs that a folder lacks. Each is stored as it ends, so a crash loses none of those.

    Args:
        specs: The runs wanted, from `Sweep.runs` or `read_sweep`.
        out: The folder to write to, or to carry on in.
        workers: The number of processes. By default one for each core.
        scheduler: A Dask scheduler's address, to run there instead.
        on_progress: Is told the share done.
        origin: The sweep's name and command, for its report. By default the folder's name.

    Returns:
        The finished runs, and the causes of the others' failures. Of more than 2,000 runs, some
        have their curves, thresholds and maps of regret only in their files.

    Raises:
        ValueError: If the folder is in use or holds others' files, or a task is too large.
    """
    workers = whole_number("workers", cpu_count() if workers is None else workers, 1, MAX_WORKERS)
    for problem in with_progress(list({spec.problem for spec in specs}), "solving the tasks"):
        solve(problem).table(0).check_size()  # before anything trains that could not be scored
    origin = origin or Origin(name=out.resolve().name)
    store, outputs, by_key = Store(out), OutputFolder(out), {spec.key: spec for spec in specs}
    with suppress(PermissionError):  # a spreadsheet has it open
        outputs.check(RESULTS)
    with store.writing():
        sweep = _SweepUnderWay(store, outputs, origin, by_key, on_progress)
        before = sweep.summarise()
        sweep.show_progress()
        if not (missing := sweep.missing()):
            return before
        outcomes = (
            on_cluster(missing, scheduler)
            if scheduler
            else on_this_machine(missing, workers, sweep.show_progress)
        )
        try:
            with closing(outcomes):
                for spec, outcome in outcomes:
                    sweep.record(spec, outcome)
                    if scheduler:  # a cluster says nothing of the runs under way
                        sweep.show_progress()
        except BaseException:
            with suppress(OSError):  # on a full disk the first error is the one to show
                sweep.summarise()
            raise
        return sweep.summarise()


class _SweepUnderWay:
    """Which of the runs wanted have finished or failed so far. Everything is by the run's key."""

    def __init__(
        self,
        store: Store,
        outputs: OutputFolder,
        origin: Origin,
        wanted: dict[str, RunSpec],
        on_progress: Callable[[float], None],
    ) -> None:
        self._store, self._outputs, self._origin = store, outputs, origin
        self._wanted, self._on_progress = wanted, on_progress
        self._drawn = keys_to_draw(wanted, MOST_RUNS_DRAWN)
        self._runs: dict[str, Run] = {}
        for key, run in store.reusable(wanted):
            self._keep(key, run)
        self._reused = len(self._runs)
        self._causes: dict[str, str] = {}

    def missing(self) -> list[RunSpec]:
        """The longest first, so that the workers end together."""
        specs = [spec for key, spec in self._wanted.items() if key not in self._runs]
        return sorted(specs, key=lambda s: (s.budget or 0, s.problem.time_scale), reverse=True)

    def record(self, spec: RunSpec, outcome: Finished | Failed) -> None:
        if isinstance(outcome, Failed):
            self._causes[spec.key] = outcome.cause
            log = f"{spec}: {outcome.cause}\n{outcome.details}"
            self._store.add_failure(spec.key, log, outcome.files)
        else:
            self._store.add(spec.key, outcome.run, outcome.agent_file, outcome.files)
            self._keep(spec.key, outcome.run)

    def _keep(self, key: str, run: Run) -> None:
        if run.spec == self._wanted[key]:
            run = run.replace(spec=self._wanted[key])  # one copy in memory, not two
        self._runs[key] = run if key in self._drawn else run.without_drawings()

    def show_progress(self, under_way: float = 0) -> None:
        """`under_way` is how many runs' worth is done of those that have not ended."""
        self._on_progress((len(self._runs) + len(self._causes) + under_way) / len(self._wanted))

    def summarise(self) -> SweepResult:
        """Write sweep.json and results.csv as things stand."""
        self._store.write_manifest(self._origin, self._wanted, self._causes)
        finished = [self._runs[key] for key in self._wanted if key in self._runs]
        missing = [
            MissingRun(**dict(spec.label), problem=spec.problem, cause=self._causes.get(key))
            for key, spec in self._wanted.items()
            if key not in self._runs
        ]
        undrawn = len(self._runs.keys() - self._drawn)
        sweep = SweepRuns(self._origin, finished, missing, undrawn=undrawn)
        failures = {key: f"{self._wanted[key]}: {cause}" for key, cause in self._causes.items()}
        return SweepResult(sweep, self._reused, failures, write_results(self._outputs, finished))
