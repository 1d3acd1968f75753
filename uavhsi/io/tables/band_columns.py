"""Which columns of a table are bands, judging by their names."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.wavelengths import PLAUSIBLE, number_in_name

_LONGEST = 3_000  # nm; reflectance ends here, and a larger number in a name is something else
_YEARS = (1950, 2100)
#: A longer run of such numbers is a detector's range.
_MOST_YEARS = 30
#: Bands within so many nanometres are neighbours.
_NEIGHBOURS = 60
#: No camera's bands are spaced by so many nanometres.
_LEAP = 900


def numbered_columns(names: Sequence[object]) -> tuple[Ints, Floats]:
    """The columns that are spelt like most of the numbered ones, and their numbers."""
    found = np.array([number_in_name(name) for name in names])
    at = np.flatnonzero(np.isfinite(found))
    spellings = [
        re.sub(r"(?:\de[-+]?\d|[\d\W_])+", "#", str(names[i]).strip().lower()) for i in at.tolist()
    ]
    if len(at):
        usual = Counter(spellings).most_common(1)[0][0]
        alike = np.flatnonzero(np.array(spellings) == usual)
        at = at[alike[0] : alike[-1] + 1]
    return at, found[at]


def band_columns(names: Sequence[object]) -> tuple[Ints, Floats]:
    """The positions of the bands and their nanometres, in the table's order."""
    return _band_columns(tuple(names))


@lru_cache(maxsize=64)
def _band_columns(names: tuple[object, ...]) -> tuple[Ints, Floats]:
    at, found = numbered_columns(names)
    if len(at) > 1 and found.min() <= 1 and (np.diff(found) == 1).all():  # B1, B2, ...
        return at[:0], found[:0]
    nano, micro = ((PLAUSIBLE[0] <= nm) & (nm <= _LONGEST) for nm in (found, 1e3 * found))
    if (micro & (found % 1 != 0)).sum() > max(nano.sum(), 1):
        return at[micro], np.round(1e3 * found[micro], 7)
    at = at[nano]
    found = found[nano]
    bands = ~_years(at, found)
    return at[bands], found[bands]


def _years(at: Ints, found: Floats) -> Bools:
    """Numbers like 2021 that do not continue a run of neighbouring bands."""
    years = (found >= _YEARS[0]) & (found <= _YEARS[1]) & (found % 1 == 0)
    steps = np.abs(np.diff(found))
    if len(steps) == 0:
        return years
    usual = np.median(steps[steps < _LEAP].tolist() or 0)
    breaks = (steps > max(_NEIGHBOURS, 3 * usual)) | (np.diff(at) > 1)
    for run in np.split(np.arange(len(at)), np.flatnonzero(breaks) + 1):
        years[run] &= years[run].all() and len(run) < _MOST_YEARS
    return years
