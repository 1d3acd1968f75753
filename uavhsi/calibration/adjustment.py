"""One radiometric adjustment for a whole flight: light, cloud and view angle, tied to panels."""

from dataclasses import dataclass, replace

import numpy as np
from affine import Affine

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.calibration import clouds
from uavhsi.calibration.anchors import Anchor, Basis
from uavhsi.calibration.black_levels import on_one_black
from uavhsi.calibration.clouds import ACROSS
from uavhsi.calibration.colour import Colour, measure_colours
from uavhsi.calibration.irradiance import Downwelling, Irradiance
from uavhsi.calibration.light_fit import Block, Solution
from uavhsi.calibration.light_quality import held_out, report_light, shows_differences
from uavhsi.calibration.like_surfaces import MOST_STRIPS
from uavhsi.calibration.network import blocks_of
from uavhsi.calibration.ties import measure_ties
from uavhsi.calibration.timing import courses_of, flight_order
from uavhsi.calibration.tracks import Overlap, Track, grey_bands
from uavhsi.calibration.view_angle import Estimate, slope_of_like_surfaces, view_slope
from uavhsi.cube.calibration_report import CalibrationReport
from uavhsi.cube.light import Light
from uavhsi.cube.strip import Strip
from uavhsi.errors import CalibrationError, listing
from uavhsi.findings import notice

#: A change of brightness below this share is not made.
_NEGLIGIBLE = 0.005


@dataclass(frozen=True, eq=False)
class _Effects:
    """What the adjustment divides out of one strip, as logs at its nodes."""

    track: Track
    #: (along,)
    smooth: Floats
    cloud: Floats
    #: (across,)
    view: Floats
    #: (along, bands): how a measured irradiance departs from `smooth` in each band.
    measured_colour: Floats | None

    def removed_from(
        self, strip: Strip, colour: Colour | None = None, sky: Ints | None = None
    ) -> Strip:
        log_light = (self.smooth + self.cloud)[:, None] + self.view
        log_colour = np.zeros((1, 1, len(strip.bands)))
        if self.measured_colour is not None:
            log_colour = log_colour + self.measured_colour[:, None]
        if colour is not None and colour.cast.any():
            strip = strip.scaled(np.exp(-colour.cast)[:, None])
        if colour is not None and self.cloud.any():
            log_colour = log_colour + self.cloud[:, None, None] * colour.cloud
        if colour is not None and colour.view.any():
            log_colour = log_colour + ACROSS[:, None] * colour.view
        if sky is None:
            sky = np.zeros(log_light.shape, np.uint8)
        # A gain alone costs nothing when the flight is read.
        even = np.ptp(log_light) < 2 * _NEGLIGIBLE and np.abs(log_colour).max() < _NEGLIGIBLE
        if even and not sky.any():
            level = log_light.mean()
            return strip if abs(level) < _NEGLIGIBLE else strip.scaled(np.exp(-level))
        to_nodes = (
            Affine.scale(len(self.smooth) - 1, (len(ACROSS) - 1) / 2)
            @ Affine.translation(0, 1)
            @ self.track.to_track
            @ Affine.translation(0.5, 0.5)
        )
        light = Light.of(tuple(to_nodes[:6]), np.exp(-log_light), np.exp(-log_colour), sky)
        return replace(strip, light=light)


@dataclass(frozen=True, kw_only=True, eq=False)
class Adjustment:
    """A flight, and what is known of its light."""

    tracks: list[Track]
    #: The pairs of strips that overlap or touch.
    touching: list[Overlap]
    basis: Basis
    #: (strips, 2): each one's start and end in seconds, where they are known.
    flown: Floats
    irradiance: Irradiance | None
    #: The log irradiance in each band while the white was recorded, if the strips rest on that.
    white_light: Floats | None
    #: Whether to remove the light, and the view effect, that the overlaps show.
    level: bool
    view: bool
    #: Whether to refuse a strip that no chain of overlaps joins to an anchor.
    strict: bool

    def applied_to(self, given: list[Strip], report: CalibrationReport) -> list[Strip]:
        overlaps = [each for each in self.touching if not each.area.is_empty]
        strips = given
        if self.level:
            fixed = [anchor.strip for anchor in self.basis.anchors]
            strips = on_one_black(strips, self.tracks, overlaps, fixed)
        block, measured = self._block(strips, overlaps)
        clouded = block.find_clouds()
        solution = block.solve(clouded)
        differences = held_out(block, clouded)
        supported = self.view and (clouded.any() or shows_differences(block, differences, solution))
        if not supported:
            solution = solution.nothing()

        effects = _effects(block, solution, 0.0, self.tracks, measured)
        colours = self._colours(strips, effects, overlaps, block)
        slope = Estimate(0.0, 0.0)
        if supported and overlaps:
            slope = self._slope(strips, effects, colours, block, solution, measured)
        doubtful = clouds.contradicted(block, clouded, solution.residuals @ [1, slope.value])
        if not self.level:
            solution = solution.view_only()
            colours = [own._replace(cast=0 * own.cast) for own in colours]
            doubtful[:] = False
        effects = _effects(block, solution, slope.value, self.tracks, measured)
        results = [
            _corrected(strip, effects[i], colours[i], doubtful[block.fine.of(i)], report)
            for i, strip in enumerate(strips)
        ]
        report_light(given, results, block, solution, differences, slope, report)
        return results

    def _block(
        self, strips: list[Strip], overlaps: list[Overlap]
    ) -> tuple[Block, Downwelling | None]:
        """The problem that is left once any measured light is taken out, and that light."""
        ties = measure_ties(strips, self.tracks, overlaps)
        loose = _loose_anchors(strips, ties.pairs()[0], self.touching, self.basis, self.strict)
        anchors = [*self.basis.anchors, *loose]
        if self.irradiance is None:
            return Block(self.tracks, ties, anchors), None
        courses = courses_of(self.tracks, flight_order(strips, self.tracks, self.flown))
        measured = Downwelling.of(self.irradiance, strips, self.tracks, self.flown, courses, ties)
        measured = measured.relative_to(self.basis, self.white_light, grey_bands(strips[0]))
        return Block(self.tracks, *measured.removed_from(ties, anchors)), measured

    def _colours(
        self, strips: list[Strip], effects: list[_Effects], overlaps: list[Overlap], block: Block
    ) -> list[Colour]:
        if self.irradiance is not None:
            strips = [own.removed_from(strip) for strip, own in zip(strips, effects)]
        return measure_colours(
            strips,
            self.tracks,
            overlaps if self.view else [],
            [own.cloud for own in effects],
            block.sides,
            fixed=[anchor.strip for anchor in block.anchors],
        )

    def _slope(
        self,
        strips: list[Strip],
        effects: list[_Effects],
        colours: list[Colour],
        block: Block,
        solution: Solution,
        measured: Downwelling | None,
    ) -> Estimate:
        surveyed = np.unique(np.linspace(0, len(strips) - 1, MOST_STRIPS).round().astype(int))
        like_surfaces = slope_of_like_surfaces(
            [effects[i].removed_from(strips[i], colours[i]) for i in surveyed],
            [self.tracks[i] for i in surveyed],
            surveyed,
            block,
            solution,
        )
        levels = self.basis.levels - (0 if measured is None else measured.references)
        order = flight_order(strips, self.tracks, self.flown)
        courses = courses_of(self.tracks, order)
        slope = view_slope(block, solution, levels, order, courses, like_surfaces)
        with_panels = {anchor.strip for anchor in self.basis.anchors}
        if slope.forced and len(with_panels) > 1:
            raise CalibrationError(
                f"The panels in {listing(strips[i].name for i in sorted(with_panels))} disagree "
                "about the light by more than the overlaps between them allow. One set was "
                "probably shaded or dirty. Look at each, and leave that one out of `panels=`."
            )
        return slope


def _loose_anchors(
    strips: list[Strip], pairs: Ints, touching: list[Overlap], basis: Basis, strict: bool
) -> list[Anchor]:
    """An anchor for each block of strips that has none, whose first strip then stays as it is."""
    anchored = [anchor.strip for anchor in basis.anchors]

    def beyond(blocks: Ints) -> Ints:
        return np.flatnonzero(~np.isin(blocks, blocks[anchored]))

    blocks = blocks_of(pairs, len(strips))
    loose = beyond(blocks)
    if len(loose) and strict:
        # Pieces that abut exactly are tiles of one mosaic, which share its light.
        abutting = np.reshape([overlap[:2] for overlap in touching], (-1, 2)).astype(int)
        lost = beyond(blocks_of(abutting, len(strips)))
        if len(lost):
            raise CalibrationError(
                f"No chain of overlaps leads from {strips[anchored[0]].name} to "
                f"{listing(strips[i].name for i in lost)}, so their light is unknown. Add panels "
                "that they see, give a log of the light as `irradiance=`, or give `level=False` "
                "if it was the same."
            )
        notice(
            "strips_unlevelled",
            f"{listing(strips[i].name for i in loose)} touch their neighbours but share no pixels "
            "with them, and are taken to have the same light.",
            subject=strips[loose[0]].name,
            strips=len(loose),
        )
    firsts = np.unique(blocks[loose], return_index=True)[1]
    return [Anchor(int(strip)) for strip in loose[firsts]]


def _effects(
    block: Block,
    solution: Solution,
    slope: float,
    tracks: list[Track],
    downwelling: Downwelling | None,
) -> list[_Effects]:
    terms = [1, slope]
    smooth = block.coarse.at(block.fine.owner, block.fine.along) @ solution.smooth @ terms
    cloud = solution.cloud @ terms
    if downwelling is not None:
        smooth = smooth + downwelling.brightness
    bend = (solution.curvature @ terms) * ACROSS**2
    effects = []
    for index, track in enumerate(tracks):
        nodes = block.fine.of(index)
        view = slope * block.sides[index] * ACROSS + bend
        colour = None if downwelling is None else downwelling.colour[nodes]
        effects.append(_Effects(track, smooth[nodes], cloud[nodes], view, colour))
    return effects


def _corrected(
    strip: Strip, effects: _Effects, colour: Colour, doubtful: Bools, report: CalibrationReport
) -> Strip:
    corrected = effects.removed_from(strip, colour)
    if not effects.cloud.any() and not doubtful.any():
        return corrected
    cloud, sky, rows = clouds.judge_shadows(corrected, effects.track, effects.cloud, doubtful)
    report.clouds.extend(rows)
    return replace(effects, cloud=cloud).removed_from(strip, colour, sky)
