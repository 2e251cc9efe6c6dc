"""Several observations at once: an array with a row for each, or a list of them as they came."""

import copy
import sys
from typing import Any, TypeAlias

import numpy as np

from dsprt_env.support.arrays import Array

Seen: TypeAlias = Array | list[Any]


def stacked(seen: Seen) -> Any:
    """A new batch as a vector env would give it: an array or tensor, or a dict or tuple of them."""
    if isinstance(seen, np.ndarray):
        return seen.copy()
    if isinstance(seen[0], dict):
        return {key: stacked([row[key] for row in seen]) for key in seen[0]}
    if isinstance(seen[0], tuple):
        return tuple(stacked(list(part)) for part in zip(*seen, strict=True))
    if (torch := sys.modules.get("torch")) and isinstance(seen[0], torch.Tensor):
        return torch.stack(seen)
    return np.stack(seen)


def unstacked(batch: Any) -> Seen:
    """The rows of a vector env's batch."""
    if isinstance(batch, dict):
        return [dict(zip(batch, row, strict=True)) for row in unstacked(tuple(batch.values()))]
    if isinstance(batch, tuple):
        return list(zip(*map(unstacked, batch), strict=True))
    return batch if isinstance(batch, np.ndarray) else list(batch)


def copied(row: Any) -> Any:
    """Policies and wrappers may change what they are handed."""
    return row.copy() if isinstance(row, np.ndarray) else copy.deepcopy(row)


def are_equal(first: Any, second: Any) -> bool:
    """Whether two observations are the same, but for float32's rounding."""
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(are_equal(first[k], second[k]) for k in first)
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(are_equal, first, second))
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape or first.dtype.kind != "f":
        return np.array_equal(first, second)
    return bool((np.abs(first - second) <= 2e-7 * np.abs(first)).all())
