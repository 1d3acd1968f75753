"""ENVI cubes: a text header beside a plain array."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import numpy as np
from rasterio.crs import CRS

from uavhsi.arrays import Ints
from uavhsi.errors import InputError, listing
from uavhsi.io.rasters import provenance
from uavhsi.io.rasters.envi_fields import band_fields, recording_fields
from uavhsi.io.rasters.envi_grid import read_grid
from uavhsi.io.rasters.envi_header import Header, read_header
from uavhsi.io.rasters.flat_files import AXES, Layout, plain_copy
from uavhsi.io.rasters.grid import Window
from uavhsi.io.rasters.raster import Note, Raster, Stored
from uavhsi.wavelengths import check_band_count

DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
DATA_SUFFIXES = ("", *".raw .bin .dat .img .bil .bip .bsq .cue .sli .spec .envi".split())
#: Some programs end a file with a line break or a marker.
_HARMLESS_BYTES = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class EnviRaster(Raster):
    layout: Layout
    compressed: bool

    @property
    def mapped(self) -> bool:
        return self.layout.usable_in_place

    def read(self, window: Window, bands: Ints) -> Stored:
        return self.layout.read(self.plain_file(), window, bands)

    def plain_file(self) -> Path:
        return plain_copy(self.files[-1], self._unzip) if self.compressed else self.files[-1]

    def _unzip(self, plain: IO[bytes]) -> None:
        try:
            with gzip.open(self.files[-1]) as packed:
                while piece := packed.read(2**20):
                    plain.write(piece)
                    if plain.tell() > 2 * self.layout.size:  # it will be refused as too long
                        break
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"{self.files[-1]} is a damaged gzip file ({error}). Copy it again."
            ) from error


def _siblings(path: Path, names: list[str]) -> list[Path]:
    """Those of the named files that lie beside `path`, whatever the case of their names."""
    present = {file.name.casefold(): file for file in path.parent.iterdir()}
    exact = [path.with_name(name) for name in names]
    found = [file if file.is_file() else present.get(file.name.casefold()) for file in exact]
    return [file for file in found if file and file.is_file()]


def find_header(data: Path) -> Path | None:
    name = Path(data.name.removesuffix(".gz"))
    headers = _siblings(data, [f"{data.name}.hdr", f"{name}.hdr", f"{name.stem}.hdr"])
    return headers[0] if headers else None


def find_data(header: Path, suffixes: tuple[str, ...] = DATA_SUFFIXES) -> Path:
    names = [header.stem + suffix + packed for packed in ("", ".gz") for suffix in suffixes]
    found = [
        file for file in _siblings(header, names) if header.samefile(find_header(file) or file)
    ]
    if not found:
        raise InputError(
            f"{header} has no data file beside it ({listing(names[:5])}, …). "
            "Put the two files in one folder, or name the data file itself."
        )
    if len(found) > 1:
        raise InputError(
            f"{header} could describe {listing(file.name for file in found)}. Name the data file."
        )
    return found[0]


def open_envi(header_path: Path, data: Path | None, crs: CRS | None) -> EnviRaster:
    header = read_header(header_path)
    notes: list[Note] = []
    count = header.integer("bands", minimum=1)
    check_band_count(count, header.path)
    grid = read_grid(header, crs, notes)
    for key in ("major frame offsets", "minor frame offsets"):
        offsets = header.numbers(key)
        if offsets is not None and offsets.any():
            raise header.fault(f"'{key}' (padding between frames) is not supported")
    interleave = header.text("interleave").lower() or ("bsq" if count == 1 else "")
    if interleave not in AXES:
        raise header.fault(f"'interleave' is '{interleave[:40]}', not bsq, bil or bip")
    data = data or find_data(header.path)
    offset = header.integer("header offset", default=0)
    layout = Layout((count, *grid.shape), _dtype(header), interleave, offset)
    bands = band_fields(header, count, notes)
    names = header.items("band names")
    raster = EnviRaster(
        name=header.path.name,
        files=(header.path.absolute(), data.absolute()),
        format=f"ENVI {interleave.upper()}",
        grid=grid,
        dtype=layout.dtype,
        block=(1, grid.width),
        descriptions=tuple(names) if len(names) == count else (),
        nodata=header.number("data ignore value"),
        layout=layout,
        compressed=bool(header.integer("file compression", default=0)) or data.suffix == ".gz",
        notes=tuple(notes),
        sensor_columns=_sensor_columns(header, grid.width),
        **bands,
        **recording_fields(header),
    )
    _check_size(raster, header)
    written = unquote("".join(header.text(provenance.KEY).split()))
    return raster.with_provenance(provenance.Provenance.from_json(written))


def _sensor_columns(header: Header, width: int) -> Ints | None:
    """A crop made by ENVI says at which column, counted from one, it starts."""
    start = header.number("x start")
    if start is None or not 1 < start < 1e6 or width > 1e6:
        return None
    return int(start) - 1 + np.arange(width)


def _dtype(header: Header) -> np.dtype:
    code = header.integer("data type")
    if code not in DATA_TYPES:
        kind = "complex numbers" if code in (6, 9) else "not an ENVI type of real numbers"
        raise header.fault(f"'data type = {code}' is {kind}")
    order = header.integer("byte order", default=0)
    if order > 1:
        raise header.fault(f"'byte order = {order}' is neither 0 nor 1")
    return np.dtype("<>"[order] + DATA_TYPES[code])


def _check_size(raster: EnviRaster, header: Header) -> None:
    plain = raster.plain_file()
    actual = plain.stat().st_size
    expected = raster.layout.size
    sizes = f"{raster.files[-1]} holds {actual:,} bytes, but its header describes {expected:,}"
    if actual < expected:
        raise InputError(f"{sizes}. The file is truncated: copy or export it again.")
    if actual - expected > _HARMLESS_BYTES and not _is_padded(plain, raster.layout):
        raise InputError(
            f"{sizes}, so its values cannot be located. Correct 'header offset', 'data type' or "
            f"the dimensions in {header.path.name}, or export the cube again."
        )


def _is_padded(path: Path, layout: Layout) -> bool:
    """Whether zeros merely fill the file up to a whole disk block."""
    size = path.stat().st_size
    extra = size - layout.size
    if size % 512 or extra >= min(4096, layout.size - layout.offset):
        return False
    with path.open("rb") as file:
        start = file.read(layout.offset + extra)[layout.offset :]
        file.seek(layout.size)
        return any(start) and not any(file.read())
