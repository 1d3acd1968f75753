"""Linear models. One decomposition in each fold gives every candidate of a search."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.engine.operation import Operation
from uavhsi.errors import notice
from uavhsi.estimators.regressors.regressor import Regressor, linear, standardising
from uavhsi.estimators.selectors import pls
from uavhsi.estimators.selectors.elastic_path import elastic_path
from uavhsi.estimators.selectors.selector import by_band
from uavhsi.estimators.step import Rows, estimator

#: From singular values and a candidate, to what each singular direction is multiplied by.
Shrinkage = Callable[[Floats, Any], Floats]


@estimator
class PLSR(Regressor):
    """Partial least squares on autoscaled features. ``rmsecv_`` is the error by component count."""

    n_components: int | None = None
    max_components: int = 20
    scale: bool = True
    folds: int = 5
    random_state: int | None = 0

    def _head(self, rows: Rows) -> Sequence[Operation]:
        bands = np.arange(len(rows.features))
        if self.n_components is None:
            # With few rows, the luck of one division into folds would choose the count.
            random, repeats = (
                np.random.default_rng(self.random_state),
                3 if len(rows.y) <= 500 else 1,
            )
            divisions = (
                rows.folds(self.whole("folds", 2), seed)
                for seed in random.integers(2**31, size=repeats)
            )
            most, x = self.whole("max_components", 1, 200), by_band(rows)
            errors = [
                pls.Validator.of(x, rows.y, folds, most, bool(self.scale)).rmse(bands)
                for folds in divisions
            ]
            self.rmsecv_ = np.sqrt(
                np.mean([e[: min(map(len, errors))] ** 2 for e in errors], axis=0)
            )
            count = self.tuned_["n_components"] = int(self.rmsecv_.argmin()) + 1
        elif (count := self.whole("n_components", 1, 1000)) > min(len(bands), len(rows.y) - 1):
            notice(
                f"plsr cannot have {count} components with so few bands or samples, and has fewer."
            )
        x, scaling = standardising(rows.x, bool(self.scale))
        model = pls.fit(np.ascontiguousarray(x.T), bands, rows.y - rows.y.mean(), count, 0.0)
        return linear(scaling, pls.dual(model) @ x, rows.y.mean())


class _Shrunk(Regressor):
    """Least squares in which each principal component is shrunk or dropped."""

    folds: int
    random_state: int | None

    def _fit(self, rows: Rows, shrinkage: Shrinkage, candidate: Any) -> Sequence[Operation]:
        scaling, weights = _solutions(rows, shrinkage, [candidate])
        return linear(scaling, weights[0], rows.y.mean())

    def _tuned(self, rows: Rows, shrinkage: Shrinkage, name: str, candidates: Sequence[Any]) -> Any:
        squares = np.zeros(len(candidates))
        for train, test in rows.folds(self.whole("folds", 2), self.random_state):
            scaling, weights = _solutions(rows.take(train), shrinkage, candidates)
            squares += (
                (weights @ scaling(rows.x[test].T) + rows.y[train].mean() - rows.y[test]) ** 2
            ).sum(axis=1)
        self.rmsecv_, self.tuned_[name] = (
            np.sqrt(squares / len(rows.y)),
            candidates[int(squares.argmin())],
        )
        return self.tuned_[name]


def _solutions(rows: Rows, shrinkage: Shrinkage, candidates: Sequence[Any]) -> tuple[Any, Floats]:
    x, scaling = standardising(rows.x)
    left, sizes, right = np.linalg.svd(x, full_matrices=False)
    real = sizes > 1e-10 * sizes[0]
    along = (rows.y - rows.y.mean()) @ left[:, real] / sizes[real]
    return scaling, np.array(
        [shrinkage(sizes[real], candidate) * along for candidate in candidates]
    ) @ right[real]


def _leading(sizes: Floats, count: float) -> Floats:
    """So many components; or, of a share, as many as explain it."""
    before = np.cumsum(sizes**2) - sizes**2
    return 1.0 * (before < count * (sizes**2).sum() if count < 1 else np.arange(len(sizes)) < count)


def _ridge(sizes: Floats, alpha: float) -> Floats:
    return sizes**2 / (sizes**2 + alpha)


@estimator
class PCR(_Shrunk):
    """Regression on principal components. `n_components` below 1 is a share of the variance."""

    n_components: float | None = None
    max_components: int = 30
    folds: int = 5
    random_state: int | None = 0

    def _head(self, rows: Rows) -> Sequence[Operation]:
        if self.n_components is not None:
            return self._fit(rows, _leading, self.number("n_components", 1e-3, 1e4))
        return self._fit(
            rows,
            _leading,
            self._tuned(
                rows, _leading, "n_components", range(1, self.whole("max_components", 1, 1000) + 1)
            ),
        )


@estimator
class MLR(_Shrunk):
    """Multiple linear regression, by the pseudoinverse, so that equal features do no harm."""

    def _head(self, rows: Rows) -> Sequence[Operation]:
        return self._fit(rows, _ridge, 0.0)


@estimator
class Ridge(_Shrunk):
    """Ridge regression on standardised features."""

    alpha: float | None = None
    folds: int = 5
    random_state: int | None = 0

    def _head(self, rows: Rows) -> Sequence[Operation]:
        if self.alpha is not None:
            return self._fit(rows, _ridge, self.number("alpha", 0, 1e15))
        return self._fit(
            rows,
            _ridge,
            self._tuned(rows, _ridge, "alpha", (rows.x.size * np.logspace(1, -9, 41)).tolist()),
        )


@estimator
class ElasticNet(Regressor):
    """The elastic net on standardised features, solved exactly. `alpha` is scikit-learn's."""

    alpha: float | None = None
    l1_ratio: float = 0.5
    folds: int = 5
    random_state: int | None = 0

    def _head(self, rows: Rows) -> Sequence[Operation]:
        folds = rows.folds(self.whole("folds", 2), self.random_state)
        alpha = None if self.alpha is None else self.number("alpha", 1e-12, 1e12)
        path = elastic_path(by_band(rows), rows.y, folds, self.number("l1_ratio", 0.01, 1), alpha)
        if alpha is None:
            self.tuned_["alpha"] = float(path.alphas[path.best])
        return linear(standardising(rows.x)[1], path.coefficients[path.best], rows.y.mean())
