"""Smoothing, derivatives and interpolation as matrices over true wavelengths."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.affine import Affine
from uavhsi.errors import WavelengthError, listing
from uavhsi.wavelengths import SAME_BAND, band_name, band_spacing, describe_range, segments

#: For the bands of one segment: the bands that each output reads, and their weights.
Taps = Callable[[Floats], tuple[Ints, Floats]]

#: Bands up to this many nanometres apart can stand in for any finer ones between them.
_FINE_ENOUGH = 15.0


def _by_segment(wavelengths: Floats, taps: Taps, shortest: int) -> tuple[Affine, Ints]:
    """The filter, and the bands it gives values for: those in segments that are long enough."""
    runs = [run for run in segments(wavelengths) if run.stop - run.start >= shortest]
    if not runs:
        raise WavelengthError(
            f"This filter needs {shortest} neighbouring bands, but gets "
            f"{describe_range(wavelengths)}. Put it before the step that selects bands."
        )
    blocks = []
    for run in runs:
        columns, weights = taps(wavelengths[run])
        starts = np.arange(len(columns) + 1) * columns.shape[1]
        entries = (weights.ravel(), columns.ravel() + run.start, starts)
        blocks.append(sparse.csr_array(entries, shape=(len(columns), len(wavelengths))))
    kept = np.concatenate([np.arange(run.start, run.stop) for run in runs])
    return Affine.of(sparse.vstack(blocks)), kept


def savitzky_golay(wavelengths: Floats, window: int, order: int, deriv: int) -> tuple[Affine, Ints]:
    """A local polynomial fit, or its derivative per nanometre.

    Near a segment's ends the window stays inside it, as in scipy's ``mode='interp'``.
    """

    def taps(centres: Floats) -> tuple[Ints, Floats]:
        size = min(window, len(centres))
        first = np.clip(np.arange(len(centres)) - size // 2, 0, len(centres) - size)
        columns = first[:, None] + np.arange(size)
        offsets = centres[columns] - centres[:, None]
        reach = np.abs(offsets).max(axis=1, keepdims=True) + (size == 1)
        q, r = np.linalg.qr((offsets / reach)[..., None] ** np.arange(min(order + 1, size)))
        coefficients = np.linalg.solve(r, q.transpose(0, 2, 1))
        return columns, coefficients[:, deriv] * math.factorial(deriv) / reach**deriv

    return _by_segment(wavelengths, taps, deriv + 1)


def first_derivative(wavelengths: Floats) -> tuple[Affine, Ints]:
    """Central differences, one-sided at a segment's ends, as in ``numpy.gradient``."""

    def taps(centres: Floats) -> tuple[Ints, Floats]:
        steps, here = np.diff(centres), np.arange(len(centres))
        before, after = np.r_[np.inf, steps], np.r_[steps, np.inf]
        # The slope on each side counts in proportion to the other side's step.
        left_share = np.r_[0, steps[1:] / (steps[1:] + steps[:-1]), 1]
        left, right = left_share / before, (1 - left_share) / after
        columns = np.clip(here[:, None] + [-1, 0, 1], 0, len(centres) - 1)
        middle = np.where(np.isclose(left, right, rtol=1e-9, atol=0), 0, left - right)
        return columns, np.stack([-left, middle, right], axis=1)

    return _by_segment(wavelengths, taps, 2)


def fractional_derivative(wavelengths: Floats, order: float) -> tuple[Affine, Floats]:
    """The Grünwald–Letnikov derivative from each segment's first band on, and its wavelengths.

    It needs even spacing, so an uneven segment is first interpolated to an even one.
    """
    blocks, centres = [], []
    for run in segments(wavelengths):
        own, lags = wavelengths[run], np.arange(run.stop - run.start)
        even, step = (
            np.linspace(own[0], own[-1], len(own), retstep=True) if len(own) > 1 else (own, 1.0)
        )
        weights = np.cumprod(np.r_[1, (lags[1:] - 1 - order) / lags[1:]]) / step**order
        block = sparse.csr_array(np.tril(weights[np.abs(lags[:, None] - lags)]))
        if order and np.abs(even - own).max() > 0.05 * step:
            block = block @ np.array([np.interp(even, own, unit) for unit in np.eye(len(own))]).T
            own = even
        blocks.append(sparse.csr_array(block))
        centres.append(own)
    return Affine.of(sparse.block_diag(blocks)), np.concatenate(centres)


def covered(source: Floats, target: Floats) -> np.ndarray:
    """Which targets lie within a segment of `source`, or within half a band of its ends."""
    reach = band_spacing(source) / 2 + SAME_BAND
    inside = np.zeros(len(target), bool)
    for run in segments(source):
        low, high = run.start, run.stop - 1
        margins = (reach[low], reach[high]) if high > low else (min(reach[low], 1.0),) * 2
        inside |= (target >= source[low] - margins[0]) & (target <= source[high] + margins[1])
    return inside


def interpolation(
    source: Floats, target: Floats, needs: str, has: str, spacing: Floats | float = 0.0
) -> Affine:
    """Linear interpolation from `source` bands to `target` bands, never across a gap.

    `needs` and `has` name the two sides in an error. `spacing` is the target's own.
    """
    inside = covered(source, target)
    if not inside.all():
        missing = target[~inside]
        wanted = listing(map(band_name, missing)) + " nm" if len(missing) < 4 else None
        raise WavelengthError(
            f"{needs} needs {wanted or describe_range(missing)}, but {has} covers "
            f"{describe_range(source)}. Use data that covers these bands, or leave them out "
            "(in a recipe, with crop or drop)."
        )
    runs = segments(source)
    nearest = np.abs(source - target[:, None]).argmin(axis=1)
    run_of = np.searchsorted([run.stop for run in runs], nearest, side="right")
    first, last = np.array([(run.start, run.stop - 1) for run in runs])[run_of].T
    off = target - source[nearest]
    other = np.clip(nearest + np.sign(off).astype(int) * (np.abs(off) > SAME_BAND), first, last)
    step = source[other] - source[nearest]
    if np.any(np.abs(step) > np.maximum(_FINE_ENOUGH, 3 * np.asarray(spacing))):
        raise WavelengthError(
            f"The bands of {has} are up to {np.abs(step).max():.0f} nm apart, too coarse for "
            f"{needs[0].lower() + needs[1:]}. Use finer data, or this sensor's own bands."
        )
    share = np.divide(off, step, out=np.zeros(len(target)), where=step != 0)
    rows = np.tile(np.arange(len(target)), 2)
    entries = (np.r_[1 - share, share], (rows, np.r_[nearest, other]))
    return Affine.of(sparse.coo_array(entries, shape=(len(target), len(source))))


def convolution(
    source: Floats, target: Floats, fwhm: Floats | None, needs: str, has: str
) -> Affine:
    """Resample to bands with a Gaussian response. Without `fwhm`, a band is as wide as its spacing.

    Where the source is too coarse to trace the response, it is interpolated instead.
    """
    widths = band_spacing(target) if fwhm is None else fwhm
    matrix = interpolation(source, target, needs, has, widths).matrix.toarray()
    spacing = band_spacing(source)
    for run in segments(source):
        centres = source[run]
        traced = widths > 1.5 * np.interp(target, centres, spacing[run])
        rows = np.flatnonzero(traced & (target >= centres[0]) & (target <= centres[-1]))
        distance = (centres - target[rows, None]) / widths[rows, None]
        response = np.where(np.abs(distance) <= 1.5, 2.0 ** (-4 * distance**2), 0) * spacing[run]
        matrix[rows] = 0
        matrix[rows, run] = response / response.sum(axis=1, keepdims=True)
    return Affine.of(matrix)
