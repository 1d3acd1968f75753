"""A first study file, from what a folder holds."""

import json
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import shapely

from uavhsi.arrays import PathLike
from uavhsi.cube.info import info
from uavhsi.errors import InputError, listing, notice, suggestion
from uavhsi.io.outputs import check_output, staged
from uavhsi.io.rasters.formats import open_raster
from uavhsi.io.tables import cells
from uavhsi.io.tables.band_columns import band_columns
from uavhsi.io.tables.places import coordinate_columns
from uavhsi.io.tables.reading import SPREADSHEETS, read_table, sheet_names
from uavhsi.io.tables.vectors import VECTOR_SUFFIXES

TEMPLATES = ("basic", "apple", "wheat-cars-uve", "wheat-regression", "wetland", "maize")
_DEPTH, _MOST_FILES, _MOST_TRAITS = 3, 20_000, 4
_NOT_A_TRAIT = re.compile(
    r"index|fid|year|doy|date|day|rep\w*|block|row|col\w*|leaf|grid|site|stage|window|campaign|z|.*(?:elevation|altitude|height|rms|dop|count|pixels|readings|easting|northing|latitude|longitude).*"
)


def init_study(folder: PathLike, *, template: str = "basic", overwrite: bool = False) -> Path:
    """Write ``study.toml`` in a folder, for the cubes, panels, samples and plots found in it.

    Args:
        template: ``basic``, or the design of a published study: ``apple``, ``wheat-cars-uve``,
            ``wheat-regression``, ``wetland`` or ``maize``.
    """
    folder = Path(folder)
    if template not in TEMPLATES:
        raise InputError(f"There is no template '{template}'. {suggestion(template, TEMPLATES)}")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds the flight.")
    path, found, columns = (
        check_output(folder / "study.toml", overwrite),
        defaultdict[str, list[Path]](list),
        dict[str, Any](),
    )
    for file in _files(folder):
        for name, kind, table in _recognised(file):
            found[kind].append(name)
            if kind in ("samples", "lab", "tables", "plots") and table is not None:
                columns |= {
                    column: (kind, table[column])
                    for column in table.columns[
                        ~np.isin(range(table.shape[1]), band_columns(table.columns)[0])
                    ]
                    if kind != "plots" or column not in columns
                }
    if not (found["cubes"] or found["tables"] or found["scans"]):
        raise InputError(
            f"{folder} holds no cube, spectra table or spectrometer file. Check the folder."
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("uavhsi.study"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["q"] = lambda value: json.dumps(
        value, ensure_ascii=False, default=lambda file: file.relative_to(folder).as_posix()
    )

    if found["samples"] or found["tables"]:  # then the plots only sum up the maps
        columns = {name: own for name, own in columns.items() if own[0] != "plots"}

    def named(pattern: str, otherwise: str | None = None) -> str | None:
        return next((name for name in columns if re.fullmatch(pattern, cells.key(name))), otherwise)

    flights, traits = _flights(found, folder), _traits(columns)
    tables = (
        []
        if any(flight["samples"] for flight in flights)
        else [{"files": [file]} for file in found["tables"]]
        + [{"files": found["scans"], "lab": next(iter(found["lab"]), None)}] * bool(found["scans"])
    )
    text = environment.get_template(f"{template}.toml").render(
        title=folder.resolve().name,
        flights=flights,
        tables=tables,
        plots=next(iter(found["plots"]), None),
        traits=traits[:_MOST_TRAITS],
        others=traits[_MOST_TRAITS:],
        named=named,
        polygons=bool(flights) and flights[0]["samples"] in found["plots"],
    )
    with staged(path) as draft:
        draft.write_text(text, "utf-8")
    notice(
        f"Found {listing(f'{len(files)} {kind}' for kind, files in found.items() if files)}. "
        "Check the file before you run it."
    )
    return path


def _files(folder: Path) -> list[Path]:
    files = (file for depth in range(_DEPTH) for file in sorted(folder.glob("*/" * depth + "*")))
    made = [
        manifest.parent
        for depth in range(1, _DEPTH)
        for manifest in folder.glob("*/" * depth + "manifest.json")
    ]
    kept = [
        file
        for file in files
        if file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
        and not any(map(file.is_relative_to, made))
    ]
    if len(kept) > _MOST_FILES:
        raise InputError(
            f"{folder} holds more than {_MOST_FILES:,} files. Name the flight's own folder."
        )
    return kept


def _recognised(file: Path) -> list[tuple[Path, str, Any]]:
    """What a file, or each of its sheets, seems to be. One that cannot be read is passed over."""
    suffix = file.suffix.lower()
    try:
        if suffix in (".asd", ".sig", ".sed", ".sli"):
            return [(file, "scans", None)]
        if suffix in (".hdr", ".tif", ".tiff"):
            role = re.search("dark|white", file.stem.lower())
            return (
                [(file, role[0] if role else "cubes", None)] if open_raster(file).count > 6 else []
            )
        if (
            suffix not in (".csv", ".tsv", ".txt", *SPREADSHEETS, *VECTOR_SUFFIXES)
            or suffix == ".zip"
        ):
            return []
        sheets = sheet_names(file) if suffix in SPREADSHEETS else []
        names = [Path(f"{file}#{sheet}") for sheet in sheets] if len(sheets) > 1 else [file]
        return [(name, kind, table) for name in names if (kind := _kind(table := read_table(name)))]
    except InputError as error:
        notice(f"Passed over: {error}")
        return []


def _kind(table: Any) -> str | None:
    keys = set(map(cells.key, table.columns))
    if len(band_columns(table.columns)[0]) > 6:
        return "tables"
    if getattr(table, "active_geometry_name", None):
        return (
            "panels"
            if keys & {"reflectance", "reflectanc", "refl"}
            else "plots"
            if shapely.get_dimensions(table.geometry.array).max() == 2
            else "samples"
        )
    if coordinate_columns(table):
        return None if {"row", "col"} <= keys and len(keys) < 7 else "samples"
    return "lab" if any(map(cells.is_identifier, table.columns)) else None


def _flights(found: dict[str, list[Path]], root: Path) -> list[dict[str, Any]]:
    """One for each folder of cubes. Its other files are those nearest to it."""
    flights = []
    for folder in dict.fromkeys(cube.parent for cube in found["cubes"]):
        cubes = [cube for cube in found["cubes"] if cube.parent == folder]
        pattern = folder / (
            os.path.commonprefix([cube.stem for cube in cubes]) + "*" + cubes[0].suffix
        )
        flight: dict[str, Any] = {
            "name": "flight" if folder == root else " ".join(folder.relative_to(root).parts),
            "cubes": pattern
            if len(cubes) > 1 and sorted(folder.glob(pattern.name)) == cubes
            else cubes,
        }
        for kind in ("dark", "white", "panels", "samples", "lab"):
            near = sorted(
                found[kind],
                key=lambda file: (
                    -len(os.path.commonpath([file.absolute(), folder.absolute()]))
                    - (folder.name in file.name)
                ),
            )
            flight[kind] = next(iter(near), None)
        flight["samples"] = flight["samples"] or next(iter(found["plots"]), None)
        facts = info(cubes[0])
        if facts["values"] == "reflectance":
            flight |= {"dark": None, "white": None}
        flights.append(
            flight
            | {
                "uncalibrated": facts["values"] != "reflectance"
                and not (flight["white"] or flight["panels"]),
                "unknown_bands": facts["wavelengths"] is None,
            }
        )
    return flights


def _traits(columns: dict[str, Any]) -> list[str]:
    """Columns of many different numbers, from the lab's table if there is one."""
    found = {
        name: kind
        for name, (kind, values) in columns.items()
        if values.dtype.kind in "if"
        and values.nunique() >= 5
        and not (
            cells.is_identifier(name)
            or (_NOT_A_TRAIT.fullmatch(cells.key(name)) and kind != "lab")
            or cells.key(name) in ("x", "y", "lon", "lat", "leaf", "rep", "year")
        )
    }
    return next(
        filter(
            None,
            (
                [name for name in found if found[name] == kind]
                for kind in ("lab", "samples", "tables", "plots")
            ),
        ),
        [],
    )
