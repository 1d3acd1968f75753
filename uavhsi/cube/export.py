"""Writing a cube, a tile at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uavhsi.arrays import Ints, PathLike
from uavhsi.cube.arrays import Cubes, as_cube, as_flight, origin_of
from uavhsi.cube.flight import Flight
from uavhsi.cube.history import provenance_of, sensor_columns_of
from uavhsi.cube.pixels import State
from uavhsi.cube.views import marked
from uavhsi.findings import notice
from uavhsi.io.levels import kind_of_values
from uavhsi.io.outputs import check_output
from uavhsi.io.rasters import formats
from uavhsi.io.rasters.cube_writers import (
    CUBE_BLOCK,
    CubeTile,
    envi_data_file,
    write_envi_cube,
    write_geotiff_cube,
    write_xarray_cube,
)
from uavhsi.io.rasters.grid import Window
from uavhsi.io.rasters.provenance import KEY, Provenance
from uavhsi.io.rasters.xarrays import FLIGHT, SENSOR_COLUMN
from uavhsi.parallel import in_parallel

if TYPE_CHECKING:
    from xarray import DataArray

_TILE_VALUES = 2**23
#: Tiles follow the blocks of the input up to this height.
_TALLEST_BLOCK = 512


def check_cube_output(path: PathLike, overwrite: bool, flight: Flight) -> Path:
    path = check_output(path, overwrite, flight.files, formats.WRITTEN_SUFFIXES)
    if formats.format_of(path) == formats.ENVI:
        check_output(envi_data_file(path), overwrite, flight.files)
    return path


def write_cube(cube: Cubes, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write a cube as float32, a piece at a time.

    What is known of the flight is written with it: its fingerprint, its strips and exposures, what
    was applied to it, and which values were saturated.

    Parameters
    ----------
    cube : cube
        An array from `open_cube` or `calibrate`, edited or not, or anything that they take.
    path : path
        Its ending chooses the format: ``.tif`` for GeoTIFF, ``.hdr`` for ENVI BIL with its data in
        an ``.img`` file, ``.zarr`` for Zarr or ``.nc`` for netCDF.
    overwrite : bool, default False
        Replace an existing file. One that the cube was made from is never replaced.

    Returns
    -------
    pathlib.Path
        The file that was written.

    Examples
    --------
    >>> cube = uavhsi.open_cube("sample_cubes/flight.hdr")
    >>> uavhsi.write_cube(cube[:, :20, :20], "corner.tif").name
    'corner.tif'
    """
    flight = as_flight(cube)
    path = check_cube_output(path, overwrite, flight)
    format = formats.format_of(path)
    totals = np.zeros(3, np.int64)
    block = (1, flight.grid.width) if format == formats.ENVI else CUBE_BLOCK
    tiles = _tiles(flight, block, totals)
    # With its own name in it, the file is safe from an array that xarray reads from it.
    provenance = provenance_of(flight)
    provenance = replace(provenance, files=(*provenance.files, str(path.absolute())))
    columns = sensor_columns_of(flight)
    if columns is not None and not (origin_of(cube) or flight).strips[0].rectified:
        provenance = replace(provenance, sensor_columns=tuple(columns.tolist()))
    cube_parts = flight.grid, tiles, flight.wavelengths, flight.fwhm
    if format == formats.ENVI:
        write_envi_cube(path, *cube_parts, provenance=provenance)
    elif format == formats.GEOTIFF:
        write_geotiff_cube(path, *cube_parts, provenance)
    else:
        write_xarray_cube(path, _template(flight, provenance), tiles)
    _report(flight, *totals.tolist())
    return path


def _template(flight: Flight, provenance: Provenance) -> "DataArray":
    """The sensor's columns become a coordinate, so that they follow a slice of the file."""
    template = as_cube(flight).drop_vars(SENSOR_COLUMN, errors="ignore")
    template[FLIGHT].attrs[KEY] = replace(provenance, sensor_columns=None).to_json()
    if provenance.sensor_columns is None:
        return template
    return template.assign_coords({SENSOR_COLUMN: ("x", list(provenance.sensor_columns))})


def _tile_shape(flight: Flight, block: tuple[int, int]) -> tuple[int, int]:
    """Whole blocks of the output, and as tall as the input's so that those are read once."""
    rows, cols = block
    pixels = _TILE_VALUES // len(flight.wavelengths)
    height = -(-min(flight.strips[0].raster.block[0], _TALLEST_BLOCK) // rows) * rows
    width = min(max(pixels // height // cols, 1) * cols, flight.grid.width)
    height *= max(1, pixels // width // height)
    return min(height, max(rows, 4 * pixels // width // rows * rows)), width


def _tiles(flight: Flight, block: tuple[int, int], totals: Ints) -> Iterator[CubeTile]:
    """Each tile's counts are added to `totals` as it passes."""
    height, width = _tile_shape(flight, block)
    windows = flight.grid.tiles(height, width)
    size = 4 * len(flight.wavelengths) * height * width
    for tile, counts in in_parallel(partial(_tile, flight), windows, "Writing", size):
        totals += counts
        yield tile


def _tile(flight: Flight, window: Window) -> tuple[CubeTile, Ints]:
    """With its numbers of pixels, of saturated pixels, and of values outside 0–1."""
    pixels, strips = flight.read_with_strips(*window.pixels(), flight.every_band)
    values = marked(pixels)
    beyond = sum(np.count_nonzero(band < 0) + np.count_nonzero(band > 1) for band in values)
    counts = [np.sum(pixels.state != State.FILL), np.sum(pixels.state == State.SATURATED), beyond]
    labels = strips.reshape(window.shape) if len(flight.strip_names) > 1 else None
    return CubeTile(window, values.reshape(-1, *window.shape), labels), np.array(counts)


def _report(flight: Flight, pixels: int, saturated: int, beyond: int) -> None:
    if saturated:
        text = f"{saturated:,} pixels are saturated, and have no value in those bands."
        notice("saturated_pixels", text, subject=flight.name, pixels=saturated)
    if beyond and kind_of_values(flight.strips[0].sample) == "reflectance":
        share = beyond / pixels / len(flight.wavelengths)
        text = f"{beyond:,} values ({share:.2%}) lie outside 0–1, and are kept."
        notice("values_outside_range", text, subject=flight.name, values=beyond, share=share)
