"""Radiometric tie cells: small patches of ground whose brightness two strips both measured."""

from functools import partial
from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.calibration.tracks import Overlap, Track, grey_probe, shared_spectra
from uavhsi.cube.strip import Strip
from uavhsi.parallel import in_parallel

#: Pixels that are read in one overlap, for each swath width of its length, and in all.
_PIXELS_PER_SWATH = 2_500
_MOST_PIXELS = 100_000
#: A swath width holds so many cells each way. Small overlaps get larger cells.
_CELLS_PER_SWATH = 10
_USUAL_CELL_PIXELS = 40
_FEWEST_CELL_PIXELS = 10
#: The least noise that is assumed of a cell's log ratio.
_LEAST_NOISE = 0.003


class Ties(NamedTuple):
    """Every array has one column for each cell. Those of two rows hold both of its strips."""

    strips: Ints
    along: Floats
    across: Floats
    #: The log of the first strip's brightness over the second's.
    ratio: Floats

    def pairs(self) -> tuple[Ints, Ints]:
        """The (pairs, 2) strips that are tied, and each cell's pair."""
        count = self.strips.max(initial=0) + 1
        keys, pair = np.unique(self.strips[0] * count + self.strips[1], return_inverse=True)
        return np.column_stack(np.divmod(keys, count)), pair

    def noise(self) -> float:
        """The standard deviation of a cell, judged by its difference from the next one along."""
        steps = np.abs(np.diff(self.ratio))
        if len(steps) == 0:
            return _LEAST_NOISE
        # The median of such differences is 0.95 standard deviations.
        return max(float(np.median(steps)) / 0.95, _LEAST_NOISE)


NO_TIES = Ties(np.empty((2, 0), np.int64), np.empty((2, 0)), np.empty((2, 0)), np.empty(0))


def measure_ties(strips: list[Strip], tracks: list[Track], overlaps: list[Overlap]) -> Ties:
    measure = partial(_cells, [grey_probe(strip) for strip in strips], tracks)
    found = [NO_TIES, *in_parallel(measure, overlaps, "Comparing strips")]
    return Ties(*(np.concatenate(parts, axis=-1) for parts in zip(*found)))


def _cells(probes: list[Strip], tracks: list[Track], overlap: Overlap) -> Ties:
    i, j, area = overlap
    track = tracks[i]
    wanted = min(_PIXELS_PER_SWATH * max(track.length / track.width, 4), _MOST_PIXELS)
    step = max(1, round(np.sqrt(area.area / track.pixel**2 / wanted)))
    shared = shared_spectra(probes[i], probes[j], tracks, overlap, (step, step))
    along = shared.along[0]
    across = shared.across[0]
    if len(along) < _FEWEST_CELL_PIXELS:
        return NO_TIES
    side = max(track.width / _CELLS_PER_SWATH, step * track.pixel * _USUAL_CELL_PIXELS**0.5)
    lane = ((across - across.min()) * track.width / 2 / side).astype(int)
    place = ((along - along.min()) * track.length / side).astype(int)
    cell = lane * (place.max() + 1) + place
    counts = np.bincount(cell)
    measures = (shared.first.sum(axis=0), shared.second.sum(axis=0), *shared.along, *shared.across)
    means = np.array([np.bincount(cell, measure) for measure in measures]) / np.maximum(counts, 1)
    fewest = max(_FEWEST_CELL_PIXELS, counts.max() / 5)
    means = means[:, (counts >= fewest) & (means[:2] > 0).all(axis=0)]
    strips = np.repeat([[i], [j]], means.shape[1], axis=1)
    return Ties(strips, means[2:4], means[4:], np.log(means[0] / means[1]))
