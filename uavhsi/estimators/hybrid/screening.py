"""NRBO-AL: keeping the simulations that lie near the measured samples and agree with them."""

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.estimators.hybrid.optimisers import nrbo
from uavhsi.estimators.regressors.landmarks import squared_distances

#: A screen keeps at least so many simulations, and at least this share.
_FEWEST_KEPT = 100
_LEAST_SHARE = 0.02
#: A few samples can be regressed on only so many components.
_MOST_COMPONENTS = 5
#: Two shares need only a small search.
_POPULATION = 8
_TURNS = 10


def farthest_first(x: Floats, count: int) -> list[int]:
    """The most central row, then always the row farthest from those chosen (Wu et al. 2019)."""
    chosen = [int(((x - x.mean(axis=0)) ** 2).sum(axis=1).argmin())]
    while len(chosen) < min(count, len(x)):
        nearest = squared_distances(x, x[chosen]).min(axis=1)
        nearest[chosen] = -1
        chosen.append(int(nearest.argmax()))
    return chosen


def _regression(x: Floats, y: Floats, at: Floats) -> Floats:
    centred = x - x.mean(axis=0)
    weights = np.linalg.solve(centred.T @ centred + 1e-3 * np.eye(x.shape[1]), centred.T @ y)
    return (at - x.mean(axis=0)) @ weights + y.mean()


def screened(
    simulated: Floats,
    labels: Floats,
    measured: Floats,
    y: Floats,
    chosen: list[int],
    seed: int | None,
) -> Ints:
    """The simulations to train on. Rows hold component scores; labels are in the target's units.

    One share of them is kept by distance, and of those another by agreement with a regression on
    the `chosen` samples. NRBO sets both shares, by the error on each chosen sample left out.
    """
    by_distance = np.argsort(squared_distances(simulated, measured).min(axis=1))
    components = max(1, min(_MOST_COMPONENTS, len(chosen) - 3))

    def disagreement(known: list[int]) -> Floats:
        at = simulated[by_distance, :components]
        return np.abs(_regression(measured[known, :components], y[known], at) - labels[by_distance])

    def kept(shares: Floats, gaps: Floats) -> Ints:
        near, agreeing = _LEAST_SHARE + (1 - _LEAST_SHARE) * shares
        count = max(_FEWEST_KEPT, round(near * len(gaps)))
        return by_distance[np.argsort(gaps[:count])[: max(_FEWEST_KEPT, round(agreeing * count))]]

    without = {row: disagreement([other for other in chosen if other != row]) for row in chosen}

    def cost(shares: Floats) -> float:
        subsets = {row: kept(shares, gaps) for row, gaps in without.items()}
        return sum(
            float(_regression(simulated[rows], labels[rows], measured[row]) - y[row]) ** 2
            for row, rows in subsets.items()
        )

    return np.sort(kept(nrbo(cost, 2, _POPULATION, _TURNS, seed), disagreement(chosen)))
