"""Intervals for scores, and tests between recipes."""

import numpy as np
from scipy import stats

from uavhsi.arrays import Floats, Ints

_RESAMPLES = 2_000


def _standard_error(scores: Floats, overlap: float) -> float:
    """Nadeau and Bengio's. `overlap` is test rows over training rows; 0 gives the plain one."""
    return float(np.std(scores, ddof=1) * np.sqrt(1 / len(scores) + overlap))


def mean_interval(scores: Floats, overlap: float) -> tuple[float, float]:
    """The 95% interval of the mean score of repeated splits."""
    half = stats.t.ppf(0.975, len(scores) - 1) * _standard_error(scores, overlap)
    return float(np.mean(scores) - half), float(np.mean(scores) + half)


def corrected_t_test(differences: Floats, overlap: float) -> float:
    if not (error := _standard_error(differences, overlap)):
        return float(np.mean(differences) == 0)
    return float(2 * stats.t.sf(abs(np.mean(differences)) / error, len(differences) - 1))


def wilcoxon(differences: Floats) -> float:
    known = differences[np.isfinite(differences) & (differences != 0)]
    return float(stats.wilcoxon(known).pvalue) if len(known) else 1.0


def holm(p: Floats) -> Floats:
    """p-values that allow for there being so many."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def bootstrap(observed: Floats, predicted: Floats, groups: Ints, seed: int) -> dict[str, float]:
    """95% intervals of R² and RMSE, from resampling whole groups of test predictions."""
    codes, y = np.unique(groups, return_inverse=True)[1], observed - observed.mean()
    sums = np.array(
        [
            np.bincount(codes, part)
            for part in (np.ones(len(y)), y, y**2, (predicted - observed) ** 2)
        ]
    )
    total = sums.shape[1]
    n, first, second, errors = (
        sums
        @ np.random.default_rng(seed).multinomial(total, np.full(total, 1 / total), _RESAMPLES).T
    )
    spread = second - first**2 / n
    varied = spread > 1e-12 * second
    found = {"r2": 1 - errors[varied] / spread[varied], "rmse": np.sqrt(errors / n)}
    return {
        f"{name}_{end}": float(np.percentile(values, at)) if len(values) and total > 1 else np.nan
        for name, values in found.items()
        for end, at in (("low", 2.5), ("high", 97.5))
    }
