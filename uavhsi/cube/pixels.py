"""Running a program on the pixels of one window, by the quickest kernel that fits."""

import platform
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.cube import decode
from uavhsi.engine.affine import Affine
from uavhsi.engine.operation import run
from uavhsi.engine.plan import Program
from uavhsi.errors import InputError
from uavhsi.io.rasters.grid import Window

if TYPE_CHECKING:
    from uavhsi.cube.strip import Strip

BY_COLUMN = (1.0, 0.0, 0.0)
#: Calibrated values that pass through a program's steps at once, to stay in the processor's cache.
_BLOCK_VALUES = 2**20


class State(IntEnum):
    """What became of a pixel. A saturated one lacks only the values that rest on such bands."""

    OK = decode.OK
    SATURATED = decode.SATURATED
    MASKED = 2
    FILL = decode.FILL
    #: Under cloud shadow that could not be corrected. It has no value.
    SHADOW = 4


class Pixels(NamedTuple):
    values: Floats  #: (outputs, pixels), float32
    state: Ints

    @classmethod
    def empty(cls, outputs: int, count: int) -> "Pixels":
        values = np.full((outputs, count), np.nan, np.float32)
        return cls(values, np.full(count, State.FILL, np.uint8))

    def put(self, where: Ints | Bools | slice, other: "Pixels") -> None:
        self.values[:, where], self.state[where] = other


class WindowReader:
    """Some bands of one window of a strip, read once."""

    def __init__(self, strip: "Strip", window: Window, bands: Ints) -> None:
        self.strip, self.window, self.bands = strip, window, bands
        for file in strip.raster.files[-1:]:
            if not file.exists():
                raise InputError(
                    f"{file} cannot be seen from {platform.node()}. It was moved, or a "
                    "cluster's workers need it on a disk that they share, under the same "
                    "path."
                )
        values, planes, self.valid = strip.raster.read(window, strip.bands[bands])
        band_step, *steps = (stride // values.itemsize for stride in values.strides)
        last = np.dot(np.subtract(values.shape, 1), [band_step, *steps])
        # One flat array serves every interleave, and lets the kernels take contiguous slices.
        self.flat = as_strided(values, (last + 1,), (values.itemsize,), writeable=False)
        self.starts, self.steps = planes.astype(np.int64) * band_step, (steps[0], steps[1])
        # Where nodata is zero, a zero in one band is still data: only all zeros are fill.
        nodata = strip.raster.nodata or np.nan
        if values.dtype == np.float32:  # a header rounds the value that the file holds
            with np.errstate(over="ignore"):
                nodata = float(np.float32(nodata))
        self.limits = (float(nodata), float(strip.ceiling), float(strip.rail))

    def run(self, rows: Ints, cols: Ints, program: Program) -> Pixels:
        """Rows and columns count from the corner of the strip."""
        match program.steps:
            case ():
                return self._pixels(rows, cols, program.bands)
            case (Affine() as linear,) if len(linear.bias) == 1 and self.strip.lane == BY_COLUMN:
                return self._pixels(rows, cols, program.bands, linear)
        pixels = Pixels.empty(program.outputs, len(rows))
        size = min(max(_BLOCK_VALUES // len(program.bands) // 1024, 1), 16) * 1024
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            x, pixels.state[block] = self._pixels(rows[block], cols[block], program.bands)
            present = pixels.state[block] != State.FILL
            if present.all():
                pixels.values[:, block] = run(program.steps, x)
            elif present.any():
                pixels.values[:, block][:, present] = run(program.steps, x.compress(present, 1))
        return pixels

    def _pixels(self, rows: Ints, cols: Ints, bands: Ints, linear: Affine | None = None) -> Pixels:
        values, state = self._decode(rows, cols, bands, linear)
        if state.any():
            zeros = np.flatnonzero(state == decode.ZEROS)
            state[zeros] = self._state_of_zeros(rows[zeros], cols[zeros], bands)
        if self.valid is not None:
            kept = self.valid[rows - self.window.rows.start, cols - self.window.cols.start]
            state[~kept] = State.FILL
        if state.any():
            np.copyto(values, np.nan, where=state == State.FILL)
        return Pixels(values, state)

    def _state_of_zeros(self, rows: Ints, cols: Ints, bands: Ints) -> Ints | int:
        """Zeros in the bands at hand are fill only if the other bands are empty too."""
        if len(rows) == 0 or len(bands) == len(self.strip.bands):
            return State.FILL
        others = np.setdiff1d(np.arange(len(self.strip.bands)), bands, assume_unique=True)
        reader = WindowReader(self.strip, Window.around(rows, cols), others)
        state = reader._decode(rows, cols, others, Affine.of(np.zeros((1, len(others))))).state
        return np.where(state >= decode.ZEROS, State.FILL, State.OK)

    def _decode(self, rows: Ints, cols: Ints, bands: Ints, linear: Affine | None) -> Pixels:
        top, left, dtype = self.window.rows.start, self.window.cols.start, self.flat.dtype
        least, most = (
            (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
        starts = self.starts[np.searchsorted(self.bands, bands)]
        where = (self.steps, (rows - top).astype(np.int32), (cols - left).astype(np.int32))
        ranges = (np.full(len(rows), most, dtype), np.full(len(rows), least, dtype))
        values = np.empty((1 if linear else len(bands), len(rows)), np.float32)
        if linear is None:
            a, b, c = self.strip.lane
            tables = [t[bands] if len(bands) < len(t) else t for t in self.strip.tables]
            lane = (a, b, c + a * left + b * top)
            decode.convert(self.flat, starts, *where, *ranges, lane, *tables, values)
        else:
            weights, bias = self._on_stored(linear, bands)
            if self.steps[1] == 1:
                # Four bands far apart make four long streams, which the processor fetches ahead.
                fours = np.arange(len(bands) + -len(bands) % 4).reshape(4, -1).T.ravel()
                spare, fours = fours >= len(bands), np.minimum(fours, len(bands) - 1)
                weights = weights[fours]
                weights[spare] = 0
                decode.dot_planes(
                    self.flat, starts[fours], *where, *ranges, weights, bias, values[0]
                )
            else:
                order = np.argsort(starts)
                weights = np.ascontiguousarray(weights[order].T)
                decode.dot_spectra(
                    self.flat, starts[order], *where, *ranges, weights, bias, values[0]
                )
        state = np.empty(len(rows), np.uint8)
        decode.vet(self.flat, starts, *where, *ranges, self.limits, values, state)
        return Pixels(values, state)

    def _on_stored(self, linear: Affine, bands: Ints) -> tuple[Floats, Floats]:
        """The weights (bands, lanes) and bias that fold the calibration into a linear model."""
        per_column = self.strip.gain.shape[1] > 1 and self.strip.lane == BY_COLUMN
        lanes = self.window.cols if per_column else slice(1)
        weights = linear.matrix.toarray().T
        gain, offset = self.strip.gain[bands, lanes], self.strip.offset[bands, lanes]
        gain *= weights
        return gain, linear.bias + np.einsum("b,bl->l", weights[:, 0], offset)
