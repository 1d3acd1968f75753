"""Differences between strips in what black reads, as when a camera's dark current drifts."""

from functools import partial

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.calibration.like_surfaces import STRETCHES, pooled
from uavhsi.calibration.network import from_differences
from uavhsi.calibration.tracks import Overlap, Track, grey_probe, shared_spectra
from uavhsi.cube.strip import Strip
from uavhsi.parallel import in_parallel

_FEWEST_PIXELS = 50 * STRETCHES
#: An offset is believed from this share of the overlap's brightness, and so many standard errors.
_LEAST_OFFSET = 0.02
_SURE = 5.0


def on_one_black(
    strips: list[Strip], tracks: list[Track], overlaps: list[Overlap], fixed: list[int]
) -> list[Strip]:
    """Offset all but the `fixed` strips, if their overlaps call for it."""
    found = np.array(list(in_parallel(partial(_offset, strips, tracks), overlaps, "Comparing")))
    if not found.any():
        return strips
    pairs = np.array([overlap[:2] for overlap in overlaps])
    offsets = from_differences(pairs, found, len(strips), fixed).round(8)
    return [
        strip.scaled(1.0, offset[:, None]) if offset.any() else strip
        for strip, offset in zip(strips, offsets)
    ]


def _offset(strips: list[Strip], tracks: list[Track], overlap: Overlap) -> Floats:
    """What the first strip reads, in each band, where the second would read zero."""
    pair = [strips[overlap.first], strips[overlap.second]]
    none = np.zeros(len(pair[0].bands))
    intercepts, level = _intercepts([grey_probe(strip) for strip in pair], tracks, overlap)
    if len(intercepts) == 0:
        return none
    offset, error = pooled(intercepts)
    # Shade and blur also change contrast between two views, but they spare the darkest band.
    darkest = level.argmin()
    least = max(_LEAST_OFFSET * level.mean(), _SURE * error[darkest], np.abs(offset).max() / 3)
    if not abs(offset[darkest]) > least:
        return none
    return np.nan_to_num(np.median(_intercepts(pair, tracks, overlap)[0], axis=0))


def _intercepts(pair: list[Strip], tracks: list[Track], overlap: Overlap) -> tuple[Floats, Floats]:
    """(stretches, bands) intercepts of the first strip on the second, and each band's mean.

    Means of the darker and the brighter half, unlike a regression on pixels, do not flatten where
    the strips are noisy or a little apart.
    """
    shared = shared_spectra(pair[0], pair[1], tracks, overlap)
    values = np.array([shared.first, shared.second])[:, :, np.argsort(shared.along[0])]
    if values.shape[2] < _FEWEST_PIXELS:
        return np.empty((0, len(pair[0].bands))), np.empty(0)
    intercepts = []
    for part in np.array_split(values, STRETCHES, axis=2):
        # Pixels are ranked by the neighbouring bands, so that a band's own noise selects nothing.
        padded = np.pad(part.sum(axis=0), ((1, 1), (0, 0)), "reflect")
        rank = padded[:-2] + padded[2:]
        bright = rank > rank.mean(axis=1, keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = part.mean(axis=2)
            rise = (part * bright).sum(axis=2) / bright.sum(axis=1) - mean
            intercepts.append(mean[0] - rise[0] / rise[1] * mean[1])
    return np.nan_to_num(intercepts, posinf=0, neginf=0), values.mean(axis=(0, 2))
