"""A policy in an env, with every argument checked against the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dsprt_baselines.policies import sb3_models
from dsprt_baselines.policies.batches import Seen
from dsprt_baselines.policies.callers import AnyPolicy, Caller
from dsprt_baselines.policies.envs import EnvDescription, Task, as_problem, describe_env
from dsprt_baselines.policies.forms import BeliefPolicy, NotExactError, States
from dsprt_baselines.policies.holdings import holdings_of
from dsprt_baselines.policies.layers import all_layers
from dsprt_baselines.policies.observation_maps import mapped
from dsprt_env import Problem
from dsprt_env.observations import MODES, Mode, Observer, as_mode, observation_space


@dataclass(frozen=True, eq=False)
class Subject:
    """What is to be scored."""

    name: str
    caller: Caller
    task: Task
    env: EnvDescription
    observer: Observer  # the mode, and the problem whose clock and evidence the policy is given
    gamma: float | None  # the discount that it was trained with, if it says

    @property
    def problem(self) -> Problem:
        return self.env.problem

    @property
    def believes(self) -> Problem | None:
        """The problem that the policy is told of, if that changes what it reads."""
        believed, true = self.observer.problem, self.problem
        same_clock = self.caller.reads_state or believed.time_scale == true.time_scale
        return None if same_clock and believed.evidence == true.evidence else believed

    @property
    def uses_masks(self) -> bool:
        return self.env.has_masks and "action_masks" in self.caller.keywords

    @cached_property
    def holds_env(self) -> bool:
        """Whether the policy could read the env itself, beside its observations."""
        if (
            isinstance(self.task, Problem | str)
            or self.caller.is_ours
            or self.caller.net is not None
        ):
            return False
        layers = {id(layer) for layer in all_layers(self.task)}
        return any(id(each) in layers for each in holdings_of(self.caller.policy))

    def inputs_at(self, states: States) -> Seen:
        """What the policy is handed at these states."""
        if self.caller.reads_state:
            return np.column_stack([states.time, states.ones])
        return mapped(self.env, self.observer(*states))


def subject_of(
    policy: AnyPolicy,
    task: Task,
    observation: str | None = None,
    deterministic: bool = True,
    believes: Task | None = None,
) -> Subject:
    env = describe_env(task)
    believed = None if believes is None else as_problem(believes)
    if isinstance(policy, BeliefPolicy):
        believed = believed or policy.problem
    caller = Caller(policy, deterministic, believed or env.problem)
    mode = _mode(policy, env, observation)
    if not caller.reads_state:
        _check_space(policy, task, env, mode)
        sb3_models.refuse_missing_wrappers(policy, task, env, mode)
    name = getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__)
    gamma = getattr(policy, "gamma", None)
    return Subject(
        str(name),
        caller,
        task,
        env,
        Observer(believed or env.problem, "belief" if caller.reads_state else mode),
        float(gamma) if isinstance(gamma, int | float) else None,
    )


def _mode(policy: object, env: EnvDescription, observation: str | None) -> Mode:
    """Every source that has a say must agree."""
    own = getattr(policy, "observer", None)
    claims: dict[str, Mode | None] = {
        "the agent was trained on": own.mode if isinstance(own, Observer) else None,
        "the env gives": env.mode,
        "observation= says": None if observation is None else as_mode(observation),
    }
    modes = {mode for mode in claims.values() if mode}
    if len(modes) > 1:
        said = ", but ".join(f"{who} {mode!r}" for who, mode in claims.items() if mode)
        raise NotExactError(f"the observation modes differ: {said}")
    if not modes and not isinstance(policy, BeliefPolicy):
        raise NotExactError(
            "the policy's observation mode is not known: pass an env, or observation='belief', "
            "'counts' or 'sample'"
        )
    return modes.pop() if modes else "belief"


def _check_space(policy: object, task: Any, env: EnvDescription, mode: Mode) -> None:
    if (space := getattr(policy, "observation_space", None)) is None:
        return
    given = getattr(task, "single_observation_space", getattr(task, "observation_space", None))
    if space == given or space == observation_space(mode):  # a new space takes a while
        return
    if not env.changing_layers or space in map(observation_space, MODES):
        raise NotExactError(
            f"the policy's observation_space is not that of {mode!r} observations: it was trained "
            "on another mode, or behind wrappers (then pass the wrapped env)"
        )
