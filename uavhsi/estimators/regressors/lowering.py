"""From a fitted estimator, ours or a library's, to operations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.engine.affine import Affine
from uavhsi.engine.dense import Dense, Opaque
from uavhsi.engine.distances import Kernels, Neighbours
from uavhsi.engine.operation import Operation, run
from uavhsi.errors import InputError
from uavhsi.estimators.regressors import tree_lowering
from uavhsi.estimators.step import Step

_LINEAR = {
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "Lasso",
    "LassoCV",
    "ElasticNet",
    "ElasticNetCV",
    "BayesianRidge",
    "HuberRegressor",
    "LinearSVR",
    "PLSRegression",
    "StandardScaler",
    "PCA",
}
#: The error of float32, as a share of the predictions' spread, that a kernel machine may have.
_SINGLE_ERROR = 2e-5


def lower(estimator: Any, inputs: int) -> list[Operation]:
    """What has no lowering of its own runs through its ``predict`` or ``transform``."""
    if isinstance(estimator, Step):
        return list(estimator.operations_)
    if hasattr(estimator, "best_estimator_"):
        return lower(estimator.best_estimator_, inputs)
    if hasattr(estimator, "steps"):
        operations: list[Operation] = []
        for _, step in estimator.steps:
            for operation in [] if step in (None, "passthrough") else lower(step, inputs):
                operations.append(operation)
                inputs = operation.width(inputs)
        return operations
    names = getattr(estimator, "feature_names_in_", None)
    opaque = Opaque(
        getattr(estimator, "predict", None) or estimator.transform,
        1,
        None if names is None else tuple(names),
    )
    # A subclass may predict in its own way, so only the libraries' own classes are taken apart.
    known = type(estimator).__module__.split(".")[0] in ("sklearn", "xgboost", "catboost")
    if known and (found := _head(estimator, inputs)):
        return list(found)
    outputs = np.size(_probe(opaque, np.full((1, inputs), 0.5)))
    return [replace(opaque, outputs=outputs)]


def _probe(opaque: Opaque, rows: Floats) -> Floats:
    from pandas import DataFrame

    return np.asarray(
        opaque.call(DataFrame(rows, columns=opaque.columns) if opaque.columns else rows), float
    ).reshape(len(rows), -1)


def _head(model: Any, inputs: int) -> Sequence[Operation] | None:
    kind, head = type(model).__name__, None
    if getattr(model, "n_outputs_", 1) != 1:
        raise InputError("A model must predict one trait. Fit one for each.")
    if kind in _LINEAR:
        return [_linear(model, kind, inputs)]
    if kind in ("DecisionTreeRegressor", "ExtraTreeRegressor"):
        head = tree_lowering.from_sklearn([model], 1.0)
    elif kind in ("RandomForestRegressor", "ExtraTreesRegressor"):
        head = tree_lowering.from_sklearn(model.estimators_, 1 / len(model.estimators_))
    elif kind == "GradientBoostingRegressor" and model.init in (None, "zero"):
        start = 0.0 if model.init else model.init_.constant_.item()
        head = tree_lowering.from_sklearn(model.estimators_[:, 0], model.learning_rate, start)
    elif kind in ("XGBRegressor", "CatBoostRegressor"):
        head = (
            tree_lowering.from_xgboost if kind == "XGBRegressor" else tree_lowering.from_catboost
        )(model)
    elif kind in ("SVR", "NuSVR"):
        return _kernels(
            model, model.support_vectors_, model.dual_coef_[0], model._gamma, model.intercept_[0]
        )
    elif kind == "KernelRidge":
        return _kernels(
            model, model.X_fit_, model.dual_coef_.ravel(), model.gamma or 1 / inputs, 0.0
        )
    elif kind == "GaussianProcessRegressor":
        return _process(model, inputs)
    elif (
        kind == "KNeighborsRegressor"
        and model.effective_metric_ == "euclidean"
        and model.weights in ("uniform", "distance")
    ):
        return [
            Neighbours(
                np.array(model._fit_X, float),
                np.ravel(model._y).astype(float),
                int(model.n_neighbors),
                model.weights == "distance",
            )
        ]
    elif kind == "MLPRegressor" and model.out_activation_ == "identity":
        layers = [
            (w.T.astype(float), b.astype(float)) for w, b in zip(model.coefs_, model.intercepts_)
        ]
        return [*(Dense(*layer, model.activation) for layer in layers[:-1]), Affine.of(*layers[-1])]
    return [head] if head else None


def _linear(model: Any, kind: str, inputs: int) -> Affine:
    if kind == "StandardScaler":
        gain = 1 / model.scale_ if model.with_std else np.ones(inputs)
        return Affine.scale(gain, -model.mean_ * gain if model.with_mean else 0.0)
    if kind == "PCA":
        matrix = model.components_ / (
            np.sqrt(model.explained_variance_)[:, None] if model.whiten else 1
        )
        return Affine.of(matrix, -matrix @ model.mean_)
    matrix = np.atleast_2d(model.coef_)
    # PLSRegression centres its input before it applies its coefficients.
    return Affine.of(
        matrix, model.intercept_ - (matrix @ model._x_mean if kind == "PLSRegression" else 0)
    )


def _kernels(
    model: Any, samples: Floats, weights: Floats, gamma: float, bias: float
) -> list[Operation] | None:
    samples = np.array(samples, float)
    if model.kernel == "linear" or len(samples) == 0:
        return [Affine.of([weights @ samples], bias)]
    if model.kernel == "rbf":
        return [kernel_head(samples, weights, gamma, bias)]
    if model.kernel == "sigmoid" or (
        model.kernel in ("poly", "polynomial") and model.degree % 1 == 0
    ):
        form = ("tanh", 1) if model.kernel == "sigmoid" else ("identity", int(model.degree))
        return [
            Dense(gamma * samples, np.full(len(samples), float(model.coef0)), *form),
            Affine.of([weights], bias),
        ]
    return None


def kernel_head(
    samples: Floats,
    weights: Floats,
    gamma: float,
    bias: float,
    matern: bool = False,
    share: float = 1.0,
) -> Kernels:
    """It runs in float32 on a cube, unless that is seen to spoil its own samples' predictions.

    `share` is its weight in a sum of models, by which its rounding errors shrink.
    """
    head = Kernels(samples, np.array(weights, float), float(gamma), float(bias), matern)
    probe = samples[:: len(samples) // 64 + 1].T
    exact, single = run([head], probe), run([head], probe.astype(np.float32))
    return replace(
        head,
        double=bool(share * np.sqrt(np.mean((single - exact) ** 2)) > _SINGLE_ERROR * exact.std()),
    )


def _process(model: Any, inputs: int) -> list[Operation] | None:
    """An RBF kernel, perhaps times a constant and plus white noise, which no new sample shares."""
    kernel, height = model.kernel_, 1.0
    if type(kernel).__name__ == "Sum" and type(kernel.k2).__name__ == "WhiteKernel":
        kernel = kernel.k1
    if type(kernel).__name__ == "Product" and type(kernel.k1).__name__ == "ConstantKernel":
        kernel, height = kernel.k2, kernel.k1.constant_value
    if type(kernel).__name__ != "RBF":
        return None
    gain = np.ones(inputs) / kernel.length_scale
    weights = height * np.ravel(model.alpha_ * model._y_train_std)
    return [
        Affine.scale(gain),
        kernel_head(model.X_train_ * gain, weights, 0.5, np.ravel(model._y_train_mean)[0]),
    ]
