"""The vegetation indices that have a name."""

import csv
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pandas import DataFrame


class Index(NamedTuple):
    name: str
    formula: str
    #: The studies whose feature sets hold it: ``wheat``, ``wetland``, both or neither.
    sets: str
    reference: str
    note: str


@cache
def catalogue() -> dict[str, Index]:
    with Path(__file__).with_name("indices.csv").open(encoding="utf-8", newline="") as file:
        return {row["name"]: Index(**row) for row in csv.DictReader(file)}


def find_index(name: str) -> Index | None:
    return next((i for i in catalogue().values() if i.name.casefold() == name.casefold()), None)


def index_catalogue() -> "DataFrame":
    """Every named index, with its formula and its source."""
    from pandas import DataFrame

    return DataFrame(list(catalogue().values()))
