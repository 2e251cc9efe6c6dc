"""How well an index explains rewards whose mean is least + (greatest − least) × Φ(index).

A mean reward cannot leave the range of the rewards, and near either end it has little noise. This
probit model knows both, so it levels off as it should on few samples, and it sees a rare penalty
for what it is. Far from the ends it is ordinary least squares.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from dsprt_agents.estimation.tally import Cells
from dsprt_env.support.arrays import Floats

LEAST_GAIN = 4.5  # of log-likelihood, for a term to count: chance gives it about once in 400 times


class Score(NamedTuple):
    """A log-likelihood, and its slope and (negated) curvature in each cell's index."""

    value: float
    slopes: Floats
    curvatures: Floats
    dispersion: float  # the noise, as a share of what rewards of only the two extremes would have


class RewardLikelihood:
    def __init__(self, cells: Cells, least: float, greatest: float) -> None:
        span = greatest - least
        # Each reward counts as a share of a high one and the rest of a low one.
        self._highs = ((cells.sums - least * cells.counts) / span).clip(0, cells.counts)
        self._lows = cells.counts - self._highs
        squares = (cells.squares - least * (2 * cells.sums - least * cells.counts)) / span**2
        self._between = float((self._highs - squares).sum())  # 0 if every reward is an extreme
        self.share = float(self._highs.sum() / cells.counts.sum())

    def __call__(self, index: Floats) -> Score:
        highs, lows = self._highs, self._lows
        log_high, log_low = log_ndtr(index), log_ndtr(-index)
        log_density = -(index**2 + np.log(2 * np.pi)) / 2
        up, down = np.exp(log_density - log_high), np.exp(log_density - log_low)
        as_extremes = highs @ np.exp(2 * log_low) + lows @ np.exp(2 * log_high)
        return Score(
            value=highs @ log_high + lows @ log_low,
            slopes=highs * up - lows * down,
            curvatures=highs * up * (up + index) + lows * down * (down - index),
            dispersion=max(1 - self._between / (as_extremes + 1e-300), 1e-6),
        )
