"""The elastic net along a path of penalties, by an exact active-set method.

Coordinate descent, as in scikit-learn, needs thousands of sweeps on bands this alike.
"""

from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.jit import kernel
from uavhsi.estimators.folds import Split
from uavhsi.estimators.selectors import pls

#: The number of penalties on the path, and the last one as a share of the first.
_PENALTIES = 40
_SMALLEST = 1e-4
#: The search ends when so many smaller penalties in a row have done worse.
_PATIENCE = 6


class Path(NamedTuple):
    alphas: Floats
    rmsecv: Floats
    #: (alphas, bands), for bands of unit variance.
    coefficients: Floats
    best: int


def elastic_path(
    x: Floats, y: Floats, folds: list[Split], l1_ratio: float, alpha: float | None = None
) -> Path:
    """From the penalty that keeps nothing down to `alpha`, or to just past the best one.

    `x` is (bands, rows). A given `alpha` is scikit-learn's, on standardised bands. In the search,
    the squared term is that of a standardised target, so that its unit changes nothing.
    """
    whole = _Fold(x, y, np.arange(len(y)), np.arange(0))
    top = max(np.abs(whole.pull).max() / l1_ratio, 1e-12)
    alphas = np.geomspace(top, alpha or top * _SMALLEST, _PENALTIES)
    found = []
    if alpha is not None:
        for penalty in alphas:
            whole.advance(penalty * l1_ratio, penalty * (1 - l1_ratio))
            found.append(whole.weights.copy())
        return Path(alphas, np.full(len(alphas), np.nan), np.array(found), len(alphas) - 1)
    fits = [whole, *(_Fold(x, y, *split) for split in folds)]
    unit = y.std() or 1.0
    errors = []
    for penalty in alphas:
        l1 = penalty * l1_ratio
        l2 = penalty * (1 - l1_ratio) / unit
        errors.append(np.sqrt(sum(fit.advance(l1, l2) for fit in fits) / len(y)))
        found.append(whole.weights.copy())
        if len(errors) - np.argmin(errors) > _PATIENCE and len(errors) > _PENALTIES // 2:
            break
    return Path(alphas[: len(errors)], np.array(errors), np.array(found), int(np.argmin(errors)))


class _Fold:
    def __init__(self, x: Floats, y: Floats, train: Ints, test: Ints) -> None:
        n = len(train)
        scaled = pls.standardised(x, np.arange(len(x)), np.r_[train, test], n, True)[0]
        scaled *= np.sqrt(n / max(n - 1, 1))  # the variance is over n, as in scikit-learn
        self.held_out = scaled[:, n:], y[test] - y[train].mean()
        self.x = scaled[:, :n] / np.sqrt(n)
        self.pull = self.x @ (y[train] - y[train].mean()) / np.sqrt(n)
        # Fewer rows with the same inner products, where there are many.
        self.x = np.ascontiguousarray(pls.fewer_bands(self.x.T).T)
        self.weights = np.zeros(len(x))

    def advance(self, l1: float, l2: float) -> float:
        """Move to the next penalty. Gives the squared error on the rows held out."""
        _solve(self.x, self.pull, l1, l2 + 1e-11, self.weights)
        x, y = self.held_out
        return float(np.sum((self.weights @ x - y) ** 2))


@kernel
def _solve(x: Floats, pull: Floats, l1: float, l2: float, weights: Floats) -> None:
    """Minimise ``½|xᵀw|² − pull·w + l1·|w| + ½·l2·|w|²``, starting from `weights`.

    With the signs known, the minimum is a linear system. A weight that would change sign on the
    way there leaves, and then the band that pulls hardest joins.
    """
    total = len(x)
    room = total if l2 > 1e-9 else min(total, x.shape[1] + 2)
    active = np.empty(room, np.int64)
    signs = np.empty(room)
    factor = np.empty((room, room))
    size = 0
    for held in np.flatnonzero(weights):
        signs[size] = np.sign(weights[held])
        size = _join(x, l2, held, active, size, factor)
    for _ in range(20 * room + 50):
        goal = pull[active[:size]] - l1 * signs[:size]
        for k in range(size):
            goal[k] = (goal[k] - pls.dot(factor[k], goal, k)) / factor[k, k]
        for k in range(size - 1, -1, -1):
            goal[k] /= factor[k, k]
            pls.add(goal[:k], -goal[k], factor[k])
        reach = 1.0
        leaving = -1
        for k in range(size):
            now = weights[active[k]]
            if goal[k] * signs[k] < 0 and now / (now - goal[k]) < reach:
                reach = now / (now - goal[k])
                leaving = k
        for k in range(size):
            weights[active[k]] += reach * (goal[k] - weights[active[k]])
        if leaving >= 0:
            weights[active[leaving]] = 0.0
            size = _leave(leaving, active, signs, size, factor)
            continue
        fitted = np.zeros(x.shape[1])
        for held in active[:size]:
            pls.add(fitted, weights[held], x[held])
        strongest = 0.0
        joining = -1
        for band in range(total):
            slope = pull[band] - pls.dot(x[band], fitted, len(fitted))
            if weights[band] == 0 and abs(slope) > max(l1 * (1 + 1e-8), abs(strongest)):
                strongest = slope
                joining = band
        if joining < 0 or size == room:
            return
        signs[size] = np.sign(strongest)
        size = _join(x, l2, joining, active, size, factor)


@kernel
def _join(x: Floats, l2: float, band: int, active: Ints, size: int, factor: Floats) -> int:
    """Add a row to the Cholesky factor of the active bands' inner products."""
    row = factor[size]
    n = x.shape[1]
    for k in range(size):
        row[k] = (pls.dot(x[band], x[active[k]], n) - pls.dot(factor[k], row, k)) / factor[k, k]
    row[size] = np.sqrt(max(pls.dot(x[band], x[band], n) - pls.dot(row, row, size), 0) + l2)
    active[size] = band
    return size + 1


@kernel
def _leave(at: int, active: Ints, signs: Floats, size: int, factor: Floats) -> int:
    """Remove a row, and rotate the factor back to a triangle."""
    for k in range(at, size - 1):
        active[k] = active[k + 1]
        signs[k] = signs[k + 1]
        for j in range(k + 2):
            factor[k, j] = factor[k + 1, j]
    for k in range(at, size - 1):
        length = np.hypot(factor[k, k], factor[k, k + 1])
        cos = factor[k, k] / length
        sin = factor[k, k + 1] / length
        for i in range(k, size - 1):
            a = factor[i, k]
            b = factor[i, k + 1]
            factor[i, k] = cos * a + sin * b
            factor[i, k + 1] = cos * b - sin * a
    return size - 1
