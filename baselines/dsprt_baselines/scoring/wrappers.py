"""Gymnasium wrappers that put regret in `info`, for any RL library to log.

`regret` is what this step's action lost against the best one. `episode_regret`, on an episode's
last step, is their sum: its mean over episodes is the policy's regret. An episode that is cut off
while its answer was still in doubt has none. Both come from the oracle, so an agent that trains on
them is no longer a fair entry in the benchmark.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from dsprt_baselines.policies.envs import as_problem
from dsprt_baselines.policies.layers import harmless
from dsprt_baselines.policies.playing import autoreset_mode_of
from dsprt_baselines.scoring.step_regret import RegretMeter, steps_of_dicts, steps_of_vector_info


@harmless
class RegretInfo(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Adds `regret` to each step's info, and `episode_regret` to the last.

    Args:
        env: A dsprt env, with any wrappers that pass each step and its info on.

    Raises:
        ValueError: If `env` is not ours, or at a step that a wrapper skips or repeats.
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._meter = RegretMeter(as_problem(env), 1)

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._meter.reset()
        return self.env.reset(**arguments)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        seen, reward, terminated, truncated, info = self.env.step(action)
        if info["time"] or terminated or truncated:  # not the step in which Autoreset resets
            self._meter.measure(steps_of_dicts([info], [terminated or truncated])).write_into(
                [info]
            )
        return seen, reward, terminated, truncated, info


@harmless
class VectorRegretInfo(VectorWrapper):
    """`RegretInfo` for a Gymnasium vector env.

    Args:
        env: A vector env of dsprt envs, in any autoreset mode.
    """

    def __init__(self, env: "VectorEnv[Any, Any, Any]") -> None:
        super().__init__(env)
        self._meter = RegretMeter(as_problem(env), env.num_envs)
        self._skips_a_step = autoreset_mode_of(env) is AutoresetMode.NEXT_STEP
        self._resetting = np.zeros(env.num_envs, np.bool_)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        mask = (options or {}).get("reset_mask", slice(None))
        result = self.env.reset(seed=seed, options=options)
        self._meter.reset(mask)
        self._resetting[mask] = False
        return result

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        seen, rewards, terminated, truncated, info = self.env.step(actions)
        done, taken = np.asarray(terminated | truncated), ~self._resetting
        regrets = self._meter.measure(steps_of_vector_info(info, done, taken))
        self._resetting = done & self._skips_a_step
        if isinstance(info, list):
            regrets.write_into(info)
        else:
            info["regret"], info["_regret"] = regrets.of_step, taken
            info["episode_regret"] = regrets.of_episode * regrets.complete
            info["_episode_regret"] = regrets.complete
        return seen, rewards, terminated, truncated, info
