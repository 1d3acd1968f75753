"""What is known of a cube beyond its values. It travels on arrays and in the files we write."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

#: The name of the tag, header key or attribute that holds it.
KEY = "uavhsi"
#: A flight's fingerprint lists those of its strips, up to this many.
_LISTED_STRIPS = 8


def fingerprint_of(content: bytes) -> str:
    """A short text. It starts with a letter, so that no spreadsheet takes it for a number."""
    return "f" + hashlib.sha256(content).hexdigest()[:7]


def joined_fingerprint(fingerprints: Iterable[str]) -> str:
    """The lowest ones are kept, so that two sets of strips that share many list a common one."""
    strips = {strip for fingerprint in fingerprints for strip in fingerprint.split("-")}
    return "-".join(sorted(strips)[:_LISTED_STRIPS])


def same_flight(first: str, second: str) -> bool:
    """Whether two fingerprints have a strip in common. An empty one matches nothing."""
    return bool(set(first.split("-")) & set(second.split("-")) - {""})


@dataclass(frozen=True)
class Capture:
    """How one strip was recorded. See `Raster` for the meaning of the fields."""

    name: str
    exposure: float | None = None
    #: ISO 8601.
    started: str | None = None
    ended: str | None = None
    #: These two are given only while the values are still the sensor's counts.
    ceiling: float | None = None
    sensor_dtype: str | None = None
    sensor_width: int | None = None


@dataclass(frozen=True)
class Provenance:
    fingerprint: str
    sensor: str
    strips: tuple[Capture, ...]
    #: The steps of calibration that the values have been through.
    applied: tuple[str, ...] = ()
    #: The files of the cube itself, and the references and panels that calibrated it.
    files: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    #: The sensor's column behind each column. An array has a coordinate for this instead.
    sensor_columns: tuple[int, ...] | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: object) -> "Provenance | None":
        """None if there is no such text, or another program has cut it short."""
        try:
            fields: dict[str, Any] = json.loads(str(text))
            fields["strips"] = [Capture(**strip) for strip in fields["strips"]]
            lists = {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
            fields.update(lists)
            return cls(**fields)
        except (ValueError, TypeError, KeyError):
            return None
