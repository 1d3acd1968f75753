"""Instruments' text: rows of numbers among titles, notes and footers."""

import re

import pandas as pd

from uavhsi.errors import InputError, listing
from uavhsi.findings import notice
from uavhsi.io.tables import cells, layout
from uavhsi.io.tables.delimited import HEAD_LINES, parse_table

_CELL = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|-?nan|-?inf|na|n/a"
_BETWEEN = re.compile(r'[\s,;|"]+')
_IS_NUMBER = re.compile(_CELL, re.IGNORECASE).fullmatch


def _holds_only_numbers(line: str) -> bool:
    parts = [part for part in _BETWEEN.split(line) if part]
    return bool(parts) and all(map(_IS_NUMBER, parts))


def rows_of_numbers(text: str, name: str) -> pd.DataFrame:
    """The lines that hold only numbers, named by the line above them if that is their header."""
    lines = [line for line in text.split("\n") if line.strip(' \t,;|"')]
    numeric = [at for at, line in enumerate(lines) if _holds_only_numbers(line)]
    if not numeric:
        raise InputError(f"{name} holds no rows of numbers. Check that it is the right file.")
    separator = layout.find_separator([lines[at] for at in numeric[-HEAD_LINES:]])
    rows = layout.split_rows([lines[at] for at in numeric], separator)[0]
    # A title or a footer may be a lone number, such as the count of channels.
    is_table = 2 * sum(len(row) > 1 for row in rows) > len(rows)
    numeric = [at for at, row in zip(numeric, rows) if not is_table or sum(map(bool, row)) > 1]
    notes = sorted(set(range(numeric[0], numeric[-1])) - set(numeric))
    if notes:
        shown = listing((repr(lines[at].strip()[:30]) for at in notes), 3)
        notice(
            "notes_skipped",
            f"{name}: {len(notes)} lines among its numbers are skipped: {shown}.",
            subject=name,
            lines=len(notes),
        )
    table = parse_table("\n".join(lines[at] for at in numeric), name, separator, header=False)
    for above in reversed(lines[max(0, numeric[0] - 2) : numeric[0]]):
        names = layout.split_rows([above], separator)[0][0]
        names = [cells.unescaped(cell) for cell in names[: table.shape[1]]]
        is_units = all(not cell or cell.startswith(("(", "[")) for cell in names[1:])
        if len(set(names)) == table.shape[1] and not is_units:
            return table.set_axis(names, axis=1)
    return table
