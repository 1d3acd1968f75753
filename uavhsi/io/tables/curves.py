"""Columns of bare numbers, such as a curve of reflectance against wavelength."""

import re
from pathlib import Path

import numpy as np

from uavhsi.arrays import Floats, PathLike
from uavhsi.errors import InputError
from uavhsi.io.tables.cells import numbers
from uavhsi.io.tables.reading import SPREADSHEETS, parse_table, sheet_as_text
from uavhsi.io.text import read_text
from uavhsi.wavelengths import nanometres_per_unit

MAX_CURVE_BYTES = 64 * 2**20


def read_columns(path: PathLike) -> Floats:
    """The (rows, columns) of numbers in a file, below whatever titles it has."""
    path = Path(path)
    is_sheet = path.suffix.lower() in SPREADSHEETS
    text = sheet_as_text(path, None) if is_sheet else read_text(path, MAX_CURVE_BYTES)
    start = re.search(r'(?m)^[ \t"]*[-+]?\.?\d[-+\d.,;eE \t"|]*$', text)
    if start is None:
        raise InputError(f"{path} holds no rows of numbers. Check that it is the right file.")
    table = parse_table(text[start.start() :], path.name, header=False)
    return np.column_stack([numbers(table, column, path.name) for column in table.columns])


def read_curve(path: PathLike) -> tuple[Floats, Floats]:
    """Ascending nanometres and reflectance (0–1) from two columns, in either scale."""
    columns = read_columns(path)[:, :2]
    columns = columns[np.isfinite(columns).all(axis=1)]
    factor = nanometres_per_unit(columns[:, 0])
    if columns.shape[1] < 2 or len(columns) < 2 or factor is None:
        raise InputError(f"{path} is not a curve. It needs two columns: wavelength, reflectance.")
    centres, first = np.unique(columns[:, 0] * factor, return_index=True)
    values = columns[first, 1]
    return centres, values / 100 if np.median(values) > 1.1 else values
