"""Which columns tell two tables' rows apart, and which of those rows are the same sample."""

import pandas as pd

from uavhsi.errors import InputError, listing
from uavhsi.findings import notice
from uavhsi.io.tables import cells
from uavhsi.io.tables.dates import day_numbers
from uavhsi.io.tables.visits import divides, is_named_as_visit, label_columns, visit_labels

#: Columns of different names are taken for one ID if this share of the rarer's values match.
_OVERLAP = 0.5
#: Two columns do not hold the same set of so many numbers by chance.
_MANY_IDS = 8
#: A few IDs may be mistyped.
_NEARLY_ALL = 0.9
_PADDED = r"^0*(\d+)(?:\.0)?$"


def id_column(table: pd.DataFrame, name: str | None, where: str) -> str:
    """The named column, or else the first that is called like an ID."""
    if name is not None:
        return cells.find_column(table, name, where)
    for column in table.columns:
        if cells.is_identifier(column):
            return column
    raise InputError(
        f"{where} has no ID column among {listing(table.columns)}. Name it with `id=`."
    )


def row_ids(table: pd.DataFrame) -> pd.Series | None:
    """What tells a table's samples apart, if any column is called like an ID."""
    ids = [table[name] for name in table.columns if cells.is_identifier(name)]
    return cells.labels(max(ids, key=pd.Series.nunique)) if ids else None


def comparable(first: pd.Series, second: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Two columns of IDs as they are compared.

    Programs turn 007 into 7, and 7 into 7.0. They are one ID, unless either table has both.
    """
    whole = (cells.labels(first), cells.labels(second))
    short = (_without_zeros(whole[0]), _without_zeros(whole[1]))
    keeps_apart = all(a.nunique() == b.nunique() for a, b in zip(short, whole))
    return short if keeps_apart else whole


def _without_zeros(labels: pd.Series) -> pd.Series:
    return cells.by_value(labels, lambda ids: ids.str.replace(_PADDED, r"\1", regex=True))


def _possible_ids(table: pd.DataFrame) -> dict[str, set[str]]:
    """The values of each column that holds words or whole numbers."""
    distinct = {name: table[name].drop_duplicates() for name in label_columns(table)}
    return {name: set(_without_zeros(cells.labels(own)).dropna()) for name, own in distinct.items()}


def matching_columns(samples: pd.DataFrame, lab: pd.DataFrame) -> tuple[str, str] | None:
    """The pair of columns that holds the IDs of two tables, going by the values that they share."""
    offered = _possible_ids(lab)
    ranks = {}
    keys = []
    for left, wanted in _possible_ids(samples).items():
        for right, values in offered.items():
            shared = len(wanted & values)
            is_alike = cells.key(left) == cells.key(right)
            is_sure = is_alike and cells.is_identifier(left)
            overlaps = shared >= _OVERLAP * min(len(wanted), len(values))
            is_key = len(wanted) == len(samples) and _cannot_be_chance(wanted, values, is_alike)
            if is_key and not day_numbers(lab[right]):
                keys.append((left, right))
            elif not shared or not (
                is_sure or (overlaps and _may_match(samples, lab, left, right))
            ):
                continue
            # Of 'plot' and 'tree', the one that tells more samples apart.
            ranks[left, right] = (is_sure, shared, is_alike)
    best = max(ranks, key=ranks.__getitem__, default=None)
    if best is None or not _counts_rows(lab[best[1]]):
        return best
    rivals = [(left, right) for left, right in keys if left != best[0] and right != best[1]]
    return max(rivals, key=ranks.__getitem__, default=best)


def _cannot_be_chance(wanted: set[str], offered: set[str], is_named_alike: bool) -> bool:
    """Whether two columns' values match too well to be anything but IDs."""
    if len(offered) < _MANY_IDS:
        return False
    if is_named_alike:
        return len(wanted & offered) >= _NEARLY_ALL * len(offered)
    return wanted == offered and "1" not in offered  # any two that count from one are alike


def _counts_rows(column: pd.Series) -> bool:
    """Whether it may only number a sheet's lines, which a GIS or a lab does in its own order."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return bool(numbers.iloc[0] in (0, 1) and (numbers.diff().iloc[1:] == 1).all())


def _may_match(samples: pd.DataFrame, lab: pd.DataFrame, left: str, right: str) -> bool:
    """Whole numbers overlap by chance, and a treatment or a date is no sample's ID."""
    if is_named_as_visit(lab, right) or day_numbers(lab[right]):
        return False
    is_own_id = cells.is_identifier(left) or left == "column 1"
    if is_own_id and cells.is_identifier(right):
        return True
    tells_apart = samples[left].nunique() > _OVERLAP * len(samples)
    if cells.key(left) == cells.key(right):
        return tells_apart or (left == samples.columns[0] and right == lab.columns[0])
    return tells_apart and not samples[left].dropna().astype(str).str.fullmatch(r"[\d.]+").all()


def shared_id(
    samples: pd.DataFrame, lab: pd.DataFrame, names: tuple[str, str], id: str | None
) -> tuple[str, str]:
    """The ID column of each table: as the user names them, or as their values match."""
    if id is not None:
        left, _, right = id.partition("=")
        return id_column(samples, left, names[0]), id_column(lab, right or left, names[1])
    found = matching_columns(samples, lab)
    if found is None:
        return id_column(samples, None, names[0]), id_column(lab, None, names[1])
    if cells.key(found[0]) != cells.key(found[1]):
        notice(
            "ids_matched",
            f"'{found[0]}' of {names[0]} is matched with '{found[1]}' of {names[1]}.",
            subject=names[1],
        )
    return found


def row_keys(
    samples: pd.DataFrame, lab: pd.DataFrame, left: str, right: str
) -> tuple[pd.Series, pd.Series, list[str]]:
    """What matches each row of two tables, and the lab's columns that it is made of.

    Beside the ID, that is each label that divides the ID's rows in both: a plant, or a date.
    """
    wanted, offered = comparable(samples[left], lab[right])
    used = [right]
    if not wanted.dropna().duplicated().any():
        return wanted, offered, used
    in_lab = {cells.key(name): name for name in label_columns(lab)}
    for name in label_columns(samples):
        other = in_lab.get(cells.key(name))
        if other is None or other in used:
            continue
        own, theirs = comparable(visit_labels(samples[name]), visit_labels(lab[other]))
        if divides(own, wanted) and theirs.isin(own).any():
            wanted = wanted + ", " + own
            offered = offered + ", " + theirs
            used.append(other)
    return wanted, offered, used
