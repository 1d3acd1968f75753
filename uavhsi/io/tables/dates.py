"""Dates and months as people type them."""

import datetime
import re

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.io.tables.cells import MISSING

#: Each month in English, and as German, French, Spanish, Italian, Portuguese and Dutch differ.
_MONTHS = [
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mars marzo março maart",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro okt",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro dez",
]
_YEAR = r"(?:19|20)\d\d"
_YEAR_FIRST = re.compile(
    rf"(?<!\d)({_YEAR})(?:[-/._年](\d\d?)[-/._月](\d\d?)|(\d\d)(\d\d))(?![\d])"
)
_YEAR_LAST = re.compile(rf"(?<![\d.])(\d\d?)([-/.])(\d\d?)\2({_YEAR}|\d\d)(?![\d.])")
_MONTH_IN_WORDS = re.compile(
    rf"(?:(\d\d?)\w{{0,2}}[-. ]+([^\W\d]+)|([^\W\d]+)[-. ]+(\d\d?)\w{{0,2}})[-., ]+({_YEAR}|\d\d)\b"
)
#: A spreadsheet counts days from here, and shows the count if a cell has lost its format.
_SERIAL_ZERO = datetime.date(1899, 12, 30).toordinal()
_SERIALS = (36_526, 73_050)  # this century


def as_month(text: object) -> int | None:
    """The number of the month that a word such as ``June``, ``Jun``, ``Juni`` or ``6月`` names."""
    word = str(text).strip().casefold()
    for number, spellings in enumerate(_MONTHS, 1):
        english, *others = spellings.split()
        if word in (*others, f"{number}月") or (len(word) >= 3 and english.startswith(word)):
            return number
    return None


def as_day(text: object, month_first: bool = False) -> datetime.date | None:
    """The date within a text, such as ``2026-04-22``, ``flight_20260422`` or ``22.04.2026 9:30``.

    `month_first` reads ``04/22/2026``. A date with dots always starts with its day.
    """
    text = str(text).casefold()
    month: str | int | None
    if found := _YEAR_FIRST.search(text):
        year, month, day = filter(None, found.groups())
    elif found := _YEAR_LAST.search(text):
        day, mark, month, year = found.groups()
        if month_first and mark != ".":
            day, month = found[3], found[1]
    elif found := _MONTH_IN_WORDS.search(text):
        day = found[1] or found[4]
        month = as_month(found[2] or found[3])
        year = found[5]
    else:
        return None
    try:
        return datetime.date(int(year) + 2000 * (len(year) == 2), int(month or 0), int(day))
    except ValueError:
        return None


def day_numbers(column: pd.Series) -> list[Floats]:
    """Each way in which all of a column reads as dates, counted in days: none, one, or two.

    ``01/02/2024`` has two readings, unless another of the column's cells settles its order.
    """
    if _holds_serial_days(column):
        return [np.floor(column.to_numpy(float, na_value=np.nan)) + _SERIAL_ZERO]
    texts = column.dropna().astype(str).str.removesuffix(".0")
    texts = texts[~texts.isin([text for text in texts.unique() if text.lower() in MISSING])]
    distinct = texts.unique()
    readings: list[Floats] = []
    for month_first in (False, True):
        if len(distinct) == 0 or as_day(distinct[0], month_first) is None:
            continue
        days = {text: as_day(text, month_first) for text in distinct}
        if not all(days.values()):
            continue
        numbers = texts.map(days).map(datetime.date.toordinal).reindex(column.index)
        if not readings or not np.array_equal(readings[0], numbers, equal_nan=True):
            readings.append(numbers.to_numpy(float))
    return readings


def _holds_serial_days(column: pd.Series) -> bool:
    is_named = re.search("dat[eu]", str(column.name), re.IGNORECASE)
    if not is_named or column.dtype.kind not in "fi" or column.isna().all():
        return False
    return bool(column.dropna().between(*_SERIALS).all())
