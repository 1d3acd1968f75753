"""What differs from band to band between strips, once their brightness agrees.

A cloud's shadow is bluer than sunlight, the view angle acts more on red than on near infrared, and
a strip may have a cast of its own. All three are logs, counted from the change in brightness.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.calibration.network import from_differences
from uavhsi.calibration.tracks import Overlap, Track, grey_bands, same_ground, spectra_at
from uavhsi.cube.strip import Strip
from uavhsi.parallel import in_parallel

#: Whole spectra that are read in one overlap, in at least so many rows.
_PIXELS = 2_000
_FEWEST_ROWS = 16
#: An overlap is cut into so many parts, whose differences show how sure its colour is.
_PARTS = 8
_FEWEST_PIXELS = 40
#: A cast below this, or within three standard errors, is left alone. So is a band whose standard
#: error is above the second figure.
_LEAST_CAST = 0.004
_NOISY_BAND = 0.03
#: Where two strips' shadows differ by this much, their colours are compared.
_DEEP_SHADOW = 0.1


class Colours(NamedTuple):
    #: (strips, bands)
    casts: Floats
    #: (bands,): at the edge of a strip, and for each unit of a shadow's log light.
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
) -> Colours:
    """`strips` agree in brightness. `clouds` holds each one's log light at nodes along it."""
    bands = len(strips[0].bands)
    colours = Colours(np.zeros((len(strips), bands)), np.zeros(bands), np.zeros(bands))
    if not overlaps:
        return colours
    compare = partial(_compare, strips, tracks, clouds, sides)
    found = list(in_parallel(compare, overlaps, "Comparing spectra"))
    casts, views, cloud_casts, depths, clouded = (np.array(part) for part in zip(*found))
    if clouded.any():
        colours.cloud[:] = (clouded * depths) @ cloud_casts / (clouded @ depths**2)
    # The same cast in every overlap is the view angle's, and must not pile up from strip to strip.
    beside = np.abs(views) > 0.5
    if beside.sum() > 1:
        view = np.median(casts[beside] / views[beside, None], axis=0)
        rest = casts - np.outer(views, view)
        if np.median(_size(rest[beside])) < 0.7 * np.median(_size(casts[beside])):
            colours.view[:] = view
            casts = rest * (_size(rest) > _LEAST_CAST)[:, None]
    if casts.any():
        pairs = np.array([overlap[:2] for overlap in overlaps])
        colours.casts[:] = from_differences(pairs, -casts, len(strips), fixed).round(8)
    return colours


def _size(casts: Floats) -> Floats:
    return np.sqrt(np.mean(casts**2, axis=-1))


def _compare(
    strips: list[Strip], tracks: list[Track], clouds: list[Floats], sides: Floats, overlap: Overlap
) -> _Comparison:
    i, j, area = overlap
    rows, cols = _whole_rows(tracks[i], area)
    their_rows, their_cols = same_ground(tracks[i], tracks[j], rows, cols)
    first = spectra_at(strips[i], rows, cols)
    second = spectra_at(strips[j], their_rows, their_cols)
    missing = np.isnan(first) | np.isnan(second)
    first[missing] = 0
    second[missing] = 0
    present = ~missing.all(axis=0)
    along, across = tracks[i].position(rows, cols)
    their_along, their_across = tracks[j].position(their_rows, their_cols)
    depth = _shadow(clouds[i], along) - _shadow(clouds[j], their_along)
    cast_of = partial(_cast, first, second, grey_bands(strips[i]))

    clear = present & (depth == 0)
    cast = np.zeros(len(first))
    view = 0.0
    if clear.sum() >= _FEWEST_PIXELS:
        view = float(np.mean(sides[i] * across[clear] - sides[j] * their_across[clear]))
        part = np.cumsum(clear) * _PARTS // (clear.sum() + 1)
        parts = cast_of(clear & (part == np.arange(_PARTS)[:, None]))
        error = parts.std(axis=0, ddof=1) / np.sqrt(_PARTS)
        sound = error < _NOISY_BAND
        cast = np.where(sound, parts.mean(axis=0), 0)
        if _size(cast) < max(_LEAST_CAST, 3 * _size(error * sound)):
            cast[:] = 0
    deep = present & (depth * np.sign(depth.sum()) > _DEEP_SHADOW)
    if deep.sum() < _FEWEST_PIXELS:
        return _Comparison(cast, view, 0 * cast, 0.0, 0)
    cloud_cast = cast_of(deep[None])[0] - cast
    return _Comparison(cast, view, cloud_cast, float(depth[deep].mean()), int(deep.sum()))


def _whole_rows(track: Track, area: shapely.Geometry) -> tuple[Ints, Ints]:
    """Some of an area's pixels. Whole rows are far quicker to read than scattered ones."""
    surplus = max(area.area / track.pixel**2 / _PIXELS, 1)
    _, top, _, bottom = track.in_pixels(area).bounds
    row_step = int(max(min(surplus, (bottom - top) / _FEWEST_ROWS), 1))
    return track.pixels_in(area, row_step, int(surplus / row_step))


def _shadow(cloud: Floats, along: Floats) -> Floats:
    return np.interp(along, np.linspace(0, 1, len(cloud)), cloud)


def _cast(first: Floats, second: Floats, grey: Ints, groups: Bools) -> Floats:
    """(groups, bands): the log ratio of two strips' sums over each group, less that of grey."""
    weights = groups.astype(np.float32)
    sums = np.array([weights @ first.T, weights @ second.T], float)
    with np.errstate(divide="ignore", invalid="ignore"):
        shapes = np.log(sums / sums[:, :, grey].sum(axis=2, keepdims=True))
        return np.nan_to_num(shapes[0] - shapes[1], nan=0, posinf=0, neginf=0)
