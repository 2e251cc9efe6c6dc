"""How long an episode is followed, and what becomes of one that is still waiting then."""

from typing import NamedTuple, Self

from dsprt_baselines.optimum.horizon import MAX_HORIZON
from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.envs import EnvDescription
from dsprt_baselines.policies.forms import NotExactError
from dsprt_env.config import DEFAULT_STEP_LIMIT
from dsprt_env.support.validation import whole_number


class DoesNotStopError(NotExactError):
    """Too many of the policy's episodes were cut off before they answered."""

    share: float | None = None

    def is_rare_among(self, episodes: int) -> bool:
        """Whether so many episodes may well have none that is cut off, and so give an estimate."""
        return self.share is not None and self.share * episodes < 3

    @classmethod
    def at(cls, steps: int, share: float | None = None) -> Self:
        who = "an episode is" if share is None else f"{share:.2g} of its episodes are"
        error = cls(
            f"the policy does not stop: {who} still waiting at the limit of {steps:,} steps "
            "(max_steps, the env's step limit, or a wrapper that ends episodes)"
        )
        error.share = share
        return error


class StepLimit(NamedTuple):
    steps: int
    scores_cut_off: bool = False  # whether an episode that is cut off counts as it was played

    def allows_waiting_until(self, time: int) -> bool:
        return time < self.steps or (self.scores_cut_off and time == self.steps)

    def allows_cut_off(self, time: int) -> bool:
        return self.scores_cut_off and time >= self.steps


def step_limit_for(
    env: EnvDescription, max_steps: int | None = None, as_played: bool = False
) -> StepLimit:
    """The limit that applies. `as_played` asks for cut-off episodes to be scored, not refused.

    That is granted only where plain episodes are cut off too, on a task without a sure deadline,
    and beyond the oracle's horizon. An earlier cut-off would spare the policy a cost, and so
    flatter it.
    """
    endless = env.problem.deadline.may_never_come
    usual = max(DEFAULT_STEP_LIMIT, solve(env.problem).horizon) if endless else MAX_HORIZON
    steps = min(env.step_limit or usual, MAX_HORIZON)
    if max_steps is not None:
        steps = whole_number("max_steps", max_steps, 1, MAX_HORIZON)
        steps = min(steps, env.step_limit or steps)
    is_bare_problem = env.mode is None
    episodes_end_there = is_bare_problem or steps == env.step_limit
    return StepLimit(steps, as_played and endless and episodes_end_there and steps >= usual)
