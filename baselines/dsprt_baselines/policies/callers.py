"""One way to ask any policy: about one observation, as plain episodes do, or about a batch."""

import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from dsprt_baselines.policies import sb3_models
from dsprt_baselines.policies.batches import Seen, copied, stacked
from dsprt_baselines.policies.forms import (
    BadAnswerError,
    BeliefPolicy,
    NotExactError,
    as_probabilities,
)
from dsprt_baselines.policies.layers import owner_of, written_in
from dsprt_env import Problem
from dsprt_env.support.arrays import Array, Bools, Floats

_KEYWORDS = frozenset({"state", "episode_start", "deterministic"})
_PROBE_ROWS = 5  # not 2 or 3, which an answer about one observation could be mistaken for


class Predictor(Protocol):
    """An object with SB3's `predict`, or any part of its signature."""

    @property
    def predict(self) -> Callable[..., Any]: ...


# An agent of ours, an SB3 model, a torch module, a `predict`, a function or a `BeliefPolicy`.
AnyPolicy: TypeAlias = Predictor | Callable[..., Any]


class Context(NamedTuple):
    """What a policy is told beside its observations."""

    starting: Bools  # SB3's `episode_start`
    state: Any = None  # the memory that it returned last time
    masks: Array | None = None

    def for_slot(self, slot: int, state: Any) -> "Context":
        """What one env of the vector would be told if it were alone, with this memory."""
        one = slice(slot, slot + 1)
        return Context(self.starting[one], state, None if self.masks is None else self.masks[one])


class Caller:
    """Asks a policy. A `BeliefPolicy` is handed rows of (time, ones) in place of observations."""

    def __init__(self, policy: Any, deterministic: bool, believed: Problem) -> None:
        if isinstance(policy, type):
            raise ValueError(f"policy must be an instance, got the class {policy.__name__}")
        if not hasattr(policy, "predict") and not callable(policy):
            raise ValueError(
                "policy must be an agent, an SB3 model, a torch module, a BeliefPolicy, an object "
                f"with predict() or a function of observations, got {type(policy).__name__}"
            )
        self.policy, self._believed = policy, believed
        self.reads_state = isinstance(policy, BeliefPolicy)  # the true one, not observations
        self.greedy = deterministic and not self.reads_state
        self.net = sb3_models.stock_net(policy)
        self.is_ours = _is_ours(policy)
        self.keeps_memory = callable(getattr(policy, "reset", None))
        has_predict = hasattr(policy, "predict") and not self.reads_state
        self.keywords = _keywords_of(policy.predict) if has_predict else frozenset[str]()
        self._function = policy.predict if has_predict else _on_arrays(policy)
        # Set where a wrapper has changed the action space: answers are then passed on unread.
        self.has_foreign_actions = False
        # The rest is set by `learn_convention`.
        self.returns_state = self.gives_scores = False
        self.takes_batches = True
        self._takes_bare = False  # one observation comes as it is, not as a batch of one
        self._asks_probabilities = False  # for the chances with which it would draw, not a draw

    def learn_convention(self, first: Any, context: Context) -> None:
        """Find out, from an episode's first observation, how the policy wants to be called."""
        self.forget()
        if self.is_ours or self.net is not None:
            self._asks_probabilities = False
            draws = not (self.greedy or self.reads_state or self.has_foreign_actions)
            if draws or self.is_ours:  # a greedy SB3 net shows its memory when it is first asked
                state = self._call(stacked([first]), context, greedily=True)[1]
                self.returns_state = state is not None
            self._asks_probabilities = self.gives_scores = draws and not self.returns_state
            return
        answer, state = self._first_answer(first, context)
        self.returns_state, self.gives_scores = state is not None, np.size(answer) == 3
        # Without `episode_start`, a memory can only be cleared for a whole batch at once.
        has_one_memory = self.keeps_memory or (
            self.returns_state and "episode_start" not in self.keywords
        )
        self.takes_batches = not has_one_memory and (
            self._shape_of_batch_answer(first, context)[:1] == (_PROBE_ROWS,)
        )
        self.forget()

    def forget(self) -> None:
        if self.keeps_memory:
            self.policy.reset()

    def ask_one(self, seen: Any, context: Context) -> tuple[Any, Any]:
        """An action or three scores for one observation, and the policy's new state."""
        if self._takes_bare:
            answer, state = self._call(copied(seen), context)
        else:
            answer, state = self._call(stacked([seen]), context)
            answer = answer[0] if self.has_foreign_actions else answer
        if self.has_foreign_actions or (type(answer) is int and 0 <= answer <= 2):
            return answer, state
        values = np.asarray(answer)
        if values.shape not in ((), (1,), (1, 1), (3,), (1, 3)):
            as_probabilities(values, 1)  # raises, and says what it should have been
        return values.reshape(3) if values.size == 3 else values.reshape(()), state

    def ask_many(self, seen: Seen, context: Context) -> tuple[Any, Any]:
        """Rows of three probabilities for a batch, and the policy's new state."""
        answer, state = self._call(stacked(seen), context)
        if self.has_foreign_actions:
            return answer, state
        return as_probabilities(answer, len(seen), self.greedy), state

    def as_chances(self, answers: list[Any]) -> Floats:
        """Answers of `ask_one` as rows of three probabilities."""
        scores = sum(np.ndim(answer) > 0 for answer in answers if type(answer) is not int)
        if 0 < scores < len(answers):  # actions and scores do not fit in one array
            return np.concatenate([self.as_chances([answer]) for answer in answers])
        return as_probabilities(answers, len(answers), self.greedy)

    def _call(self, seen: Any, context: Context, greedily: bool = False) -> tuple[Any, Any]:
        if self.reads_state:
            time = seen[:, 0].astype(np.int64)
            return self.policy.on_states(self._believed, time, seen[:, 1]), None
        if self._asks_probabilities and self.net is None:
            return self.policy.probabilities(seen), None
        if self._asks_probabilities:
            return sb3_models.action_probabilities(self.policy, self.net, seen, context.masks), None
        keywords = {}
        if self.keywords:
            offered = {
                "state": context.state,
                "episode_start": context.starting.copy(),
                "deterministic": self.greedy or greedily,
                "action_masks": context.masks,
            }
            keywords = {name: offered[name] for name in self.keywords}
        answer, state = self._function(seen, **keywords), None
        if isinstance(answer, tuple) and len(answer) == 2:
            answer, state = answer
            if state is not None and "state" not in keywords:
                raise NotExactError(
                    "the policy returns two things, but has no predict(state=) to take the second "
                    "back: return only the actions, or their scores"
                )
        answer = getattr(answer, "probs", answer)  # of a torch distribution
        return (answer.detach().cpu().numpy() if hasattr(answer, "detach") else answer), state

    def _first_answer(self, first: Any, context: Context) -> tuple[Any, Any]:
        """Plain episodes hand over a bare observation. Some functions need a batch of one."""
        errors = []
        for bare in (False,) if self.reads_state else (True, False):
            self._takes_bare = bare
            self.forget()
            try:
                answer, state = self.ask_one(first, context)
                if not self.has_foreign_actions:
                    self.as_chances([answer])
                # A function of batches takes a stack of three frames for three observations, and
                # its three actions would then pass for three scores.
                is_ambiguous = bare and np.shape(answer) == np.shape(first)[:1] == (3,)
                if not is_ambiguous or self._shape_of_batch_answer(first, context) != (
                    _PROBE_ROWS,
                ):
                    return answer, state
            except NotExactError:
                raise
            except Exception as error:  # whatever the policy's code raises for the wrong shape
                errors.append(error)
        # An answer of the wrong kind says more than a crash, and a batch's more than a bare one's.
        bad_answers = [error for error in errors if isinstance(error, BadAnswerError)]
        raise bad_answers[-1] if bad_answers else errors[0]

    def _shape_of_batch_answer(self, first: Any, context: Context) -> tuple[int, ...]:
        """For a batch of copies of this observation. Empty if the policy fails on one."""
        masks = None if context.masks is None else context.masks.repeat(_PROBE_ROWS, axis=0)
        try:
            batch = stacked([first] * _PROBE_ROWS)
            answer, _ = self._call(batch, Context(np.ones(_PROBE_ROWS, np.bool_), None, masks))
            return tuple(np.shape(answer))
        except Exception:
            return ()


def _is_ours(policy: Any) -> bool:
    """Our own code treats each row of a batch alone, and draws only when asked to."""
    if isinstance(policy, BeliefPolicy):
        has_its_own_rule = getattr(policy.rule, "__self__", None) is policy
        return has_its_own_rule and bool(vars(type(policy)).get("has_no_memory"))
    methods = "predict", "probabilities"
    return all(written_in(owner_of(policy, method), "dsprt_agents") for method in methods)


def _keywords_of(predict: Callable[..., Any]) -> frozenset[str]:
    """Those of SB3's keywords that this `predict` takes."""
    parameters = inspect.signature(predict).parameters
    named = (_KEYWORDS | {"action_masks"}) & set(parameters)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return named | _KEYWORDS if takes_any else named


def _on_arrays(policy: Any) -> Callable[..., Any]:
    """A torch module as a function of NumPy arrays. Any other function is that already."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(policy, torch.nn.Module):
        return policy  # type: ignore[no-any-return]
    if owner_of(policy, "forward") is torch.nn.Module:
        raise ValueError("the module has no forward(): pass the part that scores the actions")
    if any(each.training and hasattr(each, "running_mean") for each in policy.modules()):
        raise NotExactError("the module's batch normalisation is still learning: call its eval()")
    like = next(policy.parameters(), torch.zeros(()))

    def convert(seen: Any) -> Any:
        if isinstance(seen, dict):
            return {key: convert(value) for key, value in seen.items()}
        tensor = torch.as_tensor(seen, device=like.device)
        return tensor.to(like.dtype) if tensor.is_floating_point() else tensor

    def call(seen: Any) -> Any:
        with torch.no_grad():
            return policy(convert(seen))

    return call
