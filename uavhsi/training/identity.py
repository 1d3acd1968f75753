"""The columns that label a table's rows, and the one that identifies them."""

import re
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from uavhsi.arrays import Array, Ints
from uavhsi.engine.origins import DATE
from uavhsi.estimators.folds import group_codes
from uavhsi.io.tables import cells
from uavhsi.io.tables.spectra_tables import AREA, BUFFER, FLIGHT, LEFT_OUT, SENSOR, Spectra

#: A column with fewer values than this is a treatment or a site, whatever its name.
FEWEST_IDS = 5

_SAMPLE_ID = re.compile(
    r"(?=.)(?:sample|plot|tree|point|crown|plant|tag)?(?:id|no|nr|number|code|name|label)?"
)
#: The number or letter at the end of a name such as ``P12_3`` or ``12b.asd``.
_LAST_PART = r"(?:\d+|[^\W\d_]+)(?:\.[a-z]\w*)?$"
#: So many of the first labels are tried in pairs. A field book's design comes before its notes.
_MOST_PAIRED = 10
#: What `extract` says of each row, which labels nothing.
_BOOKKEEPING = {FLIGHT, DATE, SENSOR, AREA, BUFFER, LEFT_OUT, "status", "pixels", "readings"}
_BOOKKEEPING |= {"canopy_fraction", "geometry"}


def is_named_id(name: object) -> bool:
    """Whether a column's name says that it identifies the sample or its plot."""
    return bool(_SAMPLE_ID.fullmatch(cells.key(name)))


def is_named_plot(name: object) -> bool:
    """Whether it says that each value is a plot or a tree, and so no treatment and no repeat."""
    return is_named_id(name) and cells.key(name).startswith(("plot", "tree", "crown"))


def codes_of(spectra: Spectra, columns: list[str]) -> Ints:
    """Rows that agree in all the columns share a code. A row with an empty cell has its own."""
    labels = pd.DataFrame(
        {number: cells.labels(spectra.fields[name]).array for number, name in enumerate(columns)}
    )
    codes = labels.groupby(list(labels.columns), dropna=True).ngroup()
    return group_codes(codes.where(labels.notna().all(axis=1)), len(labels))


def label_columns(spectra: Spectra, target: str = "") -> list[str]:
    """Those that hold text or whole numbers, or are named as IDs."""

    def holds_labels(column: pd.Series) -> bool:
        if pd.api.types.is_float_dtype(column) and not is_named_id(column.name):
            return bool((column.dropna() % 1 == 0).all())
        return not pd.api.types.is_bool_dtype(column)

    return [
        name
        for name, column in spectra.fields.items()
        if name != target and name not in _BOOKKEEPING
        if column.notna().any() and holds_labels(column)
    ]


def compound_labels(spectra: Spectra, target: str) -> Iterator[tuple[str, Ints]]:
    """The start of each label, and each pair of labels such as range and row, with their codes."""
    labels = {name: cells.labels(spectra.fields[name]) for name in label_columns(spectra, target)}
    counts = {name: own.nunique() for name, own in labels.items()}
    for name, own in labels.items():
        stems = own.str.replace(_LAST_PART, "", regex=True)
        if stems.nunique() < counts[name]:
            yield f"the start of {name}", group_codes(stems, len(stems))
    for first, second in combinations(list(labels)[:_MOST_PAIRED], 2):
        codes = codes_of(spectra, [first, second])
        if codes.max() >= max(counts[first], counts[second]):  # or else one of them says it all
            yield f"{first} and {second}", codes


def id_column(spectra: Spectra, target: str = "") -> str | None:
    """The column that tells most rows apart, among those that are no measurement."""
    names = label_columns(spectra, target)
    counts = {}
    for name in names:
        column = spectra.fields[name].dropna()
        count = column.nunique()
        if pd.api.types.is_numeric_dtype(column) and not is_named_id(name) and name != names[0]:
            steps = np.diff(np.unique(column))
            if np.sum(steps == 1) < 0.9 * len(steps):  # numbers that count things follow on
                continue
        whole = len(column) > len(spectra.fields) / 2
        if whole and count >= np.sqrt(len(spectra.fields)):
            counts[name] = count
    # Free text, such as notes, may tell a few more rows apart than an ID that repeats by date.
    most = max(counts.values(), default=0)
    named = [name for name in counts if is_named_id(name) and counts[name] >= most / 2]
    return max(named or counts, key=lambda name: counts[name], default=None)


def row_ids(spectra: Spectra, target: str = "") -> Array:
    """Each row's ID as text: the plot's or sample's own, or else ``row 7``."""
    numbers = pd.Series([f"row {number + 1}" for number in range(len(spectra.values))])
    name = id_column(spectra, target)
    if name is None:
        return numbers.to_numpy(object)
    given = spectra.fields[name].reset_index(drop=True)
    text = given.astype("string").str.strip()
    if pd.api.types.is_float_dtype(given):
        text = text.str.removesuffix(".0")
    return text.fillna(numbers).to_numpy(object)
