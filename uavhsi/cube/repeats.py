"""Telling the strips of one flight from two flights over the same ground."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from uavhsi.arrays import Bools, Floats
from uavhsi.cube.strip import Strip
from uavhsi.errors import InputError
from uavhsi.io.tables.dates import as_day, month_in

#: Neighbouring lines share at most about 80% of their ground. A line flown again shares more.
_SAME_GROUND = 0.88
#: Less is needed where the names, folders or headers already suggest two flights.
_MUCH_GROUND = 0.6
#: A strip this many times smaller than another is a close-up, such as a pass over the panels.
_CLOSE_UP = 3
#: A pilot may fly a line again, but no larger share of the strips then has a twin.
_FLOWN_AGAIN = 2 / 3
#: One outing, with its changes of battery, takes no longer than this.
_OUTING_SECONDS = 10 * 3600


def ground_points(strip: Strip) -> tuple[Floats, Floats]:
    """The x and y of evenly spread places at which the strip has data."""
    present, step = strip.footprint
    rows, cols = np.nonzero(present)
    return strip.grid.transform @ (cols * step + step // 2 + 0.5, rows * step + step // 2 + 0.5)


def _covers(strip: Strip, x: Floats, y: Floats) -> Bools:
    present, step = strip.footprint
    cols, rows = ~strip.grid.transform @ (x, y)
    i = np.clip(rows // step, 0, present.shape[0] - 1).astype(int)
    j = np.clip(cols // step, 0, present.shape[1] - 1).astype(int)
    return strip.grid.holds(rows, cols) & present[i, j]


def _share_under(strips: Sequence[Strip], others: Sequence[Strip]) -> float:
    x, y = np.concatenate([ground_points(strip) for strip in strips], axis=1)
    covered = np.any([_covers(other, x, y) for other in others], axis=0)
    return float(covered.mean()) if len(x) else 0.0


def shared_ground(first: Sequence[Strip], second: Sequence[Strip]) -> float:
    """The share of one set of strips that lies under the other, whichever is larger."""
    return max(_share_under(first, second), _share_under(second, first))


def _twins(strips: Sequence[Strip]) -> Iterator[tuple[Strip, Strip]]:
    """Each strip that another one nearly covers, with that one."""
    corners = np.array([strip.grid.corners() for strip in strips])
    lows = corners.min(axis=2)
    highs = corners.max(axis=2)
    areas = (highs - lows).prod(axis=1)
    for own, strip in enumerate(strips):
        # The bounds settle nearly every pair, with nothing read.
        sides = np.minimum(highs, highs[own]) - np.maximum(lows, lows[own])
        common = sides.clip(0).prod(axis=1)
        smaller = np.minimum(areas, areas[own])
        alike = np.maximum(areas, areas[own]) <= _CLOSE_UP * smaller
        for other in np.flatnonzero(alike & (common >= _SAME_GROUND * smaller)).tolist():
            if other != own and shared_ground([strip], [strips[other]]) >= _SAME_GROUND:
                yield strip, strips[other]
                break


def _by_outing(strips: Sequence[Strip]) -> list[list[Strip]] | None:
    """The strips in groups of one outing each, or None if some do not state their time."""
    times = [strip.raster.times[0] for strip in strips if strip.raster.times]
    if len(times) < len(strips):
        return None
    groups: list[list[Strip]] = []
    first = None
    for time, strip in sorted(zip(times, strips), key=lambda pair: pair[0]):
        if first is None or time - first > _OUTING_SECONDS:
            groups.append([])
            first = time
        groups[-1].append(strip)
    return groups


def _folder(strip: Strip) -> Path:
    return strip.raster.files[-1].parent if strip.raster.files else Path()


def _named_date(strip: Strip) -> Hashable:
    """The day, or else the month, in the name of its file or its folder. None if there is none."""
    names = (strip.name, _folder(strip).name)
    return next(filter(None, [*map(as_day, names), *map(month_in, names)]), None)


def _grouped(strips: Sequence[Strip], key: Callable[[Strip], Hashable]) -> list[list[Strip]]:
    """Strips whose key is None are in no group."""
    groups: dict[Hashable, list[Strip]] = {}
    for strip in strips:
        groups.setdefault(key(strip), []).append(strip)
    groups.pop(None, None)
    return list(groups.values())


def _carries_on(first: Sequence[Strip], second: Sequence[Strip]) -> bool:
    """Whether the second set's lines all lie beyond the first's, as after a change of battery."""
    own = np.mean([strip.grid.corners() for strip in first], axis=2)
    others = np.mean([strip.grid.corners() for strip in second], axis=2)
    across = np.linalg.eigh(np.cov(own.T)).eigenvectors[:, -1]
    own = own @ across
    others = others @ across
    return bool(others.min() > own.max() or others.max() < own.min())


def _suspects(strips: Sequence[Strip]) -> Iterator[tuple[list[Strip], list[Strip]]]:
    """Pairs of sets of strips that may be of two flights, by their times, names or folders."""
    outings = _by_outing(strips)
    if outings is not None:
        yield from combinations(outings, 2)
        return
    yield from combinations(_grouped(strips, _named_date), 2)
    # Some cameras give every strip a folder of its own.
    folders = [group for group in _grouped(strips, _folder) if len(group) > 1]
    yield from (pair for pair in combinations(folders, 2) if not _carries_on(*pair))


def _two_flights(strips: Sequence[Strip]) -> tuple[Strip, Strip] | None:
    """A strip of each of two flights that cover the same ground."""
    for first, second in _suspects(strips):
        if shared_ground(first, second) >= _MUCH_GROUND:
            return first[0], second[0]
    twins = list(_twins(strips))
    return twins[0] if len(twins) > _FLOWN_AGAIN * len(strips) else None


def require_one_flight(strips: Sequence[Strip]) -> None:
    """In a mosaic of two flights, one would hide the other, or their dates would be mixed."""
    in_one_frame = all(own.grid.placed and own.grid.crs == strips[0].grid.crs for own in strips)
    if len(strips) < 2 or not in_one_frame:
        return
    pair = _two_flights(strips)
    if pair is not None:
        first, second = (Path(_folder(strip).name, strip.name) for strip in pair)
        raise InputError(
            f"{first} and {second} seem to be of two flights over the same ground, which one "
            "mosaic would mix. Give one flight at a time. If they are one flight, blend them "
            "with `feather=True`."
        )
