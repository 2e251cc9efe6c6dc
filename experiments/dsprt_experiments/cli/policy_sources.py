"""The policies that a command line can name, and the task that they are scored on."""

import contextlib
import importlib
import re
import runpy
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from dsprt_agents import Agent, load, pretrained_names
from dsprt_baselines import RULES, solve, tuned_rule
from dsprt_baselines.policies.callers import AnyPolicy
from dsprt_baselines.policies.envs import Env, Task, as_problem
from dsprt_env import TASKS, Problem
from dsprt_env.model.tasks import task_named
from dsprt_env.support.validation import unknown
from dsprt_experiments.bench.own.returned import policy_and_env
from dsprt_experiments.bench.sweep import in_part
from dsprt_experiments.cli.options import Changes

_REFERENCES = (*RULES, "optimal")
_FUNCTION = re.compile(r"(?:(?P<file>.+)\.py|(?P<module>[\w.]{2,})):(?P<function>\w+)")


class NamedPolicy(NamedTuple):
    """A policy that a command line named."""

    policy: AnyPolicy
    task: Task  # the problem, or the env that its function gave
    observation: str | None = None
    note: str | None = None  # what a reader must know about how it is scored


def named_policies(
    sources: list[str], task: str | None, changes: Changes, observation: str | None
) -> tuple[Problem, dict[str, NamedPolicy]]:
    """The problem, which is by default the policies' own, and each policy by its name."""
    loaded = {source: _load(source) for source in sources}
    own = {as_problem(env) for _, env in loaded.values() if env is not None}
    own |= {p.problem for p, env in loaded.values() if env is None and isinstance(p, Agent)}
    if task is None and len(own) > 1:
        raise ValueError("the agents were trained on different problems: choose one with --task")
    users = [source for source in sources if not _is_reference(source)]
    # Another agent's task would be a guess for an SB3 file, and a wrong one looks plausible.
    untold = [source for source in users if not own or _is_sb3_file(source)]
    if task is None and untold:
        raise ValueError(f"--task is required for {untold[0]}, which does not say what its task is")
    problem = own.pop() if own and task is None else task_named(task or "classic")
    problem = problem.replace(**changes)
    # Beside other policies, --observation is for those that do not know their own.
    policies = {
        name: _named_policy(source, *loaded[source], problem, observation, alone=len(loaded) == 1)
        for name, source in _names(list(loaded)).items()
    }
    return problem, policies


def problem_to_believe(source: str) -> Problem:
    """For --believes: a task, or the problem that a saved agent was trained on."""
    is_agent = Path(source).is_file() or source.lower() in pretrained_names()
    return load(source).problem if is_agent and source.lower() not in TASKS else task_named(source)


def _is_reference(source: str) -> bool:
    return source.lower() in _REFERENCES and not Path(source).is_file()


def _load(source: str) -> tuple[AnyPolicy | None, Env | None]:
    """The policy and its env, if it has one. None for what can be made only once the task is."""
    if Path(source).is_file():
        return None if _is_sb3_file(source) else load(source), None
    if named := _FUNCTION.fullmatch(source):
        return _call_users_function(source, named)
    if _is_reference(source):
        return None, None
    if Path(source).stem == source and source.lower() not in pretrained_names():
        raise unknown("file, rule or agent", source, (*_REFERENCES, *pretrained_names()))
    return load(source), None


def _named_policy(
    source: str,
    policy: AnyPolicy | None,
    env: Env | None,
    problem: Problem,
    observation: str | None,
    alone: bool,
) -> NamedPolicy:
    if env is not None and as_problem(env) != problem:
        raise ValueError(f"the env of {source} has {as_problem(env)}, not {problem}")
    if policy is not None:
        knows_mode = env is not None or isinstance(policy, Agent)
        mode = None if knows_mode and not alone else observation
        return NamedPolicy(policy, problem if env is None else env, mode)
    if _is_reference(source):
        name = source.lower()
        return NamedPolicy(
            solve(problem).policy if name == "optimal" else tuned_rule(name, problem), problem
        )
    if observation is None:
        raise ValueError(f"--observation is required for {source}: belief, counts or sample")
    from dsprt_agents import load_sb3

    note = f"was scored with no wrappers, on {observation.lower()} observations: a file has no env"
    return NamedPolicy(load_sb3(source, problem, observation), problem, None, note)


def _names(sources: list[str]) -> dict[str, str]:
    """Short where that is clear. A file never takes the name of the optimum or of a rule."""
    stems = [source if _FUNCTION.fullmatch(source) else Path(source).stem for source in sources]
    names = {}
    for stem, source in zip(stems, sources, strict=True):
        if _is_reference(source):
            names[source.lower()] = source
        elif source.lower() in _REFERENCES:
            names[f"./{source}"] = source
        else:
            is_clear = stems.count(stem) == 1 and stem.lower() not in _REFERENCES
            names[stem if is_clear else source] = source
    return names


def _is_sb3_file(source: str) -> bool:
    if not zipfile.is_zipfile(source):
        return False
    with zipfile.ZipFile(source) as archive:
        return "policy.pth" in archive.namelist()


def _call_users_function(source: str, named: re.Match[str]) -> tuple[AnyPolicy | None, Env | None]:
    file = Path(f"{named['file']}.py") if named["file"] else None
    sys.path.insert(0, str(file.parent.resolve() if file else Path.cwd()))  # for its own imports
    try:
        # A file is run by its path, as two may have the same name.
        names = (
            runpy.run_path(str(file)) if file else vars(importlib.import_module(named["module"]))
        )
    except ImportError as error:
        raise ValueError(f"cannot use {source}: {error}") from None
    if not callable(function := names.get(named["function"])):
        raise ValueError(f"cannot use {source}: it has no function {named['function']}")
    with contextlib.redirect_stdout(sys.stderr):  # standard output may be for JSON
        returned = function()
    with in_part(source):
        return policy_and_env(returned)
