"""Intervals for scores, and tests between recipes."""

import numpy as np
from scipy import stats

from uavhsi.arrays import Floats, Ints

_RESAMPLES = 2_000
#: The draws of groups that are held at once, which bounds the memory that a large table needs.
_DRAWS_AT_ONCE = 2_000_000


def _standard_error(scores: Floats, overlap: float) -> float:
    """Nadeau and Bengio's. `overlap` is test rows over training rows; 0 gives the plain one."""
    return float(np.std(scores, ddof=1) * np.sqrt(1 / len(scores) + overlap))


def mean_interval(scores: Floats, overlap: float) -> Floats:
    """The ends of the 95% interval of the mean score of repeated splits."""
    half = stats.t.ppf(0.975, len(scores) - 1) * _standard_error(scores, overlap)
    return np.mean(scores) + np.array([-half, half])


def corrected_t_test(differences: Floats, overlap: float) -> float:
    error = _standard_error(differences, overlap)
    if not error:
        return float(np.mean(differences) == 0)
    return float(2 * stats.t.sf(abs(np.mean(differences)) / error, len(differences) - 1))


def wilcoxon(differences: Floats) -> float:
    known = differences[np.isfinite(differences) & (differences != 0)]
    return float(stats.wilcoxon(known).pvalue) if len(known) else 1.0


def holm(p: Floats) -> Floats:
    """p-values that allow for there being so many."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def bootstrap(observed: Floats, predicted: Floats, groups: Ints, seed: int) -> dict[str, float]:
    """95% intervals of R² and RMSE, from resampling whole groups of test predictions."""
    codes = np.unique(groups, return_inverse=True)[1]
    y = observed - observed.mean()
    terms = (np.ones(len(y)), y, y**2, (predicted - observed) ** 2)
    sums = np.array([np.bincount(codes, term) for term in terms])
    count = sums.shape[1]
    random = np.random.default_rng(seed)
    batches = np.array_split(range(_RESAMPLES), count * _RESAMPLES // _DRAWS_AT_ONCE + 1)
    chances = np.full(count, 1 / count)
    resampled = [sums @ random.multinomial(count, chances, len(batch)).T for batch in batches]
    rows, total, squares, errors = np.hstack(resampled)
    spread = squares - total**2 / rows
    varied = spread > 1e-12 * squares
    scores = {"r2": 1 - errors[varied] / spread[varied], "rmse": np.sqrt(errors / rows)}
    return {
        f"{name}_{end}": float(np.percentile(values, at)) if len(values) and count > 1 else np.nan
        for name, values in scores.items()
        for end, at in (("low", 2.5), ("high", 97.5))
    }
