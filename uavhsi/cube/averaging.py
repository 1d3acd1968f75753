"""The mean or median spectrum of each shape's pixels."""

from functools import partial
from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.cube.coverage import Runs
from uavhsi.cube.flight import Flight
from uavhsi.cube.pixels import State
from uavhsi.engine.affine import Affine
from uavhsi.engine.jit import kernel, summing_kernel
from uavhsi.engine.plan import Program
from uavhsi.io.levels import nan_quantiles
from uavhsi.parallel import in_parallel, threads

#: Values read at once: 32 MB of float32 for each thread.
_BATCH_VALUES = 2**23


class Averages(NamedTuple):
    #: (shapes, bands), from the pixels whose state is OK.
    spectra: Floats
    #: (shapes, states): how many pixels were in each state.
    counts: Ints


def average(
    flight: Flight, runs: Runs, shapes: int, mask: Program | None = None, median: bool = False
) -> Averages:
    bands = len(flight.wavelengths)
    sums = np.zeros((2, shapes, bands))
    counts = np.zeros((shapes, len(State)), np.int64)
    pixels = max(1, min(_BATCH_VALUES // bands, int(runs.sizes(shapes).sum()) // threads() + 1))
    # A mean adds up from any pieces, but a median needs each shape whole.
    if median:
        batches = runs.batches(pixels)
    else:
        batches = runs.take(np.lexsort((runs.left, runs.row))).pieces(pixels)
    work = partial(_batch, flight, mask, median)
    for owners, part, states in in_parallel(work, batches, "Extracting"):
        sums[:, owners] += part
        counts[owners] += states
    return Averages(sums[0] / np.where(sums[1] > 0, sums[1], np.nan), counts)


def _batch(
    flight: Flight, mask: Program | None, median: bool, runs: Runs
) -> tuple[Ints, Floats, Ints]:
    """The shapes, their sums above their weights, and their pixels in each state."""
    owners, local = np.unique(runs.owner, return_inverse=True)
    owner, rows, cols = runs._replace(owner=local.astype(np.int32)).pixels()
    every = flight.every_band
    reduce = _medians if median else _sums
    parts = len(rows) * len(every.bands) // (2 * _BATCH_VALUES)
    if parts == 0:
        values, state = flight.read(rows, cols, every, mask)
        sums = reduce(values, np.where(state == State.OK, owner, -1), len(owners))
    else:  # too large to hold: find the good pixels, then read them a few bands at a time
        total = Program(every.bands, (Affine.of(np.ones((1, len(every.bands)))),))
        state = flight.read(rows, cols, total, mask).state
        good = state == State.OK
        some = (
            flight.read(rows[good], cols[good], Program(bands)).values
            for bands in np.array_split(every.bands, min(2 * parts + 1, len(every.bands)))
        )
        sums = np.dstack([reduce(values, owner[good], len(owners)) for values in some])
    counts = np.bincount(owner * len(State) + state, minlength=len(owners) * len(State))
    return owners, sums, counts.reshape(len(owners), -1)


def _medians(values: Floats, owner: Ints, shapes: int) -> Floats:
    order = np.argsort(owner, kind="stable")
    groups = np.split(order, np.searchsorted(owner[order], np.arange(shapes)))[1:]
    medians = np.array([nan_quantiles(values[:, group], [0.5])[:, 0] for group in groups])
    return np.array([medians, np.ones(medians.shape)])


@summing_kernel
def _known_sum(line: Floats) -> tuple[float, int]:
    total = 0.0
    count = 0
    for p in range(len(line)):
        total += np.float64(line[p]) if line[p] == line[p] else 0.0
        count += 1 if line[p] == line[p] else 0
    return total, count


@kernel
def _sums(values: Floats, owner: Ints, shapes: int) -> Floats:
    """Pixels whose owner is -1 are skipped, and so is NaN."""
    sums = np.zeros((2, shapes, len(values)))
    starts = np.zeros(len(owner) + 1, np.int64)
    runs = 0
    for p in range(1, len(owner) + 1):
        if p == len(owner) or owner[p] != owner[p - 1]:
            runs += 1
            starts[runs] = p
    for band in range(len(values)):
        for run in range(runs):
            shape = owner[starts[run]]
            if shape >= 0:
                total, count = _known_sum(values[band, starts[run] : starts[run + 1]])
                sums[0, shape, band] += total
                sums[1, shape, band] += count
    return sums
