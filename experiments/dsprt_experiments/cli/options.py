"""Options and output that several commands share."""

import functools
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import typer


def count(text: str | int) -> int:
    """A whole number as people type it: 1000000, 1_000_000 or 1e6."""
    with suppress(ValueError):
        if float(text).is_integer():
            return int(float(text))
    raise typer.BadParameter(f"{text!r} is not a whole number, such as 100000 or 1e5")


def count_option(words: str) -> object:
    return typer.Option(parser=count, metavar="N", help=words)


TaskArgument = Annotated[str, typer.Argument(help="A task's name or id; see `dsprt tasks`.")]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Observation = Annotated[str | None, typer.Option(help="belief, counts or sample.")]

Changes = dict[str, float | str]  # to a task's problem, by the field's name

_FIELDS = {
    "q0": (float, "The chance of a one under hypothesis 0."),
    "q1": (float, "The chance of a one under hypothesis 1."),
    "prior": (float, "The chance of hypothesis 1."),
    "time_cost": (float, "The cost of each wait."),
    "deadline_cost": (float, "The cost of missing the deadline."),
    "deadline": (str, "Such as gamma:mean=30,std=5, fixed:time=40, table:pmf=[0.2,0.8] or none."),
}


def with_problem_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` an option for each field of a problem. It receives them as `changes`."""

    @functools.wraps(command)
    def wrapper(**arguments: object) -> None:
        given = {name: arguments.pop(name) for name in _FIELDS}
        command(changes={n: v for n, v in given.items() if v is not None}, **arguments)

    parameters = dict(inspect.signature(command).parameters)
    del parameters["changes"]
    for name, (kind, words) in _FIELDS.items():
        annotation: Any = Annotated[kind | None, typer.Option(help=words)]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters[name] = inspect.Parameter(name, keyword, default=None, annotation=annotation)
    wrapper.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    wrapper.__annotations__ = {name: each.annotation for name, each in parameters.items()}
    return wrapper


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
