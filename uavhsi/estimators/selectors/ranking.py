"""Selectors that give each feature a score: VIP, correlation and the importances of trees."""

import numpy as np
from scipy.special import betainc

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import need, notice
from uavhsi.estimators.selectors import pls
from uavhsi.estimators.selectors.selector import Selection, Selector, by_band, largest, validator
from uavhsi.estimators.step import Rows, estimator
from uavhsi.parallel import threads


@estimator
class VIP(Selector):
    """Keep the bands whose importance in the PLS projection exceeds `threshold`, or the `top`."""

    threshold: float = 1.0
    top: int | None = None
    n_components: int | None = None
    max_components: int = 10
    folds: int = 5
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        n, bands = len(rows.y), np.arange(len(rows.features))
        count = (
            validator(self, rows).best(bands)[1]
            if self.n_components is None
            else self.whole("n_components", 1)
        )
        x = pls.standardised(by_band(rows), bands, np.arange(n), n, True)[0]
        model = pls.fit(x, bands, rows.y - rows.y.mean(), count, 0.0)
        explained = model.loadings**2 * (model.scores**2).sum(axis=1)
        vip = np.sqrt(
            len(bands) * (x @ model.residuals.T) ** 2 @ explained / (explained.sum() or 1)
        )
        keep = (
            max(1, np.sum(vip > self.number("threshold", 0, 100)))
            if self.top is None
            else self.whole("top", 1)
        )
        return largest(vip, keep), {"feature": rows.features.names, "vip": vip}


def pearson(x: Floats, y: Floats, independent: int) -> tuple[Floats, Floats]:
    """Each column's correlation with y, and its two-sided p for so many `independent` samples."""
    n = len(y)
    both = pls.standardised(
        np.ascontiguousarray(np.vstack([x.T, y])), np.arange(x.shape[1] + 1), np.arange(n), n, True
    )[0]
    r = np.clip(both[:-1] @ both[-1] / (n - 1), -1, 1)
    return r, betainc(max(independent - 2, 1e-9) / 2, 0.5, 1 - r**2)


def independent_samples(groups: Ints) -> int:
    """Repeats of one plot are not new evidence. Two or three sites, though, are no sample size."""
    count = len(np.unique(groups))
    return count if count >= 10 else len(groups)


@estimator
class Correlation(Selector):
    """Keep the features whose Pearson correlation with the target has p below `p`, or the `top`."""

    p: float = 0.01
    top: int | None = None

    def _select(self, rows: Rows) -> Selection:
        r, p = pearson(rows.x, rows.y, independent_samples(rows.groups))
        count = np.sum(p < self.number("p", 0, 1)) if self.top is None else self.whole("top", 1)
        if not count:
            notice(
                f"No feature is correlated with the target at p < {self.p}, so the best one "
                "is kept."
            )
        return largest(np.abs(r), max(count, 1)), {"feature": rows.features.names, "r": r, "p": p}


@estimator
class TreeImportance(Selector):
    """Keep the `top` features by a forest's fall in impurity, by XGBoost's gain, or by either.

    `method` is ``rf``, ``xgboost`` or ``union``. The last two need the ``boost`` extra.
    """

    top: int = 20
    method: str = "rf"
    n_estimators: int = 100
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        from sklearn.ensemble import RandomForestRegressor

        method, found = self.choice("method", "rf", "xgboost", "union"), {}
        shared = {
            "n_estimators": self.whole("n_estimators", 1, 10_000),
            "random_state": self.random_state,
            "n_jobs": threads(),
        }
        if method != "xgboost":
            # Few candidates for each split spread the credit among neighbouring bands, and are
            # quick.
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
