"""A mean reward from an index that is a sum of curves, each along one direction in the inputs.

It starts from a linear trend. Corrections are added one at a time, best first, while one is clearly
more than noise. So an input that does not matter is left out altogether, and the rewards sampled at
all of its values are pooled.
"""

import itertools
from typing import NamedTuple

import numpy as np

from dsprt_agents.estimation.likelihood import LEAST_GAIN, RewardLikelihood, Score
from dsprt_agents.estimation.tally import Cells, totals
from dsprt_agents.estimation.terms import BINS, Smooth, Stepped, Term
from dsprt_agents.estimation.trend import fit_trend
from dsprt_env.support.arrays import Floats

_MOST_CORRECTIONS = 8
_MOST_STEPS = 10  # of Newton's method, for one correction
_LONGEST_STEP = 1.5  # in the index


class Fit(NamedTuple):
    """least + span × Φ(level + each direction's curve at the observation's place along it)."""

    least: float
    span: float
    level: float
    directions: Floats  # a place, in bins, is the observation's product with a row, plus its offset
    offsets: Floats
    curves: Floats
    lowest: Floats  # the range of each input over which rewards were sampled
    highest: Floats


class _Direction:
    """The cells as seen along one direction, and the curve that is fitted there."""

    def __init__(self, weights: Floats, cells: Cells) -> None:
        along = weights @ cells.centres
        per_unit = (BINS - 1) / np.ptp(along)
        self.weights, self.offset = weights * per_unit, -along.min() * per_unit
        self.bins = np.rint((along - along.min()) * per_unit).astype(np.int64)
        self.curve = np.zeros(BINS)
        self.is_mix = np.count_nonzero(weights) > 1
        self._occupied = occupied = np.flatnonzero(np.bincount(self.bins))
        self.shapes: list[Smooth | Stepped] = [Smooth(occupied, 4)]
        if not self.is_mix:
            self.shapes += [Smooth(occupied, 12), Stepped(occupied, 1), Stepped(occupied, 32)]

    def fit(self, shape: Smooth | Stepped, score: Score, so_far: Floats | float = 0.0) -> Term:
        """One Newton step, for a correction that has the values `so_far` in the cells."""
        pulls = score.slopes + score.curvatures * so_far
        binned = (totals(self.bins, each)[self._occupied] for each in (score.curvatures, pulls))
        return shape.fit(*(each / score.dispersion for each in binned))


def fit_rewards(cells: Cells, least: float, greatest: float) -> Fit:
    """The regression of the rewards in `cells`, which lie in that range, on their observations."""
    level, directions = 0.0, []
    if greatest - least > 1e-6 * abs(greatest):
        likelihood = RewardLikelihood(cells, least, greatest)
        intercept, slopes = fit_trend(cells, likelihood)
        index = intercept + slopes @ cells.centres
        level, directions = intercept, [_Direction(each, cells) for each in _directions(cells)]
        if slopes.any():
            level, trend = 0.0, _Direction(slopes, cells)
            trend.curve += np.linspace(index.min(), index.max(), BINS)
            others = [each for each in directions if each.is_mix or not each.weights @ slopes]
            directions = [trend, *(directions if trend.is_mix else others)]
        for _ in range(_MOST_CORRECTIONS):
            if (correction := _best_correction(directions, likelihood, index)) is None:
                break
            direction, values = correction
            direction.curve += values
            index = index + values[direction.bins]
    used = [direction for direction in directions if direction.curve.any()]
    return Fit(
        least=float(least),
        span=float(greatest - least),
        level=float(level),
        directions=np.reshape([each.weights for each in used], (len(used), len(cells.centres))),
        offsets=np.array([each.offset for each in used]),
        curves=np.reshape([each.curve for each in used], (len(used), BINS)),
        lowest=cells.centres.min(axis=1),
        highest=cells.centres.max(axis=1),
    )


def _best_correction(
    directions: list[_Direction], likelihood: RewardLikelihood, index: Floats
) -> tuple[_Direction, Floats] | None:
    """The most promising correction, fitted in full, if it gains clearly more than it costs."""
    before = likelihood(index)
    promise = {
        (direction, shape): direction.fit(shape, before).evidence - direction.is_mix * LEAST_GAIN
        for direction in directions
        for shape in direction.shapes
    }
    if max(promise.values(), default=0) < LEAST_GAIN:
        return None
    direction, shape = max(promise, key=promise.__getitem__)
    values, score = np.zeros(BINS), before
    for _ in range(_MOST_STEPS):
        term = direction.fit(shape, score, values[direction.bins])
        step = term.values - values
        length = np.abs(step[direction.bins]).max()
        values += step * _LONGEST_STEP / max(length, _LONGEST_STEP)
        after = likelihood(index + values[direction.bins])
        score = after._replace(dispersion=before.dispersion)
        if length < 0.05:
            break
    gain = (score.value - before.value) / before.dispersion
    return (direction, values) if gain - term.price > LEAST_GAIN else None


def _directions(cells: Cells) -> list[Floats]:
    """Each input that varies, and the sum and the difference of each pair.

    Curves along a sum and a difference can make a product, as 4xy = (x + y)² − (x − y)².
    """
    _, spread = cells.mean_and_spread()
    single = np.diag(1 / spread[:, 0])
    pairs = [a + sign * b for a, b in itertools.combinations(single, 2) for sign in (1, -1)]
    varies = np.ptp(cells.centres, axis=1) > 1e-6 * spread[:, 0]
    usable = [weights for weights in (*single, *pairs) if varies[weights != 0].all()]
    return [weights for weights in usable if np.ptp(weights @ cells.centres) > 1e-6]
