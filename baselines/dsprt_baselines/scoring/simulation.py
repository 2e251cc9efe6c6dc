"""The regret of any policy, with memory or behind any wrapper, estimated from episodes."""

import math
from dataclasses import replace
from functools import partial

from dsprt_baselines.optimum.horizon import TooLargeError
from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.policies.callers import AnyPolicy
from dsprt_baselines.policies.envs import Task
from dsprt_baselines.policies.exact import exactly
from dsprt_baselines.policies.forms import NotExactError
from dsprt_baselines.policies.subjects import Subject, subject_of
from dsprt_baselines.scoring.estimates import Estimate, estimate_from
from dsprt_baselines.scoring.rollouts import roll_out
from dsprt_baselines.scoring.step_limits import DoesNotStopError, StepLimit, step_limit_for
from dsprt_baselines.scoring.table_rollouts import PolicyTable, play_table, tabulate_policy
from dsprt_baselines.scoring.visits import MAX_KEPT_STATES, record_visits
from dsprt_env.model.formulas import choice_costs
from dsprt_env.support.arrays import Floats
from dsprt_env.support.validation import whole_number

MAX_EPISODES = 100_000_000
_FALSE_ALARM = 1e-9  # the chance that honest episodes fail the check of their luck


def simulate(
    policy: AnyPolicy,
    task: Task,
    episodes: int = 10_000,
    seed: int = 0,
    *,
    observation: str | None = None,
    deterministic: bool = True,
    believes: Task | None = None,
    max_steps: int | None = None,
) -> Estimate:
    """Estimate the mean cost of the plain episodes that any policy plays in an env.

    The env and the global random generators are left as they were. Memory goes through
    `predict(observation, state, episode_start)`, as in SB3. A policy that keeps its own has a
    `reset()` method, which is called before each episode.

    Args:
        policy: As for `evaluate`, and so are `task` and the keywords.
        episodes: How many to play.
        seed: The same seed gives the same episodes.

    Returns:
        The figures of `evaluate`, with a standard error and an interval for the regret.

    Raises:
        NotExactError: If an episode is cut off, or the env's episodes are not the problem's.
        ValueError: If an argument, or an answer of the policy, is not valid.

    Example:
        >>> from dsprt_baselines import ThresholdRule
        >>> low, high = simulate(ThresholdRule(0.2, 0.8, cutoff=37), "classic").regret_interval
        >>> low < 0.00236 < high
        True
    """
    episodes = whole_number("episodes", episodes, 2, MAX_EPISODES)
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    subject = subject_of(policy, task, observation, deterministic, believes)
    limit = step_limit_for(subject.env, max_steps)
    solve(subject.problem).table(0).check_size()
    if (table := _as_table(subject, limit, episodes)) is None:
        return played_estimate(subject, limit, episodes, seed)
    played, variance = play_table(subject.problem, table, episodes, seed), table.variance
    del table  # it can take half a gigabyte
    return _labelled(estimate_from(subject.name, subject.problem, played, variance), subject)


def _as_table(subject: Subject, limit: StepLimit, episodes: int) -> PolicyTable | None:
    """A policy that has been checked to be a table is played as one, far more quickly.

    None if it is not one, or if filling the table would take longer than playing.
    """
    affordable = MAX_KEPT_STATES if subject.caller.is_ours else 20_000 + 50 * episodes
    try:
        visits, _ = exactly(
            subject,
            partial(record_visits, problem=subject.problem, limit=limit, most_states=affordable),
        )
    except DoesNotStopError as error:
        if not error.is_rare_among(episodes):
            raise
        return None
    except (NotExactError, TooLargeError):
        return None
    return tabulate_policy(subject.problem, visits)


def played_estimate(
    subject: Subject, limit: StepLimit, episodes: int, seed: int, fewer_if_slow: bool = False
) -> Estimate:
    played = roll_out(subject, limit, episodes, seed, fewer_if_slow)
    estimate = estimate_from(subject.name, subject.problem, played)
    _refuse_impossible_luck(estimate)
    return _labelled(estimate, subject)


def _labelled(estimate: Estimate, subject: Subject) -> Estimate:
    return replace(estimate, believes=subject.believes, gamma=subject.gamma)


def _refuse_impossible_luck(estimate: Estimate) -> None:
    """Regret is summed from the problem's own odds, so the episodes must have kept to those.

    They do not if an env shows the policy what is hidden, or changes the rules.
    """
    visits, count = estimate.visits, estimate.episodes
    flows = count * visits.flows
    hazards = estimate.problem.deadline.hazards(0, int(visits.time[-1]) + 1)[visits.time]
    checks: list[tuple[str, Floats, Floats, Floats]] = [
        ("chose wrongly", estimate.wrong, flows[:, 1:], choice_costs(visits.belief)),
        ("missed the deadline", estimate.timed_out, flows[:, 0], hazards),
    ]
    for what, shares, tries, chances in checks:
        happened, expected = count * shares.sum(), (tries * chances).sum()
        variance, log = (tries * chances * (1 - chances)).sum(), -math.log(_FALSE_ALARM)
        if abs(happened - expected) > math.sqrt(2 * variance * log) + 2 * log / 3:  # Bernstein
            raise NotExactError(
                f"{happened:,.0f} episodes {what} where the problem's odds give {expected:,.0f}: "
                "the env shows the policy what is hidden, or does not follow the problem"
            )
