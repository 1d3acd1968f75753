"""Which rows of a table belong to one visit to the field: a date, a month or a growth stage."""

import datetime
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from uavhsi.arrays import Bools, Floats
from uavhsi.errors import InputError, listing
from uavhsi.findings import notice
from uavhsi.io.tables import cells
from uavhsi.io.tables.band_columns import band_columns
from uavhsi.io.tables.dates import as_day, as_month, day_numbers
from uavhsi.io.text import STATED

#: One label for a flight, or several that all stand for it.
Dates = str | Sequence[str] | None

#: Samples taken more days than this from a flight are not its own. Weekly visits stay apart.
MOST_DAYS_OFF = 6
#: Days of fieldwork with no longer a pause than this are one campaign.
_LONGEST_PAUSE = 3
#: A label has at most so many values. A column of whole numbers with more holds readings.
_MOST_LEVELS = 24
#: In a design, the first share of the pairs of ID and label occur, and the second equally often.
_MOSTLY_FULL = 0.6
_MOSTLY_EVEN = 0.8
#: Among so many IDs, some would have the same score twice.
_MANY_IDS = 8
#: The column that says which sheet or file a row came from, where several are alike.
SHEET = "sheet"

# The contents tell a visit from other columns only where IDs repeat or the flight's label appears.
# Elsewhere, only its name tells the date of sampling from that of sowing, or cuts from leaves.
_OF_SAMPLING = (
    r"(?:sampl(?:e|ing)|measure(?:ment)?|obs(?:ervation)?|collection|growth|flight|采样)?"
)
_DATE_NAME = re.compile(
    rf"{_OF_SAMPLING}(?:date|datum|fecha|дата|日期|timestamp|visit|campaign)(?:sampled|measured|lab)?"
)
#: These may also be traits, such as the stage that each plot has reached.
_STAGE_NAME = re.compile(
    rf"{_OF_SAMPLING}(?:stage|day|doy|das|dap|bbch|harvest|cut|timepoint|week|month|year|season)"
    "(?:lab)?"
)
_REPEAT_NAME = re.compile(r"(?:rep(?:eat|licate)?|leaf|plant|reading|(?:sub)?sample)?(?:no|nr|id)?")
_DAY_AND_MONTH = re.compile(r"\d\d?[-. ]+[^\W\d]+")
_ANY_LEAP_YEAR = 2000
_NO_VISITS = 'If they are not visits to the field, say so with `reading(column_names="date=none")`.'


class NotSampledError(InputError):
    """A table's rows are all of other visits than the flight's."""


class Visit(NamedTuple):
    """The labels of a flight, and those of the other flights that its tables may serve."""

    labels: tuple[str, ...] = ()
    others: tuple[str, ...] = ()

    @classmethod
    def of(cls, date: Dates, other_dates: Sequence[str] = ()) -> "Visit":
        given = date if isinstance(date, list | tuple) else [date]
        labels = tuple(str(label) for label in given if label is not None and label != "")
        return cls(labels, tuple(str(other) for other in other_dates if other not in labels))


def is_named_as_visit(table: pd.DataFrame, column: str) -> bool:
    if "date" in STATED.get().column_names:
        return column == cells.stated_column(table, "date")
    return any(names.fullmatch(cells.key(column)) for names in (_DATE_NAME, _STAGE_NAME))


def is_named_as_repeat(column: str) -> bool:
    return bool(_REPEAT_NAME.fullmatch(cells.key(column)))


def visit_labels(column: pd.Series) -> pd.Series:
    """A column's values as visits. A meter's time of day tells readings apart, but not visits."""
    days = day_numbers(column)
    return pd.Series(days[0], column.index) if days else cells.labels(column)


def divides(labels: pd.Series, ids: pd.Series | None) -> bool:
    """Whether some ID has several of these labels."""
    return ids is not None and bool(labels.groupby(ids).nunique().gt(1).any())


def is_crossed(column: pd.Series, ids: pd.Series) -> bool:
    """Whether the IDs run through the same few whole numbers, as labels do and readings do not."""
    if column.dtype.kind not in "fiu" or (column.dropna() % 1).any():
        return False
    if column.nunique() > _MOST_LEVELS:
        return False
    counts = column.groupby([ids, column]).size().unstack(fill_value=0).to_numpy()
    counts = counts[counts.sum(axis=1) > 1]
    if len(counts) < 2:
        return False
    filled = counts[counts > 0]
    is_even = np.mean(filled == np.median(filled)) > _MOSTLY_EVEN
    # Where each visit samples some of the plots, none has them all. But scores would often tie.
    is_varied = (counts > 0).sum(axis=1) > 1
    never_ties = len(counts) >= _MANY_IDS >= counts.shape[1] and is_varied.all()
    return bool(is_even and (never_ties or filled.size > _MOSTLY_FULL * counts.size))


def label_columns(table: pd.DataFrame) -> list[str]:
    """The columns that hold words, dates or whole numbers."""
    fields = table.drop(columns=table.columns[band_columns(table.columns)[0]])
    return [
        name
        for name, column in fields.items()
        if column.dtype.name not in ("geometry", "bool")
        and column.notna().any()
        and (column.dtype.kind != "f" or (column.dropna() % 1 == 0).all())
    ]


def visit_column(table: pd.DataFrame, ids: pd.Series | None = None) -> str | None:
    """The column that tells visits apart: by its name, or as its dates divide the IDs' rows."""
    columns = label_columns(table)
    named = [name for name in columns if is_named_as_visit(table, name)]
    dated = [name for name in columns if day_numbers(table[name])]
    dividing = [name for name in [*named, *dated] if divides(visit_labels(table[name]), ids)]
    return next(iter([*dividing, *named]), None)


def find_visit(
    table: pd.DataFrame, ids: pd.Series | None, visit: Visit, where: str
) -> tuple[str, Bools] | None:
    """The column that says which rows are the visit's, and those rows. None if no column says."""
    if not visit.labels:
        return None
    columns = label_columns(table)
    named = [name for name in columns if is_named_as_visit(table, name)]
    if "date" in STATED.get().column_names:
        columns = named
    # Dates are surer than words, and words than numbers, which may equal a label by chance.
    columns.sort(key=lambda name: (not day_numbers(table[name]), table[name].dtype.kind in "fi"))
    columns.sort(key=lambda name: name not in named)
    for name in columns:
        likely = name in named or name == SHEET or _may_count_visits(table[name], ids)
        rows = _matching(table[name], ids, visit, likely, where)
        if rows is not None:
            return name, rows
    return None


def _may_count_visits(column: pd.Series, ids: pd.Series | None) -> bool:
    """A flight called 2 is not of every second leaf, nor of the leaves with a score of 2."""
    if ids is None or not divides(visit_labels(column), ids):
        return False
    if not cells.holds_numbers(column) or day_numbers(column):
        return True
    return is_crossed(column, ids) and not is_named_as_repeat(str(column.name))


def _matching(
    column: pd.Series, ids: pd.Series | None, visit: Visit, likely: bool, where: str
) -> Bools | None:
    """The visit's rows by this column, if it can be compared with the visit's labels.

    A column that is not `likely` to be one of visits must meet one of the flights.
    """
    days = day_numbers(column) or _in_year_of(visit, column)
    if days:
        return _on_dates(column, days, ids, visit, likely, where)
    if not likely and (cells.holds_numbers(column) or cells.is_identifier(column.name)):
        return None
    keys = cells.by_value(cells.labels(column), lambda own: own.map(cells.key, na_action="ignore"))
    rows = keys.isin(map(cells.key, visit.labels)).to_numpy()
    if rows.any() or keys.isin(map(cells.key, visit.others)).any():
        return rows
    wanted = {_month_of(label) for label in visit.labels} - {None}
    if wanted and cells.key(column.name) == "month" and column.dtype.kind in "fi":
        return column.isin(wanted).to_numpy()
    if wanted and all(map(as_month, keys.dropna().unique())):
        rows = keys.map(as_month).isin(wanted).to_numpy()
        return rows if likely or rows.any() else None
    years = {str(day.year) for day in map(as_day, visit.labels) if day}
    if likely and keys.isin(years).any() and keys.nunique() > 1:
        return keys.isin(years).to_numpy()
    return None


def _in_year_of(visit: Visit, column: pd.Series) -> list[Floats]:
    """The `day_numbers` of dates such as ``17-Jun``, which is how Excel saves them by default."""
    typed = (str(value).strip() for value in column.dropna().unique())
    if not any(map(_month_of, visit.labels)) or not all(map(_DAY_AND_MONTH.fullmatch, typed)):
        return []
    years = [day.year for day in map(as_day, visit.labels) if day]
    return day_numbers(column.astype("string") + f" {min(years, default=_ANY_LEAP_YEAR)}")


def _month_of(label: str) -> int | None:
    day = as_day(label)
    return day.month if day else as_month(label)


def _days_of(labels: Sequence[str]) -> list[int]:
    return [day.toordinal() for day in map(as_day, labels) if day]


def _on_dates(
    column: pd.Series,
    readings: list[Floats],
    ids: pd.Series | None,
    visit: Visit,
    likely: bool,
    where: str,
) -> Bools | None:
    as_typed = cells.labels(column).isin([label.strip().casefold() for label in visit.labels])
    if len(readings) > 1 and as_typed.any():
        return as_typed.to_numpy()
    wanted = _days_of(visit.labels)
    others = _days_of(visit.others)
    months = {as_month(label) for label in visit.labels} - {None}
    if not likely and not any(_are_campaigns(days, visit) for days in readings):
        return None
    if wanted:
        choices = [_near(days, wanted, others, ids) for days in readings]
    elif months:
        choices = [_in_months(days, months) for days in readings]
    else:
        return None
    found = [(rows, days) for rows, days in zip(choices, readings) if rows.any()]
    if not found:
        return choices[0]
    if not np.array_equal(found[0][0], found[-1][0]):
        raise InputError(
            f"{where}: '{column.dropna().iloc[0]}' in '{column.name}' may start with its day or "
            "its month. Write dates like 2026-04-22, or give `date=` just as that column does."
        )
    rows, days = found[0]
    off = np.abs(days[rows, None] - wanted).min(axis=1).max() if wanted else 0
    if off:
        notice(
            "sampled_on_another_day",
            f"{where}: the rows of {shown(column[rows])} are taken for {visit.labels[0]}.",
            subject=where,
            days=off,
        )
    return rows


def _campaigns(days: Floats) -> Floats:
    """The first day of the run of fieldwork that each day is in."""
    distinct = np.unique(days[np.isfinite(days)])
    starts = distinct[np.diff(distinct, prepend=-np.inf) > _LONGEST_PAUSE]
    return np.where(np.isfinite(days), starts[np.searchsorted(starts, days, "right") - 1], np.nan)


def _are_campaigns(days: Floats, visit: Visit) -> bool:
    """Whether dates meet a flight, as those of sowing do not, in short runs, unlike heading."""
    labels = [*visit.labels, *visit.others]
    is_near = np.abs(days[:, None] - _days_of(labels)) <= MOST_DAYS_OFF
    meets = is_near.any() or _in_months(days, set(map(as_month, labels))).any()
    return bool(meets and np.nanmax(days - _campaigns(days)) < _LONGEST_PAUSE)


def _near(days: Floats, wanted: list[int], others: list[int], ids: pd.Series | None) -> Bools:
    """The rows of the campaign nearest to each wanted day, unless another flight is nearer."""
    rows = np.zeros(len(days), bool)
    campaigns = _campaigns(days)
    to_others = np.abs(days[:, None] - others).min(axis=1, initial=np.inf)
    for day in wanted:
        off = np.abs(days - day)
        off = np.where((off <= MOST_DAYS_OFF) & (off <= to_others), off, np.inf)
        near = np.isfinite(off) & (campaigns == campaigns[off.argmin()])
        if ids is not None:  # an ID that was read on two days of the campaign
            near &= ~(off > pd.Series(off, ids.index).groupby(ids).transform("min").to_numpy())
        rows |= near
    return rows


def _in_months(days: Floats, months: set[int | None]) -> Bools:
    distinct = np.unique(days[np.isfinite(days)])
    return np.isin(days, [d for d in distinct if datetime.date.fromordinal(int(d)).month in months])


def rows_of_visit(
    table: pd.DataFrame, ids: pd.Series | None, visit: Visit, where: str
) -> tuple[pd.DataFrame, str | None]:
    """The rows of the visit, which may be none, and the column that said so."""
    found = find_visit(table, ids, visit, where)
    if found is None:
        if visit.labels:
            check_one_visit(table, ids, visit, where)
        return table, None
    column, rows = found
    undated = visit_labels(table[column]).isna().to_numpy()
    if (rows | undated).all():
        rows = rows | undated
    elif undated.any():
        notice(
            "rows_without_date",
            f"{where}: {undated.sum()} rows have no '{column}', and are left out. Fill it in.",
            severity="caution",
            subject=where,
            rows=undated.sum(),
        )
    is_named = is_named_as_visit(table, column)
    if not is_named and not rows.all():
        notice(
            "visit_picked",
            f"{where}: the {rows.sum()} rows whose '{column}' is {visit.labels[0]} are taken.",
            subject=where,
            rows=rows.sum(),
        )
    # A month or a year may hold several visits, and a crop's name says nothing of them.
    if not is_named or cells.holds_numbers(table[column]):
        unchecked = table.columns.drop(column)
    else:
        unchecked = [] if _days_of(visit.labels) else [column]
    check_one_visit(table.loc[rows, unchecked], None if ids is None else ids[rows], visit, where)
    return table[rows], column


def check_one_visit(table: pd.DataFrame, ids: pd.Series | None, visit: Visit, where: str) -> None:
    """Refuse rows of several visits, as one flight saw only one of them."""
    for name in label_columns(table):
        if is_named_as_visit(table, name) and _holds_several_visits(table[name], ids):
            raise _several_visits(table, name, visit, where)


def _holds_several_visits(column: pd.Series, ids: pd.Series | None) -> bool:
    days = day_numbers(column)
    if days:
        return all(pd.Series(_campaigns(reading)).nunique() > 1 for reading in days)
    labels = cells.labels(column)
    if _STAGE_NAME.fullmatch(cells.key(column.name)) and not all(map(as_month, labels.dropna())):
        return divides(labels, ids)
    return labels.nunique() > 1


def _several_visits(table: pd.DataFrame, column: str, visit: Visit, where: str) -> InputError:
    unmatched = f", and '{visit.labels[0]}' does not single one out" if visit.labels else ""
    return InputError(
        f"{where} has rows of several values of '{column}' ({shown(table[column])}){unmatched}. "
        f"Give one of them as `date=` or as the flight's name. {_NO_VISITS}"
    )


def not_sampled(table: pd.DataFrame, column: str, visit: Visit, where: str) -> NotSampledError:
    return NotSampledError(
        f"{where} has no rows of {visit.labels[0]}: its '{column}' holds {shown(table[column])}. "
        f"Give one of those as `date=`, if those samples are this flight's. {_NO_VISITS}"
    )


def shown(column: pd.Series) -> str:
    """A column's visits, as they were typed."""
    first = ~visit_labels(column).duplicated() & column.notna()
    return listing(column[first].astype(str).str.removesuffix(" 00:00:00"))
