"""Episodes of any policy in any env, as plain episodes would go."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dsprt_baselines.policies.batches import Seen
from dsprt_baselines.policies.borrowing import borrowed
from dsprt_baselines.policies.callers import Caller, Context
from dsprt_baselines.policies.chance import ChanceWatch, global_generators_kept
from dsprt_baselines.policies.exact import TOLERANCE, BatchesDifferError
from dsprt_baselines.policies.forms import draw_actions
from dsprt_baselines.policies.observation_maps import are_stock, mapped
from dsprt_baselines.policies.playing import EnvDriver
from dsprt_baselines.policies.subjects import Subject
from dsprt_baselines.scoring.step_limits import DoesNotStopError, StepLimit
from dsprt_baselines.scoring.tally import Episodes, Tally
from dsprt_env import DeadlineEnv, DeadlineVectorEnv
from dsprt_env.support.arrays import Ints
from dsprt_env.support.progress import progress_bar

_ENVS = 1024
_BUFFERED_STEPS = 2**18
_QUICK_BATCH = 64  # with fewer episodes at a time, a simulation takes long
_LEAST_SHARE = 1 / 8
_MOST_WITNESSES = 4


def roll_out(
    subject: Subject, limit: StepLimit, episodes: int, seed: int, fewer_if_slow: bool = False
) -> Episodes:
    """Play many episodes at a time if the policy answers a batch as it would each row, else one.

    With `fewer_if_slow`, down to an eighth of the episodes are played if few can be at a time.
    """
    try:
        with _rollout(subject, limit, min(episodes, _ENVS), seed) as rollout:
            count = rollout.driver.count
            if subject.caller.takes_batches and count > 1:
                share = min(max(count / _QUICK_BATCH, _LEAST_SHARE), 1) if fewer_if_slow else 1
                return rollout.side_by_side(max(round(episodes * share), 2))
    except BatchesDifferError:
        pass
    with _rollout(subject, limit, 1, seed) as rollout:
        return rollout.one_by_one(
            max(int(episodes * _LEAST_SHARE), 2) if fewer_if_slow else episodes
        )


@contextmanager
def _rollout(subject: Subject, limit: StepLimit, count: int, seed: int) -> Iterator["_Rollout"]:
    """On `count` new envs if they can stand in for the user's, and otherwise on that, borrowed."""
    env = subject.env
    reads_as_ours = subject.caller.reads_state or are_stock(env)
    with global_generators_kept(seed), progress_bar("simulating") as show:
        if reads_as_ours and not (env.unknown_layers or subject.uses_masks or subject.holds_env):
            options: dict[str, Any] = {
                "observation": subject.observer.mode,
                "step_limit": limit.steps,
            }
            new = (
                DeadlineVectorEnv(count, env.problem, "SameStep", **options)
                if count > 1
                else DeadlineEnv(env.problem, **options)
            )
            yield _Rollout(subject, new, limit, seed, show)
        else:
            with borrowed(subject.task):
                yield _Rollout(subject, subject.task, limit, seed, show)


class _Witnesses:
    """A few envs whose questions are also asked alone, to check a policy's answers for batches."""

    def __init__(self, caller: Caller, envs: int) -> None:
        self._caller, self._watch = caller, ChanceWatch(caller.policy)
        self._memories: list[Any] = [None] * min(max(envs // 64, 1), _MOST_WITNESSES)

    def ask_many(self, inputs: Seen, context: Context) -> tuple[Any, Any]:
        """As `Caller.ask_many`, or `BatchesDifferError` if plain episodes might go otherwise."""
        caller, answers = self._caller, []
        self._watch.start_again()  # between questions, wrappers may draw as they like
        try:
            together, state = caller.ask_many(inputs, context)
        except Exception:
            raise BatchesDifferError from None
        for slot, memory in enumerate(self._memories):
            own = context.for_slot(slot, None if context.starting[slot] else memory)
            answer, self._memories[slot] = caller.ask_one(inputs[slot], own)
            answers.append(answer)
        alone = answers if caller.has_foreign_actions else caller.as_chances(answers)
        agree = np.allclose(alone, together[: len(answers)], 0, TOLERANCE)
        if not agree or self._watch.drew():  # one coin may have served the whole batch
            raise BatchesDifferError
        return together, state


class _Rollout:
    def __init__(
        self, subject: Subject, env: Any, limit: StepLimit, seed: int, show: Callable[[float], None]
    ) -> None:
        self._show = show
        self._subject, self._caller, self._limit, self._seed = subject, subject.caller, limit, seed
        self._lacks_maps = env is not subject.task and bool(subject.env.maps[0])
        self._random = np.random.default_rng([seed, 1])
        self.driver = EnvDriver(env, subject.observer.problem)
        self._caller.has_foreign_actions = not (
            self.driver.has_our_actions or self._caller.reads_state
        )
        first = self._inputs(self.driver.reset(seed + 1, np.zeros(self.driver.count, np.int64)))
        self._caller.learn_convention(first[0], self._context().for_slot(0, None))
        if self._caller.is_ours and not self._caller.reads_state:
            self._caller.policy.seed(seed)

    def side_by_side(self, episodes: int) -> Episodes:
        """Each env plays a fixed share of the episodes, so short ones are not over-counted."""
        driver, caller, tally = self.driver, self._caller, Tally(self._subject.problem, episodes)
        draws_in_sb3 = caller.net is not None and not caller.greedy and not caller.gives_scores
        witnesses = None if caller.is_ours or draws_in_sb3 else _Witnesses(caller, driver.count)
        ask = witnesses.ask_many if witnesses else caller.ask_many
        seen, state = driver.reset(self._seed, self._shares(episodes)), None
        while driver.left.any():
            answers, state = ask(self._inputs(seen), self._context(state))
            seen = driver.step(
                answers if caller.has_foreign_actions else draw_actions(answers, self._random)
            )
            self._show(1 - driver.left.sum() / episodes)
            self._collect(tally, int((driver.states.time * (driver.left > 0)).max()))
        tally.add(driver.drain())
        return tally.episodes()

    def one_by_one(self, episodes: int) -> Episodes:
        """The envs of a vector take turns. Meanwhile the others copy its actions, unrecorded."""
        driver, caller, tally = self.driver, self._caller, Tally(self._subject.problem, episodes)
        shares, action, state = self._shares(episodes), None, None
        for slot in np.flatnonzero(shares).tolist():
            only = shares * (np.arange(driver.count) == slot)
            seed = int(np.random.SeedSequence([self._seed, slot]).generate_state(1)[0])
            done = int(shares[:slot].sum())
            seen = driver.reset(seed, only, done)
            while driver.left.item(slot):
                if driver.starting.item(slot):
                    caller.forget()
                    self._show((done + shares.item(slot) - driver.left.item(slot)) / episodes)
                    state = None
                if not driver.idle.item(slot):
                    context = self._context().for_slot(slot, state)
                    action, state = caller.ask_one(self._inputs(seen)[slot], context)
                    if type(action) is not int and not caller.has_foreign_actions:
                        action = draw_actions(caller.as_chances([action]), self._random).item()
                seen = driver.step([action] * driver.count)
                self._collect(tally, driver.states.time.item(slot))
        tally.add(driver.drain())
        return tally.episodes()

    def _shares(self, episodes: int) -> Ints:
        """How many of the episodes each env plays."""
        return (episodes + np.arange(self.driver.count)) // self.driver.count

    def _inputs(self, seen: Seen) -> Seen:
        if self._caller.reads_state:
            return self._subject.inputs_at(self.driver.states)
        return mapped(self._subject.env, seen) if self._lacks_maps else seen

    def _context(self, state: Any = None) -> Context:
        masks = self.driver.masks() if self._subject.uses_masks else None
        return Context(self.driver.starting, state, masks)

    def _collect(self, tally: Tally, latest_time: int) -> None:
        """Move recorded steps to the tally when it is due, and refuse episodes that do not end."""
        driver, limit = self.driver, self._limit
        if not limit.allows_waiting_until(latest_time):
            raise DoesNotStopError.at(limit.steps)
        if driver.cut_off or driver.buffered > _BUFFERED_STEPS:
            tally.add(driver.drain())
            driver.cut_off = 0
            if tally.earliest_cut_off is not None and not limit.allows_cut_off(
                tally.earliest_cut_off
            ):
                raise DoesNotStopError.at(tally.earliest_cut_off)
