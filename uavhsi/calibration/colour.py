"""What differs from band to band between strips, beyond their brightness.

A cloud's shadow is bluer than sunlight, the view angle acts more on red than on near infrared, and
a strip may have a cast of its own. All three are logs, counted from the change in brightness.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.calibration.network import from_differences
from uavhsi.calibration.tracks import Overlap, Track, grey_bands, shared_spectra
from uavhsi.cube.strip import Strip
from uavhsi.parallel import in_parallel

#: An overlap is cut into so many parts, whose differences show how sure its colour is.
_PARTS = 8
_FEWEST_PIXELS = 40
#: A cast below this, or within three standard errors, is left alone. So is a band whose standard
#: error is above the second figure.
_LEAST_CAST = 0.004
_NOISY_BAND = 0.03
#: Where two strips' shadows differ by this much, their colours are compared.
_DEEP_SHADOW = 0.1


class Colour(NamedTuple):
    """One strip's, by band: all over it, at its edge, and for each unit of a shadow's log light."""

    cast: Floats
    view: Floats
    cloud: Floats


class _Comparison(NamedTuple):
    """The first strip of an overlap less the second."""

    cast: Floats
    #: How far apart across their tracks the two saw the ground.
    view: float
    #: The further cast under cloud, the difference in log light there, and its pixels.
    cloud_cast: Floats
    depth: float
    clouded: int


def measure_colours(
    strips: list[Strip],
    tracks: list[Track],
    overlaps: list[Overlap],
    clouds: list[Floats],
    sides: Floats,
    fixed: list[int],
) -> list[Colour]:
    """`clouds` holds each strip's log light at nodes along it."""
    none = np.zeros(len(strips[0].bands))
    if not overlaps:
        return [Colour(none, none, none)] * len(strips)
    compare = partial(_compare, strips, tracks, clouds, sides)
    found = list(in_parallel(compare, overlaps, "Comparing spectra"))
    casts, views, cloud_casts, depths, clouded = (np.array(part) for part in zip(*found))
    cloud = (clouded * depths) @ cloud_casts / (clouded @ depths**2) if clouded.any() else none
    view = _common_cast(casts, views)
    casts = casts - np.outer(views, view)
    casts[_size(casts) < _LEAST_CAST] = 0
    pairs = np.array([overlap[:2] for overlap in overlaps])
    own_casts = from_differences(pairs, -casts, len(strips), fixed).round(8)
    return [Colour(cast, side * view, cloud) for cast, side in zip(own_casts, sides)]


def _common_cast(casts: Floats, views: Floats) -> Floats:
    """A cast that all overlaps share is the view angle's, and must not pile up strip by strip."""
    beside = np.abs(views) > 0.5
    if beside.sum() > 1:
        view = np.median(casts[beside] / views[beside, None], axis=0)
        rest = casts[beside] - np.outer(views[beside], view)
        if np.median(_size(rest)) < 0.7 * np.median(_size(casts[beside])):
            return view
    return np.zeros(casts.shape[1])


def _size(casts: Floats) -> Floats:
    return np.sqrt(np.mean(casts**2, axis=-1))


def _compare(
    strips: list[Strip], tracks: list[Track], clouds: list[Floats], sides: Floats, overlap: Overlap
) -> _Comparison:
    i, j, _ = overlap
    first, second, along, across = shared_spectra(strips[i], strips[j], tracks, overlap)
    depth = _shadow(clouds[i], along[0]) - _shadow(clouds[j], along[1])
    cast_of = partial(_cast, first, second, grey_bands(strips[i]))
    clear = depth == 0
    cast = np.zeros(len(first))
    view = 0.0
    if clear.sum() >= _FEWEST_PIXELS:
        view = float(np.mean(sides[i] * across[0, clear] - sides[j] * across[1, clear]))
        part = np.cumsum(clear) * _PARTS // (clear.sum() + 1)
        parts = cast_of(clear & (part == np.arange(_PARTS)[:, None]))
        error = parts.std(axis=0, ddof=1) / np.sqrt(_PARTS)
        sound = error < _NOISY_BAND
        cast = np.where(sound, parts.mean(axis=0), 0)
        if _size(cast) < max(_LEAST_CAST, 3 * _size(error * sound)):
            cast[:] = 0
    deep = depth * np.sign(depth.sum()) > _DEEP_SHADOW
    if deep.sum() < _FEWEST_PIXELS:
        return _Comparison(cast, view, 0 * cast, 0.0, 0)
    cloud_cast = cast_of(deep[None])[0] - cast
    return _Comparison(cast, view, cloud_cast, float(depth[deep].mean()), int(deep.sum()))


def _shadow(cloud: Floats, along: Floats) -> Floats:
    return np.interp(along, np.linspace(0, 1, len(cloud)), cloud)


def _cast(first: Floats, second: Floats, grey: Ints, groups: Bools) -> Floats:
    """(groups, bands): the log ratio of two strips' sums over each group, less that of grey."""
    weights = groups.astype(np.float32)
    sums = np.array([weights @ first.T, weights @ second.T], float)
    with np.errstate(divide="ignore", invalid="ignore"):
        shapes = np.log(sums / sums[:, :, grey].sum(axis=2, keepdims=True))
        return np.nan_to_num(shapes[0] - shapes[1], nan=0, posinf=0, neginf=0)
