"""Which rows belong together, so that no fold may part them.

Repeats of one plot share its measured value, have nearly equal spectra, or lie side by side.
A treatment or a block makes rows alike too, but it has few levels, and its rows are no repeats.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.applicability import averaging, broad_bands
from uavhsi.errors import InputError, listing
from uavhsi.estimators.folds import group_codes
from uavhsi.findings import notice
from uavhsi.io.tables import cells
from uavhsi.io.tables.places import coordinate_columns
from uavhsi.io.tables.spectra_tables import Spectra
from uavhsi.training.clusters import Cloud, linked
from uavhsi.training.identity import FEWEST_IDS, codes_of, is_named_id, is_named_plot, label_columns

#: Fewer cells than this may be treatments or sites, unless their rows are plainly repeats.
_MANY_CELLS = 8
#: Cells that are not tight count as plots if they are as many as this,
_VERY_MANY_CELLS = 15
#: and this share of their rows is nearer to one another than to any other row.
_ALIKE = 0.75
#: Equal targets count as copies if at most this share of the rows has a value of its own, and their
#: spectra lie within this share of the distance between those of neighbouring values.
_MOST_DISTINCT = 0.8
_COPY_DISTANCE = 0.6
#: Runs of equal targets count if they are so many times more common than chance makes them.
_BEYOND_CHANCE = 3
#: The share of repeats that must agree in the target. A few may be mistyped.
_AGREEING = 0.9
#: A chain of touching windows is cut into blocks that are so many windows wide.
_BLOCK_WINDOWS = 5
_METRES_PER_DEGREE = 111_320


class Groups(NamedTuple):
    codes: Ints
    #: What they are, in words; empty if each row is its own.
    description: str


class Clue(NamedTuple):
    name: str
    codes: Ints
    #: It is ignored where it would leave fewer groups than this.
    fewest: int = FEWEST_IDS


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
    columns = {name: codes for name, codes in columns.items() if 1 < _count(codes) < rows}
    cloud = Cloud(_standard_scores(spectra))
    clues = [*_repeats(spectra, columns, y, cloud), *_places(spectra)]
    repeats = _joined(clues, rows).codes
    # An ID also ties a plot's rows of several dates, which differ in spectrum and target.
    ids = [
        Clue(str(name), codes)
        for name, codes in columns.items()
        if is_named_id(name) or _is_revisited(codes, repeats, season)
    ]
    ids.sort(key=lambda clue: -_count(clue.codes))
    found = _joined([*clues, *ids], rows)
    if found.description:
        notice(
            "rows_grouped",
            f"{spectra.name}: rows are grouped by {found.description}, so that repeats stay in "
            "one fold. `group=` chooses another column.",
            subject=target,
            groups=_count(found.codes),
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
    if _count(codes) == 1:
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
        crosses = _count(merged) < min(_count(groups), _count(clue.codes)) / 2
        if crosses or _count(merged) < min(clue.fewest, _count(groups)):
            continue
        says_it_all = _count(clue.codes) == _count(merged)
        if says_it_all and (_count(merged) < _count(groups) or is_named_id(clue.name)):
            used = [clue]
        elif _count(merged) < _count(groups):
            used.append(clue)
        groups = merged
    return Groups(groups, listing(clue.name for clue in used).replace(", ", " and "))


def _merged(first: Ints, second: Ints) -> Ints:
    rows = np.arange(len(first))
    return linked(np.r_[rows, rows], np.r_[_first_rows(first), _first_rows(second)], len(rows))


def _first_rows(codes: Ints) -> Ints:
    """For each row, the first row of its cell."""
    return np.unique(codes, return_index=True)[1][codes]


def _count(codes: Ints) -> int:
    return int(codes.max()) + 1


def _standard_scores(spectra: Spectra) -> Floats:
    every = np.arange(len(spectra.wavelengths))
    broad = spectra.values @ averaging(broad_bands(spectra.wavelengths, every)).T
    spread = broad.std(axis=0)
    return broad / np.where(spread > 0, spread, 1)


def _repeats(spectra: Spectra, columns: dict[str, Ints], y: Floats, cloud: Cloud) -> Iterator[Clue]:
    """What the targets and the spectra show, with a column's name where one explains it."""
    are_treatments = _are_treatments(spectra, y)

    def are_repeats(codes: Ints) -> bool:
        """Whether cells that each have one target are plots. Few must be tight to be told so."""
        return _count(codes) >= _MANY_CELLS or (not are_treatments and cloud.is_tight(codes))

    explained = False
    for name, codes in sorted(columns.items(), key=lambda item: -_count(item[1])):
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
        if _is_fine(codes) or (_shares_target(codes, y) and are_repeats(codes)):
            yield Clue("nearly equal spectra", codes, 2)
            break


def _are_treatments(spectra: Spectra, y: Floats) -> bool:
    """Whether the target's few values were set, as rates of fertiliser are, and not measured.

    They then have even steps or are round, or else every row is a plot of its own.
    """
    values = np.unique(y)
    if len(values) >= _MANY_CELLS:
        return False
    plots = [column for name, column in spectra.fields.items() if is_named_plot(name)]
    is_even = np.allclose(np.diff(values, 2), 0) and (len(values) > 2 or not (values % 1).any())
    return bool(is_even or not (values % 5).any() or any(column.is_unique for column in plots))


def _is_fine(codes: Ints) -> bool:
    """Whether the cells are many and small, as plots are and treatments are not."""
    return bool(_count(codes) >= _MANY_CELLS and np.bincount(codes).max() <= 2 * _count(codes))


def _are_plots(codes: Ints, cloud: Cloud) -> bool:
    if not _is_fine(codes):
        return False
    alike = _count(codes) >= _VERY_MANY_CELLS and cloud.share_beside_own(codes) >= _ALIKE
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
    if has_runs and not is_sorted and len(changes) >= _MANY_CELLS:
        yield Clue("repeated targets", np.r_[0, np.cumsum(steps != 0)])
    elif cloud.is_tight(codes) or _are_copied(values, codes, cloud):
        yield Clue("repeated targets", group_codes(codes, len(y)), 2)


def _are_copied(values: Floats, codes: Ints, cloud: Cloud) -> bool:
    """Whether equal values are one measurement, copied to several rows.

    Rounded values fill the steps of their scale, and rows with equal ones are hardly more alike
    than rows one step apart. Copies leave most steps empty, and their rows are more alike.
    """
    if len(values) < _MANY_CELLS or len(values) > _MOST_DISTINCT * len(codes):
        return False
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
    return one_each and _count(codes) >= _MANY_CELLS and recurring.sum() >= _count(codes) / 5


def _places(spectra: Spectra) -> Iterator[Clue]:
    """Rows at one place, in plain clusters, or with windows that touch."""
    pairs = coordinate_columns(spectra.fields)
    if not pairs:
        return
    yield Clue("their coordinates", codes_of(spectra, list(pairs[0])))
    try:
        xy = np.column_stack([spectra.numbers(name) for name in pairs[0]])
    except InputError:  # such as degrees, minutes and seconds
        return
    placed = np.flatnonzero(np.isfinite(xy).all(axis=1))
    if len(placed) < FEWEST_IDS:
        return
    metres = _in_metres(xy[placed], cells.key(pairs[0][0]))

    def clue(codes: Ints) -> Clue:
        every = np.full(len(xy), np.nan)
        every[placed] = codes
        return Clue("their places", group_codes(every, len(xy)))

    side = _window_side(spectra)
    if side:
        yield clue(_touching(metres, side))
    yield from map(clue, filter(_is_fine, Cloud(metres).clusters()))


def _touching(metres: Floats, side: float) -> Ints:
    """Where windows chain across much of the table, as on a transect, the chain is cut up."""
    pairs = KDTree(metres).query_pairs(side, p=np.inf, output_type="ndarray")
    codes = linked(pairs[:, 0], pairs[:, 1], len(metres))
    if _count(codes) >= FEWEST_IDS:
        return codes
    blocks = np.floor((metres - metres.min(axis=0)) / (_BLOCK_WINDOWS * side))
    return group_codes(np.unique(blocks, axis=0, return_inverse=True)[1], len(metres))


def _in_metres(xy: Floats, x_name: str) -> Floats:
    on_globe = (np.abs(xy) <= [180, 90]).all()
    if on_globe and ("lon" in x_name or np.ptp(xy, axis=0).max() < 1):
        return xy * _METRES_PER_DEGREE * [np.cos(np.radians(xy[:, 1].mean())), 1]
    return xy


def _window_side(spectra: Spectra) -> float:
    """In metres, if `extract` took windows around points. Only polygons state a buffer."""
    fields = spectra.fields
    if "area" not in fields or "pixels" not in fields or fields["area"].dtype.kind not in "if":
        return 0.0
    if "buffer" in fields and fields["buffer"].notna().any():
        return 0.0
    return float(np.sqrt(np.nan_to_num(fields["area"].median())))
