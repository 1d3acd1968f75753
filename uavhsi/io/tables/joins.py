"""Joining lab sheets to samples or plots by ID, for one visit."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from uavhsi.errors import InputError, listing
from uavhsi.findings import notice
from uavhsi.io.tables import cells, visits
from uavhsi.io.tables.dates import as_day, as_month
from uavhsi.io.tables.ids import comparable, row_ids, row_keys, shared_id
from uavhsi.io.tables.measurements import missing_codes, without_codes
from uavhsi.io.tables.reading import Table, read_table, sheets_of, table_name
from uavhsi.io.tables.repeats import by_trait, mean_readings
from uavhsi.io.tables.visits import SHEET, Dates, Visit

Lab = Table | Sequence[Table]


class _Sheet(NamedTuple):
    name: str
    #: The name of the sheet or the trait alone.
    title: str
    rows: pd.DataFrame
    #: The ID column of the samples, and of these rows.
    left: str
    right: str

    @property
    def ids(self) -> pd.Series:
        return cells.labels(self.rows[self.right])


def join_lab(
    samples: Table,
    lab: Lab,
    *,
    id: str | None = None,
    average: bool = False,
    average_over: str | Sequence[str] = (),
    date: Dates = None,
    other_dates: Sequence[str] = (),
) -> pd.DataFrame:
    """Add lab results to samples or plots by ID. Those that were not measured keep their rows.

    Parameters
    ----------
    samples : path or DataFrame
        The samples or plots.
    lab : path or DataFrame, or a list of them
        The results. A workbook stands for all of its sheets that hold the IDs, and
        ``book.xlsx#Lab`` for one. A long sheet (plot, trait, value) gives a column for each trait.
    id : str, optional
        The ID column, or ``name=plot`` where the tables call it differently. By default, it is
        found from the values that the tables share.
    average : bool
        Average the repeated readings of one ID, which are otherwise an error.
    average_over : str or list of str
        Columns to average over although the readings differ between their values, such as the
        level of a leaf in the canopy. It implies `average`.
    date : str or list of str, optional
        The visit whose rows to take: a date, a month or a growth stage. Rows up to six days from
        a date count as its own.
    other_dates : list of str
        The labels of other flights that the same sheets serve. Their rows are never taken.

    Returns
    -------
    DataFrame
        The samples' columns and then the lab's, with ``readings`` counting what was averaged.

    Examples
    --------
    >>> import pandas as pd
    >>> plots = pd.DataFrame({"plot": [1, 2]})
    >>> lab = pd.DataFrame({"plot": 1, "stage": ["May", "May", "June"], "SPAD": [40, 43, 50]})
    >>> uavhsi.join_lab(plots, lab, average=True, date="may")["SPAD"].tolist()
    [41.5, nan]
    """
    name = table_name(samples)
    given = read_table(samples)
    table = given.reset_index(drop=True)
    visit = Visit.of(date, other_dates)
    over = [average_over] if isinstance(average_over, str) else list(average_over)
    sheets = _stacked(list(_sheets(table, name, lab, id)), visit)
    sheets = [part for sheet in sheets for part in _traits(sheet, visit)]
    sheets, is_dated = _of_visit(sheets, visit)
    table = _places_of_visit(table, sheets[0].left, visit, is_dated, name)
    joined = table
    for number, sheet in enumerate(sheets):
        results = _results(table, name, sheet, average or bool(over), over)
        joined = _beside(joined, results, sheet.title if number else "lab")
    joined.index = given.index[joined.index]
    joined.attrs["name"] = name
    return joined


def samples_of_visit(samples: Table, visit: Visit) -> pd.DataFrame:
    """The rows of a visit, in a table of samples that holds its own results."""
    name = table_name(samples)
    table = read_table(samples).reset_index(drop=True)
    ids = row_ids(table) if visit.labels else None
    rows, column = visits.rows_of_visit(table, ids, visit, name)
    if column is not None and len(rows) == 0:
        raise visits.not_sampled(table, column, visit, name)
    rows = rows.copy(deep=False)
    rows.attrs["name"] = name
    return rows


def _tables(lab: Lab) -> list[Table]:
    return list(lab) if isinstance(lab, list | tuple) else [lab]


def _sheets(table: pd.DataFrame, name: str, lab: Lab, id: str | None) -> Iterator[_Sheet]:
    """Each table of results. A workbook may also hold notes, or the samples themselves."""
    if not _tables(lab):
        raise InputError("`lab=` names no table.")
    for source in _tables(lab):
        parts = sheets_of(source)
        faults = {}
        for part in parts:
            try:
                sheet = _sheet(table, name, part, id)
            except InputError as error:
                faults[table_name(part)] = error
                continue
            if len(parts) == 1 or not sheet.rows.equals(table):
                yield sheet
        if len(faults) == len(parts):
            raise next(iter(faults.values()))
        for skipped, fault in faults.items():
            notice("sheet_skipped", f"{skipped} is passed over. {fault}", subject=skipped)


def _sheet(table: pd.DataFrame, name: str, source: Table, id: str | None) -> _Sheet:
    where = table_name(source)
    rows = pd.DataFrame(read_table(source)).drop(columns="geometry", errors="ignore")
    rows = rows.reset_index(drop=True)
    left, right = shared_id(table, rows, (name, where), id)
    wanted, offered = comparable(table[left], rows[right])
    if not wanted.dropna().isin(offered).any():
        raise InputError(
            f"No ID of {name} ({listing(table[left], 3)}) is in {where} "
            f'({listing(rows[right], 3)}). Name the columns that match, like `id="name=plot"`.'
        )
    title = where.partition("#")[2] or Path(where).stem
    return _Sheet(where, title, rows, left, right)


def _stacked(sheets: list[_Sheet], visit: Visit) -> list[_Sheet]:
    """Sheets of the same traits, such as one for each date, as one with a column of titles."""
    groups: list[list[_Sheet]] = []
    for sheet in sheets:
        alike = next((group for group in groups if _share_traits(group[0], sheet)), None)
        if alike is None:
            groups.append([sheet])
        else:
            alike.append(sheet)
    labels = [cells.key(label) for label in (*visit.labels, *visit.others)]

    def names_a_visit(title: str) -> bool:
        return len(sheets) > 1 and bool(
            as_day(title) or as_month(title) or cells.key(title) in labels
        )

    return [
        _stack(group) if len(group) > 1 or names_a_visit(group[0].title) else group[0]
        for group in groups
    ]


def _share_traits(first: _Sheet, second: _Sheet) -> bool:
    """Whether two sheets measure one thing. A block's number, which both repeat, is no trait."""
    if first.left != second.left:
        return False
    own = {cells.key(name): name for name in first.rows.columns.drop(first.right)}
    theirs = {cells.key(name): name for name in second.rows.columns.drop(second.right)}
    if own.keys() == theirs.keys():
        return True
    for key in own.keys() & theirs.keys():
        columns = first.rows[own[key]], second.rows[theirs[key]]
        is_label = visits.is_named_as_visit(first.rows, own[key]) or visits.is_named_as_repeat(key)
        if is_label or not all(column.dtype.kind in "fi" for column in columns):
            continue
        differences = columns[0].groupby(first.ids).mean() - columns[1].groupby(second.ids).mean()
        if differences.dropna().any() or (differences.isna().all() and (columns[0] % 1).any()):
            return True
    return False


def _stack(sheets: list[_Sheet]) -> _Sheet:
    first = sheets[0]
    spelling: dict[str, str] = {}
    parts = []
    for sheet in sheets:
        rows = sheet.rows.rename(columns={sheet.right: first.right})
        rows = rows.rename(columns=lambda name: spelling.setdefault(cells.key(name), name))
        parts.append(rows.assign(**{SHEET: sheet.title}))
    name = listing((sheet.name for sheet in sheets), 3)
    return first._replace(name=name, rows=pd.concat(parts, ignore_index=True))


def _traits(sheet: _Sheet, visit: Visit) -> list[_Sheet]:
    found = visits.find_visit(sheet.rows, sheet.ids, visit, sheet.name)
    parts = by_trait(sheet.rows, sheet.right, found[0] if found else None, sheet.name)
    if parts is None:
        return [sheet]
    notice(
        "long_sheet",
        f"{sheet.name} has a row for each trait, and gives the columns {listing(parts)}.",
        subject=sheet.name,
    )
    return [sheet._replace(title=trait, rows=rows) for trait, rows in parts.items()]


def _of_visit(sheets: list[_Sheet], visit: Visit) -> tuple[list[_Sheet], bool]:
    """The sheets with only the visit's rows, and whether any of them states its visits."""
    chosen = []
    dated = []
    for sheet in sheets:
        rows, column = visits.rows_of_visit(sheet.rows, sheet.ids, visit, sheet.name)
        chosen.append(sheet._replace(rows=rows))
        if column is not None:
            dated.append((sheet, column))
    if not any(len(sheet.rows) for sheet in chosen):
        sheet, column = dated[0]
        raise visits.not_sampled(sheet.rows, column, visit, sheet.name)
    return chosen, bool(dated)


def _places_of_visit(
    table: pd.DataFrame, id: str, visit: Visit, lab_is_dated: bool, name: str
) -> pd.DataFrame:
    """The samples of the visit. Beside a lab sheet, their date may only be that of a survey."""
    ids = cells.labels(table[id])
    is_repeated = ids.dropna().duplicated().any()
    if lab_is_dated and not is_repeated:
        return table
    rows, column = visits.rows_of_visit(table, ids, visit, name)
    if len(rows) or column is None:
        return rows
    if visits.visit_labels(table[column]).nunique() == 1:
        return table
    raise visits.not_sampled(table, column, visit, name)


def _results(
    table: pd.DataFrame, name: str, sheet: _Sheet, average: bool, over: list[str]
) -> pd.DataFrame:
    """A sheet's results, with one row for each of the table's."""
    wanted, offered, used = row_keys(table, sheet.rows, sheet.left, sheet.right)
    _report_unmatched(table, name, sheet, wanted, offered)
    rows = sheet.rows[offered.notna()]
    offered = offered.dropna()
    results = rows.drop(columns=used)
    repeated = rows[sheet.right][offered.duplicated()].unique()
    if len(repeated):
        # IDs as they were typed read better in findings.
        shown = offered if len(used) > 1 else rows[sheet.right].groupby(offered).transform("first")
        means = mean_readings(results, shown.astype(str), over, sheet.name)
        if not average:
            raise InputError(
                f"{sheet.name} has several rows for the IDs {listing(repeated)}. Add "
                "`average_readings=True` if they are repeated readings."
            )
        results = means.set_axis(offered.unique())
    else:
        results = _without_codes(results, sheet.name).set_axis(offered)
        if average:
            results["readings"] = 1
    return results.reindex(wanted).set_axis(table.index)


def _without_codes(results: pd.DataFrame, where: str) -> pd.DataFrame:
    results = results.copy(deep=False)
    for name, kind in results.dtypes.items():
        if kind.kind in "fi" and len(missing_codes(cells.numbers(results, name, where))):
            results[name] = without_codes(results, name, where)
    return results


def _report_unmatched(
    table: pd.DataFrame, name: str, sheet: _Sheet, wanted: pd.Series, offered: pd.Series
) -> None:
    """Results that find no sample are lost. Samples without results were just not measured."""
    blank = offered.isna().sum()
    if blank:
        notice(
            "rows_without_id",
            f"{sheet.name}: {blank} rows have no ID, and are left out.",
            severity="caution",
            subject=sheet.name,
            rows=blank,
        )
    spare = sheet.rows[sheet.right][offered.notna() & ~offered.isin(wanted)].unique()
    if len(spare):
        notice(
            "ids_unmatched",
            f"{len(spare)} IDs of {sheet.name} are not in {name}: {listing(spare)}.",
            severity="caution",
            subject=sheet.name,
            ids=len(spare),
        )
    repeated = table[sheet.left][wanted.duplicated() & wanted.notna()].unique()
    if len(repeated):
        notice(
            "ids_repeated",
            f"{len(repeated)} IDs are repeated in {name}: {listing(repeated)}.",
            subject=name,
            ids=len(repeated),
        )


def _beside(table: pd.DataFrame, results: pd.DataFrame, suffix: str) -> pd.DataFrame:
    """Both tables' columns. Two of one name become one if they agree; else the new is renamed."""
    table = table.copy(deep=False)
    for name, column in results.items():
        twin = next((own for own in table.columns if cells.key(own) == cells.key(name)), None)
        if twin is not None and _agree(table[twin], column):
            if column[table[twin].isna()].notna().any():
                table[twin] = table[twin].combine_first(column)
            continue
        while cells.key(name) in map(cells.key, table.columns):
            name = f"{name}_{suffix}"
        table[name] = column
    return table


def _agree(first: pd.Series, second: pd.Series) -> bool:
    both = first.notna() & second.notna()
    return bool((cells.labels(first[both]) == cells.labels(second[both])).all())
