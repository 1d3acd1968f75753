"""Calibrating a whole flight from panels that only some of its strips see."""

import numpy as np

from uavhsi.calibration.levelling import levelled
from uavhsi.calibration.panels import (
    Panels,
    fit_strip,
    has_contrast,
    judge,
    sight,
    summarise,
    without_failed_bands,
)
from uavhsi.cube.calibration_report import CalibrationReport
from uavhsi.cube.strip import Strip
from uavhsi.errors import CalibrationError, listing, notice


def empirical_line(
    strips: list[Strip], panels: Panels, level: bool, report: CalibrationReport
) -> list[Strip]:
    """A strip with panels gets its own line. The others start from the nearest such strip's."""
    sightings = [sight(strip, panels) for strip in strips]
    used = [sighting.seen & ~panels.check for sighting in sightings]
    anchors = [i for i, seen in enumerate(used) if seen.any()]
    if not anchors:
        saturated = {
            row["panel"] for s in sightings for row in s.rows if row["status"] == "saturated"
        }
        problem = (
            f"saturated: {listing(sorted(saturated))}" if saturated else "check their position"
        )
        raise CalibrationError(f"No panel of {panels.name} can be used in any strip ({problem}).")
    donors = [i for i in anchors if has_contrast(panels.known[used[i]])] or anchors
    if not has_contrast(panels.known[used[donors[0]]]) and not strips[0].offset.any():
        notice("With one panel and no --dark, zero counts are taken as zero reflectance.")
    lines = {i: fit_strip(sightings[i], panels, report) for i in donors}
    centres = np.array([np.mean(strip.grid.corners(), axis=1) for strip in strips])
    fitted = []
    for i, sighting in enumerate(sightings):
        donor = i if i in lines else min(donors, key=lambda d: np.hypot(*(centres[d] - centres[i])))
        gain, offset = lines[donor]
        own, theirs = strips[i].raster.exposure, strips[donor].raster.exposure
        ratio = theirs / own if own and theirs and not strips[i].per_exposure else 1.0
        # The brightest panel may be the only place where the sensor's limit shows.
        strip = sighting.strip.with_rail(sightings[donor].strip.rail).scaled(
            gain * ratio, offset * ratio
        )
        if i in anchors and i != donor:  # its one panel corrects the gain, and it keeps the offset
            strip = strip.scaled(*fit_strip(sight(strip, panels), panels, report))
        fitted.append(strip)
    if len(anchors) < len(strips):
        if level:
            fitted = levelled(fitted, anchors, report)
        else:
            notice(
                f"{len(strips) - len(anchors)} strips see no panel, and take the nearest "
                "line unchanged."
            )
    for strip in fitted:
        judge(sight(strip, panels), panels, report)
    summarise(report)
    return without_failed_bands(fitted)
