"""Many episodes side by side: the engine of both vector envs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dsprt_env.config import EnvConfig, bad_action, reset_needed, stream_keys
from dsprt_env.engine import kernel
from dsprt_env.engine.dynamics import TRUNCATED
from dsprt_env.support.arrays import Array, Bools, Floats, Observations
from dsprt_env.support.validation import whole_number

MAX_ENVS = 4_194_304
_INT64 = np.dtype(np.int64)
_BYTES_A_STEP = 32  # of new arrays, for each env


class Snapshot(NamedTuple):
    """What agents may know of each episode, in new arrays. Hidden entries are 0."""

    observations: Observations
    time: Array
    ones: Array
    sample: Array
    outcome: Array
    hypothesis: Array
    terminated: Bools
    truncated: Bools
    ended: Bools
    arrived: Bools  # whether the last step brought a sample


class Batch:
    def __init__(self, config: EnvConfig, size: int) -> None:
        self.config = config
        self.size = whole_number("num_envs", size, 1, MAX_ENVS)
        self._keys = stream_keys(None, self.size)
        self._state = np.zeros((5, self.size), np.int32)
        self._state[kernel.OUTCOME] = TRUNCATED
        self._hazards = config.hazards_past(0)
        self._started = False
        _keep_freed_memory(2 * _BYTES_A_STEP * self.size)  # a caller holds one step during the next
        self._listener: Callable[[Snapshot, Bools], None] | None = None

    def listen(self, listener: Callable[[Snapshot, Bools], None], config: EnvConfig) -> None:
        """For simulation: tell `listener` which episodes moved, and observe by `config`."""
        self._listener, self.config = listener, config

    def reset(
        self, seed: int | Sequence[int | None] | None = None, mask: Bools | None = None
    ) -> None:
        """Start new episodes, everywhere or where `mask` is set.

        One seed gives each env a stream of its own. In a list, each seed gives the episodes that
        a single env has with that seed, and None carries on with the current stream.
        """
        if mask is None:
            mask = np.ones(self.size, np.bool_)
        elif not isinstance(mask, np.ndarray) or mask.shape != (self.size,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be a NumPy array of {self.size} booleans")
        elif not self._started and not mask.all():
            raise reset_needed()
        if isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.size:
                raise ValueError(f"seed must be one number or {self.size}, got {len(seed)}")
            for index, own_seed in enumerate(seed):
                if own_seed is not None and mask[index]:
                    self._keys[index] = stream_keys(own_seed, 1)[0]
        elif seed is not None:
            self._keys[mask] = stream_keys(seed, self.size)[mask]
        kernel.restart(self.config.settings, self._keys, self._state, mask)
        self._started = True
        if self._listener:
            self._listener(self.snapshot(), mask)

    def step(self, actions: Any, *, restart_ended: bool = False) -> Floats:
        """Take one action in each episode and return the rewards."""
        actions = np.asarray(actions)
        if actions.shape != (self.size,):
            raise ValueError(f"actions must have shape ({self.size},), got {actions.shape}")
        if actions.dtype != _INT64:
            if actions.dtype.kind not in "iu":
                raise bad_action(actions.tolist()[0])
            actions = actions.astype(np.int64)
        rewards = np.empty(self.size)
        settings, may_restart = self.config.settings, restart_ended and self._started
        while status := kernel.step_all(
            settings, self._keys, self._state, self._hazards, actions, may_restart, rewards
        ):
            if status == kernel.BAD_ACTION:
                raise bad_action(int(actions[(actions < 0) | (actions > 2)][0]))
            if status == kernel.ALREADY_OVER:
                raise reset_needed()
            self._hazards = self.config.hazards_past(int(self._state[kernel.TIME].max()))
        if self._listener:
            self._listener(self.snapshot(), np.ones(self.size, np.bool_))
        return rewards

    def keep_waiting(self, steps: int, rewards: Floats) -> int:
        """Wait `steps` more times in each running episode, adding to `rewards`. Counts them."""
        if (latest := int(self._state[kernel.TIME].max()) + steps) > len(self._hazards):
            self._hazards = self.config.hazards_past(latest)
        state = self.config.settings, self._keys, self._state, self._hazards
        return kernel.keep_waiting(*state, steps, rewards.reshape(self.size))

    def snapshot(self) -> Snapshot:
        size = self.size
        seen = np.empty((size, 2), np.float32)
        codes, flags = np.empty((3, size), np.int8), np.empty((4, size), np.bool_)
        kernel.fill_snapshot(self.config.settings, self._state, seen, codes, flags)
        counts = self._state[: kernel.LATEST].copy()
        return Snapshot(
            seen, counts[0], counts[1], codes[0], codes[1], codes[2],
            flags[0], flags[1], flags[2], flags[3],
        )  # fmt: skip

    def place(self, where: Array, time: Array, ones: Array, hypothesis: Array) -> None:
        """Move running episodes to the given states, for exploring starts."""
        if np.any((ones < 0) | (ones > time) | (time > 10**8)):
            raise ValueError("a state needs 0 ≤ ones ≤ time ≤ 100,000,000")
        self._state[kernel.TIME, where] = time
        self._state[kernel.ONES, where] = ones
        self._state[kernel.HYPOTHESIS, where] = hypothesis


def _keep_freed_memory(size: int) -> None:
    """Have Linux's allocator reuse freed arrays, up to about `size` bytes of them.

    Otherwise it hands each step's arrays back to the system, and getting them again takes longer
    than the step. It keeps up to twice the largest block that was ever freed, if that was under
    32 MiB, so this frees one. The block is never touched, and costs nothing on other systems.
    """
    np.empty(min(size, 31 * 2**20), np.uint8)
