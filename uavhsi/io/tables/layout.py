"""How the first lines of delimited text are laid out: its separator, titles, header and units."""

import csv
import re

import numpy as np

from uavhsi.io.tables import cells
from uavhsi.io.text import MISSING
from uavhsi.wavelengths import number_in_name

Rows = list[list[str]]

NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")

_COORDINATE = re.compile(r"(?i)(?:x|y|lon|long|longitude|lat|latitude|easting|northing)\b.*")
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
#: A separator that divides this share of the rows is taken, whatever a later one does.
_MOST_ROWS = 0.7
#: Enough of a long line to tell its separator by, and whether it lists bands.
_PROBE_CHARACTERS = 1_000
_PROBE_CELLS = 200
#: A header has at least this share of the usual number of cells, and is among the first few such.
_FULL_ROW = 0.9
_MOST_CANDIDATES = 8
#: Coordinates of one site agree to this share of their size.
_SAME_SITE = 0.02


def split_rows(lines: list[str], separator: str) -> tuple[Rows, list[int]]:
    """The cells of each row, and how many lines have been used by its end."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    found = [(list(map(str.strip, row)), reader.line_num) for row in reader]
    return [row for row, _ in found], [end for _, end in found]


def find_separator(lines: list[str]) -> str:
    """The first separator that divides most rows alike. Commas come late: they may be decimal."""
    stated = re.match(r'(?i)"?sep=(.)', lines[0]) if lines else None
    if stated:
        return stated[1]
    lines = [line if '"' in line else line[:_PROBE_CHARACTERS] for line in lines]
    shares = {}
    for separator in "\t;|, ":
        widths = [len(row) for row in split_rows(lines, separator)[0] if any(row)]
        below_titles = widths[len(widths) // 3 :]
        shares[separator] = np.mean([width > 1 for width in below_titles] or 0)
    best = max("\t;|,", key=lambda separator: min(shares[separator], _MOST_ROWS))
    numbers_apart = any(re.search(r"\d +[-+]?\d", line) for line in lines[-3:])
    if shares[best] < 0.5 and shares[" "] > 0.9 and numbers_apart:
        return " "
    return best if shares[best] else ","


def first_numbers(rows: Rows) -> int:
    numeric = (row and NUMBER.fullmatch(row[0]) for row in rows)
    return next((at for at, is_data in enumerate(numeric) if is_data), len(rows))


def header_row(rows: Rows) -> int:
    """The row of column names, below any titles."""
    counts = [_filled(row) for row in rows]
    filled = [count for count in counts if count]
    usual = np.quantile(filled[len(filled) // 2 :], 0.5, method="lower")
    names: dict[int, int] = {}
    previous = -1
    for at in (at for at, count in enumerate(counts) if count >= _FULL_ROW * usual):
        own = _count_names(rows[at])
        is_data = own <= previous and any(map(NUMBER.fullmatch, rows[at]))
        if is_data or len(names) == _MOST_CANDIDATES:
            break
        names[at] = own
        previous = own
    # Among equals, a title has fewer cells, and a blank line marks off the titles.
    return max(names, key=lambda at: (names[at], counts[at], at > 0 and not counts[at - 1], -at))


def _filled(row: list[str]) -> int:
    """How many cells hold something. The empty corner above an index counts too."""
    has_corner = len(row) > 1 and row[0] == "" and all(row[1:])
    return sum(map(bool, row)) + has_corner


def _count_names(row: list[str]) -> int:
    """How many cells look like the names of coordinates, IDs or bands."""
    words = [cell for cell in row if not cell[:1].isdigit()]
    known = sum(bool(_COORDINATE.fullmatch(cell)) or cells.is_identifier(cell) for cell in words)
    return known + (len(row) if _lists_bands(row) else 0)


def _lists_bands(row: list[str]) -> bool:
    centres = np.array([number_in_name(cell) for cell in row[:: len(row) // _PROBE_CELLS + 1]])
    steps = np.diff(centres[np.isfinite(centres)])
    return len(steps) > 3 and max(np.mean(steps > 0), np.mean(steps < 0)) > 0.95


def lacks_header(rows: Rows) -> bool:
    """Whether the first row is already a point, as in many rovers' exports."""
    first, *rest = [row for row in rows if any(row)]
    if _lists_bands(first):
        return False
    alike = 0
    for cell, below in zip(first, rest[0] if rest else first):
        if _DECIMAL.fullmatch(cell) and _DECIMAL.fullmatch(below):
            own, other = (float(text.replace(",", ".")) for text in (cell, below))
            alike += abs(own - other) <= _SAME_SITE * abs(own)
    return alike >= 2


def holds_units(rows: Rows) -> bool:
    """Whether the first of two rows has words, but no ID, where the second has its numbers."""
    if len(rows) < 2 or any(map(NUMBER.fullmatch, rows[0])):
        return False
    above = [cell for cell, below in zip(*rows) if NUMBER.fullmatch(below)]
    unnamed = rows[0][:1] in ([""], ["-"]) or any(cell.startswith(("(", "[")) for cell in above)
    return unnamed and any(cell.lower() not in MISSING for cell in above)
