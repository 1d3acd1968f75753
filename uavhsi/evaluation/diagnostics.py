"""A first look at a spectra table. These use every row, so none of them is a validation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from uavhsi.errors import InputError
from uavhsi.estimators.regressors.linear import PLSR
from uavhsi.estimators.regressors.regressor import standardising
from uavhsi.estimators.selectors.ranking import independent_samples, pearson
from uavhsi.estimators.step import Rows
from uavhsi.io.tables import cells
from uavhsi.io.tables.reading import Table, read_table, table_name
from uavhsi.training.pipelines import fit_steps, steps_of
from uavhsi.training.recipes import recipe
from uavhsi.training.samples import load_samples

#: The apple study's candidates.
PREPROCESSING = ("raw", "sg(19)", "sg(19)+msc", "sg(19)+reciprocal", "sg(19)+fd")


def transformed(rows: Rows, transform: str) -> Rows:
    for step in fit_steps(steps_of(recipe(transform)), rows):
        rows = rows.through(step)
    return rows.columns(np.flatnonzero(np.isfinite(rows.x).all(axis=0)))


def band_correlations(
    table: Table, target: str, transform: str = "raw", *, group: str | None = None
) -> pd.DataFrame:
    """Pearson's ``r`` with the target and its ``p``, for each feature that a transform gives."""
    rows = transformed(load_samples(table, target, group).rows, transform)
    r, p = pearson(rows.x, rows.y, independent_samples(rows.groups))
    return pd.DataFrame(
        {"feature": rows.features.names, "wavelength": rows.features.wavelengths, "r": r, "p": p}
    )


def compare_preprocessing(
    table: Table,
    target: str,
    transforms: Sequence[str] = PREPROCESSING,
    *,
    group: str | None = None,
    p: float = 0.01,
    seed: int = 0,
) -> pd.DataFrame:
    """For each transform: the largest |r|, the bands significant at `p`, and PLSR's best RMSECV."""
    samples, found = load_samples(table, target, group), []
    for transform in transforms:
        rows = transformed(samples.rows, transform)
        r, chance = pearson(rows.x, rows.y, independent_samples(rows.groups))
        errors = PLSR(random_state=seed).fit_rows(rows).rmsecv_
        found.append(
            {
                "transform": transform,
                "max_abs_r": np.abs(r).max(),
                "at": rows.features.names[np.abs(r).argmax()],
                "significant_bands": np.sum(chance < p),
                "components": errors.argmin() + 1,
                "rmsecv": errors.min(),
                "r2_cv": 1 - errors.min() ** 2 / rows.y.var(),
            }
        )
    return pd.DataFrame(found)


def _decomposed(features: Any) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    frame = pd.DataFrame(features).dropna()
    if len(frame) < 2:
        raise InputError("At least two rows without missing values are needed.")
    _, sizes, axes = np.linalg.svd(
        standardising(frame.to_numpy(float))[0] / np.sqrt(len(frame)), full_matrices=False
    )
    return sizes, axes, frame.columns


def vif(features: Any) -> pd.Series:
    """Each column's variance inflation factor. It is infinite if the others determine it."""
    sizes, axes, names = _decomposed(features)
    real = sizes > 1e-8 * sizes[0]
    free = (axes[real] ** 2).sum(axis=0) > 1 - 1e-8
    return pd.Series(
        np.where(free, ((axes[real] / sizes[real, None]) ** 2).sum(axis=0), np.inf),
        names,
        name="vif",
    )


def pca_variance(features: Any) -> pd.DataFrame:
    """The share of the standardised columns' variance in each principal component."""
    variances = _decomposed(features)[0] ** 2
    share = variances / variances.sum()
    return pd.DataFrame(
        {"component": np.arange(len(share)) + 1, "share": share, "cumulative": share.cumsum()}
    )


def target_statistics(table: Table, target: str, by: str | None = None) -> pd.DataFrame:
    """The target in each class of `by`, and in ``all`` with the one-way ANOVA's F and p."""
    frame, name = read_table(table), table_name(table)
    y = pd.Series(
        cells.numbers(frame, cells.find_column(frame, target, name), name), frame.index
    ).dropna()
    parts = {}
    if by is not None:
        given = frame[cells.find_column(frame, by, name)][y.index]
        parts = {str(given[part.index[0]]): part for _, part in y.groupby(cells.labels(given))}
    rows = [
        {
            by or "class": label,
            "count": len(part),
            "mean": part.mean(),
            "sd": part.std(),
            "min": part.min(),
            "median": part.median(),
            "max": part.max(),
        }
        for label, part in [*parts.items(), ("all", y)]
    ]
    if len(y) > len(parts) > 1:
        rows[-1] |= dict(zip(("anova_f", "anova_p"), stats.f_oneway(*parts.values())))
    return pd.DataFrame(rows)
