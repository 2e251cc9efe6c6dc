"""An env's observation wrappers, applied to the states of the lattice."""

import itertools
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorObservationWrapper

from dsprt_baselines.policies.batches import Seen, are_equal, copied, stacked, unstacked
from dsprt_baselines.policies.borrowing import borrowed
from dsprt_baselines.policies.chance import ChanceWatch
from dsprt_baselines.policies.envs import EnvDescription
from dsprt_baselines.policies.forms import NeedsSimulationError
from dsprt_baselines.policies.layers import owner_of, written_in
from dsprt_baselines.policies.playing import EnvDriver
from dsprt_env.observations import Observer

_TRIAL_STEPS = 100, 2000  # the least and the most
_TRIAL_OBSERVATIONS = 600


def are_stock(env: EnvDescription) -> bool:
    """Whether the maps are pure by construction: libraries' normalisers, the same for all envs."""
    return len(env.maps) == 1 and all(map(_is_normaliser, env.maps[0]))


def mapped(env: EnvDescription, seen: Seen) -> Seen:
    """What the env's wrappers make of these observations. Unless they are stock, borrow the env."""
    for layer in env.maps[0]:
        if _is_normaliser(layer):
            seen = _normalised(layer, stacked(seen))
        elif isinstance(layer, gym.ObservationWrapper):
            seen = [copied(layer.observation(copied(row))) for row in seen]
        else:
            seen = _in_whole_vectors(layer, seen)
    return seen


def confirm_pure(env: EnvDescription, wrapped: Any, observer: Observer) -> None:
    """Refuse maps that keep state, draw noise, read the env, or differ between a vector's envs.

    A copy of the env's state is played for a while, and its observations are then asked for again,
    in another order.
    """
    least, most = _TRIAL_STEPS
    steps = int(np.clip(1.5 * env.problem.time_scale, least, most))
    states, observations = [], []
    with borrowed(wrapped, skip_rewards=True):
        driver = EnvDriver(wrapped, observer.problem)
        seen = driver.reset(0, np.zeros(driver.count, np.int64))
        watch = ChanceWatch(wrapped, *env.maps[0])
        # The envs of a vector are looked at in turn, and each of them at least once.
        slots = itertools.cycle(range(driver.count))
        each_step = max(min(_TRIAL_OBSERVATIONS // steps, driver.count), driver.count // steps + 1)
        for _ in range(steps):
            for slot in itertools.islice(slots, each_step):
                if not driver.idle[slot]:
                    states.append(driver.state_of(slot))
                    observations.append(copied(seen[slot]))
            seen = driver.step([0] * driver.count)
        order = np.random.default_rng(0).permutation(len(states))
        again = mapped(env, observer(*np.array(states)[order].T))
        if watch.drew() or not all(map(are_equal, (observations[i] for i in order), again)):
            raise NeedsSimulationError(
                f"{', '.join(env.changing_layers)} gives different observations for one state: it "
                "keeps state, draws noise, or differs between the envs of the vector"
            )


def _is_normaliser(layer: Any) -> bool:
    if written_in(owner_of(layer, "normalize_obs"), "stable_baselines3"):
        return written_in(owner_of(layer, "_normalize_obs"), "stable_baselines3")
    kinds = gym.wrappers.NormalizeObservation, gym.wrappers.vector.NormalizeObservation
    return any(owner_of(layer, method) in kinds for method in ("observation", "observations"))


def _normalised(layer: Any, batch: Any) -> Seen:
    if hasattr(type(layer), "normalize_obs"):
        return unstacked(layer.normalize_obs(batch))
    method = (
        layer.observations if isinstance(layer, VectorObservationWrapper) else layer.observation
    )
    # Not on a frozen copy: in Gymnasium 1.1, deleting a copy of a vector wrapper closes its env.
    was_learning, layer.update_running_mean = layer.update_running_mean, False
    try:
        return np.asarray(method(batch))
    finally:
        layer.update_running_mean = was_learning


def _in_whole_vectors(layer: Any, seen: Seen) -> Seen:
    """A vector env's wrapper may count on getting exactly `num_envs` rows."""
    method = (
        layer.observations if isinstance(layer, VectorObservationWrapper) else layer.normalize_obs
    )
    rows, size = list(seen), layer.num_envs
    rows += rows[:1] * (-len(rows) % size)
    results = (method(stacked(rows[start : start + size])) for start in range(0, len(rows), size))
    return [copied(row) for result in results for row in unstacked(result)][: len(seen)]
