"""GeoTIFF cubes and maps, read through GDAL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import InputError
from uavhsi.io.rasters.band_names import wavelengths_in_names
from uavhsi.io.rasters.envi import spectral_fields
from uavhsi.io.rasters.envi_header import Header, read_header
from uavhsi.io.rasters.grid import Grid, Window
from uavhsi.io.rasters.raster import Raster, Stored, to_nanometres
from uavhsi.wavelengths import check_band_count

# A cube in sensor geometry has no georeferencing by nature. The filter is set here once, because
# catch_warnings is not safe in the threads that read.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")

#: GDAL's cache would otherwise fill a twentieth of the machine's memory with blocks read once.
GDAL_SETTINGS = {"GDAL_CACHEMAX": 64 * 2**20, "GDAL_PAM_ENABLED": True}


@contextmanager
def open_dataset(path: Path) -> Iterator[Any]:
    try:
        with rasterio.Env(**GDAL_SETTINGS), rasterio.open(path, driver="GTiff") as dataset:
            yield dataset
    except RasterioError as error:
        raise InputError(
            f"{path} is damaged or truncated ({error.__cause__ or error}). Copy or export it again."
        ) from error


@dataclass(frozen=True, kw_only=True, eq=False)
class GeoTiffRaster(Raster):
    #: The band that holds transparency, if one does.
    alpha: int | None
    has_mask: bool
    descriptions: tuple[str | None, ...]

    def read(self, window: Window, bands: Ints) -> Stored:
        with open_dataset(self.files[0]) as dataset:
            values = dataset.read((bands + 1).tolist(), window=window.ranges)
            valid = None
            if self.alpha is not None:
                valid = dataset.read(self.alpha + 1, window=window.ranges) > 0
            elif self.has_mask:
                valid = dataset.read_masks(1, window=window.ranges) > 0
        return Stored(values, np.arange(len(bands)), valid)


def open_geotiff(path: Path, crs: CRS | None) -> GeoTiffRaster:
    notes: list[str] = []
    with open_dataset(path) as dataset:
        check_band_count(dataset.count, path)
        if dataset.dtypes[0].startswith("complex"):
            raise InputError(f"{path} holds complex numbers. Export it with a real data type.")
        alphas = [i for i, kind in enumerate(dataset.colorinterp) if kind == ColorInterp.alpha]
        # A trailing alpha band is not a band of the cube. Elsewhere it is GDAL's RGBA default.
        alpha = alphas[-1] if alphas and alphas[-1] == dataset.count - 1 > 0 else None
        tags = [_lower(dataset.tags(index)) for index in dataset.indexes]
        if alpha is not None and "wavelength" in tags[alpha]:
            alpha = None
        count = dataset.count - (alpha is not None)
        fields = _spectral_fields(path, dataset, tags[:count], notes)
        flags = dataset.mask_flag_enums[0]
        good = _per_band(path, tags[:count], "bbl")
        return GeoTiffRaster(
            name=path.name,
            files=(path.absolute(),),
            format="GeoTIFF",
            grid=Grid(dataset.height, dataset.width, dataset.transform, crs or dataset.crs or None),
            dtype=np.dtype(dataset.dtypes[0]),
            block=dataset.block_shapes[0],
            good=np.ones(count, bool) if good is None else good != 0,
            nodata=dataset.nodata,
            first_column=round(dataset.transform.c) if 0 < dataset.transform.c < 1e5 else None,
            alpha=alpha,
            has_mask=MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags,
            descriptions=dataset.descriptions[:count],
            **fields,
            notes=tuple(notes),
        )


def _lower(tags: dict[str, str]) -> dict[str, str]:
    return {key.lower().replace("_", " "): value.strip("{} ") for key, value in tags.items()}


def _per_band(path: Path, tags: list[dict[str, str]], key: str) -> Floats | None:
    if not all(band.get(key) for band in tags):
        return None
    return Header(path, {key: ",".join(band[key].split()[0] for band in tags)}).numbers(key)


def _spectral_fields(
    path: Path, dataset: Any, tags: list[dict[str, str]], notes: list[str]
) -> dict[str, Any]:
    """ENVI-style fields, from the file's own tags or a header beside it; band tags come first."""
    count = len(tags)
    fields = _lower(dataset.tags(ns="ENVI") | dataset.tags())
    fields.setdefault("wavelength", fields.get("wavelengths", "").strip("[]"))
    for sidecar in (path.with_suffix(".hdr"), path.with_name(path.name + ".hdr")):
        if (
            sidecar.is_file()
            and "tiff" in (beside := read_header(sidecar)).text("file type").lower()
        ):
            fields |= beside.fields
    whole_file: list[str] = []
    found = spectral_fields(Header(path, fields), count, whole_file)

    imagery = [_lower(dataset.tags(index + 1, ns="IMAGERY")) for index in range(count)]
    unit = tags[0].get("wavelength units", fields.get("wavelength units", ""))
    if (centres := _per_band(path, tags, "wavelength")) is not None:
        widths = _per_band(path, tags, "fwhm")
    elif found["wavelengths"] is None:
        widths = _per_band(path, imagery, "fwhm um")
        if (centres := _per_band(path, imagery, "central wavelength um")) is not None:
            unit = "um"
        elif (centres := wavelengths_in_names(dataset.descriptions[:count])) is not None:
            notes.append("wavelengths are taken from the band names")
    if centres is None:
        notes += whole_file
    else:
        found["wavelengths"], found["fwhm"] = to_nanometres(centres, widths, unit, count, notes)
    scales, offsets = np.array(dataset.scales[:count]), np.array(dataset.offsets[:count])
    if np.any(scales != 1) or np.any(offsets != 0):
        found |= {"gain": scales, "offset": offsets}
    return found
