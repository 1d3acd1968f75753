"""Steps that keep, drop or resample bands, without looking at the target."""

from collections.abc import Sequence

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.filters import convolution, covered
from uavhsi.errors import RecipeError, WavelengthError, listing
from uavhsi.estimators.features import Features
from uavhsi.estimators.step import Lowered, Rows, Transform, estimator, keeping
from uavhsi.wavelengths import MAX_BANDS, SAME_BAND, band_name, band_spacing, describe_range


@estimator
class Trim(Transform):
    """Drop the noisy bands at each end of the spectrum."""

    count: int = 2

    def _lower(self, rows: Rows) -> Lowered:
        count = self.whole("count", 0)
        return keeping(np.arange(count, len(rows.features.axis(self)) - count), rows.features, self)


@estimator
class Crop(Transform):
    """Keep the bands from `low` to `high` nanometres."""

    low: float = 0.0
    high: float = 1e5

    def _lower(self, rows: Rows) -> Lowered:
        inside = _between(
            rows.features.axis(self, True), self.number("low", 0, 1e5), self.number("high", 0, 1e5)
        )
        return keeping(np.flatnonzero(inside), rows.features, self)


@estimator
class Drop(Transform):
    """Drop ranges of nanometres, given as their ends in pairs. A lone number is one band."""

    ranges: Sequence[float | Sequence[float]] = ()

    def _lower(self, rows: Rows) -> Lowered:
        centres, ranges = rows.features.axis(self, True), list(self.ranges)
        if len(ranges) > 1 and all(np.ndim(item) == 0 for item in ranges):
            if len(ranges) % 2:
                raise RecipeError(
                    "drop takes the ends of ranges in pairs, like drop(1350,1450,1800,1950)."
                )
            ranges = list(zip(ranges[::2], ranges[1::2]))  # type: ignore[arg-type]
        dropped = np.zeros(len(centres), bool)
        for ends in (_nanometres(item, "drop") for item in ranges):
            if len(ends) == 1:
                dropped[nearest_bands(centres, ends)] = True
            else:
                dropped |= _between(centres, ends.min(), ends.max())
        return keeping(np.flatnonzero(~dropped), rows.features, self)


@estimator
class Bands(Transform):
    """Keep the band nearest to each wavelength, which must lie within one band spacing of it."""

    wavelengths: Sequence[float] = ()

    def _lower(self, rows: Rows) -> Lowered:
        found = nearest_bands(
            rows.features.axis(self, True), _nanometres(self.wavelengths, "bands")
        )
        return keeping(np.unique(found), rows.features, self)


@estimator
class Resample(Transform):
    """Resample to Gaussian bands: every `step` nanometres, or at the listed `centres`.

    A band is as wide as its spacing, unless `fwhm` says otherwise.
    """

    step: float = 10.0
    centres: Sequence[float] | None = None
    fwhm: float | Sequence[float] | None = None

    def _lower(self, rows: Rows) -> Lowered:
        source = rows.features.axis(self, True)
        if self.centres is None:
            step = self.number("step", max(float(np.ptp(source)), 1) / MAX_BANDS, 1e3)
            target = step * np.arange(np.ceil(source[0] / step), source[-1] // step + 1)
            target = target[covered(source, target)]
        else:
            target = _nanometres(self.centres, "resample")
        stated = self.step if self.fwhm is None and self.centres is None else self.fwhm
        widths = None if stated is None else _nanometres(stated, "resample")
        if (
            not len(target)
            or (np.diff(target) <= 0).any()
            or (widths is not None and len(widths) not in (1, len(target)))
        ):
            raise RecipeError(
                "resample needs ascending centres within the spectrum, and one fwhm or one "
                "for each."
            )
        widths = None if widths is None else np.broadcast_to(widths, len(target))
        return [convolution(source, target, widths, "Resampling", "the spectrum")], Features.bands(
            target
        )


def _between(centres: Floats, low: float, high: float) -> np.ndarray:
    return (centres >= low - SAME_BAND) & (centres <= high + SAME_BAND)


def _nanometres(given: object, step: str) -> Floats:
    values = np.ravel(given)  # type: ignore[call-overload]
    if values.dtype.kind not in "iuf" or not (values > 0).all():
        raise RecipeError(f"{step} takes nanometres, not {given!r}.")
    return values.astype(float)


def nearest_bands(centres: Floats, wanted: Floats) -> Ints:
    nearest = np.abs(centres - wanted[:, None]).argmin(axis=1)
    if (
        far := np.abs(centres[nearest] - wanted) > band_spacing(centres)[nearest] + SAME_BAND
    ).any():
        raise WavelengthError(
            f"There is no band near {listing(map(band_name, wanted[far]))} nm: the bands "
            f"cover {describe_range(centres)}."
        )
    return nearest
