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
#: A panel may be a little brighter than the perfect white that it is compared with.
_MOST_PERCENT = 110


def read_columns(path: PathLike, most: int | None = None) -> Floats:
    """The (rows, columns) of numbers in a file, without its titles, notes and footer."""
    path = Path(path)
    table = rows_of_numbers(read_delimited(path, MAX_CURVE_BYTES), path.name)
    return np.column_stack([numbers(table, column, path.name) for column in table.columns[:most]])


def read_curve(path: PathLike) -> tuple[Floats, Floats]:
    """Ascending nanometres and reflectance (0–1) from two columns, in either scale."""
    columns = read_columns(path, most=2)
    columns = columns[np.isfinite(columns).all(axis=1)]
    factor = None
    if columns.shape[1] == 2 and len(columns) > 1:
        if columns[:, 1].min() > _MOST_PERCENT:  # the wavelengths come second
            columns = columns[:, ::-1]
        factor = nanometres_per_unit(columns[:, 0])
    if factor is None:
        raise InputError(f"{path} is not a curve. It needs two columns: wavelength, reflectance.")
    centres, first = np.unique(columns[:, 0] * factor, return_index=True)
    return centres, as_shares(columns[first, 1])


def as_shares(reflectance: Floats) -> Floats:
    """Reflectance as 0–1, from that or from percent."""
    return reflectance / 100 if np.median(reflectance) > _MOST_PERCENT / 100 else reflectance
