"""Commands that end in a report or in figures."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dsprt_experiments.cli.agents import (
    POLICY_HELP,
    Believes,
    EpisodesOption,
    Stochastic,
    TaskOption,
    assessed,
    show_breakdowns,
)
from dsprt_experiments.cli.options import (
    Changes,
    Json,
    Observation,
    count_option,
    print_json,
    with_problem_options,
)
from dsprt_experiments.cli.sweeps import Out, Workers, exit_on_failures, run_with_progress

DEMO_STEPS = 4_000_000
_DEMO_PICTURES = {"task-1-thresholds": "thresholds.png", "task-1-learning": "learning-curves.png"}


class Company(StrEnum):
    """What `dsprt report --with` can add."""

    published = "published"


@with_problem_options
def demo(
    task: Annotated[str, typer.Argument(help="A task's name or id.")] = "classic",
    out: Out = Path("runs/demo"),
    steps: Annotated[int, count_option("Steps of the env for each seed.")] = DEMO_STEPS,
    workers: Workers = None,
    as_json: Json = False,
    *,
    changes: Changes,
) -> None:
    """Train PPO for three seeds, and hold it against the optimum."""
    from dsprt_env.model.tasks import task_name, task_named
    from dsprt_experiments.bench.runs import Origin
    from dsprt_experiments.bench.sweep import Sweep
    from dsprt_experiments.figures.style import png
    from dsprt_experiments.output.folder import OutputFolder
    from dsprt_experiments.report.comparison import performance_table
    from dsprt_experiments.report.formats import file_names, write_document
    from dsprt_experiments.report.page import report_on
    from dsprt_experiments.report.ranking import rankings_of
    from dsprt_experiments.report.sources import read_results
    from dsprt_experiments.report.terminal import show_findings

    problem = task_named(task).replace(**changes)
    name = task_name(problem)
    tasks = [{"name": name, **dict(problem)}]
    specs = Sweep(tasks=tasks, agents=["ppo"], seeds=[0, 1, 2], budgets=[steps]).runs()
    options = [f"--{field.replace('_', '-')}={value}" for field, value in changes.items()]
    command = shlex.join(["dsprt", "demo", task, *options, f"--steps={steps}"])
    outputs = OutputFolder(out)
    outputs.check(*_DEMO_PICTURES.values(), *file_names())
    origin = Origin(name=f"PPO on {name}", command=command)
    result = run_with_progress(specs, out, workers, None, as_json, origin)
    exit_on_failures(result, out)
    results = read_results([out])
    if not as_json:
        seeds = {f"ppo, seed {run.spec.seed}": run.greedy for run in result.runs}
        performance_table(problem, seeds).show()
        show_findings(rankings_of(results))
    document = report_on(results)
    pictures = {
        _DEMO_PICTURES[each.name]: png(each.figure, 240)
        for each in document.pictures
        if each.name in _DEMO_PICTURES
    }
    written = outputs.write_all(pictures, replacing=_DEMO_PICTURES.values())
    for path in (*written, write_document(document, outputs)[0]):
        typer.echo(f"wrote {path}", err=True)


def report(
    folders: Annotated[list[Path], typer.Argument(help="The folders of one or more sweeps.")],
    company: Annotated[
        Company | None,
        typer.Option("--with", case_sensitive=False, help="Add the runs that ship with dsprt."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="By default the first folder.")] = None,
    all_figures: Annotated[
        bool, typer.Option("--all-figures", help="Draw every task and seed for a paper; slow.")
    ] = False,
) -> None:
    """Write a sweep's report, as a page, Markdown and LaTeX."""
    from dsprt_experiments.report.page import write_report

    for path in write_report(folders, company is Company.published, out, all_figures):
        print(path)


@with_problem_options
def compare(
    policies: Annotated[list[str], typer.Argument(help=POLICY_HELP)],
    task: TaskOption = None,
    observation: Observation = None,
    stochastic: Stochastic = False,
    believes: Believes = None,
    episodes: EpisodesOption = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("runs/compare"),
    as_json: Json = False,
    *,
    changes: Changes,
) -> None:
    """Put policies side by side, in a table, in plots and on a page."""
    from dsprt_experiments.output.folder import OutputFolder
    from dsprt_experiments.report.comparison_page import PNG_FILES, Comparison
    from dsprt_experiments.report.formats import file_names, write_document

    outputs = OutputFolder(out)
    outputs.check(*PNG_FILES, *file_names("comparison"))
    found = assessed(policies, task, changes, observation, stochastic, episodes, believes)
    problem, loaded, breakdowns, notes = found
    if as_json:
        print_json(found.summaries())
    else:
        show_breakdowns(problem, breakdowns, notes)
    comparison = Comparison(problem, loaded, breakdowns, notes)
    written = outputs.write_all(comparison.pngs(), replacing=PNG_FILES)
    for path in (*written, write_document(comparison.document(), outputs, "comparison")[0]):
        typer.echo(f"wrote {path}", err=True)
