"""From the names that users type to raster descriptions."""

import glob
from collections.abc import Iterable
from pathlib import Path

from rasterio.crs import CRS

from uavhsi.arrays import PathLike
from uavhsi.errors import InputError
from uavhsi.io.rasters.envi import find_header, open_envi
from uavhsi.io.rasters.geotiff import open_geotiff
from uavhsi.io.rasters.raster import Raster
from uavhsi.io.text import existing_file

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TIFF_SUFFIXES = (".tif", ".tiff")


def expand(patterns: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that the names or patterns stand for. Windows shells leave patterns to us."""
    names = (
        patterns if isinstance(patterns, Iterable) and not isinstance(patterns, str) else [patterns]
    )
    paths: list[Path] = []
    for path in (Path(name).expanduser() for name in names):
        if path.exists() or not any(sign in str(path) for sign in "*?["):
            paths.append(existing_file(path))
        elif matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
            paths += [Path(match) for match in matches if Path(match).is_file()]
        else:
            raise InputError(f"No file matches {path}. Check the folder and the pattern.")
    if not paths:
        raise InputError("No file was given.")
    return list(dict.fromkeys(paths))


def open_raster(path: PathLike, crs: CRS | None = None) -> Raster:
    """Describe an ENVI or GeoTIFF file, named by its header or by its data."""
    path = existing_file(path)
    if path.suffix.lower() == ".hdr":
        return open_envi(path, None, crs)
    with path.open("rb") as file:
        if file.read(4) in _TIFF_MAGIC or path.suffix.lower() in _TIFF_SUFFIXES:
            return open_geotiff(path, crs)
    if header := find_header(path):
        return open_envi(header, path, crs)
    raise InputError(
        f"{path} is not a GeoTIFF and has no ENVI header ({path.stem}.hdr) beside it. "
        "Put the header in the same folder, or export the cube as ENVI or GeoTIFF."
    )


def open_rasters(paths: PathLike | Iterable[PathLike], crs: CRS | None = None) -> list[Raster]:
    """Each cube once, though a pattern may match both its header and its data."""
    files = [path for path in expand(paths) if not path.name.endswith((".aux.xml", ".ovr"))]
    rasters = [open_raster(path, crs) for path in files or expand(paths)]
    return list({raster.files[-1].resolve(): raster for raster in rasters}.values())
