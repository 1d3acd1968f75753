"""Times in a user's table, as seconds."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.calibration.strip_names import strips_named
from uavhsi.cube.strip import Strip
from uavhsi.errors import InputError, listing
from uavhsi.io.tables import cells
from uavhsi.io.tables.reading import Table, read_table, table_name

DAY = 86_400.0
TIME_NAMES = ("time", "datetime", "utc", "gpstime", "unixtime", "seconds")
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
_EPOCH = pd.Timestamp(0, tz="UTC")


def time_columns(table: pd.DataFrame, name: str) -> list[str]:
    """The column of times, after the column of dates if they are apart."""
    times = [column for column in table if cells.key(column).startswith(TIME_NAMES)]
    dates = [column for column in table if cells.key(column) == "date"]
    if not times and not dates:
        raise InputError(f"{name} needs a column named time, but has {listing(table.columns)}.")
    return dates[:1] + times[:1]


def seconds_in(table: pd.DataFrame, columns: list[str], name: str) -> Floats:
    """Seconds since 1970, or since midnight where there is no date. Numbers are seconds already."""
    times = table[columns[-1]]
    if pd.api.types.is_numeric_dtype(times):
        return times.to_numpy(float)
    text = times.astype("string").str.strip()
    dates = pd.Series("1970-01-01", table.index, "string")
    if len(columns) > 1:
        dates = table[columns[0]].astype("string").str.strip().str.removesuffix(" 00:00:00")
    only_clock = text.str.fullmatch(_CLOCK).fillna(False)
    text = text.where(~only_clock, dates + " " + text).str.replace(",", ".")
    moments = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if (moments.isna() & times.notna()).any():
        # Other forms are read only where it does not matter whether the day comes first.
        day_first, month_first = (
            pd.to_datetime(text, format="mixed", dayfirst=first, utc=True, errors="coerce")
            for first in (True, False)
        )
        moments = moments.fillna(day_first.where(day_first == month_first))
    unread = moments.isna() & times.notna()
    if unread.any():
        raise InputError(
            f"{name}: '{text[unread].iloc[0]}' is not a time, or may be read in two ways. Write "
            "it like 2026-05-20 10:31:05, or like 10:31:05."
        )
    return (moments - _EPOCH).dt.total_seconds().to_numpy(float, na_value=np.nan)


def read_times(source: Table, strips: list[Strip], stated: Floats) -> Floats:
    """(strips, 2): the starts and ends in a table, in place of those that the headers `stated`."""
    table = read_table(source)
    name = table_name(source)
    owners = strips_named(table, strips, name)
    columns = [cells.find_column(table, wanted, name) for wanted in ("start", "end")]
    dates = [column for column in table if cells.key(column) == "date"]
    given = np.column_stack([seconds_in(table, [*dates, column], name) for column in columns])
    if not (given[:, 1] > given[:, 0]).all():
        raise InputError(f"In {name}, each cube needs a start, and an end that is later.")
    times = stated.copy()
    times[owners[owners >= 0]] = given[owners >= 0]
    return times


def clock_text(seconds: float) -> str:
    """A time as a message shows it. A number that is no date stays a number."""
    if not 0 <= seconds < 1e10:
        return f"{seconds:g}"
    return datetime.fromtimestamp(seconds, UTC).strftime("%H:%M:%S" if seconds < DAY else "%F %T")
