"""The one table reader: delimited text, spreadsheets and vector files, as people save them."""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from uavhsi.arrays import PathLike
from uavhsi.errors import InputError, listing, notice, suggestion
from uavhsi.io.tables import cells
from uavhsi.io.tables.band_columns import numbered_columns
from uavhsi.io.tables.vectors import VECTOR_SUFFIXES, read_vectors
from uavhsi.io.text import existing_file, read_text
from uavhsi.wavelengths import MAX_BANDS, number_in_name

#: A table in memory, or a file. ``book.xlsx#Lab`` names a sheet and ``trial.gpkg#plots`` a layer.
Table: TypeAlias = pd.DataFrame | PathLike
Rows = list[list[str]]

MAX_TABLE_BYTES = 2**30
MAX_COLUMNS = MAX_BANDS + 1_000
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")

_HEAD = 60  # lines in which the header must lie
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_SUMMARY = r"(?i)(?:(?:grand )?totals?|sum|mean|average|median|sd|stdev|min|max):?"
_KNOWN = re.compile(r"(?i)(?:x|y|lon|long|longitude|lat|latitude|easting|northing)\b.*")


def source_file(table: Table | None) -> Path | None:
    """The file behind a table, without the name of its sheet or layer."""
    if table is None or isinstance(table, pd.DataFrame):
        return None
    file, mark, _ = str(table).rpartition("#")
    return Path(file if mark and not Path(table).exists() and Path(file).is_file() else table)


def table_name(table: Table) -> str:
    return (
        table.attrs.get("name", "The table")
        if isinstance(table, pd.DataFrame)
        else Path(table).name
    )


def sheets_of(table: Table) -> list[Table]:
    """Each sheet of a workbook that has several. Any other table stands for itself."""
    if isinstance(table, pd.DataFrame) or Path(table).suffix.lower() not in SPREADSHEETS:
        return [table]
    names = sheet_names(existing_file(table, MAX_TABLE_BYTES))
    return [f"{table}#{name}" for name in names] if len(names) > 1 else [table]


def read_table(table: Table) -> pd.DataFrame:
    """Read CSV, TSV, a spreadsheet or a vector file, which gives a GeoDataFrame.

    The encoding, separator, decimal mark and header row are found. Columns of numbers become
    numbers, but IDs such as ``007`` stay as they were typed.
    """
    if isinstance(table, pd.DataFrame):
        return table
    path = existing_file(source_file(table) or "", MAX_TABLE_BYTES)
    part = str(table).rpartition("#")[2] if path != Path(table) else None
    if path.suffix.lower() in VECTOR_SUFFIXES:
        frame = read_vectors(path, part)
    elif path.suffix.lower() in SPREADSHEETS:
        frame = parse_table(sheet_as_text(path, part), path.name, "\t", decimal=".")
    else:
        frame = parse_table(read_text(path, MAX_TABLE_BYTES), path.name)
    if len(frame) == 0:
        raise InputError(f"{path} has no rows of data. Check that it is the right file or sheet.")
    frame.attrs["name"] = table_name(table)
    return frame


def parse_table(
    text: str,
    name: str,
    separator: str | None = None,
    header: bool = True,
    decimal: str | None = None,
) -> pd.DataFrame:
    """The table in delimited text. Without a `header`, it starts at the first row of numbers."""
    head = [match[0] for match, _ in zip(re.finditer(r"[^\n]*\n?", text), range(_HEAD))]
    try:
        separator = separator or _separator(head)
        rows, ends = _rows(head, separator)
        filled = [row for row in rows if any(row)]
        if not filled:
            raise InputError(f"{name} is empty. Check that it is the right file or sheet.")
        first = _header_row(rows) if header else _first_numbers(rows) - 1
        names = rows[first] if header else [""] * max(map(len, filled))
        if max(map(len, rows)) > MAX_COLUMNS:
            raise InputError(f"{name} has more columns than the limit of {MAX_COLUMNS:,}.")
        if header and _holds_units(rows[first + 1 : first + 3]):
            first += 1
        body = io.BytesIO(text.encode())
        body.seek(len("".join(head[: ends[first] if first >= 0 else 0]).encode()))
        return _read_body(body, names, rows[first + 1 :], separator, decimal, name)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"{name} cannot be read as a table ({str(error).strip()}, counted from its header). "
            "Put quotes around text that holds the separator."
        ) from error


def _rows(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """The cells of each row, and how many lines have been used by its end."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    return [row for row, _ in found], [end for _, end in found]


def _separator(lines: list[str]) -> str:
    """The first separator that divides most rows alike. Commas come late: they may be decimal."""
    if lines and (stated := re.match(r'(?i)"?sep=(.)', lines[0])):
        return stated[1]
    shares = {}
    for separator in "\t;|, ":
        widths = [len(row) for row in _rows(lines, separator)[0] if any(row)]
        shares[separator] = np.mean([width > 1 for width in widths[len(widths) // 3 :]] or 0)
    numbers_apart = any(re.search(r"\d +[-+]?\d", line) for line in lines[-3:])
    best = max("\t;|,", key=lambda separator: shares[separator] >= 0.7 or shares[separator])
    return (
        " "
        if shares[best] < 0.5 and shares[" "] > 0.9 and numbers_apart
        else best
        if shares[best]
        else ","
    )


def _first_numbers(rows: Rows) -> int:
    numeric = (row and all(map(_NUMBER.fullmatch, row[:2])) for row in rows)
    return next((at for at, is_data in enumerate(numeric) if is_data), len(rows))


def _header_row(rows: Rows) -> int:
    """The row of column names, below any titles."""
    counts = [
        sum(map(bool, row)) + (row[:1] == [""] and all(row[1:]) and len(row) > 1) for row in rows
    ]
    filled = [count for count in counts if count]
    usual = np.quantile(filled[len(filled) // 2 :], 0.5, method="lower")
    candidates: list[int] = []
    for at in (at for at, count in enumerate(counts) if count >= 0.9 * usual):
        if (
            candidates
            and any(map(_NUMBER.fullmatch, rows[at]))
            and _names(rows[at]) <= _names(rows[candidates[-1]])
        ):
            break
        candidates.append(at)
    # Among equals, a blank line marks off the titles, and a title has fewer cells.
    return max(
        candidates[:8],
        key=lambda at: (_names(rows[at]), counts[at], at > 0 and not counts[at - 1], -at),
    )


def _holds_units(rows: Rows) -> bool:
    """Whether the first of two rows has words, but no ID, where the second has its numbers."""
    if len(rows) < 2 or any(map(_NUMBER.fullmatch, rows[0])):
        return False
    above = [cell for cell, below in zip(*rows) if _NUMBER.fullmatch(below)]
    unnamed = rows[0][:1] in ([""], ["-"]) or any(cell.startswith(("(", "[")) for cell in above)
    return unnamed and any(cell.lower() not in cells.MISSING for cell in above)


def _names(row: list[str]) -> int:
    """How many cells look like the names of coordinates, IDs or bands."""
    centres = np.array([number_in_name(cell) for cell in row])
    steps = np.diff(centres[np.isfinite(centres)])
    ordered = len(steps) > 3 and max(np.mean(steps > 0), np.mean(steps < 0)) > 0.95
    known = sum(bool(_KNOWN.fullmatch(cell)) or cells.is_identifier(cell) for cell in row)
    return known + (len(row) if ordered else 0)


def _read_body(
    body: io.BytesIO,
    names: list[str],
    sample: Rows,
    separator: str,
    decimal: str | None,
    where: str,
) -> pd.DataFrame:
    width = max(len(row) for row in [names, *sample])
    if separator == "," and any(any(row[len(names) :]) for row in sample):
        raise InputError(
            f"{where} has rows with more cells than its header has names. If its numbers have "
            "decimal commas, save it with semicolons; put quotes around text with a comma."
        )
    names = [*names, *[""] * (width - len(names))]
    # pandas converts the bands, which are nearly all of a large table. The rest it keeps as text.
    bands = numbered_columns(names)[0].tolist()
    bands = bands if len(bands) > 12 else []
    others = sorted(set(range(width)) - set(bands))
    some = bands[:: len(bands) // 8 + 1]
    probe = pd.DataFrame([[row[at] if at < len(row) else "" for at in some] for row in sample])
    decimal = decimal or cells.decimal_mark(probe)
    frame = pd.read_csv(
        body,
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        converters=dict.fromkeys(others, str),
        decimal=decimal or ".",
        skipinitialspace=True,
        index_col=False,
        low_memory=False,
    )
    text = frame[others].astype(object).fillna("").astype(str)
    unread = [at for at, kind in frame.dtypes[bands].items() if kind.kind not in "fi"]
    used = (text.apply(lambda column: column.str.strip()) != "").any(axis=1) | frame[
        some
    ].notna().any(axis=1)
    # Files that were joined end to end repeat their header.
    used &= ~(text == [names[at] for at in others]).all(axis=1) if others else True
    if others:
        label = text[others[0]][used].str.strip()
        summaries = label.index[label.str.fullmatch(_SUMMARY)[::-1].cummin()[::-1].astype(bool)]
        if 0 < len(summaries) < len(label) / 2:
            notice(f"{where}: rows of summaries are left out: {listing(label[summaries])}.")
            used[summaries] = False
    text = pd.concat([text, frame[unread].astype(object).fillna("").astype(str)], axis=1)[used]
    decimal = (
        decimal
        or cells.decimal_mark(text)
        or ("," if separator == ";" and not text.stack().str.contains(r"\d\.\d").any() else None)
    )
    unique = _unique(names, bands)
    columns = [cells.typed(text[at].rename(unique[at]), decimal, where).rename(at) for at in text]
    plain = sorted(set(bands) - set(unread))
    block = pd.DataFrame(
        (frame if used.all() else frame[used])[plain].to_numpy(float), text.index, plain, copy=False
    )
    kept = [at for at in range(width) if names[at] or text[at].str.strip().any()]
    table = pd.concat([block, *columns], axis=1)[kept]
    return table.set_axis([unique[at] for at in kept], axis=1).reset_index(drop=True)


def _unique(names: list[str], bands: list[int]) -> list[str]:
    """Names made unique. A repeated band gets trailing spaces, so that it is still a number."""
    seen: Counter[str] = Counter()
    unique, numbered = [], set(bands)
    for at, name in enumerate(names):
        name = re.sub(f"^'(?={cells.FORMULA})", "", " ".join(name.split())) or f"column {at + 1}"
        # A trailing mark keeps the key equal, so asking for a repeated name is seen as ambiguous.
        unique.append(name + (" " if at in numbered else "_") * seen[name])
        seen[name] += 1
    return unique


@contextmanager
def _sheets(path: Path) -> Iterator[dict[str, Any]]:
    """Those of a spreadsheet's sheets that hold something."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            yield {
                name: sheet
                for name in book.sheet_names
                if (sheet := book.get_sheet_by_name(name, load_merged_cells=True)).height
            }
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a spreadsheet ({error}). Save it again."
        ) from error


def sheet_names(path: Path) -> list[str]:
    with _sheets(path) as sheets:
        return list(sheets)


def sheet_as_text(path: Path, sheet: str | None) -> str:
    with _sheets(path) as sheets:
        chosen = next(
            (n for n in sheets if sheet is None or cells.key(n) == cells.key(sheet)), None
        )
        if chosen is None:
            problem = (
                f"no sheet '{sheet}' with data. {suggestion(sheet, sheets)}"
                if sheet
                else "no data."
            )
            raise InputError(f"{path} has {problem}")
        rows = sheets[chosen].to_python(skip_empty_area=False)
        # An ID merged down over its readings belongs to each of them.
        for (top, left), (bottom, _) in sheets[chosen].merged_cell_ranges or ():
            for row in (
                rows[top + 1 : bottom + 1] if top < len(rows) and left < len(rows[top]) else ()
            ):
                row[left] = rows[top][left]
    if sheet is None and len(sheets) > 1:
        notice(
            f"{path.name} has the sheets {listing(sheets)}. '{chosen}' is read; "
            f"name another like {path.name}#{list(sheets)[1]}."
        )
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        map(_as_typed, row) for row in rows
    )
    return text.getvalue()


def _as_typed(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.15g}"
    midnight = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return value.date() if midnight else value
