"""The settings of each family of algorithm. docs/agents.md explains those that are not SB3's.

Left at their defaults, the settings of an SB3 algorithm give SB3's stock behaviour.
"""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from dsprt_agents.agent import Track
from dsprt_agents.networks import Activation
from dsprt_agents.recipes.recipe import Recipe

MAX_BYTES = 1.5e9
_NO_STATE = "on sample observations, which do not hold the whole state"

Share = Annotated[float, Field(ge=0, le=1, description="a number from 0 to 1")]
Amount = Annotated[float, Field(ge=0, le=1e6, description="a number from 0 to 1,000,000")]
Positive = Annotated[float, Field(gt=0, le=1e6, description="above 0 and at most 1,000,000")]
Count = Annotated[int, Field(ge=1, le=10**8, description="a whole number from 1 to 100,000,000")]
Switch = Annotated[bool, Field(strict=True, description="true or false")]


class Sb3Recipe(Recipe):
    """What the algorithms of stable-baselines3 share. A setting of 0 is switched off."""

    # The settings that go to the algorithm's constructor as they are.
    ARGUMENTS: ClassVar[tuple[str, ...]] = ("gamma", "max_grad_norm", "n_steps")

    n_envs: int = Field(1, ge=1, le=65_536, description="a whole number from 1 to 65,536")
    n_steps: Count
    gamma: Share = 0.99
    max_grad_norm: Positive = 0.5
    learning_rate: Amount
    final_learning_rate: Share = 1  # as a share of the first, reached linearly
    width: int = Field(64, ge=1, le=2048, description="a whole number from 1 to 2,048")
    depth: int = Field(2, ge=0, le=8, description="a whole number from 0 to 8")
    activation: Activation = "tanh"
    # What the learner is paid, and how it meets the env.
    estimated_rewards: Switch = False
    decisions: Amount = 0  # repeat waits, while a time scale still holds this many decisions
    reward_scale: Positive = 1
    expected_rewards: Switch = False
    exploring_starts: Share = 0  # the share of episodes
    # The net's inputs and its start.
    clock_gain: Amount = 0  # the clock is centred and multiplied by this
    evidence_gain: Positive = 1  # multiplies the log-odds, or the latest sample
    spread_first_layer: Switch = False  # start its kinks all over the range of the inputs
    # Optimisation.
    optimizer: Literal["stock", "adam", "soap"] = "stock"
    momentum: float = Field(0.9, ge=0, lt=1, description="at least 0 and below 1")

    @property
    def track(self) -> Track:
        return "assisted" if self.expected_rewards or self.exploring_starts else "model-free"

    @property
    def rollout(self) -> int:
        """The decisions between one round of updates and the next."""
        return self.n_envs * self.n_steps

    def hold(self, time_scale: float) -> int:
        """The steps for which each wait is held in training."""
        return max(int(time_scale / self.decisions), 1) if self.decisions else 1

    def _unusable(self) -> dict[str, str]:
        unusable: dict[str, str] = {}
        if self.observation == "sample":
            unusable |= dict.fromkeys(
                ("estimated_rewards", "decisions", "exploring_starts"), _NO_STATE
            )
        if self.observation == "counts":
            unusable["evidence_gain"] = "on counts, whose two inputs clock_gain scales"
        if self.expected_rewards:
            unusable["estimated_rewards"] = "with expected_rewards, which leave nothing to estimate"
        if self.depth == 0:
            hidden = ("width", "activation", "spread_first_layer")
            unusable |= dict.fromkeys(hidden, "at depth 0, which has no hidden layer")
        if self.optimizer == "stock":
            unusable["momentum"] = "with the stock optimizer"
        return unusable

    def _stored_bytes(self) -> int:
        """Roughly what SB3 keeps of the steps that it learns from."""
        return 64 * self.rollout

    def _minibatch(self) -> int:
        return self.rollout

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        net = self.depth * self.width * (24 * self._minibatch() + 80 * self.width)
        if (needed := self._stored_bytes() + net) > MAX_BYTES:
            raise ValueError(
                f"these settings need about {needed / 1e9:.1f} GB of memory, and the limit is "
                f"{MAX_BYTES / 1e9:g}: make the rollout, the batch, the buffer or the net smaller"
            )
        return self


class ActorCriticRecipe(Sb3Recipe):
    """What PPO, A2C and RecurrentPPO share."""

    ARGUMENTS = (*Sb3Recipe.ARGUMENTS, "gae_lambda", "ent_coef", "vf_coef", "normalize_advantage")

    gae_lambda: Share = 0.95
    ent_coef: Amount = 0
    final_ent_coef: Amount = 0  # reached geometrically
    vf_coef: Amount = 0.5
    normalize_advantage: Switch = True
    first_wait: Amount = 0  # the untrained policy's mean wait, in time scales

    def _unusable(self) -> dict[str, str]:
        idle = {"final_ent_coef": "while ent_coef is 0"} if self.ent_coef == 0 else {}
        return super()._unusable() | idle


class FeedForwardRecipe(ActorCriticRecipe):
    """What PPO and A2C share."""

    frames: int = Field(1, ge=1, le=256, description="a whole number from 1 to 256")
    # Added to the logit of waiting while actions are sampled in training.
    wait_bias: float = Field(0, ge=0, le=20, description="a number from 0 to 20")

    def _stored_bytes(self) -> int:
        return (48 + 16 * self.frames) * self.rollout

    @property
    def changes_the_policy(self) -> bool:
        """Whether any setting needs more than SB3's own `MlpPolicy`."""
        inputs = self.clock_gain or self.evidence_gain != 1
        return bool(inputs or self.spread_first_layer or self.first_wait or self.wait_bias)

    def _unusable(self) -> dict[str, str]:
        unusable = super()._unusable()
        if self.observation != "sample":
            unusable["frames"] = f"on {self.observation} observations, which hold the whole state"
        return unusable


class ClippedRecipe(ActorCriticRecipe):
    """What PPO and RecurrentPPO share."""

    ARGUMENTS = (
        *ActorCriticRecipe.ARGUMENTS,
        *("batch_size", "n_epochs", "clip_range", "clip_range_vf", "target_kl"),
    )

    learning_rate: Amount = 3e-4
    n_steps: Count = 2048
    batch_size: Count = 64
    n_epochs: Count = 10
    clip_range: Positive = 0.2
    clip_range_vf: Positive | None = None
    target_kl: Positive | None = None

    def _minibatch(self) -> int:
        return min(self.batch_size, self.rollout)


class PpoRecipe(ClippedRecipe, FeedForwardRecipe):
    """SB3's PPO."""

    algorithm: Literal["ppo"]


class RecurrentPpoRecipe(ClippedRecipe):
    """sb3-contrib's RecurrentPPO."""

    algorithm: Literal["recurrent-ppo"]
    n_steps: Count = 128
    batch_size: Count = 128
    memory: int = Field(256, ge=1, le=1024, description="a whole number from 1 to 1,024")

    def _stored_bytes(self) -> int:
        return super()._stored_bytes() + 32 * self.memory * (self.rollout + 2 * self._minibatch())

    def _unusable(self) -> dict[str, str]:
        reason = "with an LSTM, which must meet every step from the first"
        unusable = dict.fromkeys(("decisions", "exploring_starts", "spread_first_layer"), reason)
        return super()._unusable() | unusable


class A2cRecipe(FeedForwardRecipe):
    """SB3's A2C."""

    ARGUMENTS = (*ActorCriticRecipe.ARGUMENTS, "use_rms_prop", "rms_prop_eps")

    algorithm: Literal["a2c"]
    learning_rate: Amount = 7e-4
    n_steps: Count = 5
    gae_lambda: Share = 1
    normalize_advantage: Switch = False
    use_rms_prop: Switch = True
    rms_prop_eps: Positive = 1e-5

    def _unusable(self) -> dict[str, str]:
        unusable = super()._unusable()
        if self.optimizer != "stock":
            unusable["use_rms_prop"] = "with an optimizer other than the stock one"
        if self.optimizer != "stock" or not self.use_rms_prop:
            unusable["rms_prop_eps"] = "without RMSprop"
        return unusable


class DqnRecipe(Sb3Recipe):
    """SB3's DQN."""

    ARGUMENTS = (
        *Sb3Recipe.ARGUMENTS,
        *("buffer_size", "learning_starts", "batch_size", "tau", "train_freq", "gradient_steps"),
        *("target_update_interval", "exploration_fraction"),
        *("exploration_initial_eps", "exploration_final_eps"),
    )

    algorithm: Literal["dqn"]
    learning_rate: Amount = 1e-4
    n_steps: Count = 1
    max_grad_norm: Positive = 10
    activation: Activation = "relu"
    buffer_size: Count = 1_000_000
    learning_starts: int = Field(100, ge=0, le=10**8, description="a whole number from 0 to 1e8")
    batch_size: Count = 32
    tau: Share = 1
    train_freq: Count = 4
    gradient_steps: Count = 1
    target_update_interval: Count = 10_000
    exploration_fraction: float = Field(0.1, gt=0, le=1, description="above 0 and at most 1")
    exploration_initial_eps: Share = 1
    exploration_final_eps: Share = 0.05
    waits_at_first: Switch = False  # start with values by which waiting is a little the best

    @property
    def rollout(self) -> int:
        return self.n_envs * self.train_freq

    def _stored_bytes(self) -> int:
        return 40 * self.buffer_size

    def _minibatch(self) -> int:
        return self.batch_size


class QLearningRecipe(Recipe):
    """Tabular Q-learning on a grid of observations."""

    algorithm: Literal["q-learning"]
    cells_per_time_scale: float = Field(100, gt=0, le=500, description="above 0 and at most 500")
    cells_per_log_odds: float = Field(10, gt=0, le=100, description="above 0 and at most 100")
    step_size_power: Share = 0.65
    explore_wait: Share = 0.5  # the chance of waiting where the table says to stop
    explore_stop: Amount = 0.8  # random stops for each time scale
    estimated_rewards: Switch = False  # of the two choices

    def _unusable(self) -> dict[str, str]:
        unusable: dict[str, str] = {}
        if self.observation != "belief":
            unusable["cells_per_log_odds"] = f"on {self.observation}, which has no log-odds"
        if self.observation == "sample":
            unusable["estimated_rewards"] = _NO_STATE
        return unusable


class EstimateAndSolveRecipe(Recipe):
    """Estimates the problem from episodes that are waited out, and solves the estimate."""

    algorithm: Literal["estimate-and-solve"]
    patience: float = Field(4, gt=0, le=100, description="above 0 and at most 100")  # time scales

    @property
    def track(self) -> Track:
        return "assisted"

    @model_validator(mode="after")
    def _sees_the_state(self) -> Self:
        if self.observation == "sample":
            raise ValueError("estimate-and-solve needs belief or counts observations, not sample")
        return self


FAMILIES: dict[str, type[Recipe]] = {
    "ppo": PpoRecipe,
    "a2c": A2cRecipe,
    "dqn": DqnRecipe,
    "recurrent-ppo": RecurrentPpoRecipe,
    "q-learning": QLearningRecipe,
    "estimate-and-solve": EstimateAndSolveRecipe,
}
