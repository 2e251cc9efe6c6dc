"""What is particular to stable-baselines3's models, without importing it."""

import sys
from typing import Any

import numpy as np

from dsprt_baselines.policies.envs import EnvDescription, describe_env
from dsprt_baselines.policies.forms import NotExactError, as_probabilities
from dsprt_baselines.policies.layers import owner_of, written_in
from dsprt_env.observations import Mode
from dsprt_env.support.arrays import Array, Floats

_SB3 = "stable_baselines3", "sb3_contrib"


def stock_net(policy: object) -> Any:
    """The net of an SB3 model or policy that picks its actions with SB3's own code, or None."""
    if not written_in(owner_of(policy, "predict"), *_SB3):
        return None
    net = vars(policy).get("policy", policy)
    is_stock = all(written_in(owner_of(net, method), *_SB3) for method in ("predict", "_predict"))
    return net if is_stock else None


def has_only_stock_layers(net: Any) -> bool:
    return all(
        written_in(owner_of(module, "forward"), "torch", "dsprt_agents", *_SB3)
        and written_in(type(module), "torch", "dsprt_agents", *_SB3)
        and not (module._forward_hooks or module._forward_pre_hooks)
        for module in net.modules()
    )


def action_probabilities(model: object, net: Any, batch: Any, masks: Array | None) -> Floats:
    """The chances with which `predict(deterministic=False)` draws each action."""
    if not hasattr(net, "get_distribution"):
        # A value-based model is ε-greedy. Its own predict flips one coin for a whole batch.
        epsilon = getattr(model, "exploration_rate", 0.0)
        greedy = net.predict(batch, deterministic=False)[0]
        return np.asarray((1 - epsilon) * as_probabilities(greedy, len(greedy)) + epsilon / 3)
    torch = sys.modules["torch"]
    net.set_training_mode(False)
    with torch.no_grad():
        inputs = net.obs_to_tensor(batch)[0]
        found = net.get_distribution(inputs, *([] if masks is None else [masks]))
        shape = found.mode().shape
        logs = [found.log_prob(torch.full(shape, action, device=net.device)) for action in range(3)]
    return np.asarray(torch.stack(logs, dim=1).cpu().double().softmax(dim=1))


def refuse_missing_wrappers(model: Any, task: object, env: EnvDescription, mode: Mode) -> None:
    """A model that was trained behind wrappers makes no sense in an env that has none."""
    if not written_in(owner_of(model, "get_env"), *_SB3):
        return
    missing: tuple[str, ...] = ()
    if model.get_env() not in (None, task):
        trained_in = _described_as_far_as_open(model.get_env(), env)
        missing = () if env.changing_layers else trained_in.changing_layers
        if trained_in.has_masks and not env.has_masks:
            missing += ("action masks",)
    # A loaded model has no env, but its last observations can still show a `VecNormalize`.
    normaliser_is_known = hasattr(task, "normalize_obs") or model.get_vec_normalize_env()
    if not env.changing_layers and not normaliser_is_known:
        is_off_policy = hasattr(model, "replay_buffer")
        if was_normalised(model._last_original_obs, model._last_obs, is_off_policy, mode):
            missing += ("VecNormalize",)
    if missing:
        raise NotExactError(
            f"the model was trained behind {', '.join(missing)}, which this env lacks: pass the "
            "wrapped env, or model.policy if the wrappers change neither observations nor actions"
        )


def was_normalised(raw: Any, seen: Any, off_policy: bool, mode: Mode) -> bool:
    """Whether a model's `_last_original_obs` and `_last_obs` are the sign of `VecNormalize`.

    Only behind it does an on-policy model keep a raw observation at all. An off-policy model always
    keeps one, and without `VecNormalize` it is simply the observation of the step before.
    """
    if raw is None or not off_policy:
        return raw is not None
    if seen is None or np.shape(raw) != np.shape(seen) or np.shape(raw)[1:] != (2,):
        return False
    clock = [1.0, float(mode == "counts")]  # the weights that give t / T
    before, now = raw @ clock, seen @ clock
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = before / (now - before)  # a whole number, if the clock has gone on by one step
        follows = (now > before) & (np.abs(steps - steps.round()) <= 1e-6 * (1 + steps) ** 2)
    return not (follows | (now == 0) | (now == before)).all()


def _described_as_far_as_open(trained_in: Any, fallback: EnvDescription) -> EnvDescription:
    """Closed workers cannot be asked, but a `VecNormalize` around them can."""
    try:
        return describe_env(trained_in)
    except ValueError:
        layers = ("VecNormalize",) if getattr(trained_in, "norm_obs", False) else ()
        return EnvDescription(fallback.problem, unknown_layers=layers)
