"""When each strip was flown, in what order, and in which direction."""

import re

import numpy as np

from uavhsi.arrays import Bools, Floats
from uavhsi.calibration.tracks import Track, usual_heading
from uavhsi.cube.strip import Strip


def stated_times(strips: list[Strip]) -> Floats:
    """(strips, 2): each one's start and end by its header, in seconds. NaN where it has none."""
    return np.array([strip.raster.times or (np.nan, np.nan) for strip in strips], float)


def flight_order(strips: list[Strip], tracks: list[Track], times: Floats) -> list[int]:
    """The strips as they were flown: by their times, their files' numbers, or their places."""
    names = [strip.name.casefold() for strip in strips]
    if np.isfinite(times[:, 0]).all() and len(np.unique(times[:, 0])) == len(strips):
        return np.argsort(times[:, 0]).tolist()
    # A camera's names differ only in their numbers. The order of other names means nothing.
    if len(set(names)) == len(names) and len({re.sub(r"\d+", "0", name) for name in names}) == 1:
        numbers = [[int(number) for number in re.findall(r"\d+", name)] for name in names]
        return sorted(range(len(strips)), key=numbers.__getitem__)
    east, north = usual_heading(tracks)
    across = [track.ends.mean(axis=0) @ (north, -east) for track in tracks]
    return np.argsort(across).tolist()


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
