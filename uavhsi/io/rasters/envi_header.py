"""The text of an ENVI header: its fields and comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.errors import InputError
from uavhsi.io.text import read_text

MAX_HEADER_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Header:
    path: Path
    #: Lower-case keys; values without their braces. Empty values are left out.
    fields: dict[str, str]
    #: Comments that have the form of a field, in which cameras keep their settings.
    comments: dict[str, str] = field(default_factory=dict)

    def text(self, key: str) -> str:
        return self.fields.get(key, "")

    def items(self, key: str) -> list[str]:
        return [item.strip() for item in self.text(key).split(",") if item.strip()]

    def numbers(self, key: str) -> Floats | None:
        try:
            numbers = [float(item) for item in re.findall(r"[^\s,\[\]]+", self.text(key))]
        except ValueError as error:
            raise self.fault(f"'{key}' holds something other than numbers ({error})") from None
        return np.array(numbers) if numbers else None

    def number(self, key: str) -> float | None:
        numbers = self.numbers(key)
        return None if numbers is None else float(numbers[0])

    def integer(self, key: str, default: int | None = None, minimum: int = 0) -> int:
        value = self.number(key)
        if value is None and default is not None:
            return default
        if value is None:
            raise self.fault(f"it has no '{key}'")
        if not (minimum <= value < 2**40 and value.is_integer()):
            raise self.fault(f"'{key} = {self.text(key)[:40]}' is not a usable whole number")
        return int(value)

    def per_band(self, key: str, count: int) -> Floats | None:
        values = self.numbers(key)
        if values is None:
            return None
        if len(values) not in (1, count) or not np.isfinite(values).all():
            raise self.fault(f"'{key}' has {len(values)} values; it needs {count} finite ones")
        return np.broadcast_to(values, count)

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}. Correct the header, or export the cube again.")


def plain_key(key: str) -> str:
    return " ".join(key.lower().replace("_", " ").split())


def is_envi_header(path: Path) -> bool:
    """ESRI and others name their own headers ``.hdr`` too."""
    return read_text(path, MAX_HEADER_BYTES).lstrip().upper().startswith("ENVI")


def read_header(path: Path) -> Header:
    if not is_envi_header(path):
        raise InputError(f"{path} is not an ENVI header, which starts with 'ENVI'.")
    header = Header(path, {})
    lines = []
    for line in read_text(path, MAX_HEADER_BYTES).split("\n"):
        if not line.lstrip().startswith(";"):
            lines.append(line)
        elif "=" in line:
            key, _, value = line.lstrip("; \t").partition("=")
            header.comments[plain_key(key)] = value.strip()
    remaining = iter(lines)
    for line in remaining:
        key, _, value = line.partition("=")
        value = value.strip()
        if value.startswith("{"):
            value = _within_braces(header, key.strip(), value, remaining)
        if value:
            header.fields[plain_key(key)] = value
    return header


def _within_braces(header: Header, key: str, first: str, remaining: Iterator[str]) -> str:
    parts = [first]
    while "}" not in parts[-1]:
        more = next(remaining, None)
        if more is None:
            raise header.fault(f"the brace after '{key[:40]}' is never closed")
        parts.append(more)
    return "\n".join(parts)[1:].rpartition("}")[0].strip()
