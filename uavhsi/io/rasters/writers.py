"""Rasters written tile by tile: maps as Cloud-Optimised GeoTIFF, cubes as GeoTIFF or ENVI."""

import errno
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from uavhsi.arrays import Floats
from uavhsi.errors import InputError, OutputError
from uavhsi.io.outputs import check_space, staged
from uavhsi.io.rasters.gdal import GDAL_SETTINGS
from uavhsi.io.rasters.grid import Grid, Window, parse_crs
from uavhsi.parallel import interruptibly, threads
from uavhsi.wavelengths import band_name

#: Windows with their values, as (bands, rows, columns).
Tiles = Iterable[tuple[Window, Floats]]

GEOTIFF = (".tif", ".tiff")
CUBE_BLOCK = (64, 128)
#: A larger map that is mostly filled is not compressed: it would shrink by a quarter, and take
#: several times as long to write as to compute.
_ALWAYS_PACKED = 2**21
#: Files in which GIS programs cache statistics and overviews of the raster of that name.
_CACHES = (".aux.xml", ".ovr")


def _profile(grid: Grid, count: int) -> dict[str, Any]:
    placed = {"transform": grid.transform} if grid.transform != Affine.identity() else {}
    size = {"height": grid.height, "width": grid.width, "count": count}
    return {"dtype": "float32", "crs": grid.crs, **size, **placed}


@contextmanager
def _writing(path: Path, size: int) -> Iterator[Path]:
    check_space(path, size)
    try:
        with rasterio.Env(**GDAL_SETTINGS), staged(path) as draft:
            yield draft
    except (RasterioError, CPLE_BaseError) as error:
        raise OutputError(f"Cannot write {path}: {error.__cause__ or error}") from error
    for cache in _CACHES:
        path.with_name(path.name + cache).unlink(missing_ok=True)


def write_map(
    path: Path,
    grid: Grid,
    tiles: Tiles,
    names: Sequence[str],
    tags: Mapping[str, str],
    units: Sequence[str] = (),
    target: Grid | None = None,
) -> None:
    """Write a Cloud-Optimised GeoTIFF of float32 layers, warped to `target` if one is given."""
    with _writing(path, 8 * grid.height * grid.width * len(names)) as draft:
        # A COG puts its overviews first, so GDAL can only make it by copying a finished raster.
        plain = draft.with_name(".plain.tif")
        layout = {"tiled": True, "interleave": "band", "sparse_ok": True, "bigtiff": "if_safer"}
        profile = _profile(grid, len(names))
        with rasterio.open(plain, "w", driver="GTiff", nodata=np.nan, **layout, **profile) as out:
            out.descriptions = tuple(names)
            out.units = tuple(units) or ("",) * len(names)
            out.update_tags(**tags)
            filled = 0
            for window, values in tiles:
                out.write(values, window=window.ranges)
                filled += int(np.count_nonzero(values == values))
        size = grid.height * grid.width * len(names)
        packed = size <= _ALWAYS_PACKED or filled <= 0.75 * size
        interruptibly(partial(_optimise, plain, draft, grid, target, packed, threads()))


def _optimise(
    plain: Path, path: Path, grid: Grid, target: Grid | None, packed: bool, threads: int
) -> None:
    with rasterio.Env(**GDAL_SETTINGS):
        if target is not None:
            plain, grid = _warped(plain, grid, target), target
        factors = [2**n for n in range(1, 20) if max(grid.shape) > 256 * 2**n]
        with rasterio.open(plain, "r+") as out:
            out.build_overviews(factors, warp.Resampling.nearest)
        # Validators take a level that is exactly one block wide for one that is not tiled.
        block = 384 if 512 in [-(-grid.width // factor) for factor in [1, *factors]] else 512
        packing = (
            {"compress": "deflate", "level": 1, "predictor": "yes"}
            if packed
            else {"compress": "none"}
        )
        rasterio.shutil.copy(
            plain,
            path,
            driver="COG",
            blocksize=block,
            num_threads=threads,
            bigtiff="if_safer",
            **packing,
        )
    _check_whole(path)


def _check_whole(path: Path) -> None:
    """GDAL writes its last blocks as it closes a file, where a full disk raises no error."""
    with rasterio.open(path) as dataset:
        size, (last, _) = path.stat().st_size, max(dataset.block_windows(1))
        ends = (
            sum(
                int(dataset.get_tag_item(f"BLOCK_{item}_{last[1]}_{last[0]}", "TIFF", band) or size)
                for item in ("OFFSET", "SIZE")
            )
            for band in dataset.indexes
        )
        if max(ends) > size:
            raise OSError(errno.ENOSPC, "It was cut short")


def warped_grid(grid: Grid, crs: object, metres: float | None, name: str) -> Grid | None:
    """The north-up grid in another CRS or with other pixels, if either is asked for."""
    if crs is None and metres is None:
        return None
    if grid.crs is None:
        raise InputError(
            f"{name} has no CRS, so its map cannot be reprojected or coarsened. Give --cube-crs."
        )
    own = float(np.sqrt(np.prod(np.multiply(grid.pixel_size, grid.metres_per_unit()))))
    if metres is not None and not 0.5 * own <= metres < np.inf:
        raise InputError(
            f"The resolution must be at least about the cube's own, {own:.3g} m, not {metres}."
        )
    target = grid.crs if crs is None else parse_crs(crs)
    x, y = np.array(warp.transform(grid.crs, target, *grid.corners()))
    whole = Grid(1, 1, Affine(np.ptp(x), 0, x.min(), 0, -np.ptp(y), y.max()), target)
    x_size, y_size = (metres or own) / np.array(whole.metres_per_unit())
    height, width = (
        max(1, int(np.ceil(n - 1e-6))) for n in (np.ptp(y) / y_size, np.ptp(x) / x_size)
    )
    return Grid(height, width, Affine(x_size, 0, x.min(), 0, -y_size, y.max()), target)


def _warped(path: Path, grid: Grid, target: Grid) -> Path:
    sizes = [np.prod(np.multiply(g.pixel_size, g.metres_per_unit())) for g in (grid, target)]
    # At the same size, averaging would only blur, and spread values into masked pixels.
    method = warp.Resampling.average if sizes[1] > 1.2 * sizes[0] else warp.Resampling.nearest
    warped = path.with_name(".warped.tif")
    with (
        rasterio.open(path) as source,
        rasterio.open(
            warped, "w", bigtiff="if_safer", **source.profile | _profile(target, source.count)
        ) as out,
    ):
        out.descriptions, out.units = source.descriptions, [unit or "" for unit in source.units]
        out.update_tags(**source.tags())
        for band in source.indexes:
            warp.reproject(rasterio.band(source, band), rasterio.band(out, band), resampling=method)
    return warped


def envi_data_file(header: Path) -> Path:
    """``a.hdr`` describes ``a.img``; ``a.bil.hdr`` describes ``a.bil``."""
    named = header.with_suffix("")
    return named if named.suffix.lower() in (".bil", ".img", ".raw") else header.with_suffix(".img")


def write_geotiff_cube(
    path: Path, grid: Grid, tiles: Tiles, wavelengths: Floats, fwhm: Floats | None
) -> None:
    layout = {
        "tiled": True,
        "blockysize": CUBE_BLOCK[0],
        "blockxsize": CUBE_BLOCK[1],
        "interleave": "band",
    }
    profile = _profile(grid, len(wavelengths)) | layout | {"bigtiff": "if_safer"}
    with _writing(path, 4 * grid.height * grid.width * len(wavelengths)) as draft:
        with rasterio.open(draft, "w", driver="GTiff", nodata=np.nan, **profile) as out:
            out.descriptions = tuple(f"{band_name(centre)} nm" for centre in wavelengths)
            for band, centre in enumerate(wavelengths):
                width = {} if fwhm is None else {"fwhm": fwhm[band]}
                out.update_tags(band + 1, wavelength=centre, wavelength_units="Nanometers", **width)
            for window, values in tiles:
                out.write(values, window=window.ranges)
        _check_whole(draft)


def write_envi_cube(
    path: Path,
    grid: Grid,
    tiles: Iterable[tuple[Window, np.ndarray]],
    wavelengths: Floats,
    fwhm: Floats | None,
    dtype: str = "float32",
    description: str = "Written by uavhsi",
) -> None:
    """Write a BIL file and its header, which `path` names."""
    count, size = len(wavelengths), np.dtype(dtype).itemsize
    with _writing(path, size * grid.height * grid.width * count) as draft:
        header = _gdal_header(draft.with_name(".grid.img"), grid, dtype)
        fields = {
            "description": f"{{{description}}}",
            "samples": grid.width,
            "lines": grid.height,
            "bands": count,
            "header offset": 0,
            "file type": "ENVI Standard",
            "interleave": "bil",
            **header,
            **({"data ignore value": "nan"} if dtype == "float32" else {}),
            "wavelength units": "Nanometers",
            "wavelength": _braced(wavelengths),
            **({} if fwhm is None else {"fwhm": _braced(fwhm)}),
        }
        draft.write_text("ENVI\n" + "".join(f"{k} = {v}\n" for k, v in fields.items()), "utf-8")
        with envi_data_file(draft).open("wb") as file:
            for window, values in tiles:
                for row, line in enumerate(values.transpose(1, 0, 2), window.rows.start):
                    whole = window.shape[1] == grid.width
                    for band, run in enumerate([line] if whole else line):
                        file.seek(((row * count + band) * grid.width + window.cols.start) * size)
                        file.write(np.ascontiguousarray(run, dtype).data)


def _braced(values: Floats) -> str:
    # One value a line: GDAL refuses header lines of more than 10,000 characters.
    return "{\n" + ",\n".join(f"{value:.10g}" for value in values) + "}"


def _gdal_header(scratch: Path, grid: Grid, dtype: str) -> dict[str, str]:
    """The type and georeferencing fields as GDAL words them, from a stand-in of one pixel."""
    profile = _profile(grid, 1) | {"height": 1, "width": 1, "dtype": dtype}
    with rasterio.open(scratch, "w", driver="ENVI", **profile):
        pass
    with rasterio.Env(GDAL_PAM_ENABLED=False), rasterio.open(scratch) as written:
        misplaced = np.subtract(written.transform @ grid.shape, grid.transform @ grid.shape)
        if np.abs(misplaced).max() > 0.01 * min(grid.pixel_size):
            raise OutputError("ENVI cannot hold a skewed or mirrored grid. Write a .tif instead.")
    lines = scratch.with_suffix(".hdr").read_text("utf-8").splitlines()
    fields = {key.strip(): value.strip() for key, _, value in (x.partition("=") for x in lines)}
    kept = ("data type", "byte order", "map info", "projection info", "coordinate system string")
    return {key: fields[key] for key in kept if key in fields}
