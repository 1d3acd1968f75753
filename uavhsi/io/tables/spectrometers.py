"""The files of field spectrometers: ASD, SVC, Spectral Evolution and ENVI spectral libraries."""

import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.errors import InputError, notice
from uavhsi.io.levels import scale_factor
from uavhsi.io.rasters.envi import find_header, open_envi
from uavhsi.io.rasters.envi_header import read_header
from uavhsi.io.rasters.raster import to_nanometres
from uavhsi.io.tables import cells
from uavhsi.io.tables.band_columns import band_columns
from uavhsi.io.tables.curves import MAX_CURVE_BYTES, read_columns
from uavhsi.io.tables.reading import parse_table, read_table
from uavhsi.io.tables.spectra_tables import JOINS, Spectra, assembled, load_spectra
from uavhsi.io.text import existing_file, read_text
from uavhsi.wavelengths import band_name, check_band_count, nanometres_per_unit

_ASD_MAGIC = re.compile(rb"ASD|as[1-9]")
_ASD_TYPES = {0: "<f4", 1: "<i4", 2: "<f8"}
_ASD_HEADER_BYTES, _ASD_REFLECTANCE = 484, 1


class Scans(NamedTuple):
    names: list[str]
    wavelengths: Floats
    #: (scans, bands)
    values: Floats
    #: What the file tells of them all.
    facts: dict[str, Any]
    #: What the values must be divided by, if the format settles it.
    scale: float | None = 1.0


def read_scans(path: Path, scale: float | None = None) -> Spectra:
    """One row for each scan in a file. A spectra table passes through."""
    with existing_file(path).open("rb") as file:
        start = file.read(_ASD_HEADER_BYTES)
    suffix = path.suffix.lower()
    if suffix == ".asd" or (_ASD_MAGIC.match(start) and b"\0" in start):
        scans = _asd(path)
    elif suffix in (".sig", ".sed"):
        scans = _svc(path) if suffix == ".sig" else _sed(path)
    elif suffix in (".hdr", ".sli", ".spec"):
        scans = _library(path)
    elif len(band_columns((table := read_table(path)).columns)[0]) > 2 and not _lists_bands(table):
        return load_spectra(table, scale=scale)
    else:
        scans = _columns(table, path)
    check_band_count(len(scans.wavelengths), path)
    if not (
        np.isfinite(scans.wavelengths) & (scans.wavelengths > 0)
    ).all() or not nanometres_per_unit(scans.wavelengths):
        raise InputError(f"{path} has no usable wavelengths. Export it again.")
    fields = pd.DataFrame({"name": scans.names, "file": path.name, **scans.facts})
    return assembled(path.name, fields, scans.wavelengths, scans.values, scans.scale or scale)


def _ratio(target: Floats, reference: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(reference != 0, target.astype(float) / reference, np.nan)


def _joins(wavelengths: Any) -> dict[str, str]:
    # A unit keeps a single number from being read as a trait, or with a decimal comma.
    return {JOINS: " ".join(f"{band_name(float(join))}nm" for join in wavelengths)}


def _asd(path: Path) -> Scans:
    """A header of 484 bytes and the target's spectrum; from version 2 on, the white's follows."""
    data = existing_file(path, MAX_CURVE_BYTES).read_bytes()
    try:
        if not _ASD_MAGIC.match(data):
            raise ValueError("it does not start like one")
        first, step, kind = struct.unpack_from("<ffB", data, 191)
        (count,), splices = (
            struct.unpack_from("<H", data, 204),
            struct.unpack_from("<ff", data, 444),
        )
        values = target = np.frombuffer(data, _ASD_TYPES[kind], count, _ASD_HEADER_BYTES)
        end, referenced = _ASD_HEADER_BYTES + target.nbytes, False
        if not data.startswith(b"ASD"):  # later versions keep the counts of target and white
            referenced, remark = struct.unpack_from("<H16xH", data, end)
            values = _ratio(target, np.frombuffer(data, target.dtype, count, end + 20 + remark))
    except (struct.error, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a whole ASD file ({error}). Copy it again.") from error
    if not (referenced or data[186] == _ASD_REFLECTANCE) or not np.isfinite(values).any():
        raise InputError(
            f"{path} holds counts or radiance but no white reference, so it gives no "
            "reflectance. Leave it out."
        )
    centres = np.round(first + step * np.arange(count), 3)
    joins = [splice for splice in splices if centres[0] < splice < centres[-1]]
    return Scans([_stem(path)], centres, np.array([values], float), _joins(joins))


def _stem(path: Path) -> str:
    """Old ASD files count scans in their suffix, and exports keep ``.asd`` in their name."""
    return path.name if path.suffix[1:].isdigit() else re.sub(r"(?i)\.asd.*", "", path.stem)


def _header_and_data(path: Path, sign: str) -> tuple[dict[str, str], str]:
    parts = re.split(rf"(?im)^data{sign}[ \t]*\n", read_text(path, MAX_CURVE_BYTES), maxsplit=1)
    if len(parts) < 2 or not parts[1].strip():
        raise InputError(f"{path} has no spectrum below a line 'data{sign}'. Copy it again.")
    lines = (line.partition(sign) for line in parts[0].split("\n"))
    return {key.strip().lower(): value.strip() for key, _, value in lines}, parts[1]


def _svc(path: Path) -> Scans:
    header, text = _header_and_data(path, "=")
    try:
        rows = np.loadtxt(text.replace(",", ".").splitlines(), ndmin=2, usecols=(0, 3))
    except ValueError as error:
        raise InputError(
            f"{path} needs four columns of numbers ({error}). Copy it again."
        ) from error
    removed = re.search(r"Remove @ *(\d+) *, *(\d+)", header.get("factors", ""))
    facts: dict[str, Any] = _joins(removed.groups() if removed else ())
    for key in ("longitude", "latitude"):  # the reference's, then the target's, as DDDMM.MMMM
        if found := re.findall(r"(\d{1,3})(\d\d[.,]\d+) *([NSEW])", header.get(key, "")):
            degrees, minutes, side = found[-1]
            facts[key] = (int(degrees) + float(minutes.replace(",", ".")) / 60) * (
                -1 if side in "SW" else 1
            )
    return Scans([path.stem], rows[:, 0], rows[None, :, 1], facts, 100.0)


def _sed(path: Path) -> Scans:
    header, text = _header_and_data(path, ":")
    table = parse_table(text, path.name, "\t")

    def column(pattern: str) -> tuple[Floats, float] | None:
        name = next(
            (name for name in table.columns[1:] if re.search(pattern, name, re.IGNORECASE)), None
        )
        return (
            None
            if name is None
            else (cells.numbers(table, name, path.name), 100.0 if "%" in name else 1.0)
        )

    if not (found := column(r"^reflect|tgt\./ref")):
        target, reference = column(r"\(target\)"), column(r"\(ref\.?\)")
        if not (target and reference):
            raise InputError(
                f"{path} holds no reflectance, and no reference to find it from. Leave it out."
            )
        notice(f"{path.name} holds no reflectance, so its target is divided by its reference.")
        found = _ratio(target[0], reference[0]), 1.0
    place = {key: header.get(key, "").replace(",", ".") for key in ("longitude", "latitude")}
    facts = {key: float(text) for key, text in place.items() if re.fullmatch(r"-?\d+\.\d+", text)}
    return Scans(
        [path.stem],
        cells.numbers(table, table.columns[0], path.name),
        found[0][None],
        facts,
        found[1],
    )


def _library(path: Path) -> Scans:
    """In a library, each line is a spectrum. Resonon's ``.spec`` is a cube of one pixel."""
    header_path = path if path.suffix.lower() == ".hdr" else find_header(path)
    if header_path is None:
        raise InputError(
            f"{path} has no header ({path.stem}.hdr) beside it. Put it in the same folder."
        )
    header = read_header(header_path)
    raster = open_envi(header_path, None if path == header_path else path, None)
    if raster.count > 1 and raster.grid.shape != (1, 1):
        raise InputError(f"{path} is a cube, not a spectral library. Use `uavhsi extract` on it.")
    stored = raster.read(raster.grid.whole, np.arange(raster.count)).values
    values = stored.reshape(raster.grid.height, -1).astype(float)
    values[stored.reshape(values.shape) == raster.nodata] = np.nan
    values = values * raster.gain + raster.offset
    centres = to_nanometres(
        header.numbers("wavelength"), None, header.text("wavelength units"), values.shape[1], []
    )[0]
    if centres is None:
        raise header.fault(f"it needs {values.shape[1]} wavelengths")
    if (good := header.numbers("bbl")) is not None and len(good) == len(centres):
        values[:, good == 0] = np.nan
    names = header.items("spectra names")
    if len(names) != len(values):
        names = (
            [f"{path.stem} {i + 1}" for i in range(len(values))] if len(values) > 1 else [path.stem]
        )
    if (raster.gain == 1).all() and (
        title := re.search(r"\* *(10+)\b", header.text("z plot titles"))
    ):
        notice(f"{path.name} is divided by {title[1]}, as the title of its axis says.")
        return Scans(names, centres, values * scale_factor(float(title[1])), {})
    return Scans(names, centres, values, {}, None)


def _lists_bands(table: pd.DataFrame) -> bool:
    return cells.key(table.columns[0]).startswith(("wavelength", "wvl", "lambda", "nm"))


def _columns(table: pd.DataFrame, path: Path) -> Scans:
    """A text export: wavelengths down the first column, and a scan in each of the others."""
    first = (
        cells.numbers(table, table.columns[0], path.name)
        if table.dtypes.iloc[0].kind in "fi"
        else np.empty(0)
    )
    factor = nanometres_per_unit(first)
    if table.shape[1] < 2 or factor is None:
        raise InputError(
            f"{path} is not a spectrometer file, an export with wavelengths in its first "
            "column, or a spectra table."
        )
    names = [re.sub(r"(?i)\.asd.*", "", str(name)) for name in table.columns[1:]]
    values = np.array([cells.numbers(table, name, path.name) for name in table.columns[1:]])
    if re.fullmatch(r"[\d.,]+", str(table.columns[0])):  # no header: that row was the first band
        first, *rest = read_columns(path).T
        values, names = np.array(rest), [f"{_stem(path)} {i + 1}" for i in range(len(rest))]
    if len(names) == 1 and not re.search(r"(?i)\.asd", str(table.columns[1])):
        names = [_stem(path)]
    return Scans(names, np.round(first * factor, 7), values, {}, None)
