"""Regressors that work from distances between samples. Features are standardised first."""

from typing import Any

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.estimators.regressors.tuning import Fold, Settings, Space, Span, Tuned
from uavhsi.estimators.step import estimator


def squared_distances(a: Floats, b: Floats) -> Floats:
    return np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)


class _Gaussian(Tuned):
    def _squares(self, candidates: list[Settings], fold: Fold) -> Floats:
        """Candidates with the same `gamma` share one kernel matrix."""
        gammas: list[Any] = [
            c.get("gamma") if c.get("kernel", "rbf") == "rbf" else None for c in candidates
        ]
        if not all(isinstance(gamma, float) for gamma in gammas):
            return super()._squares(candidates, fold)
        distances, squares = (
            squared_distances(np.vstack([fold.x, fold.test_x]), fold.x),
            np.empty(len(candidates)),
        )
        for gamma in set(gammas):
            kernel, alike = np.exp(-gamma * distances), np.flatnonzero(np.equal(gammas, gamma))
            shared = fold._replace(x=kernel[: len(fold.y)], test_x=kernel[len(fold.y) :])
            squares[alike] = super()._squares(
                [candidates[i] | {"kernel": "precomputed"} for i in alike], shared
            )
        return squares


@estimator
class SVR(_Gaussian):
    """Support vector regression. `C` and `epsilon` are in the target's own units."""

    C: Any = None
    gamma: Any = None
    epsilon: Any = None

    def _make(self, **settings: Any) -> Any:
        from sklearn.svm import SVR

        return SVR(**settings)

    def _space(self, samples: int, features: int, spread: float) -> Space:
        powers = (2.0 ** np.arange(-10, 10.1, 0.5)).tolist()
        return Space(
            {
                "C": 10 * spread,
                "epsilon": 0.1 * spread,
                "gamma": 0.3 / features,
                "tol": 1e-3 * min(spread, 1),
            },
            {
                "C": [c * spread for c in (0.3, 3, 30, 300)],
                "gamma": [g / features for g in (0.003, 0.02, 0.15, 1)],
                "epsilon": [0.03 * spread, 0.2 * spread],
            },
            {
                "C": Span(0.1 * spread, 1e3 * spread, True),
                "gamma": Span(1e-4, 1.0, True),
                "epsilon": Span(0.01 * spread, 0.2 * spread),
            },
            {"C": powers, "gamma": powers},
        )


@estimator
class KernelRidge(_Gaussian):
    """Kernel ridge regression, with a Gaussian kernel unless another is given."""

    alpha: Any = None
    gamma: Any = None

    scales_y = True

    def _make(self, **settings: Any) -> Any:
        from sklearn.kernel_ridge import KernelRidge

        return KernelRidge(**settings)

    def _space(self, samples: int, features: int, spread: float) -> Space:
        return Space(
            {"kernel": "rbf", "alpha": 0.01, "gamma": 0.1 / features},
            {
                "alpha": [1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0],
                "gamma": [g / features for g in (0.003, 0.02, 0.15, 1)],
            },
            {"alpha": Span(1e-6, 10.0, True), "gamma": Span(1e-3 / features, 3 / features, True)},
        )


@estimator
class GPR(Tuned):
    """A Gaussian process. Its length scale and noise maximise the marginal likelihood."""

    scales_y = True

    def _make(self, **settings: Any) -> Any:
        from sklearn.gaussian_process import GaussianProcessRegressor

        return GaussianProcessRegressor(random_state=self.random_state, **settings)

    def _space(self, samples: int, features: int, spread: float) -> Space:
        from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

        reach = features**0.5
        signal = ConstantKernel(3.0, (0.01, 1e3)) * RBF(3 * reach, (0.2 * reach, 100 * reach))
        return Space({"kernel": signal + WhiteKernel(0.1, (1e-4, 2))}, {}, {})


@estimator
class KNN(Tuned):
    """The mean of the nearest samples, by Euclidean distance."""

    n_neighbors: Any = None
    weights: Any = None

    def _make(self, **settings: Any) -> Any:
        from sklearn.neighbors import KNeighborsRegressor

        return KNeighborsRegressor(**settings)

    def _space(self, samples: int, features: int, spread: float) -> Space:
        counts = [count for count in (1, 2, 3, 5, 7, 10, 15) if count <= samples]
        return Space(
            {"n_neighbors": min(5, samples)},
            {"n_neighbors": counts},
            {"n_neighbors": Span(1, min(30, samples))},
        )
