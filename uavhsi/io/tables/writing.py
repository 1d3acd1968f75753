"""Writing tables and vector files. Users' text stays text."""

import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from uavhsi.arrays import PathLike
from uavhsi.errors import OutputError, listing, notice
from uavhsi.io.outputs import check_output, staged
from uavhsi.io.tables.cells import FORMULA

TABLES = (".csv", ".tsv", ".xlsx")
VECTORS = (".gpkg", ".geojson", ".shp")

_MOST_FIELDS = {".gpkg": 1_990, ".shp": 255}


def write_table(table: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write CSV, TSV or xlsx; or GeoPackage, GeoJSON or a shapefile if the table has geometry."""
    path = check_output(path, overwrite, suffixes=TABLES + VECTORS)
    suffix, geometry = path.suffix.lower(), getattr(table, "active_geometry_name", None)
    if suffix in VECTORS and not geometry:
        raise OutputError(f"{path} needs geometry, and this table has none. Write .csv or .xlsx.")
    with staged(path) as draft:
        if suffix in VECTORS:
            _write_vectors(table, draft)
        else:
            plain = pd.DataFrame(table.drop(columns=geometry) if geometry else table)
            (_write_spreadsheet if suffix == ".xlsx" else _write_text)(plain, draft)
    return path


def _escaped(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and re.match(FORMULA, value) else value


def _write_text(table: pd.DataFrame, path: Path) -> None:
    words = [name for name, kind in table.dtypes.items() if kind.kind not in "biuf"]
    table = table.copy(deep=False)
    for name in words:
        table[name] = table[name].astype(object).map(_escaped)
    text = table.rename(columns=_escaped).to_csv(
        sep="\t" if path.suffix.lower() == ".tsv" else ",", index=False, lineterminator="\n"
    )
    # Excel needs the byte-order mark to show accents, but it trips other readers up.
    path.write_text(text, "ascii" if text.isascii() else "utf-8-sig", newline="")


def _write_spreadsheet(table: pd.DataFrame, path: Path) -> None:
    zoned = table.select_dtypes("datetimetz").columns  # Excel has no time zones
    options = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    with pd.ExcelWriter(path, engine="xlsxwriter", engine_kwargs=options) as book:
        sheet = book.book.add_worksheet("table")
        # Even with those options, write() takes "{=...}" for an array formula.
        sheet.add_write_handler(str, lambda s, *cell: s.write_string(*cell) if cell[2] else None)
        table.astype(dict.fromkeys(zoned, str)).to_excel(book, sheet_name="table", index=False)


def _write_vectors(table: Any, path: Path) -> None:
    from pyogrio.errors import DataLayerError, DataSourceError

    suffix = path.suffix.lower()
    if len(table.columns) > _MOST_FIELDS.get(suffix, len(table.columns)):
        raise OutputError(f"A {suffix} file holds {_MOST_FIELDS[suffix]} fields. Write .csv.")
    long = [name for name in table.columns if len(str(name).encode()) > 10]
    if suffix == ".shp" and long:
        notice(f"A shapefile cuts field names to ten letters: {listing(long)}. A .gpkg keeps them.")
    if suffix == ".geojson" and table.crs is not None:
        table = table.to_crs(4326)  # the only CRS that the standard allows
    # A user's own 'fid' may repeat or be text, which a GeoPackage's key cannot.
    has_fid = suffix == ".gpkg" and "fid" in map(str.lower, map(str, table.columns))
    options = {"layer_options": {"FID": "feature_number"}} if has_fid else {}
    if suffix == ".gpkg":
        options["dataset_options"] = {"VERSION": "1.2"}  # older QGIS and GDAL warn of later ones
    try:
        with warnings.catch_warnings(action="ignore"):
            table.to_file(path, index=False, **options)
    except (DataLayerError, DataSourceError) as error:
        raise OutputError(f"Cannot write {path.name}: {error}") from error
