"""How well a calibration went."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class CalibrationReport:
    """Rows of plain values, by subject. `table` gives one subject as a data frame."""

    #: For each strip and panel: its pixels, status, and error where it did not help to fit.
    panels: list[dict[str, Any]] = field(default_factory=list)
    #: For each strip with panels, and each band: gain, offset, R² and RMSE of the line.
    bands: list[dict[str, Any]] = field(default_factory=list)
    #: For each pair of strips that were levelled: their difference before and after.
    overlaps: list[dict[str, Any]] = field(default_factory=list)
    #: For each ground control point: its residual in metres.
    control_points: list[dict[str, Any]] = field(default_factory=list)

    def table(self, subject: str) -> "DataFrame":
        from pandas import DataFrame

        return DataFrame(getattr(self, subject))
