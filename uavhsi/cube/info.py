"""What uavhsi understands of a cube or a model, and what it had to infer."""

import os
import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from uavhsi.arrays import PathLike
from uavhsi.cube.opening import open_strip, overridden
from uavhsi.cube.strip import Strip
from uavhsi.engine.model import SUFFIX, Model, describe_model, load_model
from uavhsi.io.levels import kind_of_values, typical_brightness
from uavhsi.io.rasters.formats import open_rasters
from uavhsi.io.rasters.grid import parse_crs
from uavhsi.io.rasters.raster import Raster
from uavhsi.io.tables.wavelength_lists import Wavelengths
from uavhsi.wavelengths import segments


def info(
    source: Model | PathLike | Iterable[PathLike],
    *,
    wavelengths: Wavelengths | None = None,
    crs: object = None,
    scale: float | None = None,
    nodata: float | None = None,
    saturation: float | None = None,
) -> dict[str, Any]:
    """Describe a model or a cube in plain values. Of several cubes, each is under ``strips``.

    The options are those of `open_cube`.
    """
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if isinstance(source, Model) or (isinstance(source, str | os.PathLike) and _is_model(source)):
        return describe_model(load_model(source))
    rasters = open_rasters(source, None if crs is None else parse_crs(crs))
    cubes = [
        _describe(overridden(raster, wavelengths, scale, nodata, saturation)) for raster in rasters
    ]
    if len(cubes) == 1:
        return cubes[0]
    return {"kind": "flight", "wavelengths": cubes[0]["wavelengths"], "strips": cubes}


def _is_model(path: PathLike) -> bool:
    named = os.fspath(path).lower()
    return named.endswith(SUFFIX) or (
        not named.endswith((".hdr", ".tif")) and zipfile.is_zipfile(path)
    )


def _describe(raster: Raster) -> dict[str, Any]:
    grid, every = raster.grid, np.arange(raster.count)
    strip = (
        Strip.of(raster, every, every + 0.0) if raster.wavelengths is None else open_strip(raster)
    )
    used = np.empty(0) if raster.wavelengths is None else strip.wavelengths
    level, (xs, ys) = typical_brightness(strip.sample), grid.corners()
    nodata = raster.nodata
    return {
        "kind": "cube",
        "name": raster.name,
        "format": raster.format,
        "dtype": raster.dtype.name,
        "height": grid.height,
        "width": grid.width,
        "bands": raster.count,
        "wavelengths": None if raster.wavelengths is None else np.sort(raster.wavelengths).tolist(),
        "used_wavelengths": used.tolist(),
        "segments": [used[run][[0, -1]].tolist() for run in segments(used)] if len(used) else [],
        "gain": sorted({float(strip.gain.min()), float(strip.gain.max())}),
        "offset": sorted({float(strip.offset.min()), float(strip.offset.max())}),
        "nodata": nodata if nodata is None or np.isfinite(nodata) else str(nodata),
        "saturation": strip.ceiling if np.isfinite(strip.ceiling) else None,
        "exposure": raster.exposure,
        "crs": grid.crs and grid.crs.to_string(),
        "transform": list(grid.transform[:6]),
        "bounds": [float(side) for side in (xs.min(), ys.min(), xs.max(), ys.max())],
        "pixel_size_m": np.multiply(grid.pixel_size, grid.metres_per_unit()).tolist()
        if grid.placed
        else None,
        "values": kind_of_values(strip.sample),
        "typical_value": None if np.isnan(level) else level,
        "inferred": list(strip.raster.notes),
    }
