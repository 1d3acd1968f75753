"""Selectors that give each feature a score: VIP, correlation and the importances of trees."""

from typing import Literal

import numpy as np
from scipy.special import betainc

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import need
from uavhsi.estimators.selectors import pls
from uavhsi.estimators.selectors.selector import Selection, Selector, by_band, largest, validator
from uavhsi.estimators.step import Rows, estimator
from uavhsi.findings import notice
from uavhsi.parallel import threads

#: Fewer groups than this are sites or years, and no measure of the evidence.
_FEWEST_GROUPS = 10


@estimator
class VIP(Selector):
    """Keep the bands that are important in the PLS projection.

    Parameters
    ----------
    threshold : float
        The importance that a band must exceed. The average band has 1.
    top : int, optional
        Keep so many of the best features, in place of the threshold.
    n_components : int, optional
        By default, the number with the lowest RMSECV.
    max_components : int
        The most PLS components to try.
    folds : int
        The number of inner folds, none of which splits a group.
    random_state : int or None
        Decides everything that is random.

    Attributes
    ----------
    selected_ : list of str
        The features that are kept.
    trace_ : pandas.DataFrame
        How they were chosen.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.VIP().fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    threshold: float = 1.0
    top: int | None = None
    n_components: int | None = None
    max_components: int = 10
    folds: int = 5
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        n = len(rows.y)
        bands = np.arange(len(rows.features))
        count = self.whole_or("n_components", None) or validator(self, rows).best(bands)[1]
        x = pls.standardised(by_band(rows), bands, np.arange(n), n, True)[0]
        model = pls.fit(x, bands, rows.y - rows.y.mean(), count, 0.0)
        explained = model.loadings**2 * (model.scores**2).sum(axis=1)
        weights = x @ model.residuals.T
        vip = np.sqrt(len(bands) * weights**2 @ explained / (explained.sum() or 1))
        keep = self.whole_or("top", max(1, np.sum(vip > self.number("threshold", 0, 100))))
        return largest(vip, keep), {"feature": rows.features.names, "vip": vip}


def pearson(x: Floats, y: Floats, independent: int) -> tuple[Floats, Floats]:
    """Each column's correlation with y, and its two-sided p for so many `independent` samples."""
    n = len(y)
    stacked = np.ascontiguousarray(np.vstack([x.T, y]))
    both = pls.standardised(stacked, np.arange(len(stacked)), np.arange(n), n, True)[0]
    r = np.clip(both[:-1] @ both[-1] / (n - 1), -1, 1)
    return r, betainc(max(independent - 2, 1e-9) / 2, 0.5, 1 - r**2)


def independent_samples(groups: Ints) -> int:
    """Repeats of one plot are not new evidence. Two or three sites, though, are no sample size."""
    count = len(np.unique(groups))
    return count if count >= _FEWEST_GROUPS else len(groups)


@estimator
class Correlation(Selector):
    """Keep the features whose Pearson correlation with the target is significant.

    Parameters
    ----------
    p : float
        The level of significance. Groups, not rows, count as independent samples.
    top : int, optional
        Keep so many of the best features, in place of the threshold.

    Attributes
    ----------
    selected_ : list of str
        The features that are kept.
    trace_ : pandas.DataFrame
        How they were chosen.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.Correlation(top=5).fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    p: float = 0.01
    top: int | None = None

    def _select(self, rows: Rows) -> Selection:
        r, p = pearson(rows.x, rows.y, independent_samples(rows.groups))
        count = self.whole_or("top", np.sum(p < self.number("p", 0, 1)))
        if not count:
            text = f"No feature is correlated with the target at p < {self.p}, so the best is kept."
            notice("nothing_selected", text, severity="caution", subject="correlation")
        return largest(np.abs(r), max(count, 1)), {"feature": rows.features.names, "r": r, "p": p}


@estimator
class TreeImportance(Selector):
    """Keep the features that a forest, XGBoost or either of them finds most useful.

    Parameters
    ----------
    top : int
        The number of features that each method keeps.
    method : {"rf", "xgboost", "union"}
        A forest's fall in impurity, XGBoost's gain, or both. The last two need the ``boost`` extra.
    n_estimators : int
        The number of trees.
    random_state : int or None
        Decides everything that is random.

    Attributes
    ----------
    selected_ : list of str
        The features that are kept.
    trace_ : pandas.DataFrame
        How they were chosen.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.TreeImportance(top=5, n_estimators=10).fit(spectra, table["SPAD"])
    >>> step.transform(spectra).shape[1] < spectra.shape[1]
    True
    """

    top: int = 20
    method: Literal["rf", "xgboost", "union"] = "rf"
    n_estimators: int = 100
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        from sklearn.ensemble import RandomForestRegressor

        method = self.choice("method", "rf", "xgboost", "union")
        found = {}
        shared = {
            "n_estimators": self.whole("n_estimators", 1, 10_000),
            "random_state": self.random_state,
            "n_jobs": threads(),
        }
        if method != "xgboost":
            # Few candidates for each split spread the credit among neighbouring bands.
            forest = RandomForestRegressor(
                max_features=min(1.0, 2 / len(rows.features) ** 0.5),
                min_samples_leaf=2,
                max_samples=min(len(rows.y), 500),
                **shared,
            )
            found["rf"] = forest.fit(rows.x, rows.y).feature_importances_
        if method != "rf":
            boosted = need("xgboost", "boost").XGBRegressor(
                importance_type="gain",
                max_depth=4,
                learning_rate=0.1,
                colsample_bytree=0.3,
                max_bin=32,
                **shared,
            )
            found["xgboost"] = boosted.fit(rows.x, rows.y).feature_importances_
        kept = [
            largest(values, min(self.whole("top", 1), max(1, np.sum(values > 0))))
            for values in found.values()
        ]
        return np.concatenate(kept), {"feature": rows.features.names, **found}
