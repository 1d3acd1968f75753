"""Spectra tables: one row for each sample, and one column for each band."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.errors import InputError, WavelengthError, listing, notice
from uavhsi.io.levels import BRIGHTEST, brightness, scale_factor, typical_brightness
from uavhsi.io.tables import cells
from uavhsi.io.tables.band_columns import band_columns, numbered_columns
from uavhsi.io.tables.joins import shared_id
from uavhsi.io.tables.reading import Table, read_table, table_name
from uavhsi.io.tables.wavelength_lists import Wavelengths, read_wavelengths
from uavhsi.wavelengths import (
    band_name,
    check_band_count,
    describe_range,
    detector_order,
    open_joins,
)

#: Columns in which `extract` and `spectra` say how a row was made.
MASK, JOINS, VALUES = "pixel_mask", "detector_joins", "value_kind"
#: The column in which `simulate` marks its rows.
ORIGIN = "origin"


@dataclass(frozen=True, eq=False)
class Spectra:
    """A spectra table taken apart."""

    name: str
    #: Every column that is not a band.
    fields: pd.DataFrame
    wavelengths: Floats
    #: (samples, bands)
    values: Floats

    @property
    def bands(self) -> pd.DataFrame:
        """The bands alone, named by wavelength, as estimators take them."""
        names = [band_name(centre) for centre in self.wavelengths]
        return pd.DataFrame(self.values, index=self.fields.index, columns=names, copy=False)

    @property
    def table(self) -> pd.DataFrame:
        table = pd.concat([self.fields, self.bands], axis=1)
        table.attrs["name"] = self.name
        return table

    def rows(self, keep: Ints | Bools) -> "Spectra":
        return Spectra(self.name, self.fields.iloc[keep], self.wavelengths, self.values[keep])

    def columns(self, keep: Ints | Bools) -> "Spectra":
        return Spectra(self.name, self.fields, self.wavelengths[keep], self.values[:, keep])

    def column(self, name: str) -> pd.Series:
        return self.fields[cells.find_column(self.fields, name, self.name)]

    def numbers(self, name: str) -> Floats:
        return cells.numbers(self.fields, self.column(name).name, self.name)

    def setting(self, name: str) -> str:
        """What every row says in one of the columns that tell how the table was made."""
        said = (
            self.fields[name].astype(object).fillna("").astype(str).unique()
            if name in self.fields
            else [""]
        )
        if len(said) > 1:
            raise InputError(
                f"The rows of {self.name} differ in '{name}' ({listing(map(repr, said))}), so they "
                "cannot serve one model. Make them all in the same way."
            )
        return str(said[0])

    def with_joins_open(self) -> "Spectra":
        """Without the band at each join between detectors, so that no filter crosses it."""
        stated = (
            " ".join(self.fields[JOINS].dropna().astype(str).unique())
            if JOINS in self.fields
            else ""
        )
        joins = sorted({float(number) for number in re.findall(r"\d+\.?\d*", stated)})
        return self.columns(open_joins(self.wavelengths, joins))


def read_spectra(
    table: Table, *, wavelengths: Wavelengths | None = None, scale: float | None = None
) -> pd.DataFrame:
    """Read a spectra table, with its bands in ascending nanometres and reflectance as 0–1.

    Args:
        wavelengths: For columns that are only numbered (``B1``, ``B2``): a list or a file.
        scale: What the values are divided by, such as 10000. Percent is recognised unaided.
    """
    return load_spectra(table, wavelengths, scale).table


def paired(first: Spectra, second: Spectra) -> Spectra:
    """The second date's spectra in the order of the first's samples, by their IDs."""
    left, right = shared_id(first.fields, second.fields, (first.name, second.name), None)
    offered = pd.Index(cells.labels(second.fields[right]))
    if offered.has_duplicates:
        raise InputError(
            f"{second.name} repeats some '{right}', so its rows cannot be paired with {first.name}."
        )
    at = offered.get_indexer(cells.labels(first.fields[left]))
    if (at < 0).any():
        notice(f"{np.sum(at < 0)} samples of {first.name} are not in {second.name}.")
    return Spectra(
        second.name,
        first.fields,
        second.wavelengths,
        np.where(at[:, None] < 0, np.nan, second.values[at]),
    )


def bands_of(table: Table) -> pd.DataFrame:
    """The band columns of a spectra table alone, as a `recipe` takes them."""
    return load_spectra(table).with_joins_open().bands


def load_spectra(
    table: Table | Spectra, wavelengths: Wavelengths | None = None, scale: float | None = None
) -> Spectra:
    if isinstance(table, Spectra):
        return table
    frame, name = read_table(table), table_name(table)
    at, centres = _band_positions(list(frame.columns), wavelengths, name)
    check_band_count(len(at), name)
    block = frame.iloc[:, at]
    if all(kind.kind in "fiu" for kind in set(block.dtypes)):
        values = block.to_numpy(float, na_value=np.nan)
    else:
        values = np.column_stack([cells.numbers(block, band, name) for band in block.columns])
    fields = frame.iloc[:, np.setdiff1d(np.arange(frame.shape[1]), at)]
    return assembled(name, fields, centres, values, scale)


def assembled(
    name: str, fields: pd.DataFrame, centres: Floats, values: Floats, scale: float | None
) -> Spectra:
    """Spectra without empty bands, in ascending order, with one detector in any overlap."""
    values = np.where(np.isfinite(values), values, np.nan)
    empty = np.isnan(values).all(axis=0)
    if empty.all():
        raise InputError(f"{name} has no spectra: its band columns are empty. Check its 'status'.")
    if empty.any():
        notice(
            f"{name}: {empty.sum()} empty bands are dropped "
            f"({describe_range(np.sort(centres[empty]))})."
        )
    present = np.flatnonzero(~empty)
    order, joins = detector_order(centres[present])
    if joins:
        notice(
            f"{name}: its detectors overlap, and are joined at {listing(map(band_name, joins))} nm."
        )
    values = values[:, present[order]]
    if scale is not None:
        values = values * scale_factor(scale)
    elif VALUES not in fields:
        values = _from_percent(values, name)
    return Spectra(name, fields, centres[present[order]], values)


def _band_positions(
    names: Sequence[object], given: Wavelengths | None, table: str
) -> tuple[Ints, Floats]:
    at, centres = band_columns(names)
    numbered = at if len(at) else numbered_columns(names)[0]
    if given is not None:
        return numbered, read_wavelengths(given, len(numbered), table)
    if len(numbered) > len(at) + 2:
        raise WavelengthError(
            f"The bands of {table} are numbered ({names[numbered[0]]} … {names[numbered[-1]]}) and "
            "have no wavelengths. Give them with --wavelengths, as a list or a file."
        )
    if not len(at):
        raise WavelengthError(
            f"{table} has no columns named by wavelength, such as 550 or 550nm; it has "
            f"{listing(names)}. Use a table from `uavhsi extract` or `uavhsi spectra`."
        )
    return at, centres


def _from_percent(values: Floats, name: str) -> Floats:
    levels = brightness(values)
    lit = levels[levels > 0]
    fractions, percents = np.sum(lit <= 1), np.sum(lit > 5)
    if (
        fractions
        and percents
        and np.median(lit[lit > 5]) > 30 * np.median(lit[lit <= 1])
        and min(fractions, percents) > 0.05 * len(lit)
    ):
        raise InputError(
            f"{name} mixes scales: {fractions} rows hold reflectance as 0–1, and {percents} hold "
            "far larger values. Convert them to one scale."
        )
    if BRIGHTEST < typical_brightness(values) <= 100:
        notice(f"{name}: reflectance is read as percent, and divided by 100.")
        return values / 100
    return values
