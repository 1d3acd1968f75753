"""The bands that a LASSO or an elastic net keeps."""

import numpy as np

from uavhsi.estimators.selectors.elastic_path import elastic_path
from uavhsi.estimators.selectors.ranking import pearson
from uavhsi.estimators.selectors.selector import Selection, Selector, by_band, largest
from uavhsi.estimators.step import Rows, estimator


@estimator
class ElasticNetSelect(Selector):
    """Keep the features with a coefficient. The penalty `alpha` is tuned by RMSECV unless given.

    It is scikit-learn's, on standardised features, in the target's units.
    """

    alpha: float | None = None
    l1_ratio: float = 0.5
    folds: int = 5
    random_state: int | None = 0

    def _select(self, rows: Rows) -> Selection:
        folds = rows.folds(self.whole("folds", 2), self.random_state)
        alpha = None if self.alpha is None else self.number("alpha", 1e-12, 1e12)
        path = elastic_path(by_band(rows), rows.y, folds, self.number("l1_ratio", 0.01, 1), alpha)
        self.coefficients_, self.alpha_ = path.coefficients, float(path.alphas[path.best])
        kept = np.flatnonzero(path.coefficients[path.best])
        trace = {
            "alpha": path.alphas,
            "bands": np.count_nonzero(path.coefficients, axis=1),
            "rmsecv": path.rmsecv,
        }
        return kept if len(kept) else largest(np.abs(pearson(rows.x, rows.y, 3)[0]), 1), trace


@estimator
class LassoSelect(ElasticNetSelect):
    """Keep the features with a LASSO coefficient. The penalty is tuned by RMSECV unless given."""

    l1_ratio: float = 1.0
