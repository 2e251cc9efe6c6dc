"""Commands that train and measure single agents."""

import itertools
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from dsprt_experiments.cli.options import (
    Changes,
    Json,
    Observation,
    TaskArgument,
    count_option,
    print_json,
    with_problem_options,
)

if TYPE_CHECKING:
    from dsprt_baselines import Breakdown
    from dsprt_baselines.policies.callers import AnyPolicy
    from dsprt_env import Problem

POLICY_HELP = (
    "A saved or pretrained agent, an SB3 .zip, a classical rule, optimal, or FILE.py:function, "
    "which returns a policy or (policy, env)."
)
TaskOption = Annotated[
    str | None,
    typer.Option(help="The task to score on. By default an agent's own, or classic for a rule."),
]
Stochastic = Annotated[
    bool,
    typer.Option(
        "--stochastic", help="Draw actions by their probabilities, instead of taking the likeliest."
    ),
]
EpisodesOption = Annotated[
    int | None,
    count_option("How many to simulate if the regret cannot be exact. By default 20,000 at most."),
]
Believes = Annotated[
    str | None,
    typer.Option(help="Compute observations as in this task, or in this saved agent's task."),
]


@with_problem_options
def train(
    task: TaskArgument = "classic",
    agent: Annotated[str, typer.Option(help="A recipe, such as ppo, a2c or dqn.")] = "ppo",
    seed: Annotated[int, typer.Option(help="The same seed gives the same agent.")] = 0,
    observation: Observation = None,
    steps: Annotated[
        int | None, count_option("Steps of the env. By default the recipe's own.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", help="Any setting, as in learning_rate=0.003.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="By default a new file in runs/.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace --out if it exists.")] = False,
    as_json: Json = False,
    *,
    changes: Changes,
) -> None:
    """Train an agent, save it, and give its exact regret."""
    import dsprt_agents
    from dsprt_baselines import measure, solve
    from dsprt_env.model.tasks import task_name, task_named
    from dsprt_env.support.progress import progress_bar

    problem = task_named(task).replace(**changes)
    solve(problem).table(0).check_size()  # refuses now what could not be scored afterwards
    overrides = dict(map(_setting, settings or ())) | ({} if steps is None else {"steps": steps})
    recipe = dsprt_agents.recipe_named(agent, observation).overridden(overrides)
    if out and (out.is_dir() or (out.exists() and not force)):
        raise ValueError(f"{out} exists: name a new file, or replace one with --force")
    replaces = force and out is not None
    out = out or Path("runs", f"{agent.lower()}-{task_name(problem)}-seed{seed}.dsprt")
    out.parent.mkdir(parents=True, exist_ok=True)
    with progress_bar(f"training {agent}", after=0) as show:
        trained = dsprt_agents.train(problem, recipe, seed, on_progress=show)
    trained.name = agent.lower()
    out = out if replaces else _claim(out)
    try:
        trained.save(out)
    except OSError:
        if not replaces:
            out.unlink()
        raise
    typer.echo(f"saved {out}", err=True)
    breakdown = measure(trained, problem)
    if not as_json:
        return show_breakdowns(problem, {trained.name: breakdown}, {})
    assert trained.training
    training = trained.training.model_dump(include={"track", "seed", "steps", "cpu_seconds"})
    return print_json({**breakdown.summary(), **training, "path": str(out)})


@with_problem_options
def evaluate(
    policy: Annotated[str, typer.Argument(help=POLICY_HELP)],
    task: TaskOption = None,
    observation: Observation = None,
    stochastic: Stochastic = False,
    believes: Believes = None,
    episodes: EpisodesOption = None,
    as_json: Json = False,
    *,
    changes: Changes,
) -> None:
    """Give a policy's exact regret, and say where it was lost."""
    found = assessed([policy], task, changes, observation, stochastic, episodes, believes)
    if not as_json:
        return show_breakdowns(found.problem, found.breakdowns, found.notes)
    (only,) = found.summaries().values()
    return print_json({**only, "problem": found.problem.model_dump()})


class Assessed(NamedTuple):
    """Each of the last three is by the policy's name."""

    problem: "Problem"
    policies: dict[str, "AnyPolicy"]
    breakdowns: dict[str, "Breakdown"]
    notes: dict[str, str]

    def summaries(self) -> dict[str, dict[str, object]]:
        return {
            name: each.summary() | ({"note": self.notes[name]} if name in self.notes else {})
            for name, each in self.breakdowns.items()
        }


def assessed(
    sources: list[str],
    task: str | None,
    changes: Changes,
    observation: str | None,
    stochastic: bool,
    episodes: int | None,
    believes: str | None,
) -> Assessed:
    from dsprt_baselines import Estimate, measure
    from dsprt_env.support.progress import progress_bar
    from dsprt_experiments.cli.policy_sources import named_policies, problem_to_believe

    believed = None if believes is None else problem_to_believe(believes)
    problem, named = named_policies(sources, task, changes, observation)
    found = Assessed(problem, {name: each.policy for name, each in named.items()}, {}, {})
    with progress_bar("scoring", after=1) as show:  # sooner, as its stages are few
        for done, (name, (policy, env, mode, _)) in enumerate(named.items()):
            greedy = not stochastic
            found.breakdowns[name] = breakdown = measure(
                policy, env, episodes, observation=mode, deterministic=greedy, believes=believed
            )
            for stage, part in enumerate(("regret_by_state", "thresholds", "verdict"), 1):
                getattr(breakdown, part)  # each is worked out on first use, and can take seconds
                show((done + stage / 4) / len(named))
            breakdown.summary()
    for name, (_, _, _, note) in named.items():
        if isinstance(result := found.breakdowns[name].result, Estimate):
            low, high = result.regret_interval
            note = (
                f"was simulated for {result.episodes:,} episodes: its regret is from {low:.5f} to "
                f"{high:.5f} (95% interval)"
            )
        if note:
            found.notes[name] = note
    return found


def show_breakdowns(
    problem: "Problem", breakdowns: dict[str, "Breakdown"], notes: dict[str, str]
) -> None:
    from dsprt_experiments.report.comparison import breakdown_table, performance_table

    performance_table(problem, {name: each.result for name, each in breakdowns.items()}).show()
    breakdown_table(breakdowns).show()
    for name, each in breakdowns.items():
        print(f"{name} {each.verdict}.")
        if each.thresholds.note:
            print(f"{name}: {each.thresholds.note}.")
        if name in notes:
            print(f"{name} {notes[name]}.")


def _claim(path: Path) -> Path:
    """Create `path`, or the first free name like it: another command may be saving there too."""
    for number in itertools.count(1):
        free = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
        with suppress(FileExistsError):
            free.touch(exist_ok=False)
            break
    return free


def _setting(text: str) -> tuple[str, object]:
    import json

    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"--set takes name=value, got {text!r}")
    try:
        # JSON wants 0.003 and 1000 where people also type .003 and 1_000.
        return name, json.loads(re.sub(r"(?<!\d)\.(?=\d)", "0.", value.lower()).replace("_", ""))
    except ValueError:
        return name, value
