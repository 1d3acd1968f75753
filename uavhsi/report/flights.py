"""Each flight's calibration in plain words, with the tables behind them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavhsi.cube.calibration_report import panel_error
from uavhsi.report import layout
from uavhsi.report.contents import Contents
from uavhsi.report.tables import (
    Column,
    TextTable,
    change,
    count,
    fine_percent,
    hundredths,
    percent,
    plain,
    read_result,
    text_table,
)

#: A flight may have a thousand strips. The rest are in the file.
_MOST_ROWS = 60
_thousandths = "{:.3f}".format

_CAPTIONS = {
    "panels": "Panels, and their errors in reflectance when they are left out of the fit",
    "strips": "Strips, with the changes to their place and brightness",
    "clouds": "Cloud shadows, in metres along their strip",
    "overlaps": "How much neighbouring strips differ in brightness where they overlap",
    "alignment": "How well neighbouring strips, or this flight and an earlier one, match in place",
    "control_points": "Ground control points, and how far each is missed",
}
_COLUMNS: dict[str, Column] = {
    "strip": ("Strip", plain),
    "neighbour": ("Neighbour", plain),
    "panel": ("Panel", plain),
    "row": ("Point", count),
    "reflectance": ("Reflectance", hundredths),
    "pixels": ("Pixels", count),
    "bias": ("Bias", _thousandths),
    "rmse": ("RMSE", _thousandths),
    "shift_east_m": ("Moved east (m)", hundredths),
    "shift_north_m": ("Moved north (m)", hundredths),
    "east_m": ("East (m)", hundredths),
    "north_m": ("North (m)", hundredths),
    "residual_m": ("Missed by (m)", hundredths),
    "correction": ("Mean correction", change),
    "least_correction": ("Least", change),
    "greatest_correction": ("Greatest", change),
    "expected_error": ("Expected error", fine_percent),
    "from_m": ("From (m)", count),
    "to_m": ("To (m)", count),
    "light_lost": ("Light lost", percent),
    "difference_before": ("Before", fine_percent),
    "difference_after": ("After", fine_percent),
    "correlation": ("Correlation", hundredths),
    "apart_before_m": ("Apart before (m)", hundredths),
    "apart_after_m": ("Apart after (m)", hundredths),
    "status": ("Status", plain),
}


@dataclass(frozen=True)
class Calibration:
    name: str
    #: The error in reflectance of panels that the line did not see, or NaN if there are none.
    panel_error: float
    sentences: list[str]
    tables: list[TextTable]


def read_calibration(contents: Contents, name: str) -> Calibration:
    files = {subject: layout.flight(name) / f"{subject}.csv" for subject in _CAPTIONS}
    found = {subject: read_result(contents, file) for subject, file in files.items()}
    flight = contents.flights[name]
    error = panel_error(found["panels"].to_dict("records"))
    bands = flight.wavelengths
    sentences = [
        f"The flight has {_counted(len(flight.strip_names), 'strip')}, with {len(bands)} bands "
        f"from {bands[0]:.0f} to {bands[-1]:.0f} nm.",
        _of_panels(found["panels"], error),
        *_of_light(found["strips"]),
        *_of_clouds(found["clouds"]),
        *_of_places(found["strips"], found["control_points"]),
    ]
    tables = [
        text_table(_CAPTIONS[subject], table, _COLUMNS, files[subject], _MOST_ROWS)
        for subject, table in found.items()
        if len(table)
    ]
    return Calibration(name, error, sentences, tables)


def _counted(number: int, noun: str) -> str:
    return f"one {noun}" if number == 1 else f"{number} {noun}s"


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return table[name].dropna() if name in table else pd.Series(dtype=float)


def _of_panels(panels: pd.DataFrame, error: float) -> str:
    if panels.empty:
        return "There are no panels, so nothing here checks its reflectance."
    start = f"Its reflectance rests on {_counted(panels['panel'].nunique(), 'panel')}"
    if np.isnan(error):
        return f"{start}, which are too few to check one another."
    return f"{start}. A panel that is left out of the fit is missed by {error:.3f} in reflectance."


def _of_light(strips: pd.DataFrame) -> list[str]:
    least = _column(strips, "least_correction").min()
    greatest = _column(strips, "greatest_correction").max()
    sentences = []
    if least < 0 or greatest > 0:
        sentences.append(
            "Changes of light and of the view angle are evened out, which alters the brightness by "
            f"{least:+.0%} to {greatest:+.0%}."
        )
    errors = _column(strips, "expected_error")
    if len(errors):
        sentences.append(
            f"The brightness of the worst strip may still be off by {errors.max():.1%}."
        )
    return sentences


def _of_clouds(clouds: pd.DataFrame) -> list[str]:
    if clouds.empty:
        return []
    shadows = _counted(len(clouds), "cloud shadow")
    uncorrected = (clouds["status"] != "corrected").sum()
    if not uncorrected:
        return [f"The calibration found {shadows}, and made up for the light that was lost."]
    return [
        f"The calibration found {shadows}, of which it could not wholly correct {uncorrected}. "
        "Plots that were seen only there are flagged."
    ]


def _of_places(strips: pd.DataFrame, points: pd.DataFrame) -> list[str]:
    sentences = []
    shifts = np.hypot(_column(strips, "shift_east_m"), _column(strips, "shift_north_m"))
    if shifts.max() > 0:
        sentences.append(f"Strips are moved by up to {shifts.max():.2f} m to bring them into line.")
    misses = _column(points, "residual_m")
    if len(misses):
        sentences.append(f"The control points are missed by at most {misses.max():.2f} m.")
    return sentences
