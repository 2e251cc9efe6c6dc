"""The problem behind a task's name or an env, and what the env's wrappers add to it."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import gymnasium as gym
from gymnasium.vector import VectorEnv

from dsprt_baselines.policies.borrowing import has_workers, worker_copies
from dsprt_baselines.policies.layers import Role, inner_layers, role_of
from dsprt_env import Problem
from dsprt_env.config import Configured
from dsprt_env.model.tasks import task_named
from dsprt_env.observations import Mode


class Sb3VecEnv(Protocol):
    """SB3's `VecEnv`, which cannot be named without importing torch."""

    num_envs: int

    def step_wait(self) -> Any: ...


Env: TypeAlias = gym.Env[Any, Any] | VectorEnv[Any, Any, Any] | Sb3VecEnv
# A Problem, a task's name or id, or an env.
Task: TypeAlias = Problem | str | Env


@dataclass(frozen=True, eq=False)
class EnvDescription:
    """A problem, and what an env adds to it. A bare problem has no mode and no step limit."""

    problem: Problem
    mode: Mode | None = None
    step_limit: int | None = None
    # For each env in a vector, the layers that map its observations, from the inside out.
    maps: tuple[tuple[Any, ...], ...] = ((),)
    unknown_layers: tuple[str, ...] = ()  # those that may change anything
    added_wrappers: tuple[str, ...] = ()  # all that a plain env of this problem would lack
    has_masks: bool = False  # whether it offers sb3-contrib's `action_masks`

    @property
    def changing_layers(self) -> tuple[str, ...]:
        """Those that change observations or actions, or may."""
        mapping = (type(layer).__name__ for layers in self.maps for layer in layers)
        return tuple(dict.fromkeys((*self.unknown_layers, *mapping)))


def as_problem(task: Task) -> Problem:
    """The problem meant by a `Problem`, a task's name or id, or an env."""
    return task if isinstance(task, Problem) else describe_env(task).problem


def describe_env(task: Task) -> EnvDescription:
    """Describe an env, or the plain env of a `Problem` or a task's name. Nothing is stepped."""
    if isinstance(task, Problem | str):
        return EnvDescription(task_named(task) if isinstance(task, str) else task)
    if isinstance(task, Configured):
        config = task._config
        return _with_layer(
            EnvDescription(config.problem, config.observer.mode, config.step_limit), task
        )
    inner = worker_copies(task) if has_workers(task) else inner_layers(task)
    if not inner:
        raise ValueError(
            "task must be a Problem, a task's name or id, or a dsprt env, "
            f"got {type(task).__name__}"
        )
    return _with_layer(_side_by_side([describe_env(each) for each in inner]), task)


def _with_layer(inner: EnvDescription, layer: Any) -> EnvDescription:
    role, name = role_of(layer), type(layer).__name__
    own = vars(layer).get("problem", inner.problem)
    if isinstance(own, Problem) and own != inner.problem:
        raise ValueError(f"setting problem on a {name} does not change its env: make a new env")
    changes: dict[str, Any] = {}
    # An unknown layer may repeat steps, so a limit outside it is not one on the problem's steps.
    if isinstance(layer, gym.wrappers.TimeLimit) and not inner.unknown_layers:
        limit = layer._max_episode_steps
        changes["step_limit"] = min(limit, inner.step_limit or limit)
    if role is Role.MAP:
        changes["maps"] = tuple((*layers, layer) for layers in inner.maps)
    if role is Role.UNKNOWN:
        changes["unknown_layers"] = (name, *inner.unknown_layers)
    if masks := hasattr(type(layer), "action_masks") or "action_masks" in vars(layer):
        changes["has_masks"] = True
    if masks or role in (Role.MAP, Role.UNKNOWN, Role.REWARDS, Role.BYSTANDER):
        changes["added_wrappers"] = (name, *inner.added_wrappers)
    return replace(inner, **changes) if changes else inner


def _side_by_side(envs: list[EnvDescription]) -> EnvDescription:
    first = envs[0]
    if len(envs) == 1:
        return first
    if any(
        (env.problem, env.mode, env.step_limit) != (first.problem, first.mode, first.step_limit)
        for env in envs
    ):
        raise ValueError("the envs of this vector env differ in problem, observation or step limit")
    maps = tuple(layers for env in envs for layers in env.maps)
    return replace(
        first,
        maps=maps if any(maps) else ((),),
        unknown_layers=tuple(dict.fromkeys(name for env in envs for name in env.unknown_layers)),
        added_wrappers=tuple(dict.fromkeys(name for env in envs for name in env.added_wrappers)),
        has_masks=any(env.has_masks for env in envs),
    )
