"""Smoothing, derivatives and corrections for scatter."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from uavhsi.engine import filters, normalising
from uavhsi.engine.affine import Affine
from uavhsi.engine.multispectral import is_multispectral
from uavhsi.errors import RecipeError, WavelengthError
from uavhsi.estimators.features import Features
from uavhsi.estimators.step import Lowered, Rows, Transform, estimator


@lru_cache(maxsize=32)
def _filter(make: Callable[..., Any], features: Features, *settings: float) -> Lowered:
    """A filter depends only on the bands, so every fold can share it."""
    operation, kept = make(features.wavelengths, *settings)
    if kept.dtype.kind != "f":  # the positions of the bands that it keeps
        return [operation], features if len(kept) == len(features) else features.take(kept)
    unchanged = np.array_equal(kept, features.wavelengths)
    return [operation], features if unchanged else Features.bands(kept)


def _require_spectrum(step: Transform, features: Features) -> None:
    centres = features.axis(step)
    if len(centres) > 1 and is_multispectral(centres):
        raise WavelengthError(
            f"{type(step).__name__} needs a spectrum, but gets separate bands at "
            f"{filters.describe_bands(centres)}. Leave it out, or put it before the step that "
            "selects bands."
        )


@estimator
class SavitzkyGolay(Transform):
    """Smooth each spectrum, or take its derivative, with a local polynomial.

    It works on true wavelengths, and never across a gap.

    Parameters
    ----------
    window : int
        The number of bands in each fit. It is odd.
    order : int
        The polynomial's degree.
    deriv : int
        0 smooths. 1 and 2 give the derivatives, per nanometre.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.SavitzkyGolay(window=7, deriv=1)
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    window: int = 11
    order: int = 2
    deriv: int = 0

    def _lower(self, rows: Rows) -> Lowered:
        window = self.whole("window", 1, 501)
        order = self.whole("order", 0, min(window - 1, 10))
        if window % 2 == 0:
            raise RecipeError(f"The window of sg must be odd, not {window}.")
        deriv = self.whole("deriv", 0, order)
        _require_spectrum(self, rows.features)
        return _filter(filters.savitzky_golay, rows.features, window, order, deriv)


@estimator
class FirstDerivative(Transform):
    """Take the slope of each spectrum: central differences per nanometre.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.FirstDerivative()
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    def _lower(self, rows: Rows) -> Lowered:
        rows.features.axis(self)
        return _filter(filters.first_derivative, rows.features)


@estimator
class SecondDerivative(Transform):
    """Take the curvature of the parabola through each band and its two neighbours.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.SecondDerivative()
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    def _lower(self, rows: Rows) -> Lowered:
        rows.features.axis(self)
        return _filter(filters.savitzky_golay, rows.features, 3, 2, 2)


@estimator
class FractionalDerivative(Transform):
    """Take the Grünwald–Letnikov derivative, whose order need not be whole.

    Parameters
    ----------
    order : float
        From 0, which changes nothing, to 2. Order 1 is the backward difference.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.FractionalDerivative(0.8)
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    order: float = 1.0

    def _lower(self, rows: Rows) -> Lowered:
        _require_spectrum(self, rows.features)
        return _filter(filters.fractional_derivative, rows.features, self.number("order", 0, 2))


@estimator
class SNV(Transform):
    """Standard normal variate: each spectrum less its mean, over its standard deviation.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.SNV()
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    def _lower(self, rows: Rows) -> Lowered:
        return [normalising.ScatterCorrection()], rows.features


@estimator
class MSC(Transform):
    """Multiplicative scatter correction, against the mean of the training spectra.

    Attributes
    ----------
    reference_ : numpy.ndarray
        That mean spectrum.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.MSC()
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    def _lower(self, rows: Rows) -> Lowered:
        whole = np.isfinite(rows.x).all(axis=1)
        if not whole.any():
            raise RecipeError(
                "msc needs spectra without undefined bands. Put it earlier in the recipe."
            )
        self.reference_ = rows.x[whole].mean(axis=0)
        return [normalising.ScatterCorrection(self.reference_)], rows.features


@estimator
class Reciprocal(Transform):
    """Take 1/R.

    Parameters
    ----------
    floor : float
        Reflectance (0–1) is first raised to this. Without it, the result is NaN wherever
        reflectance is not positive.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.Reciprocal(floor=0.001)
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    floor: float = 0.0

    def _lower(self, rows: Rows) -> Lowered:
        return [normalising.Reciprocal(False, self.number("floor", 0, 1))], rows.features


@estimator
class Absorbance(Transform):
    """Take log10(1/R).

    Parameters
    ----------
    floor : float
        Reflectance (0–1) is first raised to this. Without it, the result is NaN wherever
        reflectance is not positive.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.Absorbance(floor=0.001)
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    floor: float = 0.0

    def _lower(self, rows: Rows) -> Lowered:
        return [normalising.Reciprocal(True, self.number("floor", 0, 1))], rows.features


@estimator
class ContinuumRemoval(Transform):
    """Divide each value by the upper convex hull of its segment.

    One minus the result is the band depth.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.ContinuumRemoval()
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    def _lower(self, rows: Rows) -> Lowered:
        return [normalising.Continuum.of(rows.features.axis(self))], rows.features


@estimator
class Raw(Transform):
    """Leave the spectrum as it is, to stand beside other branches or transforms.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.Raw()
    >>> step.fit_transform(spectra).shape[1]
    224
    """

    def _lower(self, rows: Rows) -> Lowered:
        return [Affine.take(np.arange(len(rows.features)), len(rows.features))], rows.features
