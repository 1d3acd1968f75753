"""How close predictions come to observations."""

from typing import Any

import numpy as np


def score(observed: Any, predicted: Any, *, ddof: int = 1) -> dict[str, float]:
    """``r2``, ``pearson_r2``, ``rmse``, ``mae``, ``bias``, ``nrmse``, ``cv_rmse``, ``rpd``,
    ``rpiq``, ``ioa``.

    ``r2`` is one minus the share of variance left, and may be negative; ``pearson_r2`` is the
    squared correlation, which ignores bias. Pairs with a missing value are left out, and an
    undefined score is NaN.

    Args:
        ddof: For the standard deviation in RPD: 1 for the sample's, 0 for the population's.
    """
    y, p = np.asarray(observed, float), np.asarray(predicted, float)
    y, p = (y[known], p[known]) if (known := np.isfinite(y + p)).any() else (y * np.nan, p)
    error, spread, own = p - y, y - y.mean(), p - p.mean()
    squares, total = error @ error, spread @ spread
    rmse = np.sqrt(squares / len(y))
    with np.errstate(all="ignore"):
        scores = {
            "r2": 1 - squares / total,
            "pearson_r2": (spread @ own) ** 2 / (total * (own @ own)),
            "rmse": rmse,
            "mae": np.abs(error).mean(),
            "bias": error.mean(),
            "nrmse": rmse / np.ptp(y),
            "cv_rmse": rmse / y.mean(),
            "rpd": np.sqrt(total / (len(y) - ddof)) / rmse,
            "rpiq": np.subtract(*np.percentile(y, [75, 25])) / rmse,
            "ioa": 1 - squares / np.sum((np.abs(p - y.mean()) + np.abs(spread)) ** 2),
        }
    return {name: float(value) if np.isfinite(value) else np.nan for name, value in scores.items()}
