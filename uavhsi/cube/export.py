"""Writing a cube, a tile at a time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from uavhsi.arrays import Floats, Ints, PathLike
from uavhsi.cube.arrays import Cubes, as_flight
from uavhsi.cube.flight import Flight
from uavhsi.cube.pixels import State
from uavhsi.errors import notice
from uavhsi.io.levels import kind_of_values
from uavhsi.io.outputs import check_output
from uavhsi.io.rasters.grid import Window
from uavhsi.io.rasters.writers import (
    CUBE_BLOCK,
    GEOTIFF,
    envi_data_file,
    write_envi_cube,
    write_geotiff_cube,
)
from uavhsi.parallel import in_parallel

_TILE_VALUES = 2**23


def check_cube_output(path: PathLike, overwrite: bool, flight: Flight) -> Path:
    path = check_output(path, overwrite, flight.files, (*GEOTIFF, ".hdr"))
    if path.suffix.lower() == ".hdr":
        check_output(envi_data_file(path), overwrite, flight.files)
    return path


def write_cube(cube: Cubes, path: PathLike, *, overwrite: bool = False) -> Path:
    """Stream a cube to a float32 GeoTIFF (``.tif``), or to ENVI BIL (``.hdr`` and ``.img``)."""
    flight = as_flight(cube)
    path = check_cube_output(path, overwrite, flight)
    is_envi, bands, grid = path.suffix.lower() == ".hdr", len(flight.wavelengths), flight.grid
    # Tiles are whole blocks of the output, and as tall as the input's so that those are read once.
    rows, cols = (1, grid.width) if is_envi else CUBE_BLOCK
    height = -(-min(flight.strips[0].raster.block[0], 512) // rows) * rows
    width = min(max(_TILE_VALUES // bands // height // cols, 1) * cols, grid.width)
    height *= max(1, _TILE_VALUES // bands // width // height)
    height = min(height, max(rows, 4 * _TILE_VALUES // bands // width // rows * rows))
    tiles, totals = grid.tiles(height, width), np.zeros(3, np.int64)

    def counted() -> Iterator[tuple[Window, Floats]]:
        found = in_parallel(partial(_tile, flight), tiles, "Writing", 4 * bands * height * width)
        for tile, (values, counts) in zip(tiles, found):
            np.add(totals, counts, out=totals)
            yield tile, values

    (write_envi_cube if is_envi else write_geotiff_cube)(
        path, grid, counted(), flight.wavelengths, flight.fwhm
    )
    pixels, saturated, beyond = totals
    if saturated:
        notice(f"{saturated:,} pixels are saturated, and have no value in those bands.")
    if beyond and kind_of_values(flight.strips[0].sample) == "reflectance":
        notice(f"{beyond:,} values ({beyond / pixels / bands:.2%}) lie outside 0–1, and are kept.")
    return path


def _tile(flight: Flight, tile: Window) -> tuple[Floats, Ints]:
    values, state = flight.read(*tile.pixels(), flight.every_band)
    beyond = sum(np.count_nonzero(band < 0) + np.count_nonzero(band > 1) for band in values)
    counts = [np.sum(state != State.FILL), np.sum(state == State.SATURATED), beyond]
    return values.reshape(-1, *tile.shape), np.array(counts)
