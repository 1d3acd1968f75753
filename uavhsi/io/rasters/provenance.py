"""What is known of a cube beyond its values. It travels on arrays and in the files we write."""

import json
from dataclasses import asdict, dataclass
from typing import Any

#: The name of the tag, header key or attribute that holds it.
KEY = "uavhsi"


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
            return cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})
        except (ValueError, TypeError, KeyError):
            return None
