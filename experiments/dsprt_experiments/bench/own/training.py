"""Calls a user's function, and settles how many steps it took."""

import random
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dsprt_agents import Agent
from dsprt_agents.curve import Curve
from dsprt_experiments.bench.own.context import RunContext
from dsprt_experiments.bench.own.returned import policy_and_task
from dsprt_experiments.bench.own.subprocesses import subprocess_seconds, subprocesses_allowed
from dsprt_experiments.bench.own.user_agents import UserAgent
from dsprt_experiments.bench.runs import RunSpec
from dsprt_experiments.bench.step_counter import StepCounter, check_budget
from dsprt_experiments.bench.trained import Trained


@contextmanager
def users_training(
    spec: RunSpec, user: UserAgent, counter: StepCounter, code: Path, files: Path
) -> Iterator[Trained]:
    """Train, and keep the user's modules and processes alive for as long as scoring needs them.

    `code` and `files` are folders: for a copy of the user's modules, and for `run.folder`.
    """
    with user.function(code) as function, subprocesses_allowed():
        _prepare_libraries(user, spec.seed)
        of_earlier_runs, curve = subprocess_seconds(), Curve()
        run = {"run": RunContext(spec, counter, files, curve)} if user.takes_run else {}
        try:
            returned = function(spec.problem, spec.observation, spec.seed, **user.options, **run)
        finally:  # an env's error may have been caught, or lost with its process
            check_budget(counter.steps, spec.budget)
        seconds = curve.cpu_seconds + max(subprocess_seconds() - of_earlier_runs, 0)
        policy, task = policy_and_task(returned, spec)
        steps, counted = _steps_behind(policy, counter)
        points = tuple(curve.points)
        if isinstance(policy, Agent) and policy.training:
            points = points or policy.training.curve
            if policy.training.track == "assisted" != spec.track:
                raise ValueError('it returned an assisted agent, so it needs track = "assisted"')
        yield Trained(policy, task, steps, counted and user.takes_run, seconds, points)


def _steps_behind(policy: object, counter: StepCounter) -> tuple[int | None, bool]:
    """The steps that went into a policy, and whether all of them were counted."""
    if isinstance(policy, Agent) and policy.training:  # `train` counts its own
        return counter.steps + policy.training.steps, True
    claimed = getattr(policy, "num_timesteps", None)
    claimed = int(claimed) if isinstance(claimed, int | np.integer) else None
    # An SB3 model that saw more steps than were counted was trained in some other env.
    trained_elsewhere = hasattr(policy, "get_env") and (claimed or 0) > counter.steps
    return (claimed, False) if trained_elsewhere or not counter.steps else (counter.steps, True)


def _prepare_libraries(user: UserAgent, seed: int) -> None:
    import torch

    if any(re.search("torch|baselines3|sb3", module.source) for module in user.modules.values()):
        torch.optim.SGD([torch.zeros(1)])  # the first one imports for seconds: not training time
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
    torch.set_num_threads(1)
