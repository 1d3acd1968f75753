"""The text of an ENVI header: its fields, and the grid that they describe."""

import re
import uuid
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import MemoryFile

from uavhsi.arrays import Floats
from uavhsi.errors import InputError
from uavhsi.io.rasters.grid import Grid
from uavhsi.io.text import read_text

MAX_HEADER_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Header:
    path: Path
    #: Lower-case keys; values without their braces. Empty values are left out.
    fields: dict[str, str]

    def text(self, key: str) -> str:
        return self.fields.get(key, "")

    def items(self, key: str) -> list[str]:
        return [item.strip() for item in self.text(key).split(",") if item.strip()]

    def numbers(self, key: str) -> Floats | None:
        try:
            numbers = [float(item) for item in self.text(key).replace(",", " ").split()]
        except ValueError as error:
            raise self.fault(f"'{key}' holds something other than numbers ({error})") from None
        return np.array(numbers) if numbers else None

    def number(self, key: str) -> float | None:
        numbers = self.numbers(key)
        return None if numbers is None else float(numbers[0])

    def integer(self, key: str, default: int | None = None, minimum: int = 0) -> int:
        value = self.number(key)
        if value is None and default is not None:
            return default
        if value is None:
            raise self.fault(f"it has no '{key}'")
        if not (minimum <= value < 2**40 and value.is_integer()):
            raise self.fault(f"'{key} = {self.text(key)[:40]}' is not a usable whole number")
        return int(value)

    def per_band(self, key: str, count: int) -> Floats | None:
        values = self.numbers(key)
        if values is None:
            return None
        if len(values) not in (1, count) or not np.isfinite(values).all():
            raise self.fault(f"'{key}' has {len(values)} values; it needs {count} finite ones")
        return np.broadcast_to(values, count)

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}. Correct the header, or export the cube again.")


def read_header(path: Path) -> Header:
    text = read_text(path, MAX_HEADER_BYTES)
    if not text.lstrip().upper().startswith("ENVI"):
        kind = "an ESRI header" if re.search(r"(?im)^(NROWS|NCOLS)\b", text) else "another format"
        raise InputError(
            f"{path} is {kind}, not an ENVI header, which starts with 'ENVI'. "
            "Convert the cube to ENVI or GeoTIFF, for example with gdal_translate."
        )
    header = Header(path, {})
    lines = (line for line in text.split("\n") if not line.lstrip().startswith(";"))
    for line in lines:
        key, equals, value = line.partition("=")
        if not equals:
            continue
        key, parts = " ".join(key.lower().replace("_", " ").split()), [value.strip()]
        if parts[0].startswith("{"):
            while "}" not in parts[-1]:
                if (more := next(lines, None)) is None:
                    raise header.fault(f"the brace after '{key[:40]}' is never closed")
                parts.append(more)
            parts = ["\n".join(parts)[1:].rpartition("}")[0].strip()]
        if parts[0]:
            header.fields[key] = parts[0]
    return header


def read_grid(header: Header, crs: CRS | None, notes: list[str]) -> Grid:
    """The grid of `map info`. GDAL knows the projections and datums; this mends what it misreads.

    `crs` is the user's own, which settles whatever the header leaves open.
    """
    height, width = header.integer("lines", minimum=1), header.integer("samples", minimum=1)
    items = header.items("map info")
    if not items:
        return Grid(height, width, Affine.identity(), crs)
    named = [re.fullmatch(r"(?i)(units|rotation)[\s=]+(\S.*)", item) for item in items]
    options = {match[1].lower(): match[2] for match in named if match}
    items = [item for item, match in zip(items, named) if not match]
    try:
        col, row, x, y, x_size, y_size = (float(item) for item in items[1:7])
        rotation = float(options.get("rotation", 0))
    except ValueError:
        raise header.fault("'map info' needs a name and then six numbers") from None
    if not (np.isfinite([col, row, x, y, x_size, y_size, rotation]).all() and x_size * y_size):
        raise header.fault("'map info' has a pixel size of zero or a number that is not finite")
    if items[0].upper() == "UTM" and len(items) > 8:
        settled = crs is not None or "coordinate system string" in header.fields
        items[8] = _hemisphere(header, items[8], y, settled, notes)
    # GDAL shifts to the tie point before it rotates, so ask it about pixel (1, 1) instead.
    at_origin = [items[0], "1", "1", *items[3:], *(f"{k}={v}" for k, v in options.items())]
    transform, stated = _ask_gdal(header, ", ".join(at_origin))
    return Grid(height, width, transform @ Affine.translation(1 - col, 1 - row), crs or stated)


def _hemisphere(header: Header, word: str, northing: float, settled: bool, notes: list[str]) -> str:
    """North or South, from the word or from the latitude band letter that Resonon writes."""
    letter = word.upper()
    if len(letter) != 1:
        return word.title()
    # As a band, S is 32–40° north. As a hemisphere, the same northings are 50–58° south.
    if letter == "S" and not 3.53e6 < northing < 4.44e6:
        return "South"
    if letter == "S" and not settled:
        raise InputError(
            f"{header.path}: 'S' in 'map info' may be the southern hemisphere or latitude band S, "
            "which is northern. Give the CRS with --cube-crs, such as EPSG:32614."
        )
    hemisphere = "North" if letter >= "N" else "South"
    if not settled:
        notes.append(
            f"UTM latitude band {letter} is read as the {hemisphere.lower()}ern hemisphere"
        )
    return hemisphere


def _ask_gdal(header: Header, map_info: str) -> tuple[Affine, CRS | None]:
    """GDAL's reading of the georeferencing fields, on a stand-in raster of one pixel."""
    fields = {key: header.text(key) for key in ("projection info", "coordinate system string")}
    text = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 2\ninterleave = bsq\n" + "".join(
        f"{key} = {{{' '.join(value.split())}}}\n"
        for key, value in {"map info": map_info, **fields}.items()
        if value
    )
    folder = uuid.uuid4().hex
    try:
        with (
            rasterio.Env(),
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            MemoryFile(text.encode(), dirname=folder, filename="grid.hdr"),
            MemoryFile(b"\0\0", dirname=folder, filename="grid.img") as data,
            data.open(driver="ENVI") as dataset,
        ):
            crs = dataset.crs
            if not crs or not (crs.is_projected or crs.is_geographic):
                return dataset.transform, None
            code = crs.to_epsg(confidence_threshold=70)
            return dataset.transform, CRS.from_epsg(code) if code else crs
    except (RasterioError, ValueError) as error:
        raise header.fault(f"its georeferencing cannot be read ({error})") from error
