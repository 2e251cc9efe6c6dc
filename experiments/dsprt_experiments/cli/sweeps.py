"""The command that runs sweeps."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsprt_experiments.cli.options import Json, print_json

if TYPE_CHECKING:
    from dsprt_experiments.bench.runner import SweepResult
    from dsprt_experiments.bench.runs import Origin, RunSpec

Out = Annotated[Path, typer.Option(help="The folder to write to, or to carry on in.")]
Workers = Annotated[int | None, typer.Option(help="Processes. By default one for each core.")]

_AGENT_HELP = (
    "Benchmark this agent, and write a report that compares it with the published runs. "
    "It is a Python file that has a function `train`, FILE.py:function, module:function or a "
    "recipe. It runs on the suite, or in place of the agents of SWEEP."
)


def _with_agent(value: str, words: str) -> object:
    return typer.Option(metavar=value, help=f"With --agent: {words}")


_Budgets = Annotated[list[float] | None, _with_agent("STEPS", "1e6 by default. Repeatable.")]
_Tasks = Annotated[list[str] | None, _with_agent("NAME", "this task only. Repeatable.")]
_Seeds = Annotated[list[int] | None, _with_agent("N", "100 to 104 by default. Repeatable.")]
_Modes = Annotated[list[str] | None, _with_agent("MODE", "belief, counts or sample. Repeatable.")]
_Track = Annotated[str | None, _with_agent("NAME", "model-free or assisted.")]


def bench(
    sweep: Annotated[
        Path | None, typer.Argument(help="A TOML file. With no --agent either, a quick sweep.")
    ] = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="FILE.py", help=_AGENT_HELP)] = None,
    budget: _Budgets = None,
    task: _Tasks = None,
    seed: _Seeds = None,
    observation: _Modes = None,
    track: _Track = None,
    out: Out = Path("runs/bench"),
    workers: Workers = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    as_json: Json = False,
) -> None:
    """Train and score agents over many tasks, budgets and seeds."""
    from dsprt_experiments.bench.published import read_published
    from dsprt_experiments.bench.requests import AgentRequest, requested_runs
    from dsprt_experiments.output.folder import OutputFolder
    from dsprt_experiments.report.formats import write_document
    from dsprt_experiments.report.page import report_on
    from dsprt_experiments.report.sources import combined
    from dsprt_experiments.report.terminal import show_results

    if scheduler and workers is not None:
        raise ValueError("--workers is for this machine; with --scheduler the cluster has its own")
    tracks = [track] if track else None
    request = AgentRequest(agent, budget, task, seed, observation, tracks)
    specs, origin = requested_runs(sweep, request)
    result = run_with_progress(specs, out, workers, scheduler, as_json, origin)
    results = combined({out.resolve().name: result.sweep}, read_published() if agent else None)
    if result.runs and not as_json:
        show_results(results)
    if result.table.name != "results.csv":
        typer.echo(f"{out / 'results.csv'} is open or was edited, so it is out of date", err=True)
    if agent and result.runs:
        page = write_document(report_on(results), OutputFolder(out))[0]
        typer.echo(f"wrote {result.table} and {page}", err=True)
    else:
        command = shlex.join(["dsprt", "report", out.as_posix()])
        typer.echo(f"wrote {result.table}; for the report: {command}", err=True)
    exit_on_failures(result, out)


def run_with_progress(
    specs: list["RunSpec"],
    out: Path,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
    origin: "Origin | None" = None,
) -> "SweepResult":
    """`run_sweep` with a progress bar, and with its results printed as JSON if asked."""
    from dsprt_agents.training import library_versions
    from dsprt_env.support.progress import progress_bar
    from dsprt_experiments.bench.runner import run_sweep

    try:
        with progress_bar(f"training {len(specs)} agent{'s' * (len(specs) > 1)}", after=0) as show:
            result = run_sweep(specs, out, workers, scheduler, show, origin)
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished runs are kept: the same command does the rest.", err=True)
        raise typer.Exit(130) from None
    if result.reused:
        typer.echo(f"{result.reused} of {len(specs)} runs were already in {out}", err=True)
        used = {pair for run in result.runs for pair in run.versions.items()}
        if others := sorted(used - library_versions().items()):
            typer.echo(
                f"Some runs were made with {', '.join(map(' '.join, others))}, and other versions "
                "are installed now. To train them again, choose a new --out.",
                err=True,
            )
    if uncounted := sorted({run.spec.agent for run in result.runs if not run.counted}):
        typer.echo(
            "not ranked by budget, as the steps were not taken in envs from `run`: "
            f"{', '.join(uncounted)}",
            err=True,
        )
    if as_json:
        named = {"task", "agent", "observation", "track", "seed", "budget"}
        runs = [
            {
                **run.spec.model_dump(include=named),
                **dict(run.greedy),
                **run.model_dump(include={"steps", "counted", "cpu_seconds"}),
            }
            for run in result.runs
        ]
        print_json({"runs": runs, "failures": list(result.failures.values())})
    return result


def exit_on_failures(result: "SweepResult", out: Path) -> None:
    """Name each run that failed and, if any did, end with status 1."""
    for failure in result.failures.values():
        typer.echo(f"failed: {failure}", err=True)
    if result.failures:
        typer.echo(f"The details are in {out / 'failures'}. The same command retries.", err=True)
        raise typer.Exit(1)
