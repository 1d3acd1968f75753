"""From counts to reflectance. Every step only changes a strip's gain, offset or place."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from uavhsi.arrays import PathLike
from uavhsi.calibration.known_reflectance import Reflectance, known_reflectance
from uavhsi.calibration.references import Reference, corrected
from uavhsi.calibration.saved import recalibrated
from uavhsi.cube.arrays import Cubes, as_cube, as_flight
from uavhsi.cube.calibration_report import CalibrationReport
from uavhsi.cube.flight import Flight
from uavhsi.errors import CalibrationError

if TYPE_CHECKING:
    from uavhsi.io.tables.reading import Table


def calibrate(
    cube: Cubes,
    *,
    dark: PathLike | None = None,
    white: PathLike | None = None,
    white_reflectance: Reflectance | None = None,
    panels: "Table | None" = None,
    exposure: float | None = None,
    white_exposure: float | None = None,
    sensor_gain: PathLike | None = None,
    cross_track: bool = False,
    level: bool | None = None,
    gcps: "Table | None" = None,
    calibration: PathLike | None = None,
) -> Any:
    """A lazy reflectance cube. A flight from `open_flight` gives a flight.

    Args:
        dark, white: Reference cubes, which are averaged along the track.
        white_reflectance: The white's own: 0.99, ``50%`` or the file of a curve. By default 1.
        panels: Polygons with a ``reflectance`` field, for the empirical line.
        exposure, white_exposure: Integration times in one unit, if the headers lack them.
        sensor_gain: A cube of gains, for radiance = (counts − dark) × gain / exposure.
        cross_track: Remove each strip's trend in brightness across the track.
        level: Match strips through their overlaps. By default, those that see no panel are.
        gcps: Ground control points, which place or shift strips before anything else.
        calibration: A file from `save_calibration`, in place of everything above.
    """
    flight, report = as_flight(cube), CalibrationReport()
    steps = [dark, white, panels, sensor_gain, gcps, cross_track or None, level or None]
    if calibration is not None and any(step is not None for step in steps):
        raise CalibrationError(
            "A saved calibration is complete. Leave out the other calibration options."
        )
    if white is None and (white_reflectance is not None or white_exposure is not None):
        raise CalibrationError(
            "The white's reflectance or exposure is given, but not the white. Add --white."
        )
    if white is not None and sensor_gain is not None:
        raise CalibrationError(
            "A white reference cancels the sensor's gain. Give only one of them."
        )
    if any(time is not None and not 0 < time < np.inf for time in (exposure, white_exposure)):
        raise CalibrationError("An exposure time must be a positive number.")
    strips = list(flight.strips)
    sources = [
        Path(file)
        for file in (panels, gcps, calibration, white_reflectance)
        if isinstance(file, str | os.PathLike)
    ]
    if calibration is not None:
        strips = recalibrated(strips, calibration)
    if gcps is not None:
        from uavhsi.calibration.control_points import placed

        strips = placed(strips, gcps, report)
    if any(
        frames := [
            None if file is None else Reference.read(file) for file in (dark, white, sensor_gain)
        ]
    ):
        sources += [file for frame in frames if frame for file in frame.strip.raster.files]
        known = known_reflectance(
            [1.0 if white_reflectance is None else white_reflectance], strips[0]
        )[0]
        if not (known > 0).all():
            raise CalibrationError("The white's reflectance must be above zero.")
        strips = [
            corrected(strip, frames[0], frames[1], known, frames[2], exposure, white_exposure)
            for strip in strips
        ]
    flight = _even(flight.with_strips(strips), panels, cross_track, level, report)
    flight = replace(flight, report=report, sources=(*flight.sources, *sources))
    return flight if isinstance(cube, Flight) else as_cube(flight)


def _even(
    flight: Flight,
    source: "Table | None",
    cross_track: bool,
    level: bool | None,
    report: CalibrationReport,
) -> Flight:
    if source is None and not cross_track and not level:
        return flight
    from uavhsi.calibration.empirical_line import empirical_line
    from uavhsi.calibration.levelling import flattened, levelled
    from uavhsi.calibration.panels import Panels, sight, zero_level

    panels = None if source is None else Panels.read(source, flight)
    strips = list(flight.strips)
    if cross_track:
        # The trend multiplies the light, not the dark current, which the panels can tell apart.
        floor = (
            0.0
            if panels is None
            else zero_level([sight(strip, panels) for strip in strips], panels)
        )
        strips = [flattened(strip.scaled(1.0, -floor)) for strip in strips]
    if panels is not None:
        strips = empirical_line(strips, panels, level is not False, report)
    elif level:
        flight.grid  # noqa: B018 (refuses strips that cannot form a mosaic)
        strips = levelled(strips, [0], report)
    return replace(
        flight.with_strips(strips), sources=(*flight.sources, *(panels.curves if panels else ()))
    )


def calibration_report(cube: Cubes) -> CalibrationReport:
    """The errors on panels, overlaps and control points, of an unedited result of `calibrate`."""
    if (report := as_flight(cube).report) is None:
        raise CalibrationError("Only an unedited result of calibrate has a report.")
    return report
