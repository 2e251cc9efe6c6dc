"""What each layer of a wrapped env does, known from the identity of the code that steps it.

A class's name proves nothing, and neither does its ancestry: a subclass, or a method set on the
instance, can do anything. So a layer is known only if its stepping methods are the very functions
that we, Gymnasium or SB3 wrote, or if the user has declared it harmless.
"""

import sys
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from inspect import isfunction
from typing import Any, NamedTuple, TypeVar

import gymnasium as gym
from gymnasium import vector, wrappers

from dsprt_env.config import Configured

Declared = TypeVar("Declared")

STEPPING = ("step", "reset", "step_async", "step_wait")
_DECLARED = "_dsprt_harmless"


class Role(Enum):
    BASE = auto()  # one of our envs, with nothing overridden
    GROUP = auto()  # a vector env that loops over envs in this process
    WORKERS = auto()  # a vector env whose envs are in other processes
    BOOKKEEPING = auto()  # checks calls, limits time or counts episodes
    REWARDS = auto()  # changes nothing but rewards
    BYSTANDER = auto()  # films the env, or was declared harmless: scoring goes around it
    MAP = auto()  # passes each observation through a public method
    UNKNOWN = auto()


class _Library(NamedTuple):
    roles: dict[type, Role]  # of the classes that define stepping methods
    neutral: set[type]  # base classes, whose methods only pass calls on


def harmless(wrapper: Declared) -> Declared:
    """Declare that a wrapper leaves observations, actions and the ends of episodes alone.

    Policies are then evaluated exactly behind it, and simulations go around it unless a wrapper
    further out might read it. It may log, count, or change rewards and `info`. The declaration is
    not checked.

    Args:
        wrapper: A wrapper's class (this works as a decorator), or one wrapper.

    Returns:
        The same class or wrapper.
    """
    setattr(wrapper, _DECLARED, True)
    return wrapper


def role_of(layer: object) -> Role:
    """What this one layer does, judged by the classes that wrote its stepping methods."""
    if isinstance(layer, Configured):
        return Role.BASE if _is_unchanged_base(layer) else Role.UNKNOWN
    if vars(layer).get(_DECLARED):
        return Role.BYSTANDER
    owners = {owner_of(layer, method) for method in STEPPING if hasattr(type(layer), method)}
    declared = next((kind for kind in type(layer).__mro__ if _DECLARED in vars(kind)), None)
    if declared and owners <= set(declared.__mro__):  # no subclass has overridden them since
        return Role.BYSTANDER
    library = _library("stable_baselines3" in sys.modules)
    roles = {library.roles.get(owner, Role.UNKNOWN) for owner in owners - library.neutral if owner}
    if None in owners or len(roles) > 1:
        return Role.UNKNOWN
    role = roles.pop() if roles else Role.BOOKKEEPING
    if role is Role.MAP and owner_of(layer, "normalize_obs") in library.roles:  # VecNormalize
        return role if vars(layer)["norm_obs"] else Role.REWARDS
    return role


def owner_of(instance: object, method: str) -> type | None:
    """The class that wrote this method. None if it is missing, or was put there afterwards."""
    owner = next((kind for kind in type(instance).__mro__ if method in vars(kind)), None)
    if owner is None or method in getattr(instance, "__dict__", ()):
        return None
    function = vars(owner)[method]
    if isfunction(function) and function.__globals__.get("__name__") != owner.__module__:
        # It was patched into the class, or decorated. A declared class may do either.
        return owner if _DECLARED in vars(owner) else None
    return owner


def written_in(kind: type | None, *packages: str) -> bool:
    return kind is not None and kind.__module__.partition(".")[0] in packages


def inner_layers(layer: object) -> list[Any]:
    """What a wrapper wraps, or the envs of a group."""
    own = {} if isinstance(layer, Configured) else getattr(layer, "__dict__", {})
    # getattr would be passed on to the inner envs.
    inner = own.get("venv", own.get("env"))
    return list(own.get("envs", ())) if inner is None else [inner]


def all_layers(env: object) -> Iterator[Any]:
    """Every layer in this process, each before those that it wraps."""
    yield env
    for inner in inner_layers(env):
        yield from all_layers(inner)


def _is_unchanged_base(env: Configured) -> bool:
    ancestors = type(env).__mro__
    native = next(kind for kind in reversed(ancestors) if Configured in kind.__bases__)
    methods = {name for name, value in vars(native).items() if isfunction(value)}
    methods |= {"config", "problem", *(name for name in STEPPING if hasattr(native, name))}
    return written_in(native, "dsprt_env", "dsprt_agents") and all(
        owner_of(env, name) in native.__mro__ for name in methods - {"__init__", "render", "close"}
    )


@cache
def _library(with_sb3: bool) -> _Library:
    """SB3's classes are left out until it is imported: that takes seconds, and none can exist."""
    filming = [  # not all of them are in every version of Gymnasium
        getattr(module, name, None)
        for module in (wrappers, wrappers.vector)
        for name in ("RecordVideo", "RenderCollection", "HumanRendering")
    ]
    classes: dict[Role, list[Any]] = {
        Role.GROUP: [vector.SyncVectorEnv],
        Role.WORKERS: [vector.AsyncVectorEnv],
        Role.BOOKKEEPING: [
            *(wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker),
            *(wrappers.Autoreset, wrappers.RecordEpisodeStatistics),
            *(wrappers.vector.RecordEpisodeStatistics, wrappers.vector.DictInfoToList),
        ],
        Role.REWARDS: [
            *(gym.RewardWrapper, wrappers.NormalizeReward),
            *(vector.VectorRewardWrapper, wrappers.vector.NormalizeReward),
        ],
        Role.BYSTANDER: filming,
        Role.MAP: [
            *(gym.ObservationWrapper, vector.VectorObservationWrapper),
            *(wrappers.vector.NormalizeObservation, wrappers.vector.VectorizeTransformObservation),
        ],
    }
    neutral: set[type] = {gym.Wrapper, vector.VectorWrapper}
    if with_sb3:
        from stable_baselines3.common import monitor, vec_env

        classes[Role.GROUP].append(vec_env.DummyVecEnv)
        classes[Role.WORKERS].append(vec_env.SubprocVecEnv)
        classes[Role.BOOKKEEPING] += [monitor.Monitor, vec_env.VecMonitor, vec_env.VecCheckNan]
        classes[Role.BYSTANDER].append(vec_env.VecVideoRecorder)
        classes[Role.MAP].append(vec_env.VecNormalize)
        neutral |= {vec_env.VecEnv, vec_env.VecEnvWrapper}
    roles = {kind: role for role, kinds in classes.items() for kind in kinds if kind}
    return _Library(roles, neutral)
