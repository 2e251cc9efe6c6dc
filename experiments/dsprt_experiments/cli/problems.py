"""Commands about problems and their optimum."""

from pathlib import Path
from typing import Annotated

import typer

from dsprt_experiments.cli.options import (
    Changes,
    Json,
    TaskArgument,
    print_json,
    with_problem_options,
)


def tasks(as_json: Json = False) -> None:
    """List the named tasks."""
    from dsprt_env.model.tasks import DESCRIPTIONS, TASKS, env_id
    from dsprt_experiments.output.tables import TextTable

    if as_json:
        return print_json(
            {
                name: {
                    "id": env_id(name),
                    "about": DESCRIPTIONS[name],
                    "problem": task.model_dump(),
                }
                for name, task in TASKS.items()
            }
        )
    rows = [
        [
            *(name, DESCRIPTIONS[name], task.deadline.kind, f"{task.time_scale:.0f}"),
            *(f"{task.q0:g}/{task.q1:g}", f"{task.time_cost:g}", f"{task.deadline_cost:g}"),
        ]
        for name, task in TASKS.items()
    ]
    title = f"The Gymnasium id of classic is {env_id('classic')}, and so on."
    TextTable(title, ("task", "about", "deadline", "T", "q0/q1", "c", "d"), rows, 3).show()
    return print(
        "T is about the number of steps until the deadline. q0 and q1 are the chances of a one\n"
        "under each hypothesis. A wait costs c, missing the deadline d, and a wrong choice 1."
    )


@with_problem_options
def solve(
    task: TaskArgument = "classic",
    at: Annotated[list[int] | None, typer.Option(help="A time to give thresholds at.")] = None,
    as_json: Json = False,
    *,
    changes: Changes,
) -> None:
    """Give a task's optimal loss and thresholds."""
    import dsprt_baselines as baselines
    from dsprt_env.model.tasks import task_named
    from dsprt_experiments.output.tables import TextTable, number

    problem = task_named(task).replace(**changes)
    oracle = baselines.solve(problem)
    if not at:
        last = min(problem.time_scale, oracle.horizon)
        spread = sorted({round(last * share) for share in (0, 0.25, 0.5, 0.75, 0.9, 1)})
        at = [time for time in spread if problem.deadline.can_outlast(time)]
    thresholds = {time: oracle.thresholds(time) for time in at}
    if as_json:
        losses = {"loss": oracle.loss, "loss_at_once": oracle.loss_at_once}
        about = {"theorem_holds": problem.theorem_holds, "problem": problem.model_dump()}
        return print_json({**losses, "thresholds": thresholds, **about})
    print(f"{problem}\n\noptimal loss {oracle.loss:.12g} (at once: {oracle.loss_at_once:g})")
    if oracle.score(0) is None:
        print("Choosing at once is optimal, so policies get a regret here but no score.")
    if not problem.theorem_holds:
        print(f"The waiting region may widen, as {' and '.join(problem.unmet_conditions)}.")
    rows = [[str(time), *(number(each, 6) for each in pair)] for time, pair in thresholds.items()]
    print()
    return TextTable("Wait while lower < belief < upper", ("t", "lower", "upper"), rows, 0).show()


def figures(
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("figures"),
) -> None:
    """Draw the figures of Frazier and Yu (2007)."""
    from dsprt_experiments.figures.paper import FIGURES
    from dsprt_experiments.figures.style import png
    from dsprt_experiments.output.folder import OutputFolder

    outputs = OutputFolder(out)
    outputs.check(*FIGURES)
    for name, draw in FIGURES.items():
        print(outputs.write(name, png(draw())))
