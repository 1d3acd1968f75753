"""The elastic net along a path of penalties, by an exact active-set method.

Coordinate descent, as in scikit-learn, needs thousands of sweeps on bands this alike.
"""

from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.jit import kernel
from uavhsi.estimators.folds import Split
from uavhsi.estimators.selectors import pls

_PENALTIES, _SMALLEST = 40, 1e-4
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
    n, unit = len(y), (y.std() or 1.0) if alpha is None else 1.0
    fits = [
        _Fold(x, y, *split)
        for split in [(np.arange(n), np.arange(0)), *(folds if alpha is None else [])]
    ]
    top = max(np.abs(fits[0].pull).max() / l1_ratio, 1e-12)
    alphas = np.geomspace(top, alpha or top * _SMALLEST, _PENALTIES)
    errors, found = [], []
    for penalty in alphas:
        squares = sum(
            fit.advance(penalty * l1_ratio, penalty * (1 - l1_ratio) / unit) for fit in fits
        )
        errors.append(np.sqrt(squares / n) if alpha is None else np.nan)
        found.append(fits[0].weights.copy())
        if (
            alpha is None
            and len(errors) - np.argmin(errors) > _PATIENCE
            and len(errors) > _PENALTIES // 2
        ):
            break
    best = int(np.argmin(errors)) if alpha is None else len(errors) - 1
    return Path(alphas[: len(errors)], np.array(errors), np.array(found), best)


class _Fold:
    def __init__(self, x: Floats, y: Floats, train: Ints, test: Ints) -> None:
        n = len(train)
        scaled = pls.standardised(x, np.arange(len(x)), np.r_[train, test], n, True)[0] * np.sqrt(
            n / max(n - 1, 1)
        )
        self.held_out = scaled[:, n:], y[test] - y[train].mean()
        self.x = scaled[:, :n] / np.sqrt(n)
        self.pull = self.x @ (y[train] - y[train].mean()) / np.sqrt(n)
        if n > 1.3 * len(x):  # fewer rows with the same inner products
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
    active, signs, factor = np.empty(room, np.int64), np.empty(room), np.empty((room, room))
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
        reach, leaving = 1.0, -1
        for k in range(size):
            now = weights[active[k]]
            if goal[k] * signs[k] < 0 and now / (now - goal[k]) < reach:
                reach, leaving = now / (now - goal[k]), k
        for k in range(size):
            weights[active[k]] += reach * (goal[k] - weights[active[k]])
        if leaving >= 0:
            weights[active[leaving]] = 0.0
            size = _leave(leaving, active, signs, size, factor)
            continue
        fitted = np.zeros(x.shape[1])
        for held in active[:size]:
            pls.add(fitted, weights[held], x[held])
        strongest, joining = 0.0, -1
        for band in range(total):
            slope = pull[band] - pls.dot(x[band], fitted, len(fitted))
            if weights[band] == 0 and abs(slope) > max(l1 * (1 + 1e-8), abs(strongest)):
                strongest, joining = slope, band
        if joining < 0 or size == room:
            return
        signs[size] = np.sign(strongest)
        size = _join(x, l2, joining, active, size, factor)


@kernel
def _join(x: Floats, l2: float, band: int, active: Ints, size: int, factor: Floats) -> int:
    """Add a row to the Cholesky factor of the active bands' inner products."""
    row, n = factor[size], x.shape[1]
    for k in range(size):
        row[k] = (pls.dot(x[band], x[active[k]], n) - pls.dot(factor[k], row, k)) / factor[k, k]
    row[size] = np.sqrt(max(pls.dot(x[band], x[band], n) - pls.dot(row, row, size), 0) + l2)
    active[size] = band
    return size + 1


@kernel
def _leave(at: int, active: Ints, signs: Floats, size: int, factor: Floats) -> int:
    """Remove a row, and rotate the factor back to a triangle."""
    for k in range(at, size - 1):
        active[k], signs[k] = active[k + 1], signs[k + 1]
        for j in range(k + 2):
            factor[k, j] = factor[k + 1, j]
    for k in range(at, size - 1):
        length = np.hypot(factor[k, k], factor[k, k + 1])
        cos, sin = factor[k, k] / length, factor[k, k + 1] / length
        for i in range(k, size - 1):
            a, b = factor[i, k], factor[i, k + 1]
            factor[i, k], factor[i, k + 1] = cos * a + sin * b, cos * b - sin * a
    return size - 1
