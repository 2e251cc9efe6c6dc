"""An agent from outside the package, in one file: REINFORCE with a learned baseline.

Run it with `dsprt bench experiments/sweeps/own-agent.toml`.
"""

from collections.abc import Callable

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from dsprt_env import Problem


def train(
    task: Problem, observation: str, seed: int, updates: int = 200, learning_rate: float = 0.02
) -> Callable[[NDArray[np.float32]], NDArray[np.float32]]:
    envs = gym.make_vec("dsprt/Custom-v0", num_envs=512, problem=task, observation=observation)
    envs.reset(seed=seed)
    # Three logits and a value. Start out waiting, or no episode would get far.
    net = nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 4))
    patience = torch.tensor([3.0, 0.0, 0.0])
    optimizer = torch.optim.Adam(net.parameters(), learning_rate)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, updates)

    for _ in range(updates):
        # One whole episode in each env.
        seen, _ = envs.reset()
        running = np.ones(envs.num_envs, bool)
        steps = []
        while running.any():
            with torch.no_grad():
                logits = net(torch.from_numpy(seen))[:, :3] + patience
            actions = torch.multinomial(logits.softmax(dim=1), 1).numpy().ravel()
            following, rewards, terminated, truncated, _ = envs.step(actions)
            steps.append((seen, actions, rewards * running, running))
            seen, running = following, running & ~(terminated | truncated)

        inputs, chosen, earned, counted = (
            torch.tensor(np.array(x)) for x in zip(*steps, strict=True)
        )
        returns = earned.flip(0).cumsum(0).flip(0)[counted].float()  # undiscounted
        outputs = net(inputs[counted])
        policy = torch.distributions.Categorical(logits=outputs[:, :3] + patience)
        advantages = returns - outputs[:, 3]
        gain = policy.log_prob(chosen[counted]) * advantages.detach() + 0.003 * policy.entropy()
        optimizer.zero_grad()
        (advantages**2 - gain).mean().backward()
        optimizer.step()
        schedule.step()

    def probabilities(observations: NDArray[np.float32]) -> NDArray[np.float32]:
        with torch.no_grad():
            return np.asarray(
                (net(torch.from_numpy(observations))[:, :3] + patience).softmax(dim=1)
            )

    return probabilities
