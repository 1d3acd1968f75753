"""Smoothing, derivatives and corrections for scatter."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from uavhsi.engine import filters, normalising
from uavhsi.engine.affine import Affine
from uavhsi.errors import RecipeError
from uavhsi.estimators.features import Features
from uavhsi.estimators.step import Lowered, Rows, Transform, estimator


@lru_cache(maxsize=32)
def _filter(make: Callable[..., Any], features: Features, *settings: float) -> Lowered:
    """A filter depends only on the bands, so every fold can share it."""
    operation, kept = make(features.wavelengths, *settings)
    if kept.dtype.kind == "f":  # new wavelengths, not the positions of old ones
        return [operation], features if np.array_equal(
            kept, features.wavelengths
        ) else Features.bands(kept)
    return [operation], features if len(kept) == len(features) else features.take(kept)


@estimator
class SavitzkyGolay(Transform):
    """A polynomial of `order` fitted over `window` bands, or its derivative per nanometre."""

    window: int = 11
    order: int = 2
    deriv: int = 0

    def _lower(self, rows: Rows) -> Lowered:
        window = self.whole("window", 1, 501)
        order = self.whole("order", 0, min(window - 1, 10))
        if window % 2 == 0:
            raise RecipeError(f"The window of sg must be odd, not {window}.")
        rows.features.axis(self)
        return _filter(
            filters.savitzky_golay, rows.features, window, order, self.whole("deriv", 0, order)
        )


@estimator
class FirstDerivative(Transform):
    """Central differences per nanometre."""

    def _lower(self, rows: Rows) -> Lowered:
        rows.features.axis(self)
        return _filter(filters.first_derivative, rows.features)


@estimator
class SecondDerivative(Transform):
    """The curvature of the parabola through each band and its two neighbours."""

    def _lower(self, rows: Rows) -> Lowered:
        rows.features.axis(self)
        return _filter(filters.savitzky_golay, rows.features, 3, 2, 2)


@estimator
class FractionalDerivative(Transform):
    """The Grünwald–Letnikov derivative. Order 0 changes nothing; 1 is the backward difference."""

    order: float = 1.0

    def _lower(self, rows: Rows) -> Lowered:
        rows.features.axis(self)
        return _filter(filters.fractional_derivative, rows.features, self.number("order", 0, 2))


@estimator
class SNV(Transform):
    """Standard normal variate: each spectrum less its mean, over its standard deviation."""

    def _lower(self, rows: Rows) -> Lowered:
        return [normalising.Scatter()], rows.features


@estimator
class MSC(Transform):
    """Multiplicative scatter correction, against the mean of the training spectra."""

    def _lower(self, rows: Rows) -> Lowered:
        whole = np.isfinite(rows.x).all(axis=1)
        if not whole.any():
            raise RecipeError(
                "msc needs spectra without undefined bands. Put it earlier in the recipe."
            )
        self.reference_ = rows.x[whole].mean(axis=0)
        return [normalising.Scatter(self.reference_)], rows.features


@estimator
class Reciprocal(Transform):
    """1/R. It is undefined where R is not positive, unless R is first raised to a `floor`."""

    floor: float = 0.0

    def _lower(self, rows: Rows) -> Lowered:
        return [normalising.Reciprocal(False, self.number("floor", 0, 1))], rows.features


@estimator
class Absorbance(Transform):
    """log10(1/R). It is undefined where R is not positive, unless R is raised to a `floor`."""

    floor: float = 0.0

    def _lower(self, rows: Rows) -> Lowered:
        return [normalising.Reciprocal(True, self.number("floor", 0, 1))], rows.features


@estimator
class ContinuumRemoval(Transform):
    """Each value over the upper convex hull of its segment. One minus this is the band depth."""

    def _lower(self, rows: Rows) -> Lowered:
        return [normalising.Continuum.of(rows.features.axis(self))], rows.features


@estimator
class Raw(Transform):
    """The spectrum as it is, to stand beside other branches or preprocessings."""

    def _lower(self, rows: Rows) -> Lowered:
        return [Affine.take(np.arange(len(rows.features)), len(rows.features))], rows.features
