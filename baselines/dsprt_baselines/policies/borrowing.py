"""Playing an env like the user's, while the user's own stays exactly as it was.

A deep copy would not do: a mask function or a lambda that refers to the env would still read the
original. So each layer keeps its identity, and is lent a copy of its attributes for a while.
"""

import copy
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import cloudpickle
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from dsprt_baselines.policies.forms import NotExactError
from dsprt_baselines.policies.layers import (
    STEPPING,
    Role,
    all_layers,
    inner_layers,
    role_of,
    written_in,
)

_FILMING_AND_COUNTING = ("gymnasium", "stable_baselines3", "dsprt_experiments")
_ASKING_WORKERS = ("seed", "env_method", "get_attr", "has_attr", "call")


@contextmanager
def borrowed(env: Any, skip_rewards: bool = False) -> Iterator[None]:
    """Inside, `env` may be played, with its normalisers frozen. Afterwards it is as it was.

    Local copies stand in for the envs of worker processes. Steps go around the bystanders, and
    with `skip_rewards` around reward wrappers too.
    """
    layers = list(all_layers(env))
    skipped = _skippable(env, skip_rewards)
    same = {id(layer): layer for layer in layers}  # tells deepcopy to leave the layers themselves
    with _attributes_kept(layers):
        for layer in reversed(layers):  # inner ones first, as outer ones take their methods
            if has_workers(layer):
                local = _group_like(layer, worker_copies(layer))
                layer.__dict__ = vars(layer) | _methods(local, *STEPPING, *_ASKING_WORKERS)
                layer.env, skipped_there = local, _skippable(local, skip_rewards)
                for inner in reversed(list(all_layers(local))):
                    _quieten(inner, id(inner) in skipped_there)
            else:
                layer.__dict__ = dict(vars(layer)) if id(layer) in skipped else _copied(layer, same)
                _quieten(layer, id(layer) in skipped)
        yield


@contextmanager
def _attributes_kept(layers: list[Any]) -> Iterator[None]:
    """Inside, each layer may be given another `__dict__`. Afterwards it has its own back."""
    originals = [(layer, vars(layer)) for layer in layers]
    try:
        yield
    finally:
        for layer, attributes in originals:
            layer.__dict__ = attributes


def _skippable(layer: Any, skip_rewards: bool, may_be_read: bool = False) -> set[int]:
    """The ids of the layers to go around. One that a user's layer further out may read must run."""
    role, kind = role_of(layer), type(layer)
    is_needless = role is Role.BYSTANDER or (skip_rewards and role is Role.REWARDS)
    # Nothing reads a camera or the benchmark's step counter, and their effects cannot be undone.
    must_not_run = role is Role.BYSTANDER and written_in(kind, *_FILMING_AND_COUNTING)
    skipped = {id(layer)} if must_not_run or (is_needless and not may_be_read) else set()
    may_be_read |= role in (Role.MAP, Role.UNKNOWN) or hasattr(kind, "action_masks")
    return skipped.union(
        *(_skippable(each, skip_rewards, may_be_read) for each in inner_layers(layer))
    )


def has_workers(layer: object) -> bool:
    return "processes" in getattr(layer, "__dict__", ()) and not inner_layers(layer)


def worker_copies(workers: Any) -> list[Any]:
    """A local copy of the env of each process, with its wrappers and their state."""
    if workers.closed:
        raise NotExactError("the vector env is closed, so its workers' wrappers cannot be known")
    call = workers.call if isinstance(workers, AsyncVectorEnv) else workers.env_method
    if not all(call("has_wrapper_attr", "apply_to_outermost")):  # a missing one kills the worker
        raise ValueError("task must be a dsprt env, but these workers run another")
    packed = call("apply_to_outermost", _pack)
    if not all(isinstance(each, bytes) for each in packed):
        raise NotExactError(f"the workers' envs cannot be copied: {packed[0]}")
    return [pickle.loads(each) for each in packed]


def _quieten(layer: Any, skip: bool) -> None:
    """Stop the layer from learning and logging. With `skip`, steps go around it altogether."""
    if hasattr(type(layer), "update_running_mean"):  # Gymnasium's normalisers
        layer.update_running_mean = False
    if hasattr(type(layer), "normalize_obs"):  # SB3's
        layer.training = False
    if "results_writer" in vars(layer):  # a Monitor's file is for training's episodes
        layer.results_writer, layer.info_keywords, layer.allow_early_resets = None, (), True
    if skip:
        vars(layer).update(_methods(inner_layers(layer)[0], *STEPPING))


def _methods(source: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names if hasattr(type(source), name)}


def _copied(layer: object, same: dict[int, Any], share: bool = True) -> dict[str, Any]:
    """Its attributes. Those that cannot be copied, such as open files, are shared or dropped."""
    attributes = {}
    for name, value in vars(layer).items():
        try:
            attributes[name] = copy.deepcopy(value, same)
        except Exception:  # copying runs the value's own code
            attributes[name] = value if share else None
    return attributes


def _pack(env: Any) -> bytes | str:
    """The pickled env, or why that failed: an exception would kill the worker that runs this."""
    layers = list(all_layers(env))
    same = {id(layer): layer for layer in layers}
    try:
        with _attributes_kept(layers):
            for layer in layers:
                layer.__dict__ = _copied(layer, same, share=False)
            return bytes(cloudpickle.dumps(env))
    except Exception as error:
        return str(error)


def _group_like(workers: Any, envs: list[Any]) -> Any:
    makers: list[Any] = [partial(envs.__getitem__, index) for index in range(len(envs))]
    if isinstance(workers, AsyncVectorEnv):
        return SyncVectorEnv(makers, autoreset_mode=workers.autoreset_mode)
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv(makers)
