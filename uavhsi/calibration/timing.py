"""When each strip was flown, in what order, and in which direction."""

import re

import numpy as np

from uavhsi.arrays import Bools, Floats
from uavhsi.calibration.tracks import Track
from uavhsi.cube.strip import Strip


def stated_times(strips: list[Strip]) -> Floats:
    """(strips, 2): each one's start and end by its header, in seconds. NaN where it has none."""
    return np.array([strip.raster.times or (np.nan, np.nan) for strip in strips], float)


def flight_order(strips: list[Strip], times: Floats) -> list[int]:
    """The strips as they were flown: by their times, or else as cameras number their files."""

    def numbered(index: int) -> list[str]:
        return [part.zfill(20) for part in re.split(r"(\d+)", strips[index].name.casefold())]

    order = sorted(range(len(strips)), key=numbered)
    if np.isfinite(times[:, 0]).all():
        order.sort(key=lambda index: times[index, 0])
    return order


def courses_of(tracks: list[Track], order: list[int]) -> list[Bools]:
    """Whether each strip was flown along its heading, for either direction of the first one.

    A drone starts each line at the end that is nearer to where it left the last one.
    """
    ends = [track.ends for track in tracks]
    courses = []
    for first_end in ends[order[0]]:
        forward = np.ones(len(tracks), bool)
        position = first_end
        for strip in order:
            distances = np.hypot(*(ends[strip] - position).T)
            forward[strip] = distances[0] <= distances[1]
            position = ends[strip][int(forward[strip])]
        courses.append(forward)
    return courses
