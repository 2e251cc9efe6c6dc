"""Thresholds that fall with time: four numbers, tuned by a search on the exact loss."""

import itertools
import math
from dataclasses import astuple, dataclass

import numpy as np

from dsprt_baselines.policies.forms import BeliefPolicy, wait_or_choose
from dsprt_baselines.rules.lattice import Lattice
from dsprt_env import Problem
from dsprt_env.model.formulas import belief_of
from dsprt_env.support.arrays import Array, Floats, Ints
from dsprt_env.support.progress import progress_bar

_POPULATION = 12  # for each of the four numbers
_GENERATIONS = 100


@dataclass(frozen=True)
class Collapse:
    """Wait while −below·s < log-odds < above·s, with s = (1 − t/end)^power, until t = end."""

    above: float
    below: float
    end: float
    power: float


class CollapsingRule(BeliefPolicy):
    has_no_memory = True

    def __init__(self, collapse: Collapse) -> None:
        super().__init__(self._act, "collapsing")
        self.collapse = collapse

    def _act(self, time: Ints, belief: Floats) -> Ints:
        above, below, end, power = astuple(self.collapse)
        size = _scales(np.minimum(time, end), end, power)
        inside = (belief_of(-below * size) < belief) & (belief < belief_of(above * size))
        return wait_or_choose(inside & (time < end), belief)

    def __repr__(self) -> str:
        above, below, end, power = astuple(self.collapse)
        return (
            f"<{self.name}: wait while {-below:.3f}·s < log-odds < {above:.3f}·s, "
            f"s = (1 − t/{end:.1f})^{power:.3f}>"
        )


def tune_collapse(problem: Problem, rival: Collapse) -> Collapse:
    """Differential evolution from a fixed seed. It starts from `rival`, so it does no worse."""
    from scipy.optimize import differential_evolution

    lattice = Lattice(problem)
    times = np.arange(lattice.horizon, dtype=np.float64)
    widest = 1.5 * max(-math.log(problem.time_cost), rival.above, rival.below, 1)
    last = max(4 * lattice.horizon, rival.end)

    def settings(points: Floats) -> list[list[float]]:  # the search is over log(end) and √power
        above, below, log_end, root = points
        return list(np.column_stack([above, below, np.exp(log_end), root**2]).tolist())

    def loss(above: float, below: float, end: float, power: float) -> float:
        scales = _scales(times[: math.ceil(end)], end, power)
        return lattice.least_loss(scales, (-below, above), (-below, above), len(scales))

    def losses(points: Floats) -> Floats:
        show(next(generations) / _GENERATIONS)
        return np.array([loss(*each) for each in settings(points)])

    generations = itertools.count()
    with progress_bar("tuning the collapsing rule") as show:
        found = differential_evolution(
            losses,
            [(0, widest), (0, widest), (-1, math.log(last) + 0.1), (0, 2)],
            x0=[rival.above, rival.below, math.log(max(rival.end, 0.5)), rival.power**0.5],
            strategy="randtobest1bin",
            popsize=_POPULATION,
            maxiter=_GENERATIONS,
            recombination=0.9,
            tol=0,
            atol=1e-9,
            seed=0,
            polish=False,
            vectorized=True,
            updating="deferred",
        )
    return Collapse(*settings(found.x[:, None])[0])


def _scales(time: Array, end: float, power: float) -> Floats:
    """The factor s on both thresholds, at times before `end`."""
    return np.asarray((1 - time / end) ** power)
