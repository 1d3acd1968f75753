"""A Gaussian process that learns how much each region of the spectrum matters."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.distances import Kernels
from uavhsi.estimators.regressors.kernel_machines import squared_distances
from uavhsi.estimators.regressors.lowering import kernel_head

#: The variance of a region's log weight around the mean of them all, before any data is seen.
_PRIOR_VARIANCE = 4.0
_ITERATIONS, _MOST_ROWS = 20, 400


class Process(NamedTuple):
    #: What each feature is multiplied by.
    gains: Floats
    head: Kernels
    #: Each row's prediction with its whole group left out.
    held_out: Floats


def fit_process(x: Floats, y: Floats, groups: Ints, regions: int) -> Process:
    """A Matérn kernel on centred `x`, whose weights and noise maximise the marginal likelihood.

    Rows of one group share a noise term of their own, so repeats do not pass for signal.
    """
    parts = np.array_split(np.arange(x.shape[1]), min(regions, x.shape[1]))
    sizes = np.array([np.sum(x[:, part] ** 2) / len(x) or 1.0 for part in parts])
    some = np.argsort(
        np.random.default_rng(0).permutation(groups.max() + 1)[groups], kind="stable"
    )[:_MOST_ROWS]
    squares = np.array(
        [
            squared_distances(x[some][:, part], x[some][:, part]) / size
            for part, size in zip(parts, sizes)
        ]
    )
    start = np.r_[np.full(len(parts), -3.5 - np.log(len(parts))), -5, -7]
    bounds = [(-14, 1)] * len(parts) + [(-15, 2), (-20, 2)]
    given = (squares, y[some] - y.mean(), 1.0 * np.equal.outer(groups[some], groups[some]))
    found = (
        np.exp(
            minimize(
                _cost,
                start,
                given,
                "L-BFGS-B",
                jac=True,
                bounds=bounds,
                options={"maxiter": _ITERATIONS},
            ).x
        )
        if np.ptp(y[some])
        else np.exp(start)
    )
    gains = np.repeat(np.sqrt(found[:-2] / sizes), list(map(len, parts)))
    placed = x * gains
    inverse = _inverse(
        squared_distances(placed, placed), found[-2], found[-1] * np.equal.outer(groups, groups)
    )[0]
    head = kernel_head(placed, inverse @ (y - y.mean()), 1.0, y.mean(), matern=True, share=0.05)
    return Process(gains, head, y - group_errors(inverse, y - y.mean(), groups))


def group_errors(inverse: Floats, y: Floats, groups: Ints) -> Floats:
    """Each row's error with its whole group left out, from the inverse of the covariance."""
    weights, errors = inverse @ y, np.empty(len(y))
    order, counts = np.argsort(groups, kind="stable"), np.bincount(groups)
    for count in np.unique(counts[groups]):  # groups of one size are solved together
        rows = order[counts[groups[order]] == count].reshape(-1, count)
        errors[rows] = np.linalg.solve(
            inverse[rows[:, :, None], rows[:, None]], weights[rows, None]
        )[..., 0]
    return errors


def _inverse(squares: Floats, noise: float, shared: Floats) -> tuple[Floats, float, Floats]:
    """The inverse of the covariance, half its log determinant, and exp(−d)."""
    d = np.sqrt(squares)
    decay = np.exp(-d)
    covariance = (1 + d) * decay + shared
    covariance.flat[:: len(d) + 1] += noise
    factor = np.linalg.cholesky(covariance)
    root = lapack.dtrtri(factor.T, lower=False)[0]
    return root @ root.T, float(np.log(factor.diagonal()).sum()), decay


def _cost(logs: Floats, squares: Floats, y: Floats, together: Floats) -> tuple[float, Floats]:
    """The negative log posterior, with the signal's variance at its best, and its gradient."""
    values, apart = np.exp(logs), logs[:-2] - logs[:-2].mean()
    inverse, volume, decay = _inverse(
        np.tensordot(values[:-2], squares, 1), values[-2], values[-1] * together
    )
    weights = inverse @ y
    slope = (inverse - np.outer(weights, weights * (len(y) / (y @ weights)))) / 2
    gradient = (
        values
        * np.r_[
            -0.5 * np.tensordot(squares, slope * decay, 2), slope.trace(), np.vdot(slope, together)
        ]
    )
    gradient[:-2] += apart / _PRIOR_VARIANCE
    # The target's unit only adds a constant, which is taken out so that it cannot sway the stop.
    return len(y) / 2 * np.log(y @ weights / (y @ y)) + volume + apart @ apart / (
        2 * _PRIOR_VARIANCE
    ), gradient
