"""Findings and errors as a user of a study file needs them: they advise its keys."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from uavhsi.errors import UavhsiError
from uavhsi.findings import ARGUMENT, LOGGER, Finding
from uavhsi.study.schema import SECTIONS

_NUMBER_OR_QUOTED = re.compile(r'[-+]?\d+(\.\d+)?|".*"|\[.*\]')


def as_keys(message: str, sections: Sequence[str]) -> str:
    """The message, with each Python argument that it advises written as a key of the study file.

    The key is looked for in `sections`, and then in all the others.
    """

    def key(found: re.Match[str]) -> str:
        name = found["name"]
        for heading in (*sections, *SECTIONS):
            if name in SECTIONS[heading].model_fields:
                line = f"{name} = {_in_toml(found['value'])}" if found["value"] else name
                where = f"under {heading}" if heading else "at the top of the study"
                return f"'{line}' ({where})"
        return found[0]

    return ARGUMENT.sub(key, message)


def _in_toml(value: str) -> str:
    if value in ("True", "False"):
        return value.lower()
    value = value.replace("'", '"')
    return value if _NUMBER_OR_QUOTED.fullmatch(value) else json.dumps(value, ensure_ascii=False)


@contextmanager
def in_study_keys(place: str, sections: Sequence[str] = ()) -> Iterator[None]:
    """Within it, findings and errors advise keys, and an error starts with its step or key."""

    def reword(record: logging.LogRecord) -> bool:
        if isinstance(record.msg, Finding):
            record.msg = replace(record.msg, text=as_keys(record.msg.text, sections))
        return True

    LOGGER.filters.insert(0, reword)  # ahead of those that collect findings
    try:
        yield
    except UavhsiError as error:
        error.args = (f"{place}: {as_keys(str(error), sections)}",)
        raise
    finally:
        LOGGER.removeFilter(reword)


@contextmanager
def silenced(kinds: Sequence[str] | None = None) -> Iterator[None]:
    """Within it, findings of these kinds, or else of any, are neither printed nor collected."""

    def is_kept(record: logging.LogRecord) -> bool:
        return kinds is not None and getattr(record.msg, "kind", None) not in kinds

    LOGGER.filters.insert(0, is_kept)
    try:
        yield
    finally:
        LOGGER.removeFilter(is_kept)
