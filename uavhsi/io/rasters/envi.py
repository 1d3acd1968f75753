"""ENVI cubes, read through a memory map."""

import atexit
import gzip
import math
import mmap
import tempfile
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import InputError, listing
from uavhsi.io.rasters.band_names import wavelengths_in_names
from uavhsi.io.rasters.envi_header import Header, read_grid, read_header
from uavhsi.io.rasters.grid import Window
from uavhsi.io.rasters.raster import Raster, Stored, to_nanometres
from uavhsi.wavelengths import check_band_count

DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
#: The axes of (band, row, column) as the file nests them, outermost first.
AXES = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
DATA_SUFFIXES = (
    "",
    ".raw",
    ".bin",
    ".dat",
    ".img",
    ".bil",
    ".bip",
    ".bsq",
    ".cue",
    ".sli",
    ".spec",
    ".envi",
)

_unpacking = threading.Lock()


@dataclass(frozen=True, kw_only=True, eq=False)
class EnviRaster(Raster):
    data: Path
    interleave: str
    header_offset: int
    compressed: bool

    @property
    def mapped(self) -> bool:
        return self.dtype.isnative and self.header_offset % self.dtype.itemsize == 0

    @property
    def size(self) -> int:
        return self.header_offset + math.prod(self.grid.shape) * self.count * self.dtype.itemsize

    def plain_file(self) -> Path:
        if not self.compressed:
            return self.data
        with _unpacking:
            return _unpacked(self.data, self.data.stat().st_mtime_ns, 2 * self.size)

    def _advise(self, memory: mmap.mmap, window: Window, bands: Ints) -> None:
        """Where little of the file is needed, keep the system from reading ahead into the rest."""
        if self.interleave == "bsq" and hasattr(mmap, "MADV_NOHUGEPAGE"):
            memory.madvise(
                mmap.MADV_NOHUGEPAGE
            )  # or each band would hold megabytes around its rows
        line, (top, bottom) = self.grid.width * self.dtype.itemsize, window.ranges[0]
        if self.interleave == "bip" or (2 * len(bands) > self.count and bottom - top > 1):
            return
        memory.madvise(mmap.MADV_RANDOM)
        if self.interleave == "bsq":
            spans = [(band * self.grid.height + top, bottom - top) for band in bands.tolist()]
        else:
            runs = np.split(ordered := np.sort(bands), np.flatnonzero(np.diff(ordered) > 2) + 1)
            spans = [
                (row * self.count + int(run[0]), int(run[-1] - run[0]) + 1)
                for run in runs
                for row in range(top, bottom)
            ]
        for first, lines in spans if 4 * window.shape[1] > self.grid.width else ():
            page, rest = divmod(self.header_offset + first * line, mmap.PAGESIZE)
            memory.madvise(mmap.MADV_WILLNEED, page * mmap.PAGESIZE, rest + lines * line)

    def read(self, window: Window, bands: Ints) -> Stored:
        # A fresh map for each window gives its pages back, so memory does not grow with the file.
        with self.plain_file().open("rb") as file:
            memory = mmap.mmap(file.fileno(), self.size, access=mmap.ACCESS_READ)
        if hasattr(mmap, "MADV_RANDOM"):
            with suppress(OSError):
                self._advise(memory, window, bands)
        axes, shape = AXES[self.interleave], (self.count, *self.grid.shape)
        nested = np.frombuffer(memory, self.dtype, offset=self.header_offset)
        values = nested.reshape([shape[axis] for axis in axes]).transpose(np.argsort(axes))
        values = values[:, window.rows, window.cols]
        if self.mapped:
            return Stored(values, bands)
        return Stored(values[bands].astype(self.dtype.newbyteorder("=")), np.arange(len(bands)))


@cache
def _unpacked(path: Path, modified: int, limit: int) -> Path:
    """A gzip stream has no random access, so it is unpacked once, to a temporary file."""
    with gzip.open(path) as packed, tempfile.NamedTemporaryFile(delete=False) as plain:
        atexit.register(Path(plain.name).unlink, missing_ok=True)
        try:
            while plain.tell() <= limit and (piece := packed.read(2**20)):
                plain.write(piece)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file ({error}). Copy it again.") from error
    return Path(plain.name)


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


def find_data(header: Path) -> Path:
    names = [header.stem + suffix + packed for packed in ("", ".gz") for suffix in DATA_SUFFIXES]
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
    notes: list[str] = []
    count = header.integer("bands", minimum=1)
    check_band_count(count, header_path)
    grid = read_grid(header, crs, notes)
    for key in ("major frame offsets", "minor frame offsets"):
        if np.any(header.numbers(key)):
            raise header.fault(f"'{key}' (padding between frames) is not supported")
    interleave = header.text("interleave").lower() or ("bsq" if count == 1 else "")
    if interleave not in AXES:
        raise header.fault(f"'interleave' is '{interleave[:40]}', not bsq, bil or bip")
    data = data or find_data(header_path)
    good = header.per_band("bbl", count) if count > 1 else None  # a library's bands are its columns
    raster = EnviRaster(
        name=header_path.name,
        files=(header_path.absolute(), data.absolute()),
        format=f"ENVI {interleave.upper()}",
        grid=grid,
        dtype=_dtype(header),
        block=(1, grid.width),
        good=np.ones(count, bool) if good is None else good != 0,
        nodata=header.number("data ignore value"),
        ceiling=_ceiling(header),
        exposure=_exposure(header),
        first_column=None
        if (start := header.number("x start")) is None or not 1 < start < 1e6
        else int(start) - 1,
        data=data.absolute(),
        interleave=interleave,
        header_offset=header.integer("header offset", default=0),
        compressed=bool(header.integer("file compression", default=0)) or data.suffix == ".gz",
        **spectral_fields(header, count, notes),
        notes=tuple(notes),
    )
    _check_size(raster, header)
    return raster


def spectral_fields(header: Header, count: int, notes: list[str]) -> dict[str, Any]:
    """Wavelengths, widths and scaling. A GeoTIFF exported by ENVI keeps them in a header too."""
    centres = header.numbers("wavelength")
    if (
        centres is None
        and (centres := wavelengths_in_names(header.items("band names"))) is not None
    ):
        notes.append("wavelengths are taken from the band names")
    unit = header.text("wavelength units")
    wavelengths, fwhm = to_nanometres(centres, header.numbers("fwhm"), unit, count, notes)
    gain, offset = _scaling(header, count)
    return {"wavelengths": wavelengths, "fwhm": fwhm, "gain": gain, "offset": offset}


def _dtype(header: Header) -> np.dtype:
    code, order = header.integer("data type"), header.integer("byte order", default=0)
    if code not in DATA_TYPES:
        kind = "complex numbers" if code in (6, 9) else "not an ENVI type of real numbers"
        raise header.fault(f"'data type = {code}' is {kind}")
    if order > 1:
        raise header.fault(f"'byte order = {order}' is neither 0 nor 1")
    return np.dtype("<>"[order] + DATA_TYPES[code])


def _scaling(header: Header, count: int) -> tuple[Floats, Floats]:
    kind = "data reflectance" if "data reflectance gain values" in header.fields else "data"
    gain = header.per_band(f"{kind} gain values", count)
    offset = header.per_band(f"{kind} offset values", count)
    gain = np.ones(count) if gain is None or not gain.any() else gain
    offset = np.zeros(count) if offset is None else offset
    factor = header.number("reflectance scale factor") or 1.0
    if not 0 < factor < np.inf:
        raise header.fault(f"'reflectance scale factor = {factor}' is not a positive number")
    factor = max(factor, 1 / factor)  # some programs write the multiplier, 0.0001
    # Converters state one scale in both ways, and a factor equal to the sensor's ceiling is the
    # range of its raw counts. Neither is a further division.
    if np.median(np.abs(gain)) < factor**-0.5 or factor == _ceiling(header):
        factor = 1.0
    return gain / factor, offset / factor


def _ceiling(header: Header) -> float | None:
    if header.integer("data type", default=0) in (4, 5):  # the key outlives conversion to floats
        return None
    return header.number("ceiling")


def _exposure(header: Header) -> float | None:
    for key in ("tint", "shutter", "exposure", "exposure time", "integration time"):
        words = header.text(key).split()
        if words and words[0].replace(".", "", 1).isdecimal() and float(words[0]) > 0:
            return float(words[0])
    return None


def _check_size(raster: EnviRaster, header: Header) -> None:
    actual = raster.plain_file().stat().st_size
    sizes = f"{raster.data} holds {actual:,} bytes, but its header describes {raster.size:,}"
    if actual < raster.size:
        raise InputError(f"{sizes}. The file is truncated: copy or export it again.")
    # A few trailing bytes are harmless. A whole multiple means another data type or band count.
    extra, payload = actual - raster.size, raster.size - raster.header_offset
    if extra > 8 and extra % payload == 0:
        raise InputError(f"{sizes}. Check 'data type' and the dimensions in {header.path.name}.")
