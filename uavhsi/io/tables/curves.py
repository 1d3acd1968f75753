"""Columns of bare numbers, such as a curve of reflectance against wavelength."""

from pathlib import Path

import numpy as np

from uavhsi.arrays import Floats, PathLike
from uavhsi.errors import InputError
from uavhsi.io.tables.cells import numbers
from uavhsi.io.tables.exports import rows_of_numbers
from uavhsi.io.tables.reading import read_delimited
from uavhsi.wavelengths import nanometres_per_unit

MAX_CURVE_BYTES = 64 * 2**20


def read_columns(path: PathLike) -> Floats:
    """The (rows, columns) of numbers in a file, without its titles, notes and footer."""
    path = Path(path)
    table = rows_of_numbers(read_delimited(path, MAX_CURVE_BYTES), path.name)
    return np.column_stack([numbers(table, column, path.name) for column in table.columns])


def read_curve(path: PathLike) -> tuple[Floats, Floats]:
    """Ascending nanometres and reflectance (0–1) from two columns, in either scale."""
    columns = read_columns(path)[:, :2]
    columns = columns[np.isfinite(columns).all(axis=1)]
    factor = nanometres_per_unit(columns[:, 0])
    if columns.shape[1] < 2 or len(columns) < 2 or factor is None:
        raise InputError(f"{path} is not a curve. It needs two columns: wavelength, reflectance.")
    centres, first = np.unique(columns[:, 0] * factor, return_index=True)
    return centres, as_shares(columns[first, 1])


def as_shares(reflectance: Floats) -> Floats:
    """Reflectance as 0–1, from that or from percent."""
    return reflectance / 100 if np.median(reflectance) > 1.1 else reflectance
