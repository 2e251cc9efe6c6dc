"""Noticing that code draws random numbers, however seldom they change its answer."""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dsprt_baselines.policies.holdings import holdings_of


class ChanceWatch:
    """Watches Python's, NumPy's and torch's global generators, and any that `suspects` hold."""

    def __init__(self, *suspects: object) -> None:
        self._generators = list(_generators_near(suspects))
        self.start_again()

    def start_again(self) -> None:
        self._before = self._states()

    def drew(self) -> bool:
        """Whether any of them has moved since the watch began."""
        return any(before != now for before, now in zip(self._before, self._states(), strict=False))

    def _states(self) -> list[Any]:
        # Torch's is last: it may be imported, and so appear, while we watch.
        return [_state_of(each) for each in (*self._generators, *_global_generators())]


@contextmanager
def global_generators_kept(seed: int | None = None) -> Iterator[None]:
    """Hand the global generators back as they were. Meanwhile they start from `seed`, if given."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    torch = sys.modules.get("torch")
    torch_state = torch and torch.get_rng_state()
    try:
        if seed is not None:
            own_seed = int(np.random.SeedSequence([seed, 2]).generate_state(1)[0])
            random.seed(own_seed)
            np.random.seed(own_seed + 1 & 0xFFFFFFFF)  # noqa: NPY002
            if torch:
                torch.default_generator.manual_seed(own_seed + 2)
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
        if torch:
            torch.set_rng_state(torch_state)


def _global_generators() -> list[Any]:
    torch = sys.modules.get("torch")
    return [random, np.random, *([torch.default_generator] if torch else [])]


def _state_of(generator: Any) -> object:
    if isinstance(generator, random.SystemRandom):
        return object()  # it has no state to watch, so assume that it drew
    if generator is random or isinstance(generator, random.Random):
        return generator.getstate()
    if generator is np.random or isinstance(generator, np.random.RandomState):
        return _comparable(generator.get_state(legacy=False))
    if isinstance(generator, np.random.Generator):
        return _comparable(generator.bit_generator.state)
    return generator.get_state().numpy().tobytes()


def _comparable(state: Any) -> object:
    if isinstance(state, dict):
        return [_comparable(value) for value in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state


def _generators_near(suspects: Iterable[object]) -> Iterator[Any]:
    kinds: tuple[type, ...] = random.Random, np.random.RandomState, np.random.Generator
    if torch := sys.modules.get("torch"):
        kinds += (torch.Generator,)
    return (each for each in holdings_of(*suspects) if issubclass(type(each), kinds))
