"""Smooth thresholds, with a band, fitted to where episodes waited and stopped.

Beliefs come in steps, so at any one time the stops only show that a threshold lies between two of
them. But the steps fall elsewhere at the next time, and a threshold moves smoothly. So each side's
threshold, in log-odds, is given a Gaussian-process prior. The chance of stopping rises logistically
across it, with a few lapses. Expectation propagation (Minka, 2001) finds the posterior, and the
noise and the smoothness are those that make the stops likeliest.

The line is a mixture, weighed by the evidence, of that fit and of one that starts from the optimal
threshold's shape. So a policy whose every stop agrees with the optimum is drawn close to it, and
not wherever else the steps would allow. The band is that of the first fit, which assumes no shape.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from dsprt_baselines.optimum.oracle import solve
from dsprt_baselines.scoring.thresholds import Thresholds, runs_of_waiting
from dsprt_baselines.scoring.visits import Visits
from dsprt_env import Problem
from dsprt_env.model.formulas import belief_of
from dsprt_env.support.arrays import Bools, Floats, Ints

_MOST_KNOTS = 64  # the times at which the curve is fitted; steps in between are pooled
_LEVELS = 128  # of log-odds, from ½ to the strongest belief that matters
_STRONGEST = 12.0
_NOISES = 0.1, 1, 2, 4, 8, 16, 32  # in levels
_LAPSES = 1e-7, 0.003, 0.03  # chances of doing the opposite, however far from the threshold
_TIME_SCALES = 2.0, 0.8, 0.3, 0.1  # over which a threshold can turn, in spans of time
_QUICKEST_TURN = 5.5  # steps; a quicker curve would only trace the lattice's own zigzag
_SHAPED_ODDS = 0.25  # the prior odds that a threshold is the optimal one, a little distorted
_STRETCH, _BEND = 0.1, 0.02  # as shares of that threshold, and of all the levels
_ROUNDS = 14  # of expectation propagation
_MANY_WAITS = 200  # with no stop at all, they still show that the threshold lies beyond them
_SURE = 20  # visits to a state, from which a sample shows what is done there


class _Prior(NamedTuple):
    """Of a threshold's distance from ½, in levels."""

    mean: Floats  # at each time
    stretch: float  # the spread of a factor on that mean
    bend: float  # the spread of a smooth curve added to it
    scale: float  # the time over which that curve can turn


class _Side(NamedTuple):
    """One threshold's distance from ½ in log-odds at each time, and the edges of its band."""

    line: Floats
    inner: Floats
    outer: Floats


class _Posterior(NamedTuple):
    evidence: float
    mean: Floats  # of the threshold's distance from ½ in levels, at each time
    spread: Floats


def fit_thresholds(
    problem: Problem, visits: Visits, episodes: int, exact: bool = False
) -> Thresholds:
    """Thresholds from the `visits` of so many episodes, or from `exact` chances weighed as such."""
    steps = visits.common_steps
    time, odds = visits.time, problem.log_odds(visits.time, visits.ones)
    visited = episodes * visits.reach * (time < steps)
    waits = visited * visits.probabilities[:, 0]
    stops = visited - waits
    cut_off = _ends_in_cut_off(problem, time, waits, stops, steps)
    fitted = (visited > 0.01) & ~(cut_off & (time == steps - 1))
    below, above = (
        _fit_side(time[own], np.abs(odds[own]), waits[own], stops[own], optimal)
        for own, optimal in zip(
            (fitted & (odds <= 0), fitted & (odds >= 0)),
            _optimal_distances(problem, steps),
            strict=True,
        )
    )
    # Each has three rows: the threshold, and the low and the high edge of its band.
    lower = belief_of(-np.array([below.line, below.outer, below.inner]))
    upper = belief_of(np.array([above.line, above.inner, above.outer]))
    if cut_off:
        lower[:, -1] = upper[:, -1] = 0.5
    shape = np.where(np.isnan(lower[0]) & np.isnan(upper[0]), "unknown", "interval")
    shape[lower[0] == upper[0]] = "empty"
    decided = visited > (1 if exact else _SURE)
    if not exact:  # a share near ½ could fall either way by chance
        decided &= np.abs(waits - stops) > 4 * np.sqrt(visited)
    split = _split_stretches(time[decided], odds[decided], (waits > stops)[decided])
    at = split[:, 0].astype(np.int64)
    shape[at], lower[:, at], upper[:, at] = "split", np.nan, np.nan
    stops_low, stops_high = visits.stops_by_time(steps)
    return Thresholds(
        problem=problem,
        time=np.arange(steps),
        lower=lower[0],
        upper=upper[0],
        shape=shape,
        reach=visits.reach_by_time[:steps],
        stops_low=stops_low,
        stops_high=stops_high,
        split_stretches=split,
        lower_band=lower[1:],
        upper_band=upper[1:],
    )


def _ends_in_cut_off(
    problem: Problem, time: Ints, waits: Floats, stops: Floats, steps: int
) -> bool:
    """Whether a wide region closes all at once at the last time. No smooth curve could do that."""
    last, oracle = time == steps - 1, solve(problem)
    if waits[last].any():
        return False
    if steps == 1 and oracle.loss < oracle.loss_at_once:  # it chooses at once, and should not
        return True
    waiting_states_just_before = np.count_nonzero((time >= steps - 3) & (waits > stops))
    return bool(waiting_states_just_before >= 5 and stops[last].sum() >= 5)


def _optimal_distances(problem: Problem, steps: int) -> list[Floats]:
    """How far the optimal lower and upper thresholds are from ½ at each time, in log-odds."""
    oracle = solve(problem)
    evenly = np.linspace(0, steps - 1, min(_MOST_KNOTS, oracle.affordable_times))
    some = np.unique(evenly.round().astype(np.int64))
    lower, upper = oracle.thresholds(some)
    doubts = np.clip([lower, 1 - upper], 1e-9, 0.5)
    return [np.interp(np.arange(steps), some, np.log((1 - each) / each)) for each in doubts]


def _fit_side(time: Ints, distance: Floats, waits: Floats, stops: Floats, optimal: Floats) -> _Side:
    """From the waits and stops at states with these times and distances from ½."""
    steps = len(optimal)
    if not waits.any() or (stops.sum() < 0.5 and waits.sum() < _MANY_WAITS):
        return _Side(*np.full((3, steps), np.nan))
    level = min(1.25 * distance.max() + 0.1, _STRONGEST) / _LEVELS
    width = math.ceil(steps / _MOST_KNOTS)
    knots = np.arange(0, steps, width, dtype=np.float64) + (width - 1) / 2
    counts = np.zeros((2, len(knots), _LEVELS + 1))
    cells = time // width, np.rint(np.minimum(distance / level, _LEVELS)).astype(np.int64)
    np.add.at(counts[0], cells, waits)
    np.add.at(counts[1], cells, stops)
    candidates = np.arange(-_LEVELS // 4, 3 * _LEVELS // 2, dtype=np.float64) + 0.5
    likelihoods = (
        _log_likelihoods(counts, candidates, *noise)
        for noise in itertools.product(_NOISES, _LAPSES)
    )
    likeliest = max(likelihoods, key=lambda logs: np.logaddexp.reduce(logs, axis=1).sum())
    flat = np.full(steps, _LEVELS / 2)
    priors = [
        _Prior(flat, stretch=0, bend=_LEVELS, scale=max(scale * steps, _QUICKEST_TURN))
        for scale in _TIME_SCALES
    ]
    priors.append(_Prior(optimal / level, _STRETCH, bend=_BEND * _LEVELS, scale=steps / 2))
    *free, shaped = (_posterior(likeliest, candidates, knots, prior) for prior in priors)
    best = max(free, key=lambda posterior: posterior.evidence)
    share = belief_of(shaped.evidence - best.evidence + np.log(_SHAPED_ODDS))
    line = share * shaped.mean + (1 - share) * best.mean
    low, high = best.mean - 1.96 * best.spread, best.mean + 1.96 * best.spread
    return _Side(*level * np.maximum([line, np.minimum(low, line), np.maximum(high, line)], 0))


def _log_likelihoods(counts: Floats, candidates: Floats, noise: float, lapse: float) -> Floats:
    """Of the waits and stops at each knot, for each candidate threshold."""
    beyond = np.arange(_LEVELS + 1)[:, None] - candidates
    stopping = lapse + (1 - 2 * lapse) * belief_of(np.clip(beyond / noise, -40, 40))
    return np.asarray(counts[0] @ np.log1p(-stopping) + counts[1] @ np.log(stopping))


def _posterior(logs: Floats, candidates: Floats, knots: Floats, prior: _Prior) -> _Posterior:
    times = np.arange(len(prior.mean), dtype=np.float64)
    at_knots = np.interp(knots, times, prior.mean)

    def covariance(when: Floats, mean: Floats) -> Floats:  # with the knots; Matérn's 5/2
        gap = np.sqrt(5) * np.abs(when[:, None] - knots) / prior.scale
        bending = prior.bend**2 * (1 + gap + gap**2 / 3) * np.exp(-gap)
        return np.asarray(bending + prior.stretch**2 * np.outer(mean, at_knots))

    values = candidates - at_knots[:, None]
    among_knots = covariance(knots, at_knots) + np.eye(len(knots))  # a level is the finest resolved
    # Each knot's likelihood is replaced by a Gaussian with this precision, and mean × precision.
    precision, shift = np.full(len(knots), 1e-7), np.zeros(len(knots))
    for _ in range(_ROUNDS):
        inverse = np.linalg.inv(among_knots + np.diag(1 / precision))
        pull = inverse @ (shift / precision)
        # What all the other knots say about each one.
        others_mean = shift / precision - pull / inverse.diagonal()
        others_variance = np.maximum(1 / inverse.diagonal() - 1 / precision, 1)
        joint = logs - (values - others_mean[:, None]) ** 2 / (2 * others_variance[:, None])
        weights = np.exp(joint - joint.max(axis=1, keepdims=True))
        total = weights.sum(axis=1)
        mean = (weights * values).sum(axis=1) / total
        spread = (weights * values**2).sum(axis=1) / total - mean**2 + 1 / 12
        evidence = (np.log(total) + joint.max(axis=1) - np.log(others_variance) / 2).sum()
        evidence += (pull**2 / inverse.diagonal() - np.log(inverse.diagonal())).sum() / 2
        evidence += (np.linalg.slogdet(inverse)[1] - pull @ (shift / precision)) / 2
        wanted = np.maximum(1 / spread - 1 / others_variance, 1e-7)
        wanted_shift = mean * (wanted + 1 / others_variance) - others_mean / others_variance
        precision, shift = (precision + wanted) / 2, (shift + wanted_shift) / 2
    across = covariance(times, prior.mean)
    variance = prior.bend**2 + (prior.stretch * prior.mean) ** 2
    remaining = variance + 1 - ((across @ inverse) * across).sum(axis=1)
    return _Posterior(
        float(evidence), prior.mean + across @ pull, np.sqrt(np.maximum(remaining, 1))
    )


def _split_stretches(time: Ints, log_odds: Floats, waits: Bools) -> Floats:
    """The stretches of waiting at times that have several. Each ends midway to the next stop."""
    order = np.lexsort((log_odds, time))
    time, log_odds, waits = time[order], log_odds[order], waits[order]
    first, last = runs_of_waiting(time, waits)
    # Entry i is the border between states i − 1 and i. It is NaN where their times differ.
    midway = np.where(np.diff(time) == 0, (log_odds[:-1] + log_odds[1:]) / 2, np.nan)
    borders = np.r_[np.nan, midway, np.nan]
    low, high = np.fmin(borders[first], log_odds[first]), np.fmax(borders[last + 1], log_odds[last])
    rows = np.column_stack([time[first], belief_of(low), belief_of(high)])
    return np.asarray(rows[np.bincount(time[first])[time[first]] > 1])
