"""The nine kinds of deadline D, a whole number ≥ 1.

Each kind gives log P(D > t). The hazard h(t) = P(D = t+1 | D > t) comes from differences of those
logs, which stay finite long after the probabilities have underflowed. A continuous time X becomes
D = ceil(X), so that P(D > t) = P(X > t).
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from dsprt_env.model.deadline_text import fields_from_text, text_from_fields
from dsprt_env.model.gamma_tails import gamma_log_survival
from dsprt_env.support.arrays import Floats
from dsprt_env.support.progress import with_progress
from dsprt_env.support.validation import Record, lower_keys, unknown

MAX_TIME = 1_000_000
MAX_MIXTURE_DEPTH = 8
MAX_MIXTURE_PARTS = 200
MAX_MIXTURE_ENTRIES = 2 * MAX_TIME  # of all its tables
_SCALE_WITHOUT_DEADLINE = 100.0

Step = Annotated[int, Field(ge=1, le=MAX_TIME, description="a whole number from 1 to 1,000,000")]
Shares = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1)], ...],
    Field(min_length=1, max_length=MAX_TIME, description="1 to 1,000,000 probabilities in [0, 1]"),
]


class Deadline(Record):
    """The distribution of the hidden deadline D. Its subclasses are the nine kinds.

    Wherever one is wanted, its fields as a dict, or text such as "gamma:mean=30,std=5", will do.

    Attributes:
        kind: The name of the kind, in lower case.

    Example:
        >>> Uniform(low=1, high=4).hazards(0, 4).round(2).tolist()
        [0.25, 0.33, 0.5, 1.0]
    """

    kind: str

    @abstractmethod
    def log_survival(self, time: Floats) -> Floats:
        """log P(D > time) at whole times ≥ 0."""

    @abstractmethod
    def expected_steps(self) -> float:
        """The mean of D, in which a deadline that never comes counts as 100."""

    @property
    def time_scale(self) -> float:
        """The unit of an agent's clock."""
        return self.expected_steps()

    @property
    def may_never_come(self) -> bool:
        """Whether there is a chance of no deadline at all."""
        return False

    @property
    def hazard_never_falls(self) -> bool:
        """Whether waiting gets no safer with time, which the paper's theorem needs."""
        return True

    def hazards(self, start: int, stop: int) -> Floats:
        """h(t) for start ≤ t < stop. It is 1 at times that the deadline cannot outlast."""
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = self.log_survival(np.arange(start, stop + 1, dtype=np.float64))
            hazard = -np.expm1(logs[1:] - logs[:-1])
        return np.maximum(np.fmin(hazard, 1.0), 0.0)  # fmin turns the NaN of −∞ + ∞ into 1

    def survival(self, time: Any) -> Floats:
        """P(D > time)."""
        with np.errstate(divide="ignore"):
            logs = self.log_survival(np.ravel(time).astype(np.float64))
        return np.exp(logs).reshape(np.shape(time))

    def can_outlast(self, time: int) -> bool:
        """Whether P(D > time) is above zero, however slightly."""
        with np.errstate(divide="ignore"):
            return bool(self.log_survival(np.array([float(time)]))[0] > -np.inf)

    def __str__(self) -> str:
        return text_from_fields(self.model_dump())


class _Continuous(Deadline):
    mean: float = Field(ge=1e-3, le=MAX_TIME, description="a number from 0.001 to 1,000,000")
    std: float = Field(ge=1e-6, le=1e7, description="a number from 1e-6 to 10,000,000")

    @property
    def time_scale(self) -> float:
        return self.mean

    def expected_steps(self) -> float:
        end = math.ceil(min(self.mean + 40 * self.std, 2 * MAX_TIME)) + 1000
        tail = np.geomspace(end, 1e18, 20_000)  # smooth out there, so an integral gives its sum
        beyond = np.trapezoid(self.survival(tail), tail) - self.survival(end) / 2
        return float(self.survival(np.arange(end + 1)).sum() + beyond)


class Gamma(_Continuous):
    """A gamma-distributed time, rounded up. This is the paper's own deadline.

    Args:
        mean: Its mean, in steps.
        std: Its standard deviation.

    Raises:
        ValueError: If a field is unknown or out of range.
    """

    kind: Literal["gamma"] = "gamma"

    def log_survival(self, time: Floats) -> Floats:
        return gamma_log_survival((self.mean / self.std) ** 2, time * (self.mean / self.std**2))

    @property
    def hazard_never_falls(self) -> bool:
        return self.std <= self.mean


class Normal(_Continuous):
    """A normally distributed time, cut to positive values and rounded up.

    Args:
        mean: Its mean before the cut, in steps.
        std: Its standard deviation before the cut.

    Raises:
        ValueError: If a field is unknown or out of range.
    """

    kind: Literal["normal"] = "normal"

    def log_survival(self, time: Floats) -> Floats:
        from scipy.special import log_ndtr

        return np.asarray(log_ndtr((self.mean - time) / self.std) - log_ndtr(self.mean / self.std))


class Lognormal(_Continuous):
    """A lognormal time, rounded up. Its hazard rises, then falls.

    Args:
        mean: Its mean, in steps.
        std: Its standard deviation.

    Raises:
        ValueError: If a field is unknown or out of range.
    """

    kind: Literal["lognormal"] = "lognormal"

    def log_survival(self, time: Floats) -> Floats:
        from scipy.special import log_ndtr

        variance = math.log1p((self.std / self.mean) ** 2)
        return np.asarray(log_ndtr(-(np.log(time / self.mean) + variance / 2) / variance**0.5))

    @property
    def hazard_never_falls(self) -> bool:
        return False


class Fixed(Deadline):
    """A deadline at a known time.

    Args:
        time: The wait that would reach this time misses the deadline.

    Raises:
        ValueError: If a field is unknown or out of range.
    """

    kind: Literal["fixed"] = "fixed"
    time: Step

    def log_survival(self, time: Floats) -> Floats:
        return np.where(time < self.time, 0.0, -np.inf)

    def expected_steps(self) -> float:
        return float(self.time)


class Geometric(Deadline):
    """A deadline that is as likely to come at the next step, however long one has waited.

    Args:
        mean: Its mean, in steps. The hazard is 1 / `mean`.

    Raises:
        ValueError: If a field is unknown or out of range.
    """

    kind: Literal["geometric"] = "geometric"
    mean: float = Field(ge=1, le=MAX_TIME, description="a number from 1 to 1,000,000")

    def log_survival(self, time: Floats) -> Floats:
        from scipy.special import xlog1py

        return np.asarray(xlog1py(time, -1 / self.mean))

    def hazards(self, start: int, stop: int) -> Floats:
        return np.full(stop - start, 1 / self.mean)

    def expected_steps(self) -> float:
        return self.mean


class Uniform(Deadline):
    """A deadline that is equally likely at each whole step of a range.

    Args:
        low: The earliest step.
        high: The latest step, which is included.

    Raises:
        ValueError: If a field is unknown or out of range.
    """

    kind: Literal["uniform"] = "uniform"
    low: Step
    high: Step

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"low must be at most high, got {self.low} and {self.high}")
        return self

    def log_survival(self, time: Floats) -> Floats:
        return np.log(np.clip((self.high - time) / (self.high - self.low + 1), 0.0, 1.0))

    def expected_steps(self) -> float:
        return (self.low + self.high) / 2


class Table(Deadline):
    """A deadline with any distribution over finitely many steps.

    Args:
        pmf: `pmf[i]` is P(D = i + 1). They must sum to 1.

    Raises:
        ValueError: If a field is unknown or out of range.
    """

    kind: Literal["table"] = "table"
    pmf: Shares

    @model_validator(mode="after")
    def _normalised(self) -> Self:
        _check_sum("pmf", self.pmf)
        return self

    @cached_property
    def _tail(self) -> bytes:  # bytes, as a cached array would break ==
        """P(D > t), summed from the far end so that a thin tail keeps its digits."""
        return np.append(np.cumsum(self.pmf[::-1])[::-1], 0.0).tobytes()

    def log_survival(self, time: Floats) -> Floats:
        tail = np.frombuffer(self._tail)
        return np.asarray(np.log(tail[np.minimum(time, len(self.pmf)).astype(int)] / tail[0]))

    def expected_steps(self) -> float:
        return float(np.average(np.arange(1, len(self.pmf) + 1), weights=self.pmf))

    @property
    def hazard_never_falls(self) -> bool:
        return _never_falls(self.hazards(0, len(self.pmf)))


class NoDeadline(Deadline):
    """No deadline: the problem of Wald's sequential test."""

    kind: Literal["none"] = "none"

    def log_survival(self, time: Floats) -> Floats:
        return np.zeros_like(time)

    def expected_steps(self) -> float:
        return _SCALE_WITHOUT_DEADLINE

    @property
    def may_never_come(self) -> bool:
        return True


def as_deadline(value: Any) -> Deadline:
    """A deadline from itself, its fields, its JSON, or text such as `gamma:mean=30,std=5`."""
    if isinstance(value, Deadline):
        return value
    if isinstance(value, str):
        value = fields_from_text(value.strip())
    if not isinstance(value, Mapping) or "kind" not in (value := lower_keys(value)):
        raise ValueError(f"a deadline needs a kind, one of: {', '.join(DEADLINE_KINDS)}")
    kind = str(value["kind"]).lower()
    if kind not in DEADLINE_KINDS:
        raise unknown("kind", value["kind"], DEADLINE_KINDS)
    return DEADLINE_KINDS[kind](**{**value, "kind": kind})


AnyDeadline = Annotated[SerializeAsAny[Deadline], BeforeValidator(as_deadline)]


class Mixture(Deadline):
    """One of several deadlines, drawn at the start of each episode.

    Args:
        weights: The chance of each. They must sum to 1.
        components: The deadlines, which may be mixtures too.

    Raises:
        ValueError: If a field is unknown or out of range.
    """

    kind: Literal["mixture"] = "mixture"
    weights: Shares
    components: tuple[AnyDeadline, ...] = Field(description="a list of deadlines")

    @model_validator(mode="before")
    @classmethod
    def _small_enough(cls, fields: Any) -> Any:
        _check_mixture_size(fields)  # before anything recurses into it
        return fields

    @model_validator(mode="after")
    def _matched(self) -> Self:
        if len(self.weights) != len(self.components):
            raise ValueError("weights must have one entry for each of the components")
        _check_sum("weights", self.weights)
        _check_mixture_size(self)  # again, now that components given as text have been read
        return self

    def _parts(self) -> list[tuple[float, Deadline]]:
        total = math.fsum(self.weights)
        pairs = zip(self.weights, self.components, strict=True)
        return [(weight / total, part) for weight, part in pairs if weight > 0]

    def log_survival(self, time: Floats) -> Floats:
        total = np.full_like(time, -np.inf)
        for weight, part in with_progress(self._parts(), "mixing deadlines"):
            total = np.logaddexp(total, math.log(weight) + part.log_survival(time))
        return np.minimum(total, 0.0)

    def expected_steps(self) -> float:
        parts = with_progress(self._parts(), "mixing deadlines")
        return sum(weight * _expected_steps(part) for weight, part in parts)

    @property
    def may_never_come(self) -> bool:
        return any(part.may_never_come for _, part in self._parts())

    @property
    def hazard_never_falls(self) -> bool:
        """Checked step by step, out to 50 times the longest component's scale."""
        parts = {part for _, part in self._parts()}
        if len(parts) == 1:
            return parts.pop().hazard_never_falls
        end = min(50 * max(part.time_scale for part in parts) + 50, 2 * MAX_TIME)
        # A fall mostly comes early, and a long table of many components takes seconds.
        return all(_never_falls(self.hazards(0, int(end * share))) for share in (0.01, 0.1, 1))


DEADLINE_KINDS: dict[str, type[Deadline]] = {
    "fixed": Fixed,
    "gamma": Gamma,
    "normal": Normal,
    "lognormal": Lognormal,
    "geometric": Geometric,
    "uniform": Uniform,
    "table": Table,
    "mixture": Mixture,
    "none": NoDeadline,
}


@lru_cache(maxsize=1024)
def _expected_steps(deadline: Deadline) -> float:
    return deadline.expected_steps()


def _check_mixture_size(mixture: object) -> None:
    level, parts, entries = [mixture], 0, 0
    for _ in range(MAX_MIXTURE_DEPTH + 1):
        level = [part for node in level for part in _listed(node, "components")]
        parts += len(level)
        entries += sum(len(_listed(node, "pmf")) for node in level)
        if parts > MAX_MIXTURE_PARTS:
            raise ValueError(f"components must number at most {MAX_MIXTURE_PARTS} in all")
        if entries > MAX_MIXTURE_ENTRIES:
            raise ValueError(f"its tables must have at most {MAX_MIXTURE_ENTRIES:,} entries in all")
    if level:
        raise ValueError(f"components must be nested at most {MAX_MIXTURE_DEPTH} deep")


def _listed(node: object, name: str) -> Sequence[object]:
    """A field that holds a list, of a deadline or of the mapping that describes one."""
    fields = lower_keys(node) if isinstance(node, Mapping) else getattr(node, "__dict__", {})
    return values if isinstance(values := fields.get(name), list | tuple) else ()


def _check_sum(name: str, shares: tuple[float, ...]) -> None:
    if abs(math.fsum(shares) - 1) > 1e-9:
        raise ValueError(f"{name} must sum to 1, got a sum of {math.fsum(shares):.12g}")


def _never_falls(hazards: Floats) -> bool:
    return bool(np.all(np.maximum.accumulate(hazards) - hazards <= 1e-12))
