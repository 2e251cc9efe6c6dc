"""The thresholds of a memoryless policy, found by asking it between the beliefs of the lattice.

What episodes meet decides the region's shape. An island of waiting that none reaches is left out,
and a hole that none falls into is filled. The probes then place the edges exactly.
"""

from typing import NamedTuple

import numpy as np

from dsprt_baselines.policies.forms import StatePolicy, States
from dsprt_baselines.scoring.threshold_fit import fit_thresholds
from dsprt_baselines.scoring.thresholds import Thresholds, runs_of_waiting, sampled_times
from dsprt_baselines.scoring.visits import Visits
from dsprt_env import Problem
from dsprt_env.engine.dynamics import MAX_LOG_ODDS
from dsprt_env.model.formulas import belief_of
from dsprt_env.model.problem import DECISIVE_SAMPLE
from dsprt_env.support.arrays import Bools, Floats, Ints

_MET = 1e-5  # a state counts as met if this share of the episodes still running come to it
_PROBES = 97
_BISECTIONS = 28
_AS_IF_EPISODES = 100_000  # when thresholds are fitted to exact chances


class _Points(NamedTuple):
    """Probes and met states together, in order of time and then of belief."""

    time: Ints
    log_odds: Floats
    waits: Bools
    met: Bools  # a state that episodes come to, and not a probe


class _NothingBetweenStatesError(Exception):
    """The policy has no meaningful answer between the states that episodes reach."""


def scan_thresholds(policy: StatePolicy, problem: Problem, visits: Visits) -> Thresholds:
    """A stochastic policy counts as waiting where it is more likely to than not.

    One that does not read its belief, or is only a table of the states that it has met, gets
    thresholds fitted to its stops instead.
    """
    times = sampled_times(problem, visits.common_steps)
    try:
        prober = _Prober(policy, problem)
        points = prober.points(visits, times)
        first, last = _stretches(points, visits.reach_by_time)
        low, high = prober.edge(points, first, -1), prober.edge(points, last, +1)
    except _NothingBetweenStatesError:
        return fit_thresholds(problem, visits, _AS_IF_EPISODES, exact=True)
    time = points.time[first]  # of each stretch
    stretches = np.bincount(time, minlength=visits.common_steps)
    alone = stretches[time] == 1
    lower, upper = np.tile(np.where(stretches == 0, 0.5, np.nan), (2, 1))
    lower[time[alone]], upper[time[alone]] = low[alone], high[alone]
    rows = np.column_stack([time, np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=1)])
    stops_low, stops_high = visits.stops_by_time(visits.common_steps)
    return Thresholds(
        problem=problem,
        time=times,
        lower=lower[times],
        upper=upper[times],
        shape=np.array(["empty", "interval", "split"])[np.minimum(stretches[times], 2)],
        reach=visits.reach_by_time[times],
        stops_low=stops_low[times],
        stops_high=stops_high[times],
        split_stretches=rows[~alone],
    )


def _stretches(points: _Points, reach_by_time: Floats) -> tuple[Ints, Ints]:
    """The first and the last point of each stretch of waiting.

    A stretch is a run of waiting points that episodes meet, or several such runs with only unmet
    stops between them.
    """
    first, last = runs_of_waiting(points.time, points.waits)
    met_waits = np.flatnonzero(points.waits & points.met)
    run = np.searchsorted(last, met_waits)
    is_border = (points.met & ~points.waits) | (np.diff(points.time, prepend=-1) != 0)
    stretch = np.cumsum(is_border)[met_waits]
    # A policy that mostly stops between neighbouring states where it waits is a table of those.
    neighbours = reach_by_time[points.time[met_waits[1:]]] * (np.diff(stretch) == 0)
    if neighbours @ (np.diff(run) > 0) > neighbours.sum() / 2:
        raise _NothingBetweenStatesError
    changes = np.flatnonzero(np.diff(stretch, prepend=-1, append=-1))
    first_runs, last_runs = run[changes[:-1]], run[changes[1:] - 1]
    # Where every episode stops, a narrow region around ½ can still lie between their beliefs.
    centres = np.flatnonzero(points.waits & (points.log_odds == 0))
    unmet_centres = centres[~np.isin(points.time[centres], points.time[met_waits])]
    narrow = np.unique(np.searchsorted(last, unmet_centres))
    return first[np.sort(np.r_[first_runs, narrow])], last[np.sort(np.r_[last_runs, narrow])]


class _Prober:
    """Asks a policy about any belief, by way of a fractional number of ones."""

    def __init__(self, policy: StatePolicy, problem: Problem) -> None:
        self._policy, self._problem = policy, problem
        start, *per_sample = problem.evidence
        per_sample += policy.believed.evidence[1:]
        has_certainty = abs(start) > 1e3 or max(map(abs, per_sample)) >= DECISIVE_SAMPLE
        if policy.mode == "sample" or has_certainty:
            raise _NothingBetweenStatesError

    def points(self, visits: Visits, time: Ints) -> _Points:
        """The probes and the met states at these times."""
        probes = self._probes(time)
        probe_times = np.repeat(time, probes.shape[1])
        met = np.flatnonzero(np.isin(visits.time, time, kind="table"))
        met = met[visits.reach[met] > _MET * visits.reach_by_time[visits.time[met]]]
        met_odds = self._problem.log_odds(visits.time[met], visits.ones[met])
        probe_waits = self._waits(probe_times, probes.ravel())
        points = _Points(
            time=np.append(probe_times, visits.time[met]),
            log_odds=np.append(probes, met_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)),
            waits=np.append(probe_waits, visits.probabilities[met, 0] > 0.5),
            met=np.arange(probes.size + len(met)) >= probes.size,
        )
        order = np.lexsort((points.log_odds, points.time))
        return _Points._make(column[order] for column in points)

    def _probes(self, time: Ints) -> Floats:
        """A row of log-odds for each time: an even grid, and the two extremes."""
        problem = self._problem
        limit = np.full((2, len(time)), [[-MAX_LOG_ODDS], [MAX_LOG_ODDS]])
        if self._policy.mode == "counts":  # counts cannot be negative
            limit = np.sort(
                [problem.log_odds(time, 0 * time), problem.log_odds(time, time)], axis=0
            )
        # Beyond log(1/c) a single step costs more than a wrong choice is expected to.
        span = max(-np.log(problem.time_cost), 3.0, abs(problem.evidence[0]) + 1)
        levels = span * np.arange(-(_PROBES // 2), _PROBES // 2 + 1) / (_PROBES // 2)
        row: Floats = np.r_[-np.inf, levels, np.inf]
        return np.asarray(row.clip(limit[0, :, None], limit[1, :, None]))

    def edge(self, points: _Points, inner: Ints, outwards: int) -> Floats:
        """The belief at which waiting ends, between each `inner` point and the next one out."""
        outer = (inner + outwards) % len(points.time)
        time, inside, outside = points.time[inner], points.log_odds[inner], points.log_odds[outer]
        bounded = (points.time[outer] == time) & (outer == inner + outwards)
        time, inside, outside = time[bounded], inside[bounded], outside[bounded]
        for _ in range(_BISECTIONS if bounded.any() else 0):
            middle = (inside + outside) / 2
            still = self._waits(time, middle)
            inside, outside = np.where(still, middle, inside), np.where(still, outside, middle)
        beyond = np.nan if self._policy.mode == "counts" else float(outwards > 0)
        edges = np.full(len(inner), beyond)
        edges[bounded] = belief_of((inside + outside) / 2)
        return edges

    def _waits(self, time: Ints, log_odds: Floats) -> Bools:
        start, per_one, per_zero = self._problem.evidence
        ones = (log_odds - start - time * per_zero) / (per_one - per_zero)
        try:
            chances = self._policy.probabilities(States(time, ones, np.zeros_like(time)))
        except Exception:  # a table of the states that it has met, say
            raise _NothingBetweenStatesError from None
        return np.asarray(chances[:, 0] > 0.5)
