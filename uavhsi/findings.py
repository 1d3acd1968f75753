"""What uavhsi had to infer, leave out or doubt, as data that the console and the report render."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

#: Python prints this logger's findings to stderr unless told otherwise.
LOGGER = logging.getLogger("uavhsi")
#: How findings and errors advise an option: as Python's `scale=10000`, or `panels=` for any value.
#: The command line shows the same as flags.
ARGUMENT = re.compile(r"`(?P<name>[a-z_]+)=(?P<value>[^`]*)`")

#: A note says what was done. A caution tempers a result, and a problem makes it unfit for use.
Severity = Literal["note", "caution", "problem"]
SEVERITIES: tuple[Severity, ...] = ("note", "caution", "problem")


@dataclass(frozen=True)
class Finding:
    """One thing that uavhsi inferred, left out or doubts.

    Attributes
    ----------
    kind : str
        What was found, such as ``rows_left_out``. Programs test this, and never the text.
    text : str
        The same in sentences, whose wording may change.
    severity : {"note", "caution", "problem"}
        A note says what was done, a caution tempers a result, and a problem makes it unfit for use.
    subject : str
        The file, strip or trait that it is about.
    numbers : dict
        Its counts and measures, by name.
    """

    kind: str
    text: str
    severity: Severity = "note"
    subject: str = ""
    numbers: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.text


#: Those of the `collected_findings` that are open. They fill even where the logger is silenced.
_collections: dict[int, list[Finding]] = {}


def notice(
    kind: str, text: str, *, severity: Severity = "note", subject: str = "", **numbers: float
) -> None:
    plain = {name: float(value) for name, value in numbers.items()}
    finding = Finding(kind, text, severity, subject, plain)
    for collection in list(_collections.values()):
        if finding not in collection:
            collection.append(finding)
    LOGGER.warning(finding)


@contextmanager
def collected_findings() -> Iterator[list[Finding]]:
    """Keep the findings of the work that is done within it. They are still printed.

    Yields
    ------
    list of Finding
        It grows as the work goes on, and holds each finding once.

    Examples
    --------
    >>> with uavhsi.collected_findings() as findings:
    ...     table = uavhsi.extract("sample_cubes/flight.hdr", "sample_cubes/samples.csv")
    >>> "not_reflectance" in [finding.kind for finding in findings]
    True
    """
    collection: list[Finding] = []
    _collections[id(collection)] = collection
    try:
        yield collection
    finally:
        del _collections[id(collection)]
