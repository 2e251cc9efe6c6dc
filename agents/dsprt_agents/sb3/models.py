"""Builds the SB3 model that a recipe describes. The algorithms themselves are unmodified."""

import math
from collections.abc import Callable
from typing import Any

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from dsprt_agents.recipes.settings import (
    ActorCriticRecipe,
    DqnRecipe,
    FeedForwardRecipe,
    RecurrentPpoRecipe,
    Sb3Recipe,
)
from dsprt_agents.sb3.inputs import Inputs, Rescale, inputs_of
from dsprt_agents.sb3.policy import ACTOR, CRITIC, SmallPolicy
from dsprt_agents.sb3.soap import Soap

_ALGORITHMS: dict[str, Callable[..., BaseAlgorithm]] = {
    "ppo": PPO,
    "a2c": A2C,
    "dqn": DQN,
    "recurrent-ppo": RecurrentPPO,
}
_ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU, "silu": nn.SiLU}
_VALUE_OF_A_GUESS = -0.5
# Adam's second beta. With the usual 0.999, one timeout's large gradient slows hundreds of steps.
_SCALE_MEMORY = 0.93


def build_model(
    recipe: Sb3Recipe, env: VecEnv, seed: int, time_scale: float, done: Callable[[], float]
) -> tuple[BaseAlgorithm, Inputs | None]:
    """The untrained model, and how its net sees observations if that is not as they are.

    `done` tells the share of the budget that is spent. Schedules follow it rather than SB3's own
    count of steps, which leaves out repeated waits.
    """
    policy, policy_kwargs = _policy(recipe)
    fall = 1 - recipe.final_learning_rate
    try:
        model = _ALGORITHMS[recipe.algorithm](
            policy,
            env,
            learning_rate=lambda _: recipe.learning_rate * (1 - fall * done()),
            policy_kwargs=policy_kwargs,
            seed=seed,
            device="cpu",
            **recipe.model_dump(include=set(recipe.ARGUMENTS)),
        )
    except AssertionError as error:  # how SB3 refuses a setting
        raise ValueError(f"stable-baselines3 refused the settings: {error}") from None
    with torch.no_grad():
        if isinstance(model, DQN) and isinstance(recipe, DqnRecipe):
            _start_values(model, recipe)
            by_share_left = model.exploration_schedule
            model.exploration_schedule = lambda _: by_share_left(1 - done())
        elif isinstance(recipe, ActorCriticRecipe):
            _start_actor_critic(model.policy, recipe, time_scale)
    arguments = policy_kwargs.get("features_extractor_kwargs", policy_kwargs)
    return model, arguments.get("inputs")


def _policy(recipe: Sb3Recipe) -> tuple[str | type[SmallPolicy], dict[str, Any]]:
    kwargs: dict[str, Any] = {"net_arch": [recipe.width] * recipe.depth}
    if recipe.optimizer != "stock":
        kwargs["optimizer_class"] = Soap if recipe.optimizer == "soap" else torch.optim.Adam
        kwargs["optimizer_kwargs"] = {"betas": (recipe.momentum, _SCALE_MEMORY), "eps": 1e-8}
    if isinstance(recipe, FeedForwardRecipe) and recipe.changes_the_policy:
        kwargs |= recipe.model_dump(include={"activation", "wait_bias"})
        return SmallPolicy, kwargs | {"inputs": inputs_of(recipe, recipe.frames)}
    kwargs["activation_fn"] = _ACTIVATIONS[recipe.activation]
    if recipe.clock_gain or recipe.evidence_gain != 1:
        kwargs["features_extractor_class"] = Rescale
        kwargs["features_extractor_kwargs"] = {"inputs": inputs_of(recipe)}
    if isinstance(recipe, RecurrentPpoRecipe):
        return "MlpLstmPolicy", kwargs | {"lstm_hidden_size": recipe.memory}
    return "MlpPolicy", kwargs


def _start_actor_critic(policy: Any, recipe: ActorCriticRecipe, time_scale: float) -> None:
    if recipe.spread_first_layer:
        for net in (ACTOR, CRITIC):
            _spread(policy.layers[0][net, :, :-1], policy.layers[0][net, :, -1])
    if not recipe.first_wait:
        return
    if isinstance(policy, SmallPolicy):
        actor, critic = policy.layers[-1]
        action_bias, value_weight, value_bias = actor[:, -1], critic[:, :-1], critic[:, -1]
    else:
        action_bias, (value_weight, value_bias) = (
            policy.action_net.bias,
            policy.value_net.parameters(),
        )
    # A net that starts by stopping at random sees nothing of the later steps.
    decisions = time_scale / recipe.hold(time_scale)
    action_bias[0] = math.log(1 + 2 * recipe.first_wait * decisions)
    if isinstance(recipe, FeedForwardRecipe):
        action_bias[0] -= recipe.wait_bias
    # From values of 0, waiting would look free and never be given up.
    value_weight.mul_(0.01)
    value_bias.fill_(_VALUE_OF_A_GUESS * recipe.reward_scale)


def _start_values(model: DQN, recipe: DqnRecipe) -> None:
    layers = model.q_net.q_net
    if recipe.spread_first_layer:
        _spread(*layers[0].parameters())
    if recipe.waits_at_first:
        weight, bias = layers[-1].parameters()
        weight.mul_(0.01)
        bias.copy_(torch.tensor([0.9, 1, 1]) * _VALUE_OF_A_GUESS * recipe.reward_scale)
    model.q_net_target.load_state_dict(model.q_net.state_dict())


def _spread(weight: torch.Tensor, bias: torch.Tensor) -> None:
    """Give each unit a random direction, and put its kink at a random place among the inputs."""
    weight.copy_(nn.functional.normalize(torch.randn(weight.shape), dim=1))
    through = 4 * torch.rand(weight.shape) - 2
    bias.copy_(-(weight * through).sum(dim=1))
