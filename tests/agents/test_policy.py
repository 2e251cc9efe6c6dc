import io

import numpy as np
import pytest
import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecFrameStack
from torch import nn

from dsprt_agents import Agent, load, make_vec_env, recipe_named, train
from dsprt_agents.sb3.export import network_of
from dsprt_agents.sb3.inputs import Rescale
from dsprt_agents.sb3.models import build_model
from dsprt_agents.sb3.soap import Soap
from dsprt_env import TASKS

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU, "silu": nn.SiLU}


def shaken(name, env, **changes):
    """A recipe's model, with weights at which it does all three things."""
    recipe = recipe_named(name).overridden({"n_envs": env.num_envs, **changes})
    model, inputs = build_model(recipe, env, 0, 20, lambda: 0)
    for weights in model.policy.parameters():
        weights.data.normal_(0, 0.4)
    for name, weights in model.policy.named_parameters():
        weights.data *= 0.1 if "bias" in name else 1
    for layer in getattr(model.policy, "layers", ()):
        layer.data[..., -1] *= 0.1
    return recipe, model, inputs


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
@pytest.mark.parametrize(
    ("activation", "depth", "bias"), [("tanh", 1, 0), ("relu", 2, 0), ("elu", 3, 2), ("silu", 2, 1)]
)
def test_the_small_policy_and_its_gradient_are_those_of_sb3s_own(activation, depth, bias):
    env = make_vec_env("easy", 4)
    _, model, inputs = shaken(
        "ppo", env, activation=activation, depth=depth, width=8, wait_bias=bias
    )
    ours = model.policy
    theirs = ActorCriticPolicy(
        *(env.observation_space, env.action_space, lambda _: 0),
        net_arch=[8] * depth,
        activation_fn=ACTIVATIONS[activation],
        features_extractor_class=Rescale,
        features_extractor_kwargs={"inputs": inputs},
    )
    actor = [*theirs.mlp_extractor.policy_net[::2], theirs.action_net]
    critic = [*theirs.mlp_extractor.value_net[::2], theirs.value_net]
    pairs = [
        (n, *pair) for n in (0, 1) for pair in zip(ours.layers, (actor, critic)[n], strict=True)
    ]
    for net, layer, linear in pairs:
        rows = layer.detach()[net, : linear.out_features]
        linear.weight.data, linear.bias.data = rows[:, :-1].clone(), rows[:, -1].clone()
    theirs.action_net.bias.data[0] += bias

    seen, actions, weights = torch.randn(50, 2), torch.randint(3, (50,)), torch.randn(3, 50)
    values, logs, entropy = theirs.evaluate_actions(seen, actions)
    entropy = entropy + bias * theirs.get_distribution(seen).distribution.probs[:, 0]
    expected = torch.stack([values[:, 0], logs, entropy])
    found = torch.stack(ours.evaluate_actions(seen, actions))
    assert torch.allclose(found, expected, atol=1e-4)
    ((found + expected) * weights).sum().backward()
    for net, layer, linear in pairs:
        gradient = torch.column_stack([linear.weight.grad, linear.bias.grad])
        assert torch.allclose(layer.grad[net, : linear.out_features], gradient, 1e-3, 1e-3)

    with torch.no_grad():
        drawn, _, drawn_logs = ours(seen[:1].repeat(20_000, 1))
        chances = theirs.get_distribution(seen[:1]).distribution.probs[0]
    assert torch.allclose(drawn.bincount(minlength=3) / 20_000, chances, atol=0.012)
    assert torch.allclose(drawn_logs.exp(), chances[drawn], atol=1e-5)


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("ppo", {}),
        ("ppo-plain", {}),
        ("dqn", {"buffer_size": 1000}),
        ("recurrent-ppo", {}),
        ("ppo-stacked", {"frames": 5}),
        ("ppo-plain", {"observation": "sample", "frames": 3}),
    ],
)
def test_a_saved_agent_acts_as_the_model_did(name, changes, tmp_path):
    """Mostly waits are played, so that memories grow long."""
    mode, frames = changes.get("observation", recipe_named(name).observation), changes.get("frames")
    env = make_vec_env("easy", 64, seed=0, observation=mode)
    env = VecFrameStack(env, frames) if frames else env
    recipe, model, inputs = shaken(name, env, **changes)
    network = network_of(model.policy, recipe.activation, inputs)
    Agent(network, TASKS["easy"], mode).save(tmp_path / "agent.dsprt")
    agent, random = load(tmp_path / "agent.dsprt"), np.random.default_rng(0)
    assert agent.recurrent == (mode == "sample")
    seen, over, ours, theirs, taken = env.reset(), np.ones(64, bool), None, None, set()
    for _ in range(25):
        actions, ours = agent.predict(seen[:, -2:], ours)
        expected, theirs = model.predict(seen, theirs, over, deterministic=True)
        assert np.array_equal(actions, expected)
        taken |= set(actions)
        seen, _, over, _ = env.step((random.random(64) < 0.05).astype(int))
    assert len(taken) > 1


def test_an_agent_keeps_its_discount_and_exploration(tmp_path):
    agent = train("easy", "dqn-stock", steps=120, curve_points=0)
    agent.exploration_rate = 0.3
    agent.save(tmp_path / "agent.dsprt")
    loaded = load(tmp_path / "agent.dsprt")
    assert loaded.gamma == 0.99
    assert sorted(loaded.probabilities([0.1, 0.5])[0]) == pytest.approx([0.1, 0.1, 0.8])


def test_soap_solves_a_badly_conditioned_regression_and_resumes_from_its_state():
    torch.manual_seed(0)
    inputs = torch.randn(256, 2) @ torch.tensor([[1.0, 1.0], [0.0, 0.01]])
    targets = inputs @ torch.tensor([[3.0], [-2.0]]) + 1

    def solved(interrupted):
        layer = nn.Linear(2, 1)
        nn.init.zeros_(layer.weight), nn.init.zeros_(layer.bias)
        optimizer = Soap(layer.parameters(), lr=0.05)
        for step in range(400):
            if interrupted and step == 50:
                torch.save(optimizer.state_dict(), file := io.BytesIO())
                optimizer = Soap(layer.parameters(), lr=0.05)
                optimizer.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
            optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / 400)
            optimizer.zero_grad()
            ((layer(inputs) - targets) ** 2).mean().backward()
            optimizer.step()
        return [*layer.weight[0].tolist(), layer.bias.item()]

    assert solved(True) == solved(False) == pytest.approx([3, -2, 1], abs=0.02)
