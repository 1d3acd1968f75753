"""Cubes written tile by tile, as GeoTIFF, ENVI, Zarr or netCDF."""

import errno
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import numpy as np
import rasterio
from affine import Affine

from uavhsi.arrays import Array, Floats, Ints
from uavhsi.errors import OutputError
from uavhsi.io.rasters import formats
from uavhsi.io.rasters.gdal import open_dataset
from uavhsi.io.rasters.grid import Grid, Window, georeferencing_optional
from uavhsi.io.rasters.provenance import KEY, Provenance
from uavhsi.io.rasters.writers import created, writing
from uavhsi.io.rasters.xarrays import STRIP
from uavhsi.wavelengths import band_name

if TYPE_CHECKING:
    from xarray import DataArray

#: The rows and columns of a block, in every format but ENVI.
CUBE_BLOCK = (64, 128)
#: The bands in a chunk of Zarr or netCDF, which makes it a megabyte.
_CHUNK_BANDS = 32
#: The name of the variable in Zarr and netCDF.
_VARIABLE = "cube"


class CubeTile(NamedTuple):
    window: Window
    #: (bands, rows, columns)
    values: Array
    #: For a mosaic, the strip that supplies each pixel.
    strips: Ints | None = None


def envi_data_file(header: Path) -> Path:
    """``a.hdr`` describes ``a.img``; ``a.bil.hdr`` describes ``a.bil``."""
    named = header.with_suffix("")
    return named if named.suffix.lower() in (".bil", ".img", ".raw") else header.with_suffix(".img")


def _saving_labels(
    data: Path, grid: Grid, tiles: Iterable[tuple[Any, ...]]
) -> Iterator[tuple[Window, Array]]:
    """The tiles' values. Their strips, if they have any, go to a small file beside the data."""
    layout = {"dtype": "int16", "nodata": -1, "compress": "deflate", "crs": None, **_tiling(grid)}
    labels = None
    with ExitStack() as stack:
        for window, values, strips in (CubeTile(*tile) for tile in tiles):
            if strips is not None:
                if labels is None:
                    labels = created(formats.labels_file(data), grid, 1, **layout)
                    stack.enter_context(labels)
                labels.write(strips, 1, window=window.ranges)
            yield window, values


def _tiling(grid: Grid) -> dict[str, Any]:
    height, width = CUBE_BLOCK
    if grid.height < height or grid.width < width:  # blocks would be mostly padding
        return {"blockysize": height, "bigtiff": "if_safer"}
    return {"tiled": True, "blockysize": height, "blockxsize": width, "bigtiff": "if_safer"}


def write_geotiff_cube(
    path: Path,
    grid: Grid,
    tiles: Iterable[CubeTile],
    wavelengths: Floats,
    fwhm: Floats | None,
    provenance: Provenance,
) -> None:
    count = len(wavelengths)
    with writing(path, 4 * grid.height * grid.width * count) as draft:
        with created(draft, grid, count, interleave="band", **_tiling(grid)) as out:
            out.descriptions = tuple(f"{band_name(centre)} nm" for centre in wavelengths)
            out.update_tags(**{KEY: provenance.to_json()})
            for band, centre in enumerate(wavelengths):
                plain = {"wavelength": centre, "wavelength_units": "Nanometers"}
                imagery = {"CENTRAL_WAVELENGTH_UM": f"{centre / 1e3:.10g}"}
                if fwhm is not None:
                    plain["fwhm"] = fwhm[band]
                    imagery["FWHM_UM"] = f"{fwhm[band] / 1e3:.10g}"
                out.update_tags(band + 1, **plain)
                out.update_tags(band + 1, ns="IMAGERY", **imagery)
            for window, values in _saving_labels(draft, grid, tiles):
                out.write(values, window=window.ranges)
            # Only now, or GDAL would skip the blocks that are all NaN, and so lose their marks.
            out.nodata = np.nan
        _check_whole(draft)


def _check_whole(path: Path) -> None:
    """GDAL writes its last blocks as it closes a file, where a full disk raises no error."""
    size = path.stat().st_size
    with open_dataset(path) as dataset:
        (row, col), _ = max(dataset.block_windows(1))
        for band in dataset.indexes:
            start = dataset.get_tag_item(f"BLOCK_OFFSET_{col}_{row}", "TIFF", band)
            length = dataset.get_tag_item(f"BLOCK_SIZE_{col}_{row}", "TIFF", band)
            if not start or not length or int(start) + int(length) > size:
                raise OSError(errno.ENOSPC, "It was cut short")


def write_envi_cube(
    path: Path,
    grid: Grid,
    tiles: Iterable[tuple[Any, ...]],
    wavelengths: Floats,
    fwhm: Floats | None,
    dtype: str = "float32",
    description: str = "Written by uavhsi",
    provenance: Provenance | None = None,
) -> None:
    """Write a BIL file and its header, which `path` names."""
    count = len(wavelengths)
    size = np.dtype(dtype).itemsize
    with writing(path, size * grid.height * grid.width * count) as draft:
        fields = {
            "description": f"{{{description}}}",
            "samples": grid.width,
            "lines": grid.height,
            "bands": count,
            "header offset": 0,
            "file type": "ENVI Standard",
            "interleave": "bil",
            **_gdal_header(draft.with_name(".grid.img"), grid, dtype),
            "data ignore value": "nan" if dtype == "float32" else None,
            "wavelength units": "Nanometers",
            "wavelength": _braced(wavelengths),
            "fwhm": None if fwhm is None else _braced(fwhm),
            KEY: provenance and _escaped(provenance.to_json()),
        }
        lines = [f"{key} = {value}\n" for key, value in fields.items() if value is not None]
        draft.write_text("ENVI\n" + "".join(lines), "utf-8")
        data = envi_data_file(draft)
        with data.open("wb") as file:
            for window, values in _saving_labels(data, grid, tiles):
                whole_rows = window.shape[1] == grid.width
                for row, line in enumerate(values.transpose(1, 0, 2), window.rows.start):
                    for band, run in enumerate([line] if whole_rows else line):
                        file.seek(((row * count + band) * grid.width + window.cols.start) * size)
                        file.write(np.ascontiguousarray(run, dtype).data)


def _braced(values: Floats) -> str:
    # One value a line: GDAL refuses header lines of more than 10,000 characters.
    return "{\n" + ",\n".join(f"{value:.10g}" for value in values) + "}"


def _escaped(text: str) -> str:
    """Any text as the value of a header's field, which can hold no braces."""
    lines = re.findall(".{1,1000}", quote(text, safe='":,[]/'))
    return "{\n" + "\n".join(lines) + "}"


def _gdal_header(scratch: Path, grid: Grid, dtype: str) -> dict[str, str]:
    """The type and georeferencing fields as GDAL words them, from a stand-in of one pixel."""
    if not grid.placed:
        grid = replace(grid, transform=Affine.identity())
    created(scratch, grid, 1, driver="ENVI", height=1, width=1, dtype=dtype).close()
    with (
        rasterio.Env(GDAL_PAM_ENABLED=False),
        georeferencing_optional(),
        rasterio.open(scratch) as written,
    ):
        misplaced = np.subtract(written.transform @ grid.shape, grid.transform @ grid.shape)
    if np.abs(misplaced).max() > 0.01 * min(grid.pixel_size):
        raise OutputError("ENVI cannot hold a skewed or mirrored grid. Write a .tif instead.")
    lines = scratch.with_suffix(".hdr").read_text("utf-8").splitlines()
    fields = {key.strip(): value.strip() for key, _, value in (x.partition("=") for x in lines)}
    if grid.crs and grid.crs.is_projected and "survey" in grid.crs.linear_units.lower():
        # GDAL reads any stated feet as international ones, whatever the CRS string says.
        fields["map info"] = fields["map info"].replace(", units=Feet", "")
    kept = ("data type", "byte order", "map info", "projection info", "coordinate system string")
    return {key: fields[key] for key in kept if key in fields}


def write_xarray_cube(path: Path, template: "DataArray", tiles: Iterable[CubeTile]) -> None:
    """Write Zarr or netCDF. xarray writes the coordinates of `template`, and the tiles the rest."""
    chunks = tuple(map(min, (_CHUNK_BANDS, *CUBE_BLOCK), template.shape))
    is_zarr = formats.format_of(path) == formats.ZARR
    with (
        writing(path, template.nbytes) as draft,
        (_new_zarr if is_zarr else _new_netcdf)(draft, template, chunks) as store,
    ):
        for window, values, strips in tiles:
            store[_VARIABLE][:, window.rows, window.cols] = values
            if strips is not None:
                store[STRIP][window.rows, window.cols] = strips


@contextmanager
def _new_zarr(path: Path, template: "DataArray", chunks: tuple[int, ...]) -> Iterator[Any]:
    import zarr

    dataset = template.to_dataset(name=_VARIABLE)
    encoding = {_VARIABLE: template.encoding | {"chunks": chunks}}
    if STRIP in dataset.coords:
        encoding[STRIP] = {"chunks": chunks[1:]}
    # Version 2 is the one that GDAL, QGIS and older xarray all read.
    dataset.to_zarr(path, encoding=encoding, compute=False, safe_chunks=False, zarr_format=2)
    # A chunk of marked NaN is not an empty one.
    with zarr.config.set({"array.write_empty_chunks": True}):
        yield zarr.open_group(path, mode="r+")


@contextmanager
def _new_netcdf(path: Path, template: "DataArray", chunks: tuple[int, ...]) -> Iterator[Any]:
    import h5netcdf

    coordinates = template.coords.to_dataset().drop_vars(STRIP, errors="ignore")
    coordinates.reset_coords().to_netcdf(path, engine="h5netcdf")
    with h5netcdf.File(path, "a") as file:
        cube = file.create_variable(_VARIABLE, template.dims, "f4", chunks=chunks, fillvalue=np.nan)
        mapping = template.rio.grid_mapping
        others = set(template.coords) - {mapping, *template.dims}
        cube.attrs["grid_mapping"] = mapping
        cube.attrs["coordinates"] = " ".join(sorted(map(str, others)))
        if STRIP in template.coords:
            file.create_variable(STRIP, ("y", "x"), "i2", chunks=chunks[1:], compression="gzip")
        yield file.variables
