"""The policy of our PPO and A2C recipes: SB3's `MlpPolicy`, made quick for very small nets.

With 32 units, torch spends its time on calls rather than on arithmetic. So the actor and the
critic, which share no weights, run side by side in the same NumPy calls, and their gradient is
written out by hand. SB3's algorithms see the usual methods and tensors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import nn

from dsprt_agents.networks import ACTIVATIONS, Activation
from dsprt_agents.sb3.inputs import Inputs
from dsprt_env.support.arrays import Array

ACTOR, CRITIC = 0, 1
# The derivative of each activation, from its input and its output.
_SLOPES: dict[Activation, Callable[[Array, Array], Array]] = {
    "tanh": lambda _, output: 1 - output * output,
    "relu": lambda before, _: before > 0,
    "elu": lambda _, output: np.minimum(output + 1, 1),
    "silu": lambda before, output: output + (1 - output) * (0.5 + 0.5 * np.tanh(before / 2)),
}


class _Pass(NamedTuple):
    """A forward pass. Each array has a column for each observation."""

    layer_inputs: list[Array]  # each with a last row of ones, for the bias
    before_activation: list[Array]
    logs: Array  # of the three actions' probabilities when they are sampled
    values: Array


class SmallPolicy(ActorCriticPolicy):
    """An actor and a critic of the same shape, for three actions.

    Each of `layers` has the shape (2, outputs, inputs + 1): the actor's and the critic's weights,
    with the biases as a last column. The critic's value is the first of its three outputs.

    Every reward is a cost, so the values that targets are built from are capped at 0. Without a
    deadline or a discount, a critic that rose above it would make waiting for ever look best.

    A policy that samples its actions stops well before stopping is its likeliest action, and so
    learns little about the states at its greedy threshold. `wait_bias` is added to the logit of
    waiting whenever actions are sampled, and the entropy is taken relative to that habit. The
    actor's own logits, which the greedy policy follows, then still rank actions by their values.
    """

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Discrete,
        lr_schedule: Schedule,
        inputs: Inputs,
        activation: Activation,
        wait_bias: float,
        **stock_arguments: Any,
    ) -> None:
        self._inputs, self._activation = inputs, activation
        self.bias = np.array([[wait_bias], [0], [0]], np.float32)
        self._read = np.flatnonzero(inputs.scale)
        self._random = np.random.default_rng(int(torch.randint(2**62, ())))
        super().__init__(observation_space, action_space, lr_schedule, **stock_arguments)

    def _build(self, lr_schedule: Schedule) -> None:
        sizes = [len(self._read), *map(int, self.net_arch), 3]
        layers = [torch.zeros(2, sizes[i + 1], sizes[i] + 1) for i in range(len(sizes) - 1)]
        for layer in layers:  # SB3's own orthogonal start
            is_last = layer is layers[-1]
            for net, last_gain in ((ACTOR, 0.01), (CRITIC, 1.0)):
                weights = torch.empty_like(layer[net, :, :-1])
                layer[net, :, :-1] = nn.init.orthogonal_(weights, last_gain if is_last else 2**0.5)
        self.layers = nn.ParameterList(layers)
        self._parameters_in_order = tuple(self.layers)
        self._weights = [layer.detach().numpy() for layer in self.layers]
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def forward(
        self, obs: torch.Tensor, deterministic: bool = False
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Actions, values and the actions' log-probabilities."""
        found = self.run(obs)
        wait, choose_0 = np.exp(found.logs[:2])
        draws = self._random.random(len(wait), np.float32)
        sampled = (draws >= wait).astype(np.int64) + (draws >= wait + choose_0)
        actions = (found.logs - self.bias).argmax(axis=0) if deterministic else sampled
        chosen = found.logs[actions, np.arange(len(actions))]
        values = np.minimum(found.values, 0)
        return torch.from_numpy(actions), torch.from_numpy(values), torch.from_numpy(chosen)

    def evaluate_actions(
        self, obs: PyTorchObs, actions: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Values, the actions' log-probabilities and the entropy, with their gradient."""
        found = _Evaluation.apply(self, obs, actions.numpy(), *self._parameters_in_order)  # type: ignore[no-untyped-call]
        return found[0], found[1], found[2]

    def predict_values(self, obs: PyTorchObs) -> torch.Tensor:
        return torch.from_numpy(np.minimum(self.run(obs).values, 0)[:, None])

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> torch.Tensor:
        assert isinstance(observation, torch.Tensor)
        return self.forward(observation, deterministic)[0]

    def actor_layers(self) -> list[tuple[Array, Array]]:
        """The weights and biases of the actor, the first with a column for every input."""
        layers = [(each[ACTOR, :, :-1], each[ACTOR, :, -1]) for each in self._weights]
        first = np.zeros((len(layers[0][1]), len(self._inputs.scale)))
        first[:, self._read] = layers[0][0]
        return [(first, layers[0][1]), *layers[1:]]

    def run(self, observations: PyTorchObs) -> _Pass:
        assert isinstance(observations, torch.Tensor)
        layer_inputs = [_with_ones(self._inputs(observations.numpy()).T[self._read])]
        before_activation = []
        for weights in self._weights[:-1]:
            before_activation.append(weights @ layer_inputs[-1])
            layer_inputs.append(_with_ones(ACTIVATIONS[self._activation](before_activation[-1])))
        outputs = self._weights[-1] @ layer_inputs[-1]
        logs = outputs[ACTOR] + self.bias
        logs -= logs.max(axis=0)
        logs -= np.log(np.exp(logs).sum(axis=0))
        return _Pass(layer_inputs, before_activation, logs, outputs[CRITIC, 0])

    def gradients(self, found: _Pass, by_output: Array) -> list[Array]:
        """The gradient of each layer, given that of the last one's outputs."""
        gradients = [by_output @ found.layer_inputs[-1].mT]
        for index in reversed(range(len(found.before_activation))):
            by_output = self._weights[index + 1][..., :-1].mT @ by_output
            outputs = found.layer_inputs[index + 1][:, :-1]
            by_output *= _SLOPES[self._activation](found.before_activation[index], outputs)
            gradients.append(by_output @ found.layer_inputs[index].mT)
        return gradients[::-1]


class _Evaluation(torch.autograd.Function):
    """Joins `SmallPolicy`'s NumPy passes to the loss that SB3 builds in torch."""

    @staticmethod
    def forward(
        ctx: Any, policy: SmallPolicy, seen: torch.Tensor, actions: Array, *layers: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        found = policy.run(seen)
        chances, taken = np.exp(found.logs), (actions, np.arange(len(actions)))
        surprise = policy.bias - found.logs
        entropy = (chances * surprise).sum(axis=0)
        ctx.kept = policy, found, chances, taken, surprise - entropy
        return tuple(map(torch.from_numpy, (found.values, found.logs[taken], entropy)))

    @staticmethod
    def backward(ctx: Any, *by_result: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        policy, found, chances, taken, excess_surprise = ctx.kept
        by_value, by_log, by_entropy = (each.numpy() for each in by_result)
        by_output = np.zeros((2, *chances.shape), np.float32)
        by_output[ACTOR] = chances * (by_entropy * excess_surprise - by_log)
        by_output[ACTOR][taken] += by_log
        by_output[CRITIC, 0] = by_value
        return None, None, None, *map(torch.from_numpy, policy.gradients(found, by_output))


def _with_ones(rows: Array) -> Array:
    *nets, count, columns = rows.shape
    extended = np.empty((*nets, count + 1, columns), np.float32)
    extended[..., :-1, :], extended[..., -1, :] = rows, 1
    return extended
