"""From delimited text to a table, without the rows that hold no samples."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from typing import BinaryIO

import numpy as np
import pandas as pd

from uavhsi.errors import InputError, listing
from uavhsi.findings import notice
from uavhsi.io.tables import cells, layout
from uavhsi.io.tables.band_columns import numbered_columns
from uavhsi.io.tables.layout import Rows
from uavhsi.wavelengths import MAX_BANDS

MAX_COLUMNS = MAX_BANDS + 1_000
#: The header must lie within so many lines.
HEAD_LINES = 60

#: More numbered columns than this are bands, which pandas converts as they are.
_FEWEST_BANDS = 12
#: So many of them are looked at to tell the decimal mark, and which rows are empty.
_PROBED_BANDS = 8
#: What the last rows of a sheet may be called, and what they then hold.
_SUMMARIES: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "(?:grand )?totals?|sum": pd.DataFrame.sum,
    "mean|average": pd.DataFrame.mean,
    "median": pd.DataFrame.median,
    "sd|stdev": pd.DataFrame.std,
    "min": pd.DataFrame.min,
    "max": pd.DataFrame.max,
}


def parse_table(
    text: str | BinaryIO,
    name: str,
    separator: str | None = None,
    header: bool = True,
    decimal: str | None = None,
) -> pd.DataFrame:
    """The table in text or a UTF-8 file. With no `header`, it starts at its first numbers."""
    body = io.BytesIO(text.encode()) if isinstance(text, str) else text
    lines = [body.readline() for _ in range(HEAD_LINES)]
    head = [line.decode(errors="replace").removeprefix("\ufeff") for line in lines if line]
    try:
        separator = separator or layout.find_separator(head)
        rows, ends = layout.split_rows(head, separator)
        if not any(map(any, rows)):
            raise InputError(f"{name} is empty. Check that it is the right file or sheet.")
        if max(map(len, rows)) > MAX_COLUMNS:
            raise InputError(f"{name} has more columns than the limit of {MAX_COLUMNS:,}.")
        names, start = _names_and_start(rows, header)
        body.seek(sum(map(len, lines[: ends[start - 1]])) if start else 0)
        return _read_body(body, names, rows[start:], separator, decimal, name)
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(
            f"{name} cannot be read as a table ({str(error).strip()}, counted from its header). "
            "Put quotes around text that holds the separator."
        ) from error


def _names_and_start(rows: Rows, header: bool) -> tuple[list[str], int]:
    """The names of the columns, and the first row of data."""
    unnamed = [""] * max(map(len, rows))
    if not header:
        return unnamed, layout.first_numbers(rows)
    at = layout.header_row(rows)
    if layout.lacks_header(rows[at:]):
        return unnamed, at
    return rows[at], at + 1 + layout.holds_units(rows[at + 1 : at + 3])


def _read_body(
    body: BinaryIO,
    names: list[str],
    sample: Rows,
    separator: str,
    decimal: str | None,
    where: str,
) -> pd.DataFrame:
    if separator == "," and any(any(row[len(names) :]) for row in sample):
        raise InputError(
            f"{where} has rows with more cells than its header has names. If its numbers have "
            "decimal commas, save it with semicolons; put quotes around text with a comma."
        )
    width = max(len(row) for row in [names, *sample])
    names = [*names, *[""] * (width - len(names))]
    # pandas converts the bands, which are nearly all of a large table. The rest it keeps as text.
    bands = numbered_columns(names)[0].tolist()
    if len(bands) <= _FEWEST_BANDS:
        bands = []
    others = sorted(set(range(width)) - set(bands))
    probed = bands[:: len(bands) // _PROBED_BANDS + 1]
    probe = [row[at] for row in sample for at in probed if at < len(row)]
    decimal = decimal or cells.decimal_mark(
        pd.DataFrame(list(filter(layout.NUMBER.fullmatch, probe)))
    )
    frame = pd.read_csv(
        body,
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        converters=dict.fromkeys(others, str),
        decimal=decimal or ".",
        skipinitialspace=not bands or _is_spaced(body, separator),
        index_col=False,
        low_memory=False,
        encoding_errors="replace",
    )
    kinds = frame.dtypes.tolist()
    unread = [at for at in bands if kinds[at].kind not in "fi"]
    text = frame[[*others, *unread]].astype(object).fillna("").astype(str)
    used = _rows_of_samples(text[others], frame[probed], names, decimal, where)
    text = text[used]
    decimal = decimal or cells.decimal_mark(text)
    if decimal is None and separator == ";" and not text.stack().str.contains(r"\d\.\d").any():
        decimal = ","
    unique = _unique(names, bands)
    plain = sorted(set(bands) - set(unread))
    values = frame[plain].to_numpy(float)
    parts = [pd.DataFrame(values if used.all() else values[used], text.index, plain, copy=False)]
    for at in text:
        if names[at] or text[at].str.strip().any():
            parts.append(cells.typed(text[at].rename(unique[at]), decimal, where).to_frame(at))
    table = _in_order(parts)
    return table.set_axis([unique[at] for at in table.columns], axis=1).reset_index(drop=True)


def _is_spaced(body: BinaryIO, separator: str) -> bool:
    """Whether spaces follow the separators. Skipping them makes a wide table a fifth slower."""
    start = body.tell()
    first_rows = body.read(2**16)
    body.seek(start)
    return f"{separator} ".encode() in first_rows


def _in_order(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """One table in the order of its columns' numbers. Sorting the parts first spares a copy."""
    parts = sorted(parts, key=lambda part: min(part.columns, default=0))
    return pd.concat(parts, axis=1).sort_index(axis=1)


def _rows_of_samples(
    text: pd.DataFrame, bands: pd.DataFrame, names: list[str], decimal: str | None, where: str
) -> pd.Series:
    """The rows that are not empty, a repeated header, or a summary at the end."""
    used = bands.notna().any(axis=1)
    if text.shape[1] == 0:
        return used
    first = text.iloc[:, 0].str.strip()
    for _, column in text.items():  # dashes and rules say nothing
        used[~used] = column[~used].str.contains(r"[^\W_]").to_numpy(bool)
    # Files that were joined end to end repeat their header.
    suspects = text[first == names[first.name]].map(str.strip)
    used[suspects.index[(suspects == [names[at] for at in text]).all(axis=1)]] = False
    rows = pd.concat([first.to_frame(), text.iloc[:, 1:], bands], axis=1)[used]
    summaries = _summaries(rows, text.columns[1:], decimal)
    if summaries:
        notice(
            "summaries_left_out",
            f"{where}: rows of summaries are left out: {listing(rows.iloc[:, 0][summaries])}.",
            subject=where,
            rows=len(summaries),
        )
        used[summaries] = False
    return used


def _summaries(rows: pd.DataFrame, fields: pd.Index, decimal: str | None) -> list[int]:
    """The last rows, where they are called like a statistic, and hold it or lack their fields.

    Their name alone does not tell: there is a cultivar called Max.
    """
    labels = rows.iloc[:, 0]
    is_named = re.compile(f"(?i)(?:{'|'.join(_SUMMARIES)}):?").fullmatch
    count = len(list(takewhile(is_named, labels.to_numpy()[::-1])))
    if not 0 < count < len(rows) / 2:
        return []
    labels = labels.str.lower().str.removesuffix(":")
    is_last = np.arange(len(rows)) >= len(rows) - count
    rest = rows.iloc[:, 1:].astype(object).fillna("").astype(str)
    always_filled = fields[(rest[fields][~is_last] != "").all()]
    numbers = rest.apply(lambda column: _as_numbers(column, decimal))
    found = []
    for at, label in labels[is_last].items():
        statistic = next(work for words, work in _SUMMARIES.items() if re.fullmatch(words, label))
        own = numbers.loc[at].dropna()
        holds_it = np.isclose(own, statistic(numbers[~is_last])[own.index], rtol=0.003, atol=0)
        blank = (rest.loc[at, always_filled] == "").to_numpy()
        is_only_one = (labels == label).sum() == 1
        if is_only_one and any(len(signs) and signs.mean() >= 0.5 for signs in (holds_it, blank)):
            found.append(at)
    return found


def _as_numbers(column: pd.Series, decimal: str | None) -> pd.Series:
    text = column if decimal == "." else column.str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype(float)


def _unique(names: list[str], bands: list[int]) -> list[str]:
    """Names made unique. A repeated band gets trailing spaces, so that it is still a number."""
    seen: Counter[str] = Counter()
    numbered = set(bands)
    unique = []
    for at, name in enumerate(names):
        name = cells.unescaped(" ".join(name.split())) or f"column {at + 1}"
        # A trailing mark keeps the key equal, so asking for a repeated name is seen as ambiguous.
        unique.append(name + (" " if at in numbered else "_") * seen[name])
        seen[name] += 1
    return unique
