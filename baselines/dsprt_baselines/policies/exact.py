"""A policy as a function of the state, checked against what plain episodes would get from it."""

import itertools
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

import numpy as np

from dsprt_baselines.policies import sb3_models
from dsprt_baselines.policies.borrowing import borrowed
from dsprt_baselines.policies.callers import Context
from dsprt_baselines.policies.chance import ChanceWatch, global_generators_kept
from dsprt_baselines.policies.forms import (
    NeedsSimulationError,
    NotExactError,
    StatePolicy,
    States,
    draw_actions,
)
from dsprt_baselines.policies.observation_maps import are_stock, confirm_pure
from dsprt_baselines.policies.playing import EnvDriver
from dsprt_baselines.policies.subjects import Subject
from dsprt_env.support.arrays import Floats

Result = TypeVar("Result")

TOLERANCE = 1e-5  # in a probability: float32 sums depend a little on the size of the batch
# How many single questions confirm the first block of states: one for each state and at least
# `_ENOUGH`, or only `_FEWEST` if those take over `_SECONDS`. The n-th block gets an n-th of that.
_ENOUGH, _FEWEST, _SECONDS = 320, 128, 0.03
# A library's net needs only a few: if one of its layers mixes the rows of a batch, all rows differ.
_FOR_STOCK_NETS = 4
_QUESTIONS_AT_A_TIME = 32
_TRIAL_STEPS = 200, 4000  # the least and the most that a policy which holds the env is played for


class BatchesDifferError(Exception):
    """The policy's answers for a batch are not its answers for one observation at a time."""


def exactly(subject: Subject, work: Callable[[StatePolicy], Result]) -> Result:
    """The result of `work` on the subject's policy as a function of the state.

    Raises:
        NeedsSimulationError: If it is not such a function, or may not be.
    """
    caller, env = subject.caller, subject.env
    _refuse_what_is_known(subject)
    with ExitStack() as stack:
        checks_maps = not caller.reads_state and not are_stock(env)
        if checks_maps or not caller.is_ours:
            stack.enter_context(global_generators_kept())
        if checks_maps:
            confirm_pure(env, subject.task, subject.observer)
            stack.enter_context(borrowed(subject.task))
        asker = _Asker(subject, checked=checks_maps or not caller.is_ours)
        if subject.holds_env:
            asker.confirm_blind_to_env()
        if caller.takes_batches:
            try:
                return work(asker.policy(in_batches=True))
            except BatchesDifferError:
                pass
        return work(asker.policy(in_batches=False))


def _refuse_what_is_known(subject: Subject) -> None:
    if unknown := subject.env.unknown_layers:
        raise NeedsSimulationError(
            f"{', '.join(unknown)} may change observations, actions or endings (declare a wrapper "
            "that does not with dsprt_baselines.harmless)"
        )
    if subject.uses_masks:
        raise NeedsSimulationError("the policy takes action masks, which only a running env gives")
    if subject.caller.keeps_memory:
        raise NeedsSimulationError("the policy has a reset(), so it keeps a memory of its own")


class _Asker:
    """Asks a subject's policy about states. If `checked`, it watches for chance and asks twice."""

    def __init__(self, subject: Subject, checked: bool) -> None:
        self._subject, self._caller = subject, subject.caller
        self._blocks, self._in_batches = 0, False
        caller = subject.caller
        self._is_stock = caller.net is not None and sb3_models.has_only_stock_layers(caller.net)
        suspects = [] if self._is_stock else [caller.policy]
        suspects += () if are_stock(subject.env) else subject.env.maps[0]
        self._watch = ChanceWatch(*suspects) if checked else None
        start = States(*np.zeros((3, 1), np.int64))
        caller.learn_convention(subject.inputs_at(start)[0], Context(start.time == 0))
        self._refuse_state(caller.returns_state)
        self._refuse_chance()
        if not (caller.greedy or caller.gives_scores or caller.reads_state):
            kind = NeedsSimulationError if "deterministic" in caller.keywords else NotExactError
            raise kind("deterministic=False needs probabilities, and the policy gives actions")

    def policy(self, in_batches: bool) -> StatePolicy:
        self._blocks, self._in_batches = 0, in_batches
        observer = self._subject.observer
        ask = self._ask_batch if in_batches else self._ask_each
        confirm = self._confirm if self._watch else None
        return StatePolicy(ask, observer.mode, observer.problem, in_batches, confirm)

    def confirm_blind_to_env(self) -> None:
        """Play a copy of the env's state, then ask about the same states with the env at rest."""
        subject, states, answers = self._subject, [], []
        random = np.random.default_rng(0)
        with borrowed(subject.task, skip_rewards=True):
            driver = EnvDriver(subject.task, subject.observer.problem)
            driver.reset(0, np.zeros(driver.count, np.int64))
            for _ in range(int(np.clip(8 * subject.problem.time_scale, *_TRIAL_STEPS))):
                states.append(driver.state_of(0))
                answers.append(self._ask_each(driver.states.take(slice(1)))[0])
                driver.step([draw_actions(answers[-1][None], random).item()] * driver.count)
            again = self._ask_each(States(*np.array(states).T))
        if np.abs(again - answers).max() > TOLERANCE:
            raise NeedsSimulationError("the policy reads the env itself, or has memory")

    def _ask_batch(self, states: States) -> Floats:
        try:
            seen = self._subject.inputs_at(states)
            chances, state = self._caller.ask_many(seen, Context(states.time == 0))
        except Exception:
            if self._watch is None:
                raise
            raise BatchesDifferError from None  # one at a time it may work, or fail more clearly
        self._refuse_state(state is not None)
        return np.asarray(chances)

    def _ask_each(self, states: States) -> Floats:
        at_start, later, answers = Context(np.array([True])), Context(np.array([False])), []
        for seen, now in zip(self._subject.inputs_at(states), states.time.tolist(), strict=True):
            answer, state = self._caller.ask_one(seen, later if now else at_start)
            self._refuse_state(state is not None)
            answers.append(answer)
        return self._caller.as_chances(answers)

    def _confirm(self, states: States, reach: Floats, used: Floats) -> None:
        """Check the answers that were `used`, by asking again one state at a time."""
        self._blocks += 1
        is_library_code = self._is_stock or self._caller.is_ours
        if is_library_code and self._blocks > 1:
            self._refuse_chance()
            return
        # A random order, so that a memory shows. It leans gently towards the likelier states.
        reached = np.flatnonzero(reach > 0)
        luck = np.random.default_rng(self._blocks).gumbel(size=len(reached))
        order = reached[np.argsort(-np.log(reach[reached]) / 8 - luck)]
        fewest, most = _FEWEST // self._blocks, max(len(order), _ENOUGH) // self._blocks
        size = _QUESTIONS_AT_A_TIME
        if is_library_code:
            fewest = most = size = _FOR_STOCK_NETS
        deadline = time.perf_counter() + _SECONDS / self._blocks
        for asked in itertools.count(size, size):
            chunk = order.take(np.arange(asked - size, asked), mode="wrap")
            same = np.abs(self._ask_each(states.take(chunk)) - used[chunk]).max() <= TOLERANCE
            self._refuse_chance()
            if not same and self._in_batches:
                raise BatchesDifferError
            if not same:
                raise NeedsSimulationError(
                    "the policy answers differently when asked twice, so it has memory or draws "
                    "its actions"
                )
            if asked >= most or (asked >= fewest and time.perf_counter() > deadline):
                return

    def _refuse_chance(self) -> None:
        if self._watch and self._watch.drew():
            raise NeedsSimulationError(
                "the policy draws random numbers, so it may answer differently when asked twice "
                "(return probabilities in place of draws, and switch dropout off)"
            )

    def _refuse_state(self, has_state: bool) -> None:
        if has_state:
            raise NeedsSimulationError("predict returns a state: it is recurrent, and has memory")
