"""A cube that is a part of a flight: a slice of it, perhaps flipped, masked or loaded.

Calibration needs more than such a part holds: the panels beside a crop, the overlaps that a mosaic
hides, the whole width of each strip. So it works on the flight, and the part is cut again.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from uavhsi.arrays import Floats, Ints
from uavhsi.cube.arrays import DIMENSIONS, as_cube, as_flight, is_untouched, origin_of
from uavhsi.cube.flight import Flight
from uavhsi.cube.opening import open_strip
from uavhsi.cube.views import is_only_sliced, view_of
from uavhsi.io.rasters.grid import Grid, Window
from uavhsi.io.rasters.raster import Raster, Stored
from uavhsi.io.rasters.xarrays import as_layers

if TYPE_CHECKING:
    from xarray import DataArray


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
        if origin is None:
            return cls(_by_exposure(as_flight(source)), source)
        array = as_layers(source)
        if is_untouched(array, origin) and array.dims == tuple(source.dims):
            return cls(_by_exposure(origin), source)
        view = view_of(origin, array)
        if view is not None:
            return cls(_by_exposure(origin), source, view.to_flight)
        own = as_flight(source)
        if origin.strips[0].rectified:  # then its columns were never the sensor's
            raster = replace(own.strips[0].raster, sensor_columns=None)
            own = own.with_strips([replace(own.strips[0], raster=raster)])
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
        centres = array["wavelength"].values
        kept = np.flatnonzero(np.isin(centres, changed.wavelengths))
        cube = _cut(changed, _part_of(frame, self.to_flight, array), centres[kept])
        if not is_only_sliced(array):
            grid = _part_of(self.flight.grid, self.to_flight, array)
            before = _cut(self.flight, grid, centres[kept])
            masked = np.isnan(array.data[kept]) & ~np.isnan(before.data)
            cube = cube.copy(data=np.where(masked, np.float32(np.nan), cube.data))
        if set(self.source.dims) == set(DIMENSIONS):
            return cube.transpose(*self.source.dims)
        return cube


def _part_of(grid: Grid, to_grid: Affine, array: "DataArray") -> Grid:
    height, width = array.shape[1:]
    return Grid(height, width, grid.transform @ to_grid, grid.crs)


def _cut(flight: Flight, grid: Grid, centres: Floats) -> "DataArray":
    cube = as_cube(flight, grid)
    return cube if np.array_equal(centres, flight.wavelengths) else cube.sel(wavelength=centres)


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
    part = _Part(**raster.description(), whole=raster, whole_labels=raster.labels, label=0)
    parts = [
        replace(part, name=capture.name, label=label, labels=None, notes=()).captured_as(capture)
        for label, capture in enumerate(captures)
    ]
    return flight.with_strips([open_strip(part) for part in parts])
