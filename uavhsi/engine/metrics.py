"""How close predictions come to observations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uavhsi.arrays import Floats


def score(observed: ArrayLike, predicted: ArrayLike, *, ddof: int = 1) -> dict[str, float]:
    """Score predictions against observations.

    Parameters
    ----------
    observed, predicted : array-like
        One value for each sample, in the same unit. Pairs with a missing value are left out.
    ddof : int
        For the standard deviation in RPD: 1 for the sample's, and 0 for the population's.

    Returns
    -------
    dict
        ``r2`` is one minus the share of variance that is left, and may be negative.
        ``pearson_r2`` is the squared correlation, which ignores bias. ``rmse``, ``mae`` and
        ``bias`` are in the target's unit. ``nrmse`` and ``cv_rmse`` are the RMSE over the range
        and over the mean. ``rpd`` and ``rpiq`` are the standard deviation and the interquartile
        range over the RMSE, and ``ioa`` is Willmott's index of agreement. A score that is
        undefined is NaN.

    Examples
    --------
    >>> uavhsi.score([40, 45, 50], [41, 44, 51])["rmse"]
    1.0
    """
    y = np.asarray(observed, float)
    estimate = np.asarray(predicted, float)
    known = np.isfinite(y + estimate)
    if known.any():
        y = y[known]
        estimate = estimate[known]
    else:
        y = np.full(len(y), np.nan)
    error = estimate - y
    spread = y - y.mean()
    own_spread = estimate - estimate.mean()
    squares = error @ error
    total = spread @ spread
    rmse = np.sqrt(squares / len(y))
    with np.errstate(all="ignore"):
        scores = {
            "r2": 1 - squares / total,
            "pearson_r2": (spread @ own_spread) ** 2 / (total * (own_spread @ own_spread)),
            "rmse": rmse,
            "mae": np.abs(error).mean(),
            "bias": error.mean(),
            "nrmse": rmse / np.ptp(y),
            "cv_rmse": rmse / y.mean(),
            "rpd": np.sqrt(total / (len(y) - ddof)) / rmse,
            "rpiq": np.subtract(*np.percentile(y, [75, 25])) / rmse,
            "ioa": 1 - squares / np.sum((np.abs(estimate - y.mean()) + np.abs(spread)) ** 2),
        }
    return {name: float(value) if np.isfinite(value) else np.nan for name, value in scores.items()}


def within_r2(observed: Floats, predicted: Floats, classes: Any) -> float:
    """R² against the mean of each class, such as a date, where `score` takes the overall mean."""
    known = np.isfinite(observed + predicted)
    y = observed[known]
    codes = np.unique(np.asarray(classes)[known], return_inverse=True)[1]
    means = np.bincount(codes, y) / np.bincount(codes)
    within = np.sum((y - means[codes]) ** 2)
    return float(1 - np.sum((y - predicted[known]) ** 2) / within) if within else np.nan
