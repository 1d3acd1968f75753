"""From a spectra table to the rows that can be trained on, and their groups."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import InputError, listing, notice
from uavhsi.estimators.features import Features
from uavhsi.estimators.folds import group_codes
from uavhsi.estimators.step import Rows
from uavhsi.io.levels import kind_of_values
from uavhsi.io.tables import cells
from uavhsi.io.tables.places import coordinate_columns
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.spectra_tables import Spectra, load_spectra, paired
from uavhsi.training.seasons import Seasons, find_seasons
from uavhsi.wavelengths import describe_range

FEWEST_SAMPLES = 5
#: A column with fewer values than this is a treatment or a site, not an ID.
_FEWEST_IDS = 5
_SAMPLE_ID = re.compile(
    r"(?=.)(?:sample|plot|tree|point|crown|plant|tag)?(?:id|no|nr|number|code|name|label)?"
)


@dataclass(frozen=True, eq=False)
class Samples:
    spectra: Spectra
    target: str
    rows: Rows
    #: What the groups are, in words; empty if each row is its own.
    grouping: str
    #: Where each sample stands among the rows of its table.
    positions: Ints
    #: The wavelengths of each date, whose bands follow one another in the rows.
    dates: tuple[Floats, ...]
    seasons: Seasons

    def __len__(self) -> int:
        return len(self.rows.y)

    @property
    def values(self) -> str:
        return kind_of_values(self.spectra.values)

    def labels(self, column: str) -> pd.Series:
        """A column of classes, such as stages or years, each spelt as it first is."""
        given = self.spectra.column(column).reset_index(drop=True)
        same = cells.labels(given)
        if same.isna().any():
            raise InputError(
                f"{self.spectra.name}: '{given.name}' is empty in {same.isna().sum()} rows. "
                "Fill it in."
            )
        shown = same if pd.api.types.is_numeric_dtype(given) else given.astype(str).str.strip()
        return shown.groupby(same).transform("first").astype(str)


def load_samples(
    table: Table | Spectra,
    target: str,
    group: str | None = None,
    second: Table | None = None,
    season: str | None = None,
) -> Samples:
    spectra = load_spectra(table)
    target, y = str(spectra.column(target).name), spectra.numbers(target)
    usable, missing = np.isfinite(y), np.isnan(spectra.values)
    _left_out(~usable, f"have no {target}", spectra.name)
    empty = usable & (missing | (spectra.values == 0)).all(axis=1)
    _left_out(empty, "have no spectrum", spectra.name)
    usable &= ~empty
    # A band that many rows lack costs less than those rows.
    if (patchy := missing[usable].sum(axis=0) > 0.05 * usable.sum()).any():
        notice(
            f"{spectra.name}: bands that many rows lack are left out "
            f"({describe_range(spectra.wavelengths[patchy])})."
        )
    _left_out(holed := usable & missing[:, ~patchy].any(axis=1), "lack some bands", spectra.name)
    usable &= ~holed
    later = [] if second is None else [paired(spectra, load_spectra(second).with_joins_open())]
    for date in later:
        _left_out(
            unpaired := usable & np.isnan(date.values).any(axis=1),
            f"have no whole spectrum in {date.name}",
            spectra.name,
        )
        usable &= ~unpaired
    if usable.sum() < FEWEST_SAMPLES or patchy.all():
        raise InputError(
            f"{spectra.name} has {0 if patchy.all() else usable.sum()} rows with both "
            f"{target} and a whole spectrum. Training needs at least {FEWEST_SAMPLES}."
        )
    if np.ptp(y[usable]) == 0:
        raise InputError(
            f"{spectra.name}: {target} is {y[usable][0]:g} in every row, so there is nothing "
            "to learn."
        )
    spectra = spectra.rows(usable).columns(~patchy).with_joins_open()
    groups, grouping = _groups(spectra, group, target)
    values = np.ascontiguousarray(
        np.hstack([spectra.values, *(date.values[usable] for date in later)])
    )
    dates = tuple(date.wavelengths for date in (spectra, *later))
    return Samples(
        spectra,
        target,
        Rows(values, Features.dates(dates), y[usable], groups),
        grouping,
        np.flatnonzero(usable),
        dates,
        find_seasons(spectra, season),
    )


def _left_out(rows: np.ndarray, why: str, name: str) -> None:
    if rows.any():
        notice(f"{name}: {rows.sum()} rows {why}, and are left out.")


def _codes(spectra: Spectra, columns: list[str]) -> Ints:
    labels = pd.concat(
        [cells.labels(spectra.column(name)) for name in columns], axis=1, keys=range(len(columns))
    )
    return group_codes(
        labels.groupby(list(labels.columns), dropna=True)
        .ngroup()
        .where(labels.notna().all(axis=1)),
        len(labels),
    )


def _groups(spectra: Spectra, group: str | None, target: str) -> tuple[Ints, str]:
    count = len(spectra.values)
    if group is not None and group.strip().lower() == "none" and group not in spectra.fields:
        return np.arange(count), ""
    if group is not None:
        names = (
            [group]
            if group in spectra.fields
            else [str(spectra.column(name.strip()).name) for name in group.split(",")]
        )
        if blank := spectra.fields[names].isna().any(axis=1).sum():
            notice(
                f"{spectra.name}: {blank} rows have no '{group}', and each is taken as a "
                "group of its own."
            )
        if (codes := _codes(spectra, names)).max() == 0:
            raise InputError(
                f"{spectra.name} has only one '{group}', so none can be held out. Group by "
                "something finer."
            )
        return codes, " and ".join(names)
    clues = {
        f"'{name}'": _codes(spectra, [name])
        for name in spectra.fields
        if _SAMPLE_ID.fullmatch(cells.key(name)) and name != target
    }
    if pairs := coordinate_columns(spectra.fields):
        clues["their coordinates"] = _codes(spectra, list(pairs[0]))
    clues["equal spectra"] = group_codes([hash(row.tobytes()) for row in spectra.values], count)
    groups, used = np.arange(count), []
    for clue, codes in sorted(clues.items(), key=lambda item: item[1].max()):
        if _FEWEST_IDS <= (merged := _merged(groups, codes)).max() + 1 <= groups.max():
            groups = merged
            used.append(clue)
    if used:
        notice(
            f"{spectra.name}: rows are grouped by {listing(used)}, so that repeats stay in "
            "one fold. --group chooses another column."
        )
    return groups, " and ".join(used).replace("'", "")


def _merged(first: Ints, second: Ints) -> Ints:
    """Groups within which rows are linked by either."""
    links = sparse.coo_array(
        (np.ones(len(first)), (first, len(first) + second)), shape=(2 * len(first),) * 2
    )
    return group_codes(connected_components(links, directed=False)[1][first], len(first))
