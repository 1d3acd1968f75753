"""Numbers that are no measurements: codes for a missing value, and slipped decimal points."""

import re

import numpy as np
import pandas as pd

from uavhsi.arrays import Bools, Floats
from uavhsi.errors import listing
from uavhsi.findings import notice
from uavhsi.io.levels import typical_brightness
from uavhsi.io.tables import cells

#: A code is all nines (-9999, 99.9), repeats one digit (7777), is a logger's -6999 or a GIS's
#: -10000, or is the end of a 16-bit or 32-bit integer. A change of -11 or -33.3% is no code.
_CODE = re.compile(
    r"-?(?:9+(?:\.9+)?|(\d)\1{2,}|3276[78]|65535|214748364[78])|-\d9{3,}|-9{3,}\d|-10{4,}"
)
#: No code is nearer to zero than -9, but for -1.
SMALLEST_CODE = 9
#: From here on lie the ends of floating-point types, such as -3.4e38.
_HUGE = 1e20
#: A positive code has at least three digits, as 99 and 88 are everyday readings.
_LEAST_POSITIVE_CODE = 999
#: A code is at least so many times larger than any measurement of its sign.
_APART = 5
#: A slipped decimal point makes a reading ten times too large or small; scatter blurs that.
_SLIP = np.log(5)
#: A slip is also so many robust standard deviations from its fellows.
_DEVIATIONS = 6
_SD_PER_MAD = 1.4826
#: A single value can be judged against so many others, if at most this share is like it.
_ENOUGH = 12
_RARE = 0.05
#: A slip is over so many times the largest other value, and that under so many times the median.
_GAP = 3
#: A reading that so many IDs have is a score or a count, and no slip.
_RECURRING = 3


def _looks_like_code(value: float) -> bool:
    if abs(value) >= _HUGE:
        return True
    if 0 <= value < _LEAST_POSITIVE_CODE or -SMALLEST_CODE < value < 0:
        return False
    return bool(_CODE.fullmatch(f"{value:.10g}"))


def _candidates(values: Floats) -> Floats:
    distinct = np.unique(values[(values <= -SMALLEST_CODE) | (values >= _LEAST_POSITIVE_CODE)])
    return distinct[np.array([_looks_like_code(value) for value in distinct.tolist()], bool)]


def missing_codes(values: Floats) -> Floats:
    """The values in a column that look like codes, and that lie far from all its others."""
    codes = _candidates(values)
    others = values[np.isfinite(values) & ~np.isin(values, [*codes, -1])]
    if len(others) == 0:
        return codes[np.abs(codes) >= _LEAST_POSITIVE_CODE]
    # 777 among biomasses is a measurement, and then 9999 has to be far from that too.
    far = (codes < _APART * min(others.min(), 0)) | (codes > _APART * np.abs(others).max())
    if len(others) >= _ENOUGH and others.min() > 1 and (values == -1).any():
        return np.append(codes[far], -1)
    return codes[far]


def without_band_codes(values: Floats, where: str) -> Floats:
    """Spectra with NaN in place of each code."""
    codes = _candidates(values)
    if len(codes) == 0:
        return values
    level = typical_brightness(np.where(np.isin(values, codes), np.nan, values))
    codes = codes[np.abs(codes) > _APART * level]
    return _blanked(values, codes, "the bands", where)


def _blanked(values: Floats, codes: Floats, what: str, where: str) -> Floats:
    if len(codes) == 0:
        return values
    coded = np.isin(values, codes)
    notice(
        "missing_value_code",
        f"{where}: {coded.sum()} cells of {what} hold {listing(f'{code:g}' for code in codes)}, "
        "which is no measurement, and are taken as empty.",
        subject=where,
        cells=coded.sum(),
    )
    return np.where(coded, np.nan, values)


def without_codes(table: pd.DataFrame, column: str, where: str) -> Floats:
    """A column as numbers, with NaN where it is empty or holds a code."""
    values = cells.numbers(table, column, where)
    return _blanked(values, missing_codes(values), f"'{column}'", where)


def measurements(table: pd.DataFrame, column: str, where: str) -> Floats:
    """A column of single measurements, with NaN in place of codes and of slipped decimal points."""
    values = without_codes(table, column, where)
    slipped = _lone_slips(values)
    rows = [f"data row {row + 1}" for row in np.flatnonzero(slipped)]
    return _without_slips(values, slipped, rows, column, where)


def readings(table: pd.DataFrame, column: str, ids: pd.Series, where: str) -> Floats:
    """A column of repeated readings, with NaN in place of codes and of slipped decimal points."""
    values = without_codes(table, column, where)
    slipped = _slips_among_repeats(values, ids)
    return _without_slips(values, slipped, list(ids[slipped]), column, where)


def _without_slips(
    values: Floats, slipped: Bools, owners: list[str], column: str, where: str
) -> Floats:
    for owner, value in zip(owners, values[slipped]):
        notice(
            "slipped_decimal",
            f"{where}: the {column} of {value:g} in {owner} is about a power of ten from the "
            "others, and is left out. Check its decimal point.",
            severity="caution",
            subject=str(owner),
            value=value,
        )
    return np.where(slipped, np.nan, values)


def _logarithms(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


def _lone_slips(values: Floats) -> Bools:
    """Rare values far above all the rest. One far below may be a plot that failed."""
    logs = _logarithms(values)
    known = np.isfinite(logs)
    if known.sum() < _ENOUGH or np.nanmin(values) <= 0:
        return np.zeros(len(values), bool)
    above = logs - np.median(logs[known])
    spread = _SD_PER_MAD * np.median(np.abs(above[known]))
    if spread == 0:  # most plots share one score, such as 1 for no lodging
        return np.zeros(len(values), bool)
    slipped = above > max(_SLIP, _DEVIATIONS * spread)
    if not 0 < slipped.sum() <= max(1, _RARE * known.sum()):
        return np.zeros(len(values), bool)
    # A trait with a long tail has such values by nature, and others that lead up to them.
    largest = np.nanmax(values[~slipped])
    has_tail = largest > _GAP * np.nanmedian(values)
    return slipped & (values > _GAP * largest) & ~has_tail


def _slips_among_repeats(values: Floats, ids: pd.Series) -> Bools:
    """Readings far from the others of their ID, where repeats usually agree."""
    logs = pd.Series(_logarithms(values), ids.index)
    repeats = logs.groupby(ids)
    count = repeats.transform("count")
    off = (logs - repeats.transform("median")).abs()
    # Of two readings that disagree, the one farther from the whole column is the slip.
    unusual = (logs - logs.median()).abs()
    farther = (unusual == unusual.groupby(ids).transform("max")) & (unusual > _SLIP)
    off = off.where(count != 2, 2 * off)
    spread = _SD_PER_MAD * off[count > 1].median()
    slipped = (off > max(_SLIP, _DEVIATIONS * spread)) & ((count > 2) | farther)
    if slipped.any():
        slipped &= ids.groupby(logs).transform("nunique") < _RECURRING
    return slipped.to_numpy()
