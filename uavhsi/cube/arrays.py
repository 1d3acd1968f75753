"""A flight as an xarray cube, and any xarray cube as a flight."""

import sys
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Union
from weakref import WeakValueDictionary

import numpy as np
from affine import Affine

from uavhsi.arrays import Floats, Ints, PathLike
from uavhsi.cube.flight import Flight
from uavhsi.cube.opening import open_flight, open_strip, report_notes
from uavhsi.errors import InputError, listing
from uavhsi.io.rasters.grid import Grid, Window
from uavhsi.io.rasters.raster import Raster, Stored, to_nanometres
from uavhsi.io.tables.wavelength_lists import Wavelengths

if TYPE_CHECKING:
    from xarray import DataArray

#: A cube, a flight, or the files or patterns to open.
Cubes = Union["DataArray", Flight, PathLike, Iterable[PathLike]]
DIMENSIONS = ("wavelength", "y", "x")

#: The flight behind each dask name. Any edit to a cube's values changes that name.
_untouched: WeakValueDictionary[str, Flight] = WeakValueDictionary()


def open_cube(
    paths: PathLike | Iterable[PathLike],
    *,
    wavelengths: Wavelengths | None = None,
    crs: object = None,
    scale: float | None = None,
    nodata: float | None = None,
    saturation: float | None = None,
    feather: bool = False,
) -> "DataArray":
    """Open ENVI or GeoTIFF files as one lazy (wavelength, y, x) float32 cube, NaN where missing.

    Args:
        paths: A file, a pattern such as ``strips/*.hdr``, or several. They form a mosaic.
        wavelengths: Band centres, where the file has none: numbers, a file, or ``400:1000``.
        crs: The CRS, in place of the file's.
        scale: What stored numbers are divided by, such as 10000, in place of the file's.
        nodata: The stored value that means missing, in place of the file's.
        saturation: The count from which on the sensor is saturated.
        feather: Blend overlaps, instead of taking the strip whose edge is farthest away.
    """
    return as_cube(
        open_flight(
            paths,
            wavelengths=wavelengths,
            crs=crs,
            scale=scale,
            nodata=nodata,
            saturation=saturation,
            feather=feather,
        )
    )


@dataclass(frozen=True, eq=False)
class _Reader:
    """What dask slices. It reads only the bands and pixels of the slice."""

    flight: Flight
    shape: tuple[int, int, int]
    dtype = np.dtype("float32")
    ndim = 3

    def __getitem__(self, key: tuple[slice | int, ...]) -> Floats:
        from uavhsi.engine.plan import Program

        sides = [np.arange(size, dtype=np.int32)[part] for size, part in zip(self.shape, key)]
        bands, rows, cols = map(np.atleast_1d, sides)
        shape = [len(side) for side in sides if side.ndim]
        if 0 in shape:
            return np.empty(shape, self.dtype)
        found = self.flight.read(
            np.repeat(rows, len(cols)), np.tile(cols, len(rows)), Program(np.sort(bands))
        )
        return found.values[:: -1 if bands[0] > bands[-1] else 1].reshape(shape)


def as_cube(flight: Flight) -> "DataArray":
    import dask.array

    reader = _Reader(flight, (len(flight.wavelengths), *flight.grid.shape))
    name, chunks = f"cube-{uuid.uuid4().hex}", (-1, *flight.tile_shape(reader.shape[0]))
    data = dask.array.from_array(
        reader, chunks, name, asarray=False, fancy=False, meta=np.empty((0, 0, 0), reader.dtype)
    )
    _untouched[data.name] = flight
    widths = {} if flight.fwhm is None else {"fwhm": ("wavelength", flight.fwhm)}
    return (
        labelled(data, flight.grid, "wavelength", flight.wavelengths)
        .assign_coords(widths)
        .rename(flight.name)
    )


def labelled(data: Any, grid: Grid, dimension: str, labels: Any) -> "DataArray":
    """Layers on a grid. If it is rotated, x and y count pixels, so that slices keep their place."""
    import rioxarray  # noqa: F401 (registers .rio)
    from xarray import DataArray

    axes = Affine.identity() if grid.rotated else grid.transform
    x, y = (
        axes.c + axes.a * (np.arange(grid.width) + 0.5),
        axes.f + axes.e * (np.arange(grid.height) + 0.5),
    )
    array = DataArray(data, {dimension: labels, "y": y, "x": x}, (dimension, "y", "x"))
    if grid.crs is not None:
        array.rio.write_crs(grid.crs, inplace=True)
    return array.rio.write_transform(grid.transform, inplace=True).rio.write_nodata(
        np.nan, inplace=True
    )


def is_array(source: object) -> bool:
    return "xarray" in sys.modules and isinstance(source, sys.modules["xarray"].DataArray)


def as_flight(source: Cubes) -> Flight:
    if isinstance(source, Flight):
        return source
    if not is_array(source):
        return open_flight(source)
    cube: Any = source
    if sorted(map(str, cube.dims)) != sorted(DIMENSIONS) or "wavelength" not in cube.coords:
        raise InputError(
            "A cube needs the dimensions wavelength, y and x, and its wavelengths as a "
            "coordinate, "
            f"but this one has {listing(cube.dims)}."
        )
    raster = array_raster(cube.transpose(*DIMENSIONS))
    flight = _untouched.get(getattr(cube.data, "name", ""))
    if flight and cube.dims == DIMENSIONS and _same_axes(flight, raster):
        return flight
    strip = open_strip(raster)
    report_notes([strip])
    return Flight((strip,))


def _same_axes(flight: Flight, raster: Raster) -> bool:
    ours, theirs = flight.grid, raster.grid
    placed = np.allclose(ours.corners(), theirs.corners(), rtol=0, atol=1e-3 * min(ours.pixel_size))
    return (
        placed
        and ours.crs == theirs.crs
        and np.array_equal(flight.wavelengths, np.asarray(raster.wavelengths))
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayRaster(Raster):
    data: Any

    def read(self, window: Window, bands: Ints) -> Stored:
        part = self.data[:, window.rows, window.cols]
        part = part if np.array_equal(bands, np.arange(self.count)) else part[bands]
        if hasattr(part, "compute"):  # this is already one of dask's tasks
            part = part.compute(scheduler="synchronous")
        return Stored(np.ascontiguousarray(part, self.dtype), np.arange(len(bands)))


def array_raster(array: "DataArray") -> ArrayRaster:
    """Describe a (layers, y, x) array. Packed values that xarray has not unpacked are scaled."""
    notes: list[str] = []
    count, chunks = len(array), array.chunks
    centres, widths = (
        np.asarray(array[n], float) if n in array.coords else None for n in ("wavelength", "fwhm")
    )
    wavelengths, fwhm = to_nanometres(centres, widths, "nm", count, notes)
    grid = _grid_of(array)
    return ArrayRaster(
        name=str(array.name or "The cube"),
        files=(),
        format="array",
        grid=grid,
        dtype=np.dtype("f4") if array.dtype.kind in "fb" else array.dtype.newbyteorder("="),
        block=(max(chunks[1]), max(chunks[2])) if chunks else (1, grid.width),
        wavelengths=wavelengths,
        fwhm=fwhm,
        good=np.ones(count, bool),
        gain=np.full(
            count, array.attrs.get("scale_factor", 1.0) if array.dtype.kind != "f" else 1.0
        ),
        offset=np.full(
            count, array.attrs.get("add_offset", 0.0) if array.dtype.kind != "f" else 0.0
        ),
        nodata=array.rio.nodata,
        notes=tuple(notes),
        data=array.data,
    )


def _grid_of(array: "DataArray") -> Grid:
    """The coordinates decide, since slicing leaves the stored transform behind."""
    import rioxarray  # noqa: F401

    mapping = array.coords.get(array.rio.grid_mapping)
    numbers = "" if mapping is None else mapping.attrs.get("GeoTransform", "")
    stored = Affine.from_gdal(*map(float, numbers.split())) if numbers else Affine.identity()
    height, width = array.shape[1:]
    if "x" not in array.coords or "y" not in array.coords:
        return Grid(height, width, stored, array.rio.crs)
    frame = Affine.identity() if stored.is_rectilinear and stored.a else stored
    single = (stored.a, stored.e) if frame is not stored else (1.0, 1.0)
    (left, x_step), (top, y_step) = (
        _axis(array[name].values, step) for name, step in zip("xy", single)
    )
    return Grid(height, width, frame @ Affine(x_step, 0, left, 0, y_step, top), array.rio.crs)


def _axis(centres: Floats, usual: float) -> tuple[float, float]:
    """The outer edge and the step of evenly spaced pixel centres."""
    centres = np.asarray(centres, float)
    step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else usual
    step = usual if np.isclose(step, usual, rtol=1e-6, atol=0) else step
    if not step or np.abs(centres - centres[0] - step * np.arange(len(centres))).max() > 0.25 * abs(
        step
    ):
        raise InputError("The x and y of a cube must be evenly spaced. Select a whole rectangle.")
    return float(centres[0] - step / 2), float(step)
