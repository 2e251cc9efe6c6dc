"""Aggregates over tasks and seeds, after Agarwal et al. (2021).

Scores come as one array of seeds for each task. Every task weighs the same, however many seeds it
has, and intervals resample the seeds within each task.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dsprt_env.support.arrays import Array, Bools, Floats

RESAMPLES = 2000
_DEALS = 5000
_MOST_WEIGHTS = 2**20  # in memory at a time
# Figures this close are level. Published ones are rounded to seven digits.
_RELATIVE_TIE, _ABSOLUTE_TIE = 1e-6, 1e-12


class Bounded(NamedTuple):
    """A value with its 95% interval or its range, which is None if no task has two seeds."""

    value: float
    bounds: tuple[float, float] | None


def is_less(first: float, second: float) -> bool:
    """Whether `first` is less than `second` by more than rounding."""
    return first < second - _RELATIVE_TIE * abs(second) - _ABSOLUTE_TIE


def interquartile_mean(scores: Sequence[Floats], resamples: int = RESAMPLES) -> Bounded:
    """The mean score without the best and the worst quarter of the runs.

    With equally many seeds on each task this is rliable's, `scipy.stats.trim_mean(scores, 0.25)`:
    it drops whole runs, so of fewer than four it drops none. With `resamples` at 0 it
    has no interval, and is much quicker.
    """
    pooled = np.concatenate(scores)
    order = np.argsort(pooled)
    dropped = (len(pooled) // 4) / len(pooled)
    shortfalls, means = 1 - pooled[order], []  # averaging these keeps a mean of ones at exactly 1
    for weights in _pooled_weights(scores, resamples):
        covered = np.clip(np.cumsum(weights[:, order], axis=1), dropped, 1 - dropped)
        kept = np.diff(covered, axis=1, prepend=dropped)
        means.append(1 - kept @ shortfalls / (1 - 2 * dropped))
    return _interval(np.concatenate(means), scores)


def probability_of_improvement(ours: Sequence[Floats], theirs: Sequence[Floats]) -> Bounded:
    """The chance that a run of ours beats one of theirs on a random task. Ties count half."""
    chances = []
    for task, (first, second) in enumerate(zip(ours, theirs, strict=True)):
        left = _draws(len(first), 2 * task) / len(first)
        right = _draws(len(second), 2 * task + 1) / len(second)
        chances.append(((left @ _wins(first, second)) * right).sum(axis=1))
    return _interval(np.mean(chances, axis=0), [*ours, *theirs])


def chance_by_luck(ours: Sequence[Floats], theirs: Sequence[Floats]) -> float:
    """The two-sided p-value of the probability of improvement.

    It is how often dealing each task's runs out at random gives one as far from ½. Unlike the
    bootstrap, which is certain after two lucky seeds, this holds for any number of them.
    """
    leads = np.zeros(1 + _DEALS)
    for task, (first, second) in enumerate(zip(ours, theirs, strict=True)):
        pooled = np.concatenate([first, second])
        net_wins = (_wins(pooled, pooled) - 0.5).sum(axis=1)
        leads += _deals(len(first), len(second), task) @ net_wins / (len(first) * len(second))
    return float(np.mean(np.abs(leads) >= abs(leads[0]) - 1e-9))


def performance_profile(scores: Sequence[Floats], levels: Floats) -> tuple[Floats, Floats, Floats]:
    """The share of runs that score above each level, and the ends of its 95% band."""
    above = (np.concatenate(scores)[:, None] > levels).astype(np.float64)
    shares = np.vstack([weights @ above for weights in _pooled_weights(scores, RESAMPLES)])
    low, high = np.percentile(shares[1:], [2.5, 97.5], axis=0)
    return shares[0], low, high


def _wins(first: Floats, second: Floats) -> Floats:
    """1, ½ or 0 for each pair. A score of minus infinity loses to all but its like."""
    level = np.isclose(first[:, None], second, _RELATIVE_TIE, _ABSOLUTE_TIE)
    return np.where(level, 0.5, first[:, None] > second)


@lru_cache(maxsize=256)
def _draws(seeds: int, stream: int) -> Array:
    """How often each seed counts: once in the first row, and as in one resample in each other."""
    even = np.full(seeds, 1 / seeds)
    resampled = np.random.default_rng(stream).multinomial(seeds, even, RESAMPLES)
    return np.vstack([np.ones(seeds), resampled]).astype(np.uint8)


@lru_cache(maxsize=32)
def _deals(ours: int, theirs: int, stream: int) -> Bools:
    """Which of the pooled runs count as ours: the true ones in the first row, then at random."""
    true = np.arange(ours + theirs) < ours
    return np.vstack(
        [true, np.random.default_rng(stream).permuted(np.tile(true, (_DEALS, 1)), axis=1)]
    )


def _pooled_weights(scores: Sequence[Floats], resamples: int) -> Iterator[Floats]:
    """The weight of every run in the rows of `_draws`, a few rows at a time."""
    sizes = [len(seeds) for seeds in scores]
    draws = np.hstack([_draws(size, task)[: 1 + resamples] for task, size in enumerate(sizes)])
    for rows in np.array_split(draws, 1 + draws.size // _MOST_WEIGHTS):
        yield rows / np.repeat(sizes, sizes) / len(scores)


def _interval(estimates: Floats, scores: Sequence[Floats]) -> Bounded:
    if len(estimates) == 1 or max(map(len, scores)) == 1:
        return Bounded(float(estimates[0]), None)
    low, high = np.percentile(estimates[1:], [2.5, 97.5]).tolist()
    return Bounded(float(estimates[0]), (low, high))
