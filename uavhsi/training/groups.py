"""Which rows belong together, so that no fold may part them.

Repeats of one plot share its measured value, have nearly equal spectra, or lie side by side.
A treatment or a block makes rows alike too, but it has few levels, and its rows are no repeats.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.applicability import averaging, broad_bands
from uavhsi.errors import InputError, listing
from uavhsi.estimators.folds import group_codes
from uavhsi.findings import notice
from uavhsi.io.tables.spectra_tables import Spectra
from uavhsi.training.clusters import MANY_CELLS, Cloud, Clue, count_of, is_fine, linked
from uavhsi.training.identity import (
    FEWEST_IDS,
    codes_of,
    compound_labels,
    is_named_id,
    is_named_plot,
    label_columns,
)
from uavhsi.training.nearby import place_clues

#: Cells that are not tight count as plots if they are as many as this,
_VERY_MANY_CELLS = 15
#: and this share of their rows is nearer to one another than to any other row.
_ALIKE = 0.75
#: No treatment or site has rows that span only this share of the gap around them.
_VERY_TIGHT = 0.2
#: Rates that were converted from other units and rounded have steps that are even within this.
_EVEN_STEPS = 0.05
#: Shapes that differ by less than this are equal, and only rounding parts them.
_SHAPE_DECIMALS = 9
#: Equal targets count as copies if at most this share of the rows has a value of its own, and their
#: spectra lie within this share of the distance between those of neighbouring values.
_MOST_DISTINCT = 0.8
_COPY_DISTANCE = 0.6
#: Runs of equal targets count if they are so many times more common than chance makes them.
_BEYOND_CHANCE = 3
#: The share of repeats that must agree in the target. A few may be mistyped.
_AGREEING = 0.9


class Groups(NamedTuple):
    codes: Ints
    #: What they are, in words; empty if each row is its own.
    description: str


def find_groups(
    spectra: Spectra, group: str | None, target: str, y: Floats, season: Ints
) -> Groups:
    """By the columns that `group` names, or else by what the data shows."""
    rows = len(y)
    if group is not None and group.strip().lower() == "none" and group not in spectra.fields:
        return Groups(np.arange(rows), "")
    if group is not None:
        return _named(spectra, group)
    columns = {name: codes_of(spectra, [name]) for name in label_columns(spectra, target)}
    columns = {name: codes for name, codes in columns.items() if 1 < count_of(codes) < rows}
    cloud, shapes = _clouds(spectra)
    clues = [*_repeats(spectra, columns, y, cloud), *place_clues(spectra)]
    repeats = _joined(clues, rows).codes
    # An ID also ties a plot's rows of several dates, which differ in spectrum and target.
    ids = [
        Clue(str(name), codes)
        for name, codes in columns.items()
        if is_named_id(name) or _is_revisited(codes, repeats, season)
    ]
    ids.sort(key=lambda clue: -count_of(clue.codes))
    found = _joined([*clues, *ids], rows)
    if not found.description and not _has_plot_each(spectra):
        found = _joined(list(_fainter_clues(spectra, target, [cloud, shapes], season)), rows)
    if found.description:
        notice(
            "rows_grouped",
            f"{spectra.name}: rows are grouped by {found.description}, so that repeats stay in "
            "one fold. `group=` chooses another column.",
            subject=target,
            groups=count_of(found.codes),
        )
    return found


def _named(spectra: Spectra, group: str) -> Groups:
    names = [group]
    if group not in spectra.fields:
        names = [str(spectra.column(name.strip()).name) for name in group.split(",")]
    blank = spectra.fields[names].isna().any(axis=1).sum()
    if blank:
        notice(
            "rows_without_group",
            f"{spectra.name}: {blank} rows have no '{group}', and each is taken as a group of "
            "its own.",
            subject=spectra.name,
            rows=blank,
        )
    codes = codes_of(spectra, names)
    if count_of(codes) == 1:
        raise InputError(
            f"{spectra.name} has only one '{group}', so none can be held out. Group by "
            "something finer."
        )
    return Groups(codes, " and ".join(names))


def _joined(clues: list[Clue], rows: int) -> Groups:
    """Rows that any clue links share a group, unless the clue cuts across the earlier ones.

    Plants numbered 1 to 5 within each plot do that: they would chain all plots into one group.
    """
    groups = np.arange(rows)
    used: list[Clue] = []
    for clue in clues:
        merged = _merged(groups, clue.codes)
        crosses = count_of(merged) < min(count_of(groups), count_of(clue.codes)) / 2
        if crosses or count_of(merged) < min(clue.fewest, count_of(groups)):
            continue
        says_it_all = count_of(clue.codes) == count_of(merged)
        if says_it_all and (count_of(merged) < count_of(groups) or is_named_id(clue.name)):
            used = [clue]
        elif count_of(merged) < count_of(groups):
            used.append(clue)
        groups = merged
    return Groups(groups, listing(clue.name for clue in used).replace(", ", " and "))


def _merged(first: Ints, second: Ints) -> Ints:
    rows = np.arange(len(first))
    return linked(np.r_[rows, rows], np.r_[_first_rows(first), _first_rows(second)], len(rows))


def _first_rows(codes: Ints) -> Ints:
    """For each row, the first row of its cell."""
    return np.unique(codes, return_index=True)[1][codes]


def _clouds(spectra: Spectra) -> tuple[Cloud, Cloud]:
    """The spectra, and their shapes. Scans of one plot often differ most in their brightness."""
    every = np.arange(len(spectra.wavelengths))
    broad = spectra.values @ averaging(broad_bands(spectra.wavelengths, every)).T
    shapes = broad / np.linalg.norm(broad, axis=1, keepdims=True)
    return Cloud.standardised(broad), Cloud.standardised(shapes.round(_SHAPE_DECIMALS))


def _repeats(spectra: Spectra, columns: dict[str, Ints], y: Floats, cloud: Cloud) -> Iterator[Clue]:
    """What the targets and the spectra show, with a column's name where one explains it."""
    are_treatments = _are_treatments(spectra, y)

    def are_repeats(codes: Ints) -> bool:
        """Whether cells that each have one target are plots. A few whole numbers may be scores."""
        if count_of(codes) >= MANY_CELLS:
            return True
        return not are_treatments and (_are_readings(y) or cloud.is_tight(codes))

    explained = False
    for name, codes in sorted(columns.items(), key=lambda item: -count_of(item[1])):
        if _shares_target(codes, y) and not _restates(spectra, name, y) and are_repeats(codes):
            explained = True
            yield Clue(str(name), codes, 2)
        elif _are_plots(codes, cloud) or (is_named_plot(name) and cloud.is_tight(codes)):
            yield Clue(str(name), codes, 2)
    if not explained and not are_treatments:
        yield from _equal_targets(y, cloud)
    _, equal = np.unique(spectra.values, axis=0, return_inverse=True)
    yield Clue("equal spectra", group_codes(equal, len(y)), 2)
    for codes in cloud.clusters():
        if is_fine(codes) or (_shares_target(codes, y) and are_repeats(codes)):
            yield Clue("nearly equal spectra", codes, 2)
            break


def _fainter_clues(
    spectra: Spectra, target: str, clouds: list[Cloud], season: Ints
) -> Iterator[Clue]:
    """Plots that no one column names. So many guesses are only made where nothing else is found."""
    each_alone = np.arange(len(season))
    for name, codes in compound_labels(spectra, target):
        if not 1 < count_of(codes) < len(codes):
            continue
        are_plots = any(_are_plots(codes, cloud) for cloud in clouds)
        if are_plots or _is_revisited(codes, each_alone, season):
            yield Clue(name, codes)
            return
    for cloud in clouds:
        for codes in cloud.clusters():
            if is_fine(codes) or cloud.is_tight(codes, _VERY_TIGHT):
                yield Clue("nearly equal spectra", codes)


def _has_plot_each(spectra: Spectra) -> bool:
    """Whether the table says that every row is a plot of its own."""
    return any(column.is_unique for name, column in spectra.fields.items() if is_named_plot(name))


def _are_readings(y: Floats) -> bool:
    """Whether even a few values must have been measured, since nobody would choose them."""
    values = np.unique(y)
    return bool(len(values) >= FEWEST_IDS and values.all() and np.mean(values % 0.5 != 0) > 0.5)


def _are_treatments(spectra: Spectra, y: Floats) -> bool:
    """Whether the target's few values were set, as rates of fertiliser are, and not measured.

    They then have even steps or are round, or else every row is a plot of its own.
    """
    values = np.unique(y)
    if len(values) >= MANY_CELLS:
        return False
    steps = np.diff(values)
    is_even = np.ptp(steps) <= _EVEN_STEPS * steps.mean()
    is_even &= len(values) > 2 or not (values % 1).any()
    return bool(is_even or not (values % 5).any() or _has_plot_each(spectra))


def _are_plots(codes: Ints, cloud: Cloud) -> bool:
    if not is_fine(codes):
        return False
    alike = count_of(codes) >= _VERY_MANY_CELLS and cloud.share_beside_own(codes) >= _ALIKE
    return alike or cloud.is_tight(codes)


def _shares_target(codes: Ints, y: Floats) -> bool:
    """Whether rows of one cell have one target, far more often than any two rows have."""
    first = _first_rows(codes)
    later = first != np.arange(len(y))
    shares = np.unique(y, return_counts=True)[1] / len(y)
    chance = shares @ shares
    agreeing = np.mean(y[later] == y[first[later]])
    return bool(agreeing - chance >= _AGREEING * (1 - chance) and later.sum() > 1)


def _restates(spectra: Spectra, name: str, y: Floats) -> bool:
    """Whether a column is only a coarse target again, as in other units."""
    column = spectra.fields[name]
    if column.dtype.kind not in "if" or is_named_id(name) or column.nunique() != len(np.unique(y)):
        return False
    steps = np.diff(column.to_numpy(float, na_value=np.nan)[np.argsort(y)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _equal_targets(y: Floats, cloud: Cloud) -> Iterator[Clue]:
    """Rows that share a target, unless rounding would make as many share one."""
    values, codes = np.unique(y, return_inverse=True)
    if len(values) == len(y):
        return
    steps = np.diff(y)
    changes = steps[steps != 0]
    shares = np.bincount(codes) / len(y)
    by_chance = len(y) * float(shares @ shares)
    has_runs = np.sum(steps == 0) > max(_BEYOND_CHANCE * by_chance, len(y) / 4)
    # A table that is sorted by a rounded target has runs too, but nearly all its steps go one way.
    is_sorted = abs(np.sign(changes).mean()) > 0.6
    if has_runs and not is_sorted and len(changes) >= MANY_CELLS:
        yield Clue("repeated targets", np.r_[0, np.cumsum(steps != 0)])
    elif cloud.is_tight(codes) or _are_copied(values, codes, cloud):
        yield Clue("repeated targets", group_codes(codes, len(y)), 2)


def _are_copied(values: Floats, codes: Ints, cloud: Cloud) -> bool:
    """Whether equal values are one measurement, copied to several rows.

    Rounded values fill the steps of their scale, and rows with equal ones are hardly more alike
    than rows one step apart. Copies leave most steps empty, and their rows are more alike.
    """
    if len(values) > _MOST_DISTINCT * len(codes):
        return False
    if len(values) < MANY_CELLS:
        return _are_readings(values) and cloud.share_beside_own(codes) >= _ALIKE
    steps = np.diff(values)
    if np.median(steps) < 1.5 * steps.min():  # most neighbouring values are one step apart
        return False
    order = np.argsort(codes, kind="stable")
    distances = cloud.distances(order[:-1], order[1:])
    equal = np.diff(codes[order]) == 0
    return bool(np.median(distances[equal]) < _COPY_DISTANCE * np.median(distances[~equal]))


def _is_revisited(codes: Ints, repeats: Ints, season: Ints) -> bool:
    """Whether each value of a column stands for one sample in each season, and most recur."""
    visits = np.unique(np.column_stack([codes, season]), axis=0)
    samples = np.unique(np.column_stack([codes, season, repeats]), axis=0)
    recurring = np.bincount(visits[:, 0]) > 1
    one_each = len(visits) == len(samples)
    return one_each and count_of(codes) >= MANY_CELLS and recurring.sum() >= count_of(codes) / 5
