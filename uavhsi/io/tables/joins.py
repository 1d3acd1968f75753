"""Joining lab results to sample places by ID, and averaging repeated readings."""

import re

import pandas as pd

from uavhsi.errors import InputError, listing, notice
from uavhsi.io.tables import cells
from uavhsi.io.tables.reading import Table, read_table, table_name

_VISIT = re.compile(r"(?:sampl(?:e|ing)|growth)?(?:date|stage|day|doy|year|season|campaign)")


def id_column(table: pd.DataFrame, name: str | None, where: str) -> str:
    """The named column, or else the first that is called like an ID."""
    if name is not None:
        return cells.find_column(table, name, where)
    for column in table.columns:
        if cells.is_identifier(column):
            return column
    raise InputError(f"{where} has no ID column among {listing(table.columns)}. Name it with --id.")


def shared_id(
    samples: pd.DataFrame, lab: pd.DataFrame, names: tuple[str, str], id: str | None
) -> tuple[str, str]:
    if id is not None:
        left, _, right = id.partition("=")
        return id_column(samples, left, names[0]), id_column(lab, right or left, names[1])
    in_lab = {cells.key(name): name for name in lab.columns}
    shared = [name for name in samples if cells.key(name) in in_lab and cells.is_identifier(name)]
    if shared:  # of 'plot' and 'tree', the one that tells the samples apart
        best = max(shared, key=lambda name: samples[name].nunique())
        return best, in_lab[cells.key(best)]
    found = id_column(samples, None, names[0]), id_column(lab, None, names[1])
    notice(f"'{found[0]}' of {names[0]} is matched with '{found[1]}' of {names[1]}.")
    return found


def averaged(table: pd.DataFrame, by: pd.Series, count: str, where: str) -> pd.DataFrame:
    """One row for each value of `by`: the mean of numbers, and text where the rows agree."""
    groups = table.groupby(by, sort=False)
    numeric = [name for name, kind in table.dtypes.items() if kind.kind in "fiu"]
    others = table.columns.difference(numeric, sort=False)
    agree = groups[others].nunique() <= 1
    if mixed := [name for name in others if not agree[name].all() and _mostly_numbers(table[name])]:
        values = {name: cells.numbers(table, name, where) for name in mixed}
        return averaged(table.assign(**values), by, count, where)
    result = pd.concat([groups[others].first().where(agree), groups[numeric].mean()], axis=1)
    whole = [
        name for name in numeric if table[name].dtype.kind in "iu" and (result[name] % 1 == 0).all()
    ]
    size = groups.size().rename(count)
    return pd.concat([result[table.columns].astype(dict.fromkeys(whole, int)), size], axis=1)


def _mostly_numbers(column: pd.Series) -> bool:
    numbers = column.dropna().astype(str).str.fullmatch(r"[-+]?[\d.,]+")
    return not cells.is_identifier(column.name) and numbers.mean() > 0.5


def _of_one_visit(lab: pd.DataFrame, id: str, date: str | None, name: str) -> pd.DataFrame:
    """Readings from different visits are not repeats, and must never be averaged."""
    columns = [column for column in lab.columns if _VISIT.fullmatch(cells.key(column))]
    # A meter's time of day tells readings apart, not visits.
    visits = {
        c: cells.labels(lab[c]).str.replace(r"[ t]\d\d?:\d\d.*", "", regex=True) for c in columns
    }
    matches = (values.isin([str(date).strip().casefold()]) for values in visits.values())
    kept = next((match for match in matches if match.any()), pd.Series(True, lab.index))
    for column, values in visits.items():
        if values[kept].groupby(cells.labels(lab[id])[kept]).nunique().gt(1).any():
            raise InputError(
                f"{name} has IDs at several values of '{column}' "
                f"({listing(values.dropna().unique())}). "
                "Give one of them as --date or as the flight's name, or give each its own sheet."
            )
    return lab[kept]


def join_lab(
    samples: Table,
    lab: Table,
    *,
    id: str | None = None,
    average: bool = False,
    date: str | None = None,
) -> pd.DataFrame:
    """Add lab results to samples by ID. Every sample keeps its row; unmatched IDs are reported.

    Args:
        id: The ID column, or ``name=plot`` where the two tables call it differently.
        average: Average the lab's repeated readings of one ID, which are otherwise an error.
        date: If the lab has an ID at several dates or stages, the one whose rows to take.
    """
    names = table_name(samples), table_name(lab)
    table, results = read_table(samples), pd.DataFrame(read_table(lab))
    left, right = shared_id(table, results, names, id)
    results = _of_one_visit(results, right, date, names[1])
    wanted, offered = cells.labels(table[left]), cells.labels(results[right])
    # A spreadsheet turns 007 into 7. They are one ID, unless either table has both.
    short = [ids.str.replace(r"^0+(?=\d+$)", "", regex=True) for ids in (wanted, offered)]
    if [ids.nunique() for ids in short] == [wanted.nunique(), offered.nunique()]:
        wanted, offered = short
    if (blank := offered.isna()).any():
        notice(f"{names[1]}: {blank.sum()} rows have no ID, and are left out.")
        results, offered = results[~blank], offered[~blank]
    repeated = results[right][offered.duplicated()].unique()
    if len(repeated) and not average:
        raise InputError(
            f"{names[1]} has several rows for the IDs {listing(repeated)}. Add --average if they "
            "are repeated readings."
        )
    spare = results[right][~offered.isin(wanted)].unique()
    results = results.drop(columns=[right, "geometry"], errors="ignore")
    results = (
        averaged(results, offered, "readings", names[1]) if average else results.set_index(offered)
    )
    missing = table[left][~wanted.isin(offered)]
    if len(missing) == len(table):
        raise InputError(
            f"No ID of {names[0]} ({listing(table[left], 3)}) is in {names[1]} "
            f"({listing(spare, 3)}). Name the columns that match with --id, like --id name=plot."
        )
    for ids, what in (
        (missing, f"of {names[0]} have no row in {names[1]}"),
        (spare, f"of {names[1]} are not in {names[0]}"),
        (table[left][wanted.duplicated() & wanted.notna()].unique(), f"are repeated in {names[0]}"),
    ):
        if len(ids):
            notice(f"{len(ids)} IDs {what}: {listing(ids)}.")
    taken = set(map(cells.key, table.columns))
    results = results.rename(
        columns=lambda name: f"{name}_lab" if cells.key(name) in taken else name
    )
    joined = pd.concat([table, results.reindex(wanted).set_axis(table.index)], axis=1)
    joined.attrs["name"] = names[0]
    return joined
