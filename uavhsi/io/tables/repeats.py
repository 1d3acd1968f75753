"""Several rows for one ID: repeated readings, which are averaged, or several traits or visits."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from uavhsi.errors import InputError
from uavhsi.io.tables import cells
from uavhsi.io.tables.dates import as_month, day_numbers
from uavhsi.io.tables.measurements import readings, without_codes
from uavhsi.io.tables.visits import (
    SHEET,
    divides,
    is_crossed,
    is_named_as_repeat,
    is_named_as_visit,
    shown,
    visit_labels,
)

#: A label shifts readings if it moves them by the larger share of their mean. With enough IDs, the
#: smaller share will do, if that is more than the standard deviation between the IDs.
_LARGE_SHIFT = 0.15
_SMALL_SHIFT = 0.05
_ENOUGH_IDS = 8
#: The shift must be no chance: by an F test, or in a tiny table by its share of the variance.
_CHANCE = 0.001
_EXPLAINED = 0.9
#: The medians of different traits are so many times apart, where no name says that they are traits.
_OTHER_SCALE = 2

# Names decide only what the values cannot: two traits may well be on one scale.
_TRAIT_NAME = re.compile(r".*(?:trait|variable|parameter|analyte)(?:name)?")
_VALUE_NAME = re.compile(r"(?:trait|observation)?(?:value|result)")


def averaged(table: pd.DataFrame, by: pd.Series, count: str) -> pd.DataFrame:
    """One row for each value of `by`: the mean of numbers, and text where the rows agree."""
    groups = table.groupby(by, sort=False)
    numeric = [name for name, kind in table.dtypes.items() if kind.kind in "fiu"]
    others = table.columns.difference(numeric, sort=False)
    texts = groups[others].first().where(groups[others].nunique() <= 1)
    means = groups[numeric].mean()
    integers = [name for name, kind in table.dtypes.items() if kind.kind in "iu"]
    whole = [name for name in integers if (means[name] % 1 == 0).all()]
    result = pd.concat([texts, means.astype(dict.fromkeys(whole, int))], axis=1)
    return pd.concat([result[table.columns], groups.size().rename(count)], axis=1)


def mean_readings(
    table: pd.DataFrame, ids: pd.Series, over: Collection[str], where: str
) -> pd.DataFrame:
    """One row for each ID, once its rows are known to differ in nothing but their readings."""
    varying = [name for name in table if divides(cells.labels(table[name]), ids)]
    labels = _labels(table[varying], ids)
    measured = [name for name in table if name in varying or table[name].dtype.kind == "f"]
    measured = [name for name in measured if name not in labels]
    table = table.copy(deep=False)
    for name in measured:
        table[name] = readings(table, name, ids, where)
    # A running number differs between any labels.
    steps = table[measured].groupby(ids).diff()
    measured = [name for name in measured if (steps[name].dropna() != 1).any()]
    for name in labels:
        is_allowed = cells.key(name) in map(cells.key, over)
        if not is_allowed and not _marks_repeats(table, name, ids, measured):
            raise _no_repeats(table, name, where)
    return averaged(table, ids, "readings")


def _no_repeats(table: pd.DataFrame, label: str, where: str) -> InputError:
    message = (
        f"{where} has IDs at several values of '{label}' ({shown(table[label])}), which are not "
        "repeats of one reading. Give one of them as `date=` or as the flight's name, or average "
        f'them all the same with `average_over="{label}"`.'
    )
    if not (is_named_as_visit(table, label) or cells.holds_numbers(table[label])):
        message += f' If they are traits, say so with `reading(column_names="trait={label}")`.'
    return InputError(message)


def _labels(table: pd.DataFrame, ids: pd.Series) -> list[str]:
    """The columns that say which reading a row is, rather than what was read."""
    numeric = [
        name
        for name in table
        if cells.holds_numbers(table[name])
        and not is_named_as_visit(table, name)
        and not day_numbers(table[name])
    ]
    measured = [name for name in numeric if not is_crossed(table[name], ids)]
    return [name for name in table if name not in (measured or numeric[-1:])]


def _marks_repeats(table: pd.DataFrame, label: str, ids: pd.Series, measured: list[str]) -> bool:
    """Whether rows that differ in a label are still readings of one thing."""
    column = table[label]
    levels = visit_labels(column)
    if not divides(levels, ids):  # times of one day
        return True
    if label == SHEET or is_named_as_visit(table, label) or day_numbers(column):
        return False
    if column.dtype.kind in "fiu":
        if is_named_as_repeat(label):
            return True
        if column.min() > 1 or column.max() - column.min() >= column.nunique():
            return False  # no count from 1, but days, stages or doses
    return not any(_shifts(levels, table[name], ids) for name in measured)


def _shifts(levels: pd.Series, values: pd.Series, ids: pd.Series) -> bool:
    """Whether readings differ between the levels of a label, alike from one ID to the next."""
    from scipy.special import fdtrc

    known = levels.notna() & values.notna()
    known &= levels[known].groupby(ids[known]).transform("nunique").reindex(known.index) > 1
    levels = levels[known]
    values = values[known]
    ids = ids[known]
    freedom = len(values) - ids.nunique() - (levels.nunique() - 1)
    if freedom < 1:  # every row has its own label, such as a bag's number
        return False
    means = values.groupby(ids).transform("mean")
    effects = (values - means).groupby(levels).transform("mean")
    size = values.abs().mean()
    between = means.std() if ids.nunique() >= _ENOUGH_IDS else np.inf
    large = np.clip(between, _SMALL_SHIFT * size, _LARGE_SHIFT * size)
    if np.ptp(effects) <= large or (values == means).all():
        return False
    explained = np.square(effects).sum() / np.square(values - means).sum()
    if explained > _EXPLAINED:
        return True
    ratio = explained / (levels.nunique() - 1) / ((1 - explained) / freedom)
    return bool(fdtrc(levels.nunique() - 1, freedom, ratio) < _CHANCE)


def by_trait(
    table: pd.DataFrame, id: str, visit: str | None, where: str
) -> dict[str, pd.DataFrame] | None:
    """A long sheet (plot, trait, value) as a table for each trait. None for any other sheet."""
    found = _long_columns(table, id, visit, where)
    if found is None:
        return None
    trait, value = found
    parts = {}
    for _, rows in table.groupby(cells.labels(table[trait]), sort=False):
        name = str(rows[trait].iloc[0]).strip()
        values = rows[value].rename(name)
        if values.dtype.kind not in "fiu":  # one trait's words made all of the column text
            values = cells.typed(values.fillna("").astype(str), None, where)
        rest = rows.drop(columns=[trait, value])
        parts[name] = cells.with_columns(rest, {name: values})
    return parts or None


def _long_columns(
    table: pd.DataFrame, id: str, visit: str | None, where: str
) -> tuple[str, str] | None:
    """The columns that hold the names of the traits and their values."""
    ids = cells.labels(table[id])
    others = [n for n in table if n not in (id, visit) and not is_named_as_visit(table, n)]
    numeric = [name for name in others if cells.holds_numbers(table[name])]
    words = [name for name in others if name not in numeric and not day_numbers(table[name])]
    trait = cells.stated_column(table, "trait") or _named(words, _TRAIT_NAME)
    value = cells.stated_column(table, "value") or _named(others, _VALUE_NAME)
    if trait and value:
        return trait, value
    varying = [name for name in numeric if divides(cells.labels(table[name]), ids)]
    measured = [name for name in varying if name not in _labels(table[varying], ids)]
    if value is None and len(measured) != 1:
        return None
    column = value or measured[0]
    if trait:
        return trait, column
    for name in (name for name in words if name != SHEET or value):
        levels = cells.labels(table[name])
        if divides(levels, ids) and _on_other_scales(levels, table, column, where):
            return name, column
    return None


def _named(columns: list[str], pattern: re.Pattern[str]) -> str | None:
    return next((name for name in columns if pattern.fullmatch(cells.key(name))), None)


def _on_other_scales(levels: pd.Series, table: pd.DataFrame, value: str, where: str) -> bool:
    """Whether words sort a column's values into ranges that are far apart, as traits do."""
    names = levels.dropna().unique()
    if table[value].dtype.kind not in "fiu" or len(names) > len(table) / 2:
        return False
    # T1 and T2, or June and July, are visits.
    if len({re.sub(r"\d", "", name) for name in names}) == 1 or all(map(as_month, names)):
        return False
    values = pd.Series(without_codes(table, value, where), table.index).abs()
    ranges = values.groupby(levels).agg(["min", "median", "max"]).sort_values("median")
    low = ranges.iloc[0]
    high = ranges.iloc[-1]
    return bool(low["max"] < high["min"] and _OTHER_SCALE * low["median"] < high["median"])
