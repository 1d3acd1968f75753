"""A log of downwelling light, laid along each strip by the times at which it was flown."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.calibration.anchors import Anchor, Basis
from uavhsi.calibration.clock import DAY, TIME_NAMES, clock_text, seconds_in, time_columns
from uavhsi.calibration.like_surfaces import MOST_STRIPS, Surfaces
from uavhsi.calibration.nodes import Nodes
from uavhsi.calibration.ties import Ties
from uavhsi.calibration.tracks import Track, grey_bands
from uavhsi.cube.strip import Strip
from uavhsi.errors import CalibrationError, InputError, listing
from uavhsi.io.tables import cells
from uavhsi.io.tables.band_columns import band_columns
from uavhsi.io.tables.reading import Table, read_table, table_name

#: Seconds. Light is not followed farther than this from a reading.
_LONGEST_GAP = 30.0
#: A log that leaves overlaps this many times more unlike than it found them is not theirs.
_WORSENING = 1.5
_VALUE_NAME = re.compile(r"irradiance|downwelling|radiation|ppfd|(par|ghi|light|lux)($|[uµμw])")


@dataclass(frozen=True, eq=False)
class Irradiance:
    """Only the changes of light are used, so its unit does not matter."""

    name: str
    #: Ascending seconds, on the clock of the strips.
    times: Floats
    #: (readings, channels), and each channel's nanometres if there are several.
    values: Floats
    centres: Floats

    @classmethod
    def read(cls, source: Table, strips: list[Strip], flown: Floats) -> "Irradiance":
        """`flown` holds each strip's start and end."""
        table = read_table(source)
        name = table_name(source)
        columns = time_columns(table, name)
        times = seconds_in(table, columns, name)
        centres, values = _channels(table.drop(columns=columns), name)
        # A failed reading goes whole. After that, so does a channel that is too faint or empty.
        usable = np.isfinite(times) & (np.mean(values > 0, axis=1) > 0.5)
        if usable.sum() < 2:
            raise InputError(f"{name} has fewer than two readings with a time and some light.")
        times, first = np.unique(times[usable], return_index=True)
        values = values[usable][first]
        lit = (values > 0).all(axis=0)
        untimed = [strip.name for strip, own in zip(strips, flown) if not own[1] > own[0]]
        if untimed:
            raise CalibrationError(
                f"{name} needs to know when {listing(untimed, 3)} started and ended. Give "
                "`times=`, a table with the columns cube, start and end."
            )
        if not lit.any():
            raise InputError(f"{name} has no channel that is above zero in every reading.")
        # Either clock may give only the time of day.
        if min(times[0], flown.min()) < DAY:
            times = times + DAY * np.rint((flown.mean() - times.mean()) / DAY)
        log = cls(name, times, values[:, lit], centres[lit])
        for strip, (start, end) in zip(strips, flown):
            if not log.covers(start, end):
                raise CalibrationError(
                    f"{name} ({clock_text(times[0])} to {clock_text(times[-1])}) does not cover "
                    f"{strip.name} ({clock_text(start)} to {clock_text(end)}). Times without a "
                    "zone are read as UTC, so state the zone, or give the strips' `times=` on "
                    "the log's clock."
                )
        return log

    def covers(self, start: float, end: float) -> bool:
        moments = np.linspace(start, end, 50)
        after = np.searchsorted(self.times, moments).clip(1, len(self.times) - 1)
        gaps = np.abs(self.times[[after - 1, after]] - moments).min(axis=0)
        return bool(gaps.max() <= _LONGEST_GAP)

    def along(self, start: float, end: float, nodes: int, wavelengths: Floats) -> Floats:
        """(nodes, bands): log light from start to end, averaged around each node."""
        each = 8
        steps = (np.arange(nodes * each) + 0.5) / each - 0.5
        moments = start + (end - start) * steps / (nodes - 1)
        position = np.interp(moments, self.times, np.arange(len(self.times)))
        before = np.minimum(position.astype(int), len(self.times) - 2)
        share = (position - before)[:, None]
        values = self.values[before] * (1 - share) + self.values[before + 1] * share
        logs = np.log(values.reshape(nodes, each, -1).mean(axis=1))
        return np.array([np.interp(wavelengths, self.centres, row) for row in logs])


def is_irradiance_log(table: pd.DataFrame) -> bool:
    """Whether a table has times, and a column that is named like a measure of light."""
    keys = [cells.key(column) for column in table]
    timed = any(key.startswith(TIME_NAMES) for key in keys)
    return timed and any(map(_VALUE_NAME.match, keys))


def _channels(table: pd.DataFrame, name: str) -> tuple[Floats, Floats]:
    """The ascending wavelengths and (readings, channels) values of spectra, or of one column."""
    at, centres = band_columns(list(table.columns))
    if len(at):
        order = np.argsort(centres)
        columns = list(table.columns[at[order]])
        centres = centres[order]
    else:
        numeric = list(table.select_dtypes("number").columns)
        columns = [each for each in table if _VALUE_NAME.match(cells.key(each))] or numeric
        centres = np.zeros(1)
        if len(columns) != 1:
            raise InputError(
                f"{name} needs one column named irradiance, or a column for each wavelength, "
                f"but has {listing(table.columns)}."
            )
    return centres, np.column_stack([cells.numbers(table, column, name) for column in columns])


@dataclass(frozen=True, eq=False)
class Downwelling:
    """Measured log light at the fine nodes, relative to that of each strip's calibration."""

    name: str
    nodes: Nodes
    #: (nodes,), and how each band departs from that: (nodes, bands).
    brightness: Floats
    colour: Floats
    #: For each strip, the log light that its calibration stands for.
    references: Floats

    @classmethod
    def of(
        cls,
        log: Irradiance,
        strips: list[Strip],
        tracks: list[Track],
        flown: Floats,
        courses: list[Bools],
        ties: Ties,
    ) -> "Downwelling":
        """A rectified strip does not say which way it was flown, so the images decide."""
        nodes = Nodes.fine(tracks)
        wavelengths = strips[0].wavelengths
        spectra = [
            log.along(start, end, count, wavelengths)
            for (start, end), count in zip(flown, nodes.counts)
        ]
        grey = grey_bands(strips[0])
        all_forward = np.ones(len(strips), bool)
        courses = [*courses, all_forward, ~all_forward]
        if not strips[0].grid.placed:  # its rows are still in the order of their recording
            courses = [all_forward]

        def laid(forward: Bools, values: list[Floats]) -> Floats:
            return np.concatenate([v if ahead else v[::-1] for v, ahead in zip(values, forward)])

        levels = [spectrum[:, grey].mean(axis=1) for spectrum in spectra]
        lights = np.column_stack([laid(forward, levels) for forward in courses])
        best = int(np.argmin(_misfits(lights, nodes, strips, tracks, ties)))
        colour = laid(courses[best], spectra) - lights[:, best, None]
        return cls(log.name, nodes, lights[:, best], colour, np.zeros(len(strips)))

    def relative_to(self, basis: Basis, white: Floats | None, grey: Ints) -> "Downwelling":
        """Counted from the light at each strip's panels, or from the `white`'s log spectrum."""
        anchors, sources, _ = basis
        spectra = self.brightness[:, None] + self.colour
        at_anchors = self.nodes.at_anchors(anchors) @ spectra
        firsts = {anchor.strip: index for index, anchor in reversed(list(enumerate(anchors)))}
        references = at_anchors[[firsts[source] for source in sources]]
        if white is not None:
            references[:] = white
        spectra = spectra - references[self.nodes.owner]
        brightness = spectra[:, grey].mean(axis=1)
        return replace(
            self,
            brightness=brightness,
            colour=spectra - brightness[:, None],
            references=references[:, grey].mean(axis=1),
        )

    def removed_from(self, ties: Ties, anchors: list[Anchor]) -> tuple[Ties, list[Anchor]]:
        """What is left for the fit to explain."""
        left = ties._replace(ratio=ties.ratio - self.nodes.between(ties) @ self.brightness)
        if len(ties.ratio):
            before, after = (_within_pairs(ties, each.ratio[:, None])[0] for each in (ties, left))
            if after > _WORSENING * before + 0.01:
                raise CalibrationError(
                    f"{self.name} makes overlapping strips differ more ({after:.0%}) than they "
                    f"did ({before:.0%}). Check that it is on the clock of the strips and that "
                    "its sensor was level, or leave out `irradiance=`."
                )
        measured = self.nodes.at_anchors(anchors) @ self.brightness
        return left, [
            anchor if anchor.along is None else anchor._replace(log_light=anchor.log_light - light)
            for anchor, light in zip(anchors, measured)
        ]


def _within_pairs(ties: Ties, ratios: Floats) -> Floats:
    """For each column, the spread of cells about their overlap's mean, which the view may shift."""
    pair = ties.pairs()[1]
    means = np.column_stack([np.bincount(pair, column) for column in ratios.T])
    return (ratios - means[pair] / np.bincount(pair)[pair, None]).std(axis=0)


def _misfits(
    lights: Floats, nodes: Nodes, strips: list[Strip], tracks: list[Track], ties: Ties
) -> Floats:
    """How badly each column of light fits the overlaps or, without any, the strips' own pixels."""
    if len(ties.ratio):
        return _within_pairs(ties, ties.ratio[:, None] - nodes.between(ties) @ lights)
    surfaces = Surfaces.of(strips[:MOST_STRIPS], tracks[:MOST_STRIPS])
    if surfaces is None:
        return np.zeros(lights.shape[1])
    light = nodes.at(surfaces.strip, surfaces.along) @ lights
    return np.nansum(surfaces.unexplained(surfaces.brightness[:, None] - light) ** 2, axis=0)
