"""The first term of the regression: an index that is linear in the inputs that matter."""

import numpy as np
from scipy.special import ndtri

from dsprt_agents.estimation.likelihood import LEAST_GAIN, RewardLikelihood, Score
from dsprt_agents.estimation.tally import Cells
from dsprt_env.support.arrays import Floats

_RIDGE = 1e-4  # on standardised slopes, which would grow without end at a cliff
_MOST_STEPS = 25


def fit_trend(cells: Cells, likelihood: RewardLikelihood) -> tuple[float, Floats]:
    """The intercept and each input's slope. Inputs enter one at a time, while one clearly helps."""
    mean, spread = cells.mean_and_spread()
    inputs = np.vstack([np.ones(len(cells.counts)), (cells.centres - mean) / spread])
    used = [0]
    score, weights = _newton(inputs[used], likelihood, np.array([ndtri(likelihood.share)]))
    while unused := [row for row in range(len(inputs)) if row not in used]:
        start = np.append(weights, 0)
        fits = {row: _newton(inputs[[*used, row]], likelihood, start) for row in unused}
        best = max(fits, key=lambda row: fits[row][0].value)
        if fits[best][0].value - score.value < LEAST_GAIN * score.dispersion:
            break
        used.append(best)
        score, weights = fits[best]
    slopes = np.zeros(len(inputs))
    slopes[used] = weights
    slopes = slopes[1:] / spread[:, 0]
    return weights[0] - slopes @ mean[:, 0], slopes


def _newton(inputs: Floats, likelihood: RewardLikelihood, weights: Floats) -> tuple[Score, Floats]:
    """The likeliest weights of the rows of `inputs`, starting from these."""
    score = likelihood(weights @ inputs)
    for _ in range(_MOST_STEPS):
        gradient = inputs @ score.slopes - _RIDGE * weights
        hessian = (inputs * score.curvatures) @ inputs.T + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-2 * score.dispersion:
            break
        for _ in range(8):  # a step that goes too far is halved
            if (after := likelihood((weights + step) @ inputs)).value >= score.value:
                break
            step /= 2
        else:
            break
        score, weights = after, weights + step
    return score, weights
