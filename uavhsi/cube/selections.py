"""A cube that is a part of a flight: a slice of it, perhaps flipped, masked or loaded.

Calibration needs more than such a part holds: the panels beside a crop, the overlaps that a mosaic
hides, the whole width of each strip. So it works on the flight, and the part is cut again.
"""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from uavhsi.arrays import Ints
from uavhsi.cube.arrays import DIMENSIONS, as_cube, as_flight, origin_of
from uavhsi.cube.flight import Flight
from uavhsi.cube.opening import open_strip
from uavhsi.engine.plan import Program
from uavhsi.errors import InputError
from uavhsi.io.rasters.grid import Window
from uavhsi.io.rasters.raster import Raster, Stored
from uavhsi.io.rasters.xarrays import array_raster, as_layers
from uavhsi.parallel import in_parallel

if TYPE_CHECKING:
    from xarray import DataArray

#: The dask operations that only choose among values.
_CHOOSING = ("getitem", "transpose", "rechunk", "cube-", "original-cube-")
_COMPARED_VALUES = 2**23


@dataclass(frozen=True)
class Selection:
    """A cube as the whole of its flight, and the part of that which the user gave."""

    flight: Flight
    source: Any
    #: From the columns and rows of the part to those of the flight. None if there is no part.
    to_flight: Affine | None = None

    @classmethod
    def of(cls, source: Any) -> "Selection":
        origin = origin_of(source)
        own = as_flight(source)
        if origin is not None and own is not origin:
            to_flight = _placed_in(origin, as_layers(source))
            if to_flight is not None:
                return cls(origin, source, to_flight)
        return cls(_by_exposure(own), source)

    def of_flight(self, changed: Flight) -> "Flight | DataArray":
        """The same part of the flight after calibration. A flight was given for a flight."""
        if isinstance(self.source, Flight):
            return changed
        if self.to_flight is None:
            return as_cube(changed)
        array = as_layers(self.source)
        # A single strip takes its part along when it is moved. In a mosaic, the ground stays.
        frame = changed.grid if len(changed.strips) == 1 else self.flight.grid
        height, width = array.shape[1:]
        grid = replace(
            frame, height=height, width=width, transform=frame.transform @ self.to_flight
        )
        cube = as_cube(changed, grid)
        centres = array[array.dims[0]].values
        kept = np.flatnonzero(np.isin(centres, changed.wavelengths))
        if not np.array_equal(centres[kept], changed.wavelengths):
            cube = cube.sel(wavelength=centres[kept])
        if not _only_chosen(array):
            masked = np.isnan(array.data[kept]) & ~np.isnan(cube.data)
            cube = cube.copy(data=np.where(masked, np.float32(np.nan), cube.data))
        if set(self.source.dims) == set(DIMENSIONS):
            return cube.transpose(*self.source.dims)
        return cube


def _only_chosen(array: "DataArray") -> bool:
    layers = getattr(getattr(array.data, "dask", None), "layers", None)
    return bool(layers) and all(str(name).startswith(_CHOOSING) for name in layers or ())


def _placed_in(flight: Flight, array: "DataArray") -> Affine | None:
    """Where the array lies in the flight, if all the values that it has are the flight's own."""
    raster = array_raster(array)
    if raster.wavelengths is None or array.dims[0] != "wavelength":
        return None
    if (
        raster.grid.crs != flight.grid.crs
        or not np.isin(raster.wavelengths, flight.wavelengths).all()
    ):
        return None
    to_flight = ~flight.grid.transform @ raster.grid.transform
    height, width = raster.grid.shape
    cols, rows = to_flight @ (np.array([0.5, width - 0.5]), np.array([0.5, height - 0.5]))
    if min(*cols, *rows) < 0 or cols.max() > flight.grid.width or rows.max() > flight.grid.height:
        return None
    tiles = raster.grid.tiles(max(1, _COMPARED_VALUES // raster.count // width), width)
    if _only_chosen(array):  # then only its coordinates can be wrong, which any row shows
        tiles = [Window(slice(height // 2, height // 2 + 1), slice(0, width))]
    bands = np.searchsorted(flight.wavelengths, raster.wavelengths)
    compare = partial(_is_unchanged, flight, raster, to_flight, bands)
    try:
        unchanged = all(in_parallel(compare, tiles, "Comparing"))
    except InputError:  # the files of a loaded cube may be gone
        return None
    return to_flight if unchanged else None


def _is_unchanged(
    flight: Flight, raster: Raster, to_flight: Affine, bands: Ints, tile: Window
) -> bool:
    rows, cols = tile.pixels()
    cols, rows = np.floor(to_flight @ (cols + 0.5, rows + 0.5)).astype(np.int32)
    distinct, position = np.unique(bands, return_inverse=True)
    original = flight.read(rows, cols, Program(distinct)).values[position]
    values = raster.values(tile, np.arange(raster.count)).reshape(original.shape)
    # Kernels round differently in their vector and scalar parts.
    same = np.isclose(values, original, rtol=1e-6, atol=1e-6)
    return bool((same | np.isnan(values)).all())


@dataclass(frozen=True, kw_only=True, eq=False)
class _Part(Raster):
    """The pixels of a mosaic that one strip supplied."""

    whole: Raster
    whole_labels: Raster
    label: int

    def read(self, window: Window, bands: Ints) -> Stored:
        values, planes, valid = self.whole.read(window, bands)
        own = self.whole_labels.values(window, np.zeros(1, int))[0] == self.label
        return Stored(values, planes, own if valid is None else own & valid)


def _by_exposure(flight: Flight) -> Flight:
    """A mosaic that has become one raster, as its strips again if their exposures differ."""
    raster = flight.strips[0].raster
    if len(flight.strips) > 1 or raster.labels is None or raster.provenance is None:
        return flight
    captures = raster.provenance.strips
    if len({capture.exposure for capture in captures}) == 1:
        return flight
    shared = {field.name: getattr(raster, field.name) for field in fields(Raster)}
    part = _Part(**shared, whole=raster, whole_labels=raster.labels, label=0)
    parts = [
        replace(part, name=capture.name, label=label, labels=None, notes=()).captured_as(capture)
        for label, capture in enumerate(captures)
    ]
    return flight.with_strips([open_strip(part) for part in parts])
