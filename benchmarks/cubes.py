"""Writing maps and cubes, and reading awkward files, each beside the plain way to do the same."""

import shutil
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil

import uavhsi
from benchmarks.flights import Flights
from benchmarks.harness import command, once, seconds, table
from uavhsi.io.rasters.grid import Grid
from uavhsi.io.rasters.writers import created, write_map

#: The lines of the cube that is stored as one strip: 470 MB of counts.
STRIP_LINES = 1024


def cubes(flights: Flights) -> None:
    row = table("Files", "Work", "Seconds", "Beside", "Its seconds", "Note")
    thin = Grid(2, 200_000, flights.grid.transform, flights.grid.crs)
    for layers, grid in ((6, flights.grid), (10, flights.grid), (6, thin)):
        row(*_writing_a_map(flights.out, layers, grid))
    row(*_one_strip(flights))
    for suffix in ("zarr", "nc"):
        row(*_writing_with_xarray(flights, flights.out / f"cube.{suffix}"))


def _writing_a_map(folder: Path, layers: int, grid: Grid) -> tuple[object, ...]:
    values = np.random.default_rng(0).random((layers, *grid.shape), np.float32)
    tiles = [(tile, values[:, *tile]) for tile in grid.tiles(64, 2048)]
    names = [f"layer {number}" for number in range(layers)]
    thin = grid.height < 16

    def with_gdal() -> None:
        with created(Path("memory"), grid, layers, driver="MEM") as source:
            source.write(values)
            options = {"compress": "deflate" if thin else "none", "level": 1}
            rasterio.shutil.copy(
                source, folder / "gdal.tif", driver="COG", resampling="nearest", **options
            )

    ours = seconds(lambda: write_map(folder / "map.tif", grid, tiles, names, {}))
    size = (folder / "map.tif").stat().st_size
    return (
        f"Writing a map of {layers} layers, {grid.width:,} × {grid.height:,}",
        ours,
        "GDAL's COG driver, from memory",
        once(with_gdal),
        f"{size / 1e6:.0f} MB for {values.nbytes / 1e6:.0f} MB of values",
    )


def _one_strip(flights: Flights) -> tuple[object, ...]:
    path = flights.folder / "one-strip.tif"
    if not path.exists():
        counts = flights.counts[:STRIP_LINES].transpose(1, 0, 2)
        grid = Grid(*counts.shape[1:], flights.grid.transform, flights.grid.crs)
        layout = {"dtype": "uint16", "compress": "deflate", "zlevel": 1, "blockysize": STRIP_LINES}
        with created(path, grid, len(counts), **layout) as out:
            out.descriptions = [f"{centre} nm" for centre in flights.camera.wavelengths]
            out.write(counts)

    def decompress() -> None:
        with rasterio.open(path) as dataset:
            dataset.read()

    options = ("--scale", 4095, "--index", "NDVI", "-o", flights.out / "i.tif", "--overwrite")
    ours, megabytes = command("index", path, *options)
    return (
        "`index` on a deflate GeoTIFF stored as one strip",
        ours,
        "reading it whole with rasterio",
        once(decompress),
        f"{megabytes:.0f} MB of memory",
    )


def _writing_with_xarray(flights: Flights, path: Path) -> tuple[object, ...]:
    cube = uavhsi.open_cube(flights.cube("small"), scale=4095)
    plain = cube.reset_coords(drop=True)
    ours = seconds(lambda: uavhsi.write_cube(cube, path, overwrite=True))
    if path.suffix == ".zarr":
        theirs = seconds(lambda: plain.to_zarr(path, mode="w", consolidated=False))
        shutil.rmtree(path)
    else:
        theirs = seconds(lambda: plain.to_netcdf(path))
        path.unlink()
    return (
        f"`write_cube` of 256 lines to `{path.suffix}`",
        ours,
        "xarray's own writer",
        theirs,
        None,
    )
