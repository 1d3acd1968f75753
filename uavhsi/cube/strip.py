"""One cube file with its calibration, and how a program runs on its pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.cube.light import Light
from uavhsi.cube.pixels import BY_COLUMN, Pixels, State, WindowReader
from uavhsi.engine.plan import Program
from uavhsi.io.rasters.grid import Grid, Window, spread_out
from uavhsi.io.rasters.raster import Raster

#: Stored values read at once: about 32 MB of 16-bit counts.
TILE_VALUES = 2**24
#: The share of a strip's two outer columns that is fill once it has been rectified.
_RECTIFIED_FILL = 0.1


@dataclass(frozen=True, eq=False)
class Strip:
    """Reflectance is ``(gain * stored + offset) * light``, with a gain for each band and lane."""

    raster: Raster
    grid: Grid
    #: The file's band behind each wavelength.
    bands: Ints
    wavelengths: Floats
    fwhm: Floats | None
    #: (bands, lanes), with a single lane where the calibration is the same across the track.
    gain: Floats
    offset: Floats
    #: A pixel's lane is ``a * column + b * row + c``: its column, unless the strip is rectified.
    lane: tuple[float, float, float] = BY_COLUMN
    #: Stored values from `ceiling` up are saturated, and so is the single value `rail`.
    ceiling: float = np.inf
    rail: float = np.nan
    #: Whether the exposure time has been divided out.
    per_exposure: bool = False
    #: What evens out light and view angle over the strip, if anything does.
    light: Light | None = None

    @classmethod
    def of(cls, raster: Raster, bands: Ints, wavelengths: Floats) -> "Strip":
        fwhm = None if raster.fwhm is None else raster.fwhm[bands]
        gain, offset = raster.gain[bands, None], raster.offset[bands, None]
        return cls(raster, raster.grid, bands, wavelengths, fwhm, gain, offset)

    @property
    def name(self) -> str:
        return self.raster.name

    @property
    def every_band(self) -> Program:
        return Program(np.arange(len(self.bands)))

    def subset(self, keep: Ints | Bools) -> "Strip":
        return replace(
            self,
            bands=self.bands[keep],
            wavelengths=self.wavelengths[keep],
            fwhm=None if self.fwhm is None else self.fwhm[keep],
            gain=self.gain[keep],
            offset=self.offset[keep],
            light=None if self.light is None else self.light.subset(keep),
        )

    def scaled(self, gain: Floats | float, offset: Floats | float = 0.0) -> "Strip":
        """This strip's values times `gain`, plus `offset`; each is (bands, 1 or lanes)."""
        gains, offsets = np.broadcast_arrays(self.gain * gain, self.offset * gain + offset)
        return replace(self, gain=gains, offset=offsets)

    def with_rail(self, rail: float) -> "Strip":
        """Of two guesses at the sensor's limit, the higher is the better informed."""
        return replace(self, rail=float(np.fmax(self.rail, rail)))

    def as_stored(self) -> "Strip":
        """The file's own numbers, saturated ones included."""
        ones = np.ones((len(self.bands), 1))
        return replace(self, gain=ones, offset=0 * ones, ceiling=np.inf, rail=np.nan, light=None)

    @cached_property
    def tables(self) -> tuple[Floats, Floats]:
        return np.ascontiguousarray(self.gain, "f4"), np.ascontiguousarray(self.offset, "f4")

    @property
    def tile_shape(self) -> tuple[int, int]:
        """Whole blocks of the file, in rows as long as possible, up to the size read at once."""
        (height, width), pixels = self.raster.block, max(1, TILE_VALUES // len(self.bands))
        pixels = min(pixels, 2**20)
        if height * width > 4 * pixels:  # one block is too large to hold, so it is read in parts
            return max(1, pixels // width), width
        width = min(self.grid.width, width * max(1, pixels // (height * width)))
        return height * max(1, pixels // (height * width)), width

    def read(self, rows: Ints, cols: Ints, program: Program, mask: Program | None = None) -> Pixels:
        """Run the program on the pixels that the mask keeps. They are best given row by row."""
        window, (height, width) = Window.around(rows, cols), self.tile_shape
        top, bottom = window.rows.start, window.rows.stop
        narrow = window.shape[1] <= width
        # One number orders pixels by their column of tiles and then by row.
        span = (bottom // height + 1 - top // height) * height
        key = rows - top // height * height
        if not narrow:
            key = key + (cols // width - window.cols.start // width).astype(np.int64) * span
        order = None
        if (key[1:] < key[:-1]).any():
            order = np.argsort(key.astype(np.min_scalar_type(key.max())), kind="stable")
            rows, cols, key = rows[order], cols[order], key[order]
        if narrow and bottom - top <= height and order is None:
            return self._read_window(window, rows, cols, program, mask)
        pixels = Pixels.empty(program.outputs, len(rows))
        starts = np.arange(0, key[-1] + height + 1, height, dtype=key.dtype)
        for part in starmap(slice, pairwise(np.unique(np.searchsorted(key, starts)))):
            at = rows[part], cols[part]
            found = self._read_window(Window.around(*at), *at, program, mask)
            pixels.put(part if order is None else order[part], found)
        return pixels

    def _read_window(
        self, window: Window, rows: Ints, cols: Ints, program: Program, mask: Program | None
    ) -> Pixels:
        bands = program.bands if mask is None else np.union1d(program.bands, mask.bands)
        reader = WindowReader(self, window, bands)
        if mask is None:
            return reader.run(rows, cols, program)
        verdict, state = reader.run(rows, cols, mask)
        kept = verdict[0] > 0
        pixels = Pixels.empty(program.outputs, len(rows))
        pixels.state[:] = np.where(state < State.FILL, State.MASKED, state)
        if kept.any():
            pixels.put(kept, reader.run(rows[kept], cols[kept], program))
        return pixels

    def lattice(self, most: int) -> tuple[Ints, Ints, int]:
        """The rows and columns of about `most` evenly spaced pixels, row by row, and their step."""
        step = max(1, int(np.sqrt(np.prod(self.grid.shape) / most)))
        step = min(step, max(1, min(self.grid.shape) // 16))
        rows, cols = (np.arange(step // 2, size, step, dtype=np.int32) for size in self.grid.shape)
        return np.repeat(rows, len(cols)), np.tile(cols, len(rows)), step

    @cached_property
    def footprint(self) -> tuple[Bools, int]:
        """Where the strip has data, at every so many pixels."""
        rows, cols, step = self.lattice(2**14)
        # Zeros in three bands far apart are fill for this purpose, which spares reading the rest.
        probe = self.subset(np.unique(np.arange(1, 4) * len(self.bands) // 4)).as_stored()
        state = probe.read(rows, cols, probe.every_band).state
        return (state != State.FILL).reshape(-1, np.sum(rows == rows[0])), step

    @property
    def rectified(self) -> bool:
        """Whether its columns are no longer the sensor's, which fill along its sides shows."""
        if not self.raster.grid.placed:
            return False
        if self.raster.provenance:  # a copy may have been masked, and remembers
            return self.raster.sensor_columns is None
        # Dead pixels, dead columns and dropped lines are no sign of it.
        present = self.footprint[0]
        present = present[present.any(axis=1)][:, present.any(axis=0)]
        return bool(present.size and np.mean(~present[:, [0, -1]]) > _RECTIFIED_FILL)

    @cached_property
    def sample(self) -> Floats:
        """Some hundreds of spectra, one to a row, from windows spread over the strip. No fill."""
        height, width = (1, 256) if self.raster.mapped else self.raster.block
        down, across = -(-self.grid.height // height), -(-self.grid.width // width)
        found: list[Floats] = []
        for i, j in spread_out(down, across, 256):
            tall, wide = (
                min(height, self.grid.height - i * height),
                min(width, self.grid.width - j * width),
            )
            tall = min(tall, self.tile_shape[0])
            at = np.linspace(
                0, tall * wide - 1, min(tall * wide, 37 if self.raster.mapped else 131)
            ).astype(np.int32)
            values, state = self.read(
                i * height + at // wide, j * width + at % wide, self.every_band
            )
            present = state < State.FILL
            if present.any():
                found.append(values[:, present].T)
            if len(found) == (12 if self.raster.mapped or height * width < 2**13 else 3):
                break
        return np.concatenate(found) if found else np.empty((0, len(self.bands)), np.float32)
