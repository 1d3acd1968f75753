"""A spreadsheet's sheets as delimited text, so that one parser serves both."""

import csv
import datetime
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uavhsi.errors import InputError, listing, suggestion
from uavhsi.findings import notice
from uavhsi.io.tables import cells
from uavhsi.io.text import existing_file

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")


@contextmanager
def _sheets(path: Path) -> Iterator[dict[str, Any]]:
    """Those of a spreadsheet's sheets that hold something."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(existing_file(path)) as book:
            names = book.sheet_names
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
            yield {name: sheet for name, sheet in zip(names, sheets) if sheet.height}
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a spreadsheet ({error}). Save it again."
        ) from error


def sheet_names(path: Path) -> list[str]:
    with _sheets(path) as sheets:
        return list(sheets)


def sheet_as_text(path: Path, sheet: str | None) -> str:
    """The named sheet, or else the first, with tabs between its cells."""
    with _sheets(path) as sheets:
        chosen = sheets[_chosen(path, list(sheets), sheet)]
        rows = chosen.to_python(skip_empty_area=False)
        # An ID merged down over its readings belongs to each of them.
        for (top, left), (bottom, _) in chosen.merged_cell_ranges or ():
            if top < len(rows) and left < len(rows[top]):
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_as_typed, row) for row in rows)
    return text.getvalue()


def _chosen(path: Path, names: list[str], sheet: str | None) -> str:
    if not names:
        raise InputError(f"{path} has no data.")
    if sheet is None:
        if len(names) > 1:
            notice(
                "first_sheet",
                f"{path.name} has the sheets {listing(names)}. '{names[0]}' is read; "
                f"name another like {path.name}#{names[1]}.",
                subject=path.name,
            )
        return names[0]
    if sheet in names:
        return sheet
    for name in names:
        if cells.key(name) == cells.key(sheet):
            return name
    raise InputError(f"{path} has no sheet '{sheet}' with data. {suggestion(sheet, names)}")


def _as_typed(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that Excel shows
    is_midnight = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    return value.date() if is_midnight else value
