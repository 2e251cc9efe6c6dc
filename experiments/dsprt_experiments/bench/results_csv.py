"""A sweep's runs as one table, for spreadsheets and data frames."""

from contextlib import suppress
from pathlib import Path

from dsprt_env import Problem
from dsprt_env.support.progress import with_progress
from dsprt_experiments.bench.runs import Run
from dsprt_experiments.output.folder import OutputFolder
from dsprt_experiments.output.spreadsheets import csv_bytes

RESULTS = "results.csv"

_SPARE_NAMES = [f"results-{number}.csv" for number in range(2, 10)]
# New columns go at the end, where they move no other.
_COLUMNS = [
    *("task", "agent", "observation", "track", "seed", "regret", "score", "loss", "accuracy"),
    *("timeout_rate", "mean_time", "too_early", "too_late", "wrong_side", "threshold_error"),
    *("verdict", "regret_stderr", "regret_upper_bound", "episodes"),
    *("stochastic_regret", "stochastic_score", "steps", "cpu_seconds", "budget", "counted"),
    *("regret_low", "regret_high", "believes", "cut_off", "discounting_regret"),
    *("key", "series", *Problem.model_fields),
]


def write_results(outputs: OutputFolder, runs: list[Run]) -> Path:
    """Write results.csv or, while a spreadsheet holds that open, the first free file beside it."""
    content = _table(runs)
    for name in (RESULTS, *_SPARE_NAMES[:-1]):
        # Windows cannot replace an open file, and `OutputFolder` never replaces an edited one.
        with suppress(PermissionError, ValueError):
            written = outputs.write(name, content)
            break
    else:
        written = outputs.write(_SPARE_NAMES[-1], content)
    for outdated in (outputs.folder / name for name in _SPARE_NAMES if name != written.name):
        with suppress(PermissionError, ValueError):
            outputs.check(outdated.name)
            outdated.unlink(missing_ok=True)
    return written


def _table(runs: list[Run]) -> bytes:
    """A row for each run. A deadline's numbers get columns too, such as `deadline.mean`."""
    of_deadlines = dict.fromkeys(name for run in runs for name in _deadline_numbers(run))
    header = [*_COLUMNS, *of_deadlines]
    rows = map(_row, with_progress(runs, f"writing {RESULTS}"))
    return csv_bytes(header, ([row.get(name) for name in header] for row in rows))


def _row(run: Run) -> dict[str, object]:
    spec = run.spec
    row = {**dict(spec), **dict(spec.problem), **dict(run.greedy), **dict(run)}
    row |= {f"stochastic_{name}": value for name, value in run.stochastic or ()}
    row |= {"key": spec.key, "series": spec.variation and spec.variation.series}
    row["regret_low"], row["regret_high"] = run.greedy.regret_interval or (None, None)
    return row | _deadline_numbers(run)


def _deadline_numbers(run: Run) -> dict[str, float]:
    fields = run.spec.problem.deadline
    return {f"deadline.{name}": value for name, value in fields if isinstance(value, int | float)}
