"""From whatever a user gives as a cube to the descriptions of its rasters."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from uavhsi.errors import InputError
from uavhsi.io.rasters.formats import open_raster, open_rasters
from uavhsi.io.rasters.raster import Raster
from uavhsi.io.rasters.xarrays import (
    array_raster,
    as_layers,
    is_array,
    is_spectral_image,
    spectral_raster,
)


def rasters_of(source: Any, crs: CRS | None = None) -> list[Raster]:
    """Of files, patterns, xarray arrays or datasets, or Spectral Python images."""
    if is_array(source):
        return [_with_file_fields(array_raster(source, crs), as_layers(source))]
    if is_spectral_image(source):
        if hasattr(source, "open_memmap"):  # a whole file, which nothing can have edited
            return [open_raster(source.filename, crs)]
        return [spectral_raster(source, crs)]
    items = [source]
    if isinstance(source, Iterable) and not isinstance(source, str):
        items = list(source)
    if all(isinstance(item, str | os.PathLike) for item in items):
        return open_rasters(items, crs)
    if all(is_array(item) or is_spectral_image(item) for item in items):
        return [raster for item in items for raster in rasters_of(item, crs)]
    raise InputError(
        f"This {type(source).__name__} is not a cube. Give files, or an xarray DataArray with the "
        "dimensions wavelength, y and x."
    )


def _file_behind(array: Any) -> Path | None:
    """Arithmetic makes xarray forget an array's file, but not that of its coordinates."""
    names = [part.encoding.get("source") for part in (array, *array.coords.values())]
    return next((Path(name).absolute() for name in names if name and Path(name).exists()), None)


def _with_file_fields(raster: Raster, array: Any) -> Raster:
    """rioxarray leaves the tags of each band, ENVI's scale factor and the exposure in the file."""
    path = _file_behind(array)
    if path is None:
        return raster
    raster = replace(raster, files=(path,))
    if "rasterio_dtype" not in array.encoding or "band" not in array.coords:
        return raster
    file = open_raster(path, raster.grid.crs)
    bands = np.atleast_1d(array["band"].values) - 1
    if bands.dtype.kind != "i" or bands.min() < 0 or bands.max() > file.count:
        return raster
    spectral = bands < file.count  # all but an alpha band
    bands = np.where(spectral, bands, 0)
    scaled_by_gdal = np.any(np.asarray(array.encoding.get("scale_factor", 1)) != 1)
    if not scaled_by_gdal:
        raster = replace(raster, gain=file.gain[bands], offset=file.offset[bands])
    if raster.wavelengths is None or file.wavelengths is not None:
        centres = None if file.wavelengths is None else file.wavelengths[bands] * spectral
        raster = replace(raster, wavelengths=centres, notes=file.notes)
    return replace(
        raster,
        name=file.name,
        files=file.files,
        fwhm=None if file.fwhm is None else file.fwhm[bands],
        descriptions=tuple(file.descriptions[band] for band in bands if file.descriptions),
        good=file.good[bands] & spectral,
        exposure=file.exposure,
        started=file.started,
        ended=file.ended,
        ceiling=None if scaled_by_gdal else file.ceiling,
        sensor_dtype=None if scaled_by_gdal else file.counts_dtype,
        provenance=file.provenance,
    )
