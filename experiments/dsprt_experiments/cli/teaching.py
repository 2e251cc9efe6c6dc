"""Commands for the classroom."""

import secrets
import sys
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


def explore(
    port: Annotated[int, typer.Option(min=1, max=65_535, help="On 127.0.0.1.")] = 2718,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open a live page with a control for every parameter."""
    from dsprt_experiments.teaching.explorer.server import serve

    serve(port, browser)


@with_problem_options
def play(
    task: TaskArgument = "easy",
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="How many to play.")] = 10,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same trials.")] = None,
    html: Annotated[
        Path | None, typer.Option(help="Write the game as a web page, instead of playing here.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A new CSV file for the trials.")] = None,
    player: Annotated[
        str | None, typer.Option(help="Your name in that file. [default: the file's name]")
    ] = None,
    coach: Annotated[bool, typer.Option(help="Compare the player with the optimum.")] = True,
    hide_belief: Annotated[
        bool, typer.Option("--hide-belief", help="Show the tosses, but not the belief.")
    ] = False,
    *,
    changes: Changes,
) -> None:
    """Play the task yourself, or write it as a web page for a class."""
    from dsprt_env.model.tasks import task_named
    from dsprt_env.support.validation import whole_number
    from dsprt_experiments.teaching.game.deals import GameSettings

    if html and (out or player):
        raise ValueError("--out and --player are for the terminal: the page asks and saves itself")
    seed = secrets.randbelow(10**6) if seed is None else whole_number("seed", seed, 0, 2**128)
    problem = task_named(task).replace(**changes)
    settings = GameSettings(problem, seed, trials, coach, show_belief=not hide_belief)
    if html:
        from dsprt_experiments.teaching.game.page import write_page

        write_page(settings, html)
        print(f"Wrote {html}, with seed {seed}. It needs only a browser, and no network.")
    else:
        from dsprt_experiments.teaching.game.terminal import play_in_terminal

        play_in_terminal(settings, player, out)


@with_problem_options
def analyse(
    files: Annotated[list[Path], typer.Argument(help="CSV files of trials, or folders of them.")],
    task: Annotated[str | None, typer.Option(help="For files that do not name theirs.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The folder for the page and the table. [default: runs/analysis; none with --json]"
        ),
    ] = None,
    as_json: Json = False,
    *,
    changes: Changes,
) -> None:
    """Score recorded trials: who was good, and who was lucky."""
    import dsprt_baselines
    from dsprt_env.model.tasks import task_named
    from dsprt_env.support.progress import with_progress
    from dsprt_experiments.output.folder import OutputFolder
    from dsprt_experiments.teaching.analysis import page, tables

    if changes and not task:
        raise ValueError("options that change the problem need a --task to change")
    outputs = None if as_json and not out else OutputFolder(out or Path("runs/analysis"))
    if outputs:
        outputs.check(page.PAGE, tables.TABLE)
    problem = task_named(task).replace(**changes) if task else None
    analysis = dsprt_baselines.analyse(files, problem)
    for player in with_progress([*analysis.players, analysis.group], "fitting players"):
        _ = player.fit  # it is worked out on first use
    for note in analysis.notes:
        print(f"note: {note}", file=sys.stderr)
    if as_json:
        print_json(analysis.summary())
    else:
        tables.show(analysis)
    if outputs:
        written = outputs.write(page.PAGE, page.page_bytes(analysis))
        table = outputs.write(tables.TABLE, tables.table_bytes(analysis))
        print(f"Wrote {written} and {table}", file=sys.stderr if as_json else sys.stdout)
