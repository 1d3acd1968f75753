"""For arguments that take either a spectra table or a cube."""

import os

import pandas as pd

from uavhsi.io.tables.reading import source_file
from uavhsi.io.tables.spreadsheets import SPREADSHEETS

_SUFFIXES = (".csv", ".tsv", ".txt", ".gpkg", ".geojson", *SPREADSHEETS)


def is_table(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        file = source_file(source)
        return file is not None and file.suffix.lower() in _SUFFIXES
    return isinstance(source, pd.DataFrame)
