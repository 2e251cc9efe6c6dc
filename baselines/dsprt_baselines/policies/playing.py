"""Plain episodes through any of the three env interfaces, followed at the innermost envs.

Wrappers can change observations, actions and infos, or repeat steps. What an episode cost is
decided by what the innermost env was told, so that is where the steps are recorded.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from dsprt_baselines.policies.batches import Seen, unstacked
from dsprt_baselines.policies.forms import NotExactError, States
from dsprt_baselines.policies.layers import all_layers
from dsprt_env import DeadlineEnv, Problem
from dsprt_env.config import Configured
from dsprt_env.engine.batch import Snapshot
from dsprt_env.engine.dynamics import CORRECT, RUNNING, TRUNCATED, WRONG
from dsprt_env.support.arrays import Array, Bools, Ints

NO_ACTION = -1  # in place of a step's action, where a wrapper's reset cut the episode off
_PATIENCE = 10_000  # steps of the outer env in which no innermost one moves


class Steps(NamedTuple):
    """Steps of numbered episodes: where each was taken, what was done, and how that ended."""

    episode: Ints
    time: Ints
    ones: Ints
    action: Ints
    outcome: Ints


def action_that(outcome: Any, hypothesis: Any) -> Any:
    """The action of a step with this outcome."""
    chose = (outcome == CORRECT) | (outcome == WRONG)
    return chose * (1 + (hypothesis == (outcome == CORRECT)))


def autoreset_mode_of(env: Any) -> AutoresetMode:
    """Not from `metadata`, which some versions of Gymnasium share between vector envs."""
    return AutoresetMode(env.unwrapped.autoreset_mode)


class EnvDriver:
    """Plays an env that it may change: a new one, or a borrowed one.

    Each env of a vector is a slot, and a single env has one.

    Attributes:
        count: How many slots there are.
        states: Each slot's true state.
        left: How many more episodes each slot is to record.
        starting: Where the latest observation is an episode's first.
        idle: Where the next step only resets the env, and ignores its action.
        buffered: How many steps wait to be drained.
        cut_off: How many recorded episodes were cut off since the caller last set this to 0.
    """

    def __init__(self, env: Any, believes: Problem | None = None) -> None:
        self._env, self.count = env, 0
        bases: list[Any] = [each for each in all_layers(env) if isinstance(each, Configured)]
        for base in bases:
            config = base._config.believing(believes) if believes else base._config
            if isinstance(base, DeadlineEnv):
                base.listen(partial(self._hear_one, self.count), config)
                self.count += 1
            else:
                slots = slice(self.count, self.count + base.batch.size)
                base.batch.listen(partial(self._hear_many, slots), config)
                self.count = slots.stop
        self._seeds_overlap = len(bases) > 1
        self._is_sb3 = hasattr(type(env), "step_wait") and not isinstance(env, VectorEnv)
        self._is_single = not self._is_sb3 and not isinstance(env, VectorEnv)
        if self.count != (1 if self._is_single else env.num_envs):
            raise NotExactError("a wrapper changes the number of envs, so episodes cannot be told")
        actions = env.single_action_space if isinstance(env, VectorEnv) else env.action_space
        self._autoreset = autoreset_mode_of(env) if isinstance(env, VectorEnv) else None
        self.has_our_actions = actions == spaces.Discrete(3)
        self.states = States(*np.zeros((3, self.count), np.int64))
        self.left, self._episode = np.zeros((2, self.count), np.int64)
        # Episodes that the innermost env has ended, and the outer one has not yet followed up.
        self._unseen_ends = np.zeros(self.count, np.int64)
        self.starting, self.idle = np.ones(self.count, np.bool_), np.zeros(self.count, np.bool_)
        self.buffered = self.cut_off = self._silent_steps = 0
        self._rows: list[tuple[int, ...]] = []
        self._blocks: list[Array] = []

    def reset(self, seed: int, left: Ints, first_episode: int = 0) -> Seen:
        """Start afresh. The episodes to record are numbered from `first_episode`."""
        self.left[:], self._episode[:] = left, first_episode + np.cumsum(left) - left
        self.states.time[:] = self._unseen_ends[:] = 0
        self.starting[:], self.idle[:] = True, False
        if self._seeds_overlap:  # env i gets seed + i, so close seeds would share their episodes
            seed = int(np.random.SeedSequence(seed).generate_state(1)[0]) // 2
        if self._is_sb3:
            self._env.seed(seed)
            return unstacked(self._env.reset())
        seen = self._env.reset(seed=seed)[0]
        return [seen] if self._is_single else unstacked(seen)

    def step(self, actions: Any) -> Seen:
        """Step every slot, and reset those whose episode ends."""
        env = self._env
        self._silent_steps += 1
        if self._is_single:
            seen, _, terminated, truncated, _ = env.step(actions[0])
            self.starting[0] = over = terminated or truncated
            if over or self._unseen_ends[0] or self._silent_steps > _PATIENCE:
                seen = env.reset()[0] if over else seen
                self._check_ends(self.starting)
            return [seen]
        if self._is_sb3:
            seen, _, done, _ = env.step(np.asarray(actions))
            self.starting = np.array(done)
        else:
            seen, _, terminated, truncated, _ = env.step(np.asarray(actions))
            self.starting = done = np.asarray(terminated | truncated)
            if self._autoreset is AutoresetMode.NEXT_STEP:
                self.starting, self.idle = self.idle, done
            elif self._autoreset is AutoresetMode.DISABLED and done.any():
                seen, _ = env.reset(options={"reset_mask": done})
        self._check_ends(self.starting)
        return unstacked(seen)

    def state_of(self, slot: int) -> list[int]:
        """The fields of `States` for one slot."""
        return [column.item(slot) for column in self.states]

    def masks(self) -> Array:
        """sb3-contrib's action masks, a row for each slot."""
        env = self._env
        if self._is_single:
            return np.asarray(env.get_wrapper_attr("action_masks")())[None]
        call = env.env_method if self._is_sb3 else env.unwrapped.call
        return np.stack(call("action_masks"))

    def drain(self) -> Steps:
        """The steps recorded since the last call."""
        rows = np.array(self._rows, np.int64).reshape(-1, len(Steps._fields)).T
        steps = Steps(*np.concatenate([rows, *self._blocks], axis=1))
        self._rows, self._blocks, self.buffered = [], [], 0
        return steps

    def _check_ends(self, began: Bools) -> None:
        """Each of the outer env's episodes must be exactly one of the problem's."""
        self._unseen_ends -= began
        if ((self._unseen_ends != 0) & ~self.idle).any() or self._silent_steps > _PATIENCE:
            raise NotExactError(
                "the env's episodes are not the problem's: a wrapper or subclass joins, splits or "
                "replaces them"
            )

    def _hear_one(self, slot: int, info: dict[str, Any]) -> None:
        """An innermost env calls this after each of its steps and resets."""
        states, outcome = self.states, info.get("outcome", RUNNING)
        time, ones = states.time.item(slot), states.ones.item(slot)
        if info["time"] or outcome:
            action = action_that(outcome, info["hypothesis"]) if outcome else 0
            self._silent_steps = 0
        else:  # a reset, which cuts off an episode that was under way
            action, outcome = NO_ACTION, TRUNCATED if time else RUNNING
        if self.left.item(slot) and (action != NO_ACTION or outcome):
            self._rows.append((self._episode.item(slot), time, ones, action, outcome))
            self.buffered += 1
            if outcome:
                self.left[slot] -= 1
                self._episode[slot] += 1
                self.cut_off += outcome == TRUNCATED
        if outcome:
            self._unseen_ends[slot] += 1
        states.time[slot], states.ones[slot] = (0, 0) if outcome else (info["time"], info["ones"])
        states.latest[slot] = 2 * info["sample"] - 1 if "sample" in info else 0

    def _hear_many(self, slots: slice, now: Snapshot, moved: Bools) -> None:
        """As `_hear_one`, for a native vector env."""
        states, left = self.states.take(slots), self.left[slots]
        stepped = moved & ((now.time > 0) | now.ended)
        abandoned = moved & ~stepped & (states.time > 0)
        outcome = np.where(abandoned, TRUNCATED, now.outcome * stepped)
        if (kept := (stepped | abandoned) & (left > 0)).any():
            action = np.where(abandoned, NO_ACTION, action_that(outcome, now.hypothesis))
            steps = np.array([self._episode[slots], states.time, states.ones, action, outcome])
            self._blocks.append(steps[:, kept])
            self.buffered += int(kept.sum())
            finished = kept & (outcome != RUNNING)
            left -= finished
            self._episode[slots] += finished
            self.cut_off += int((kept & (outcome == TRUNCATED)).sum())
        if stepped.any():
            self._silent_steps = 0
        self._unseen_ends[slots] += outcome != RUNNING
        running = ~now.ended
        np.copyto(states.time, now.time * running, where=moved)
        np.copyto(states.ones, now.ones * running, where=moved)
        np.copyto(states.latest, (2 * now.sample - 1) * now.arrived, where=moved)
