"""One radiometric adjustment for a whole flight: light, cloud and view angle, tied to panels."""

from dataclasses import dataclass, replace

import numpy as np
from affine import Affine

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.calibration import clouds
from uavhsi.calibration.clouds import ACROSS
from uavhsi.calibration.colour import Colours, measure_colours
from uavhsi.calibration.irradiance import Downwelling, Irradiance
from uavhsi.calibration.light_fit import Anchor, Basis, Block, Solution
from uavhsi.calibration.light_quality import held_out, report_light, shows_differences
from uavhsi.calibration.like_surfaces import across_trends, pooled
from uavhsi.calibration.network import blocks_of
from uavhsi.calibration.ties import measure_ties
from uavhsi.calibration.timing import courses_of, flight_order
from uavhsi.calibration.tracks import Overlap, Track, grey_bands
from uavhsi.calibration.view_angle import Estimate, view_slope
from uavhsi.cube.calibration_report import CalibrationReport
from uavhsi.cube.light import Light
from uavhsi.cube.strip import Strip
from uavhsi.errors import CalibrationError, listing
from uavhsi.findings import notice

#: A change of brightness below this share is not made.
_NEGLIGIBLE = 0.005
#: Like surfaces are compared in at most so many strips, spread over the flight.
_MOST_SURVEYED = 12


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
        self, strip: Strip, colours: Colours | None = None, sky: Ints | None = None
    ) -> Strip:
        log_light = (self.smooth + self.cloud)[:, None] + self.view
        log_colour = np.zeros((1, 1, len(strip.bands)))
        if self.measured_colour is not None:
            log_colour = log_colour + self.measured_colour[:, None]
        if colours is not None and self.cloud.any():
            log_colour = log_colour + self.cloud[:, None, None] * colours.cloud
        if colours is not None and colours.view.any():
            log_colour = log_colour + ACROSS[:, None] * colours.view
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


def adjusted(
    strips: list[Strip],
    tracks: list[Track],
    touching: list[Overlap],
    basis: Basis,
    report: CalibrationReport,
    *,
    flown: Floats,
    irradiance: Irradiance | None,
    white_light: Floats | None,
    level: bool,
    view: bool,
    strict: bool,
) -> list[Strip]:
    """Divide out a measured `irradiance` and, if asked, the light and `view` that overlaps show.

    With `strict`, a strip that no chain of overlaps joins to an anchor is refused.
    """
    ties = measure_ties(strips, tracks, [each for each in touching if not each.area.is_empty])
    pairs = ties.pairs()[0]
    anchors = [*basis.anchors, *_loose_anchors(strips, pairs, touching, basis, strict)]
    order = flight_order(strips, flown)
    courses = courses_of(tracks, order)
    levels = basis.levels
    downwelling = None
    if irradiance is not None:
        downwelling = Downwelling.of(irradiance, strips, tracks, flown, courses, ties)
        downwelling = downwelling.relative_to(basis, white_light, grey_bands(strips[0]))
        ties, anchors = downwelling.removed_from(ties, anchors)
        levels = levels - downwelling.references
    block = Block(tracks, ties, anchors)
    clouded = block.find_clouds()
    solution = block.solve(clouded)
    differences = held_out(block, clouded)
    slope = Estimate(0.0, 0.0)
    if view and (clouded.any() or shows_differences(block, differences, solution)):
        light = _effects(block, solution, 0.0, tracks, downwelling)
        like_surfaces = _like_surfaces(strips, light, block.sides) if len(pairs) else None
        slope = view_slope(block, solution, levels, order, courses, like_surfaces)
    else:
        solution = solution.nothing()
    effects = _effects(block, solution, slope.value, tracks, downwelling)

    tied = set(map(tuple, pairs.tolist()))
    colours = measure_colours(
        [each.removed_from(strip) for strip, each in zip(strips, effects)],
        tracks,
        [overlap for overlap in touching if view and overlap[:2] in tied],
        [each.cloud for each in effects],
        block.sides,
        fixed=sorted({anchor.strip for anchor in anchors}),
    )
    if level:
        doubtful = clouds.contradicted(block, clouded, solution.residuals @ [1, slope.value])
    else:
        effects = _effects(block, solution.view_only(), slope.value, tracks, downwelling)
        colours = colours._replace(casts=0 * colours.casts)
        doubtful = np.zeros((block.fine.size, len(ACROSS)), bool)
    results = [
        _corrected(
            strip, index, effects[index], colours, doubtful[block.fine.of(index)], block, report
        )
        for index, strip in enumerate(strips)
    ]
    report_light(strips, results, block, solution, differences, slope, report)
    return results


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
                "that they see or an `irradiance=` log, or give `level=False` if it was the same."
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


def _like_surfaces(strips: list[Strip], light: list[_Effects], sides: Floats) -> Estimate | None:
    """The view's slope by like surfaces, in the strips that run the usual way."""
    usual = np.flatnonzero(np.abs(sides) > 0.7)
    slopes = [
        across_trends(light[i].removed_from(strips[i]), light[i].track)[:, 0] / sides[i]
        for i in usual[:: -(-len(usual) // _MOST_SURVEYED)]
    ]
    found = np.concatenate(slopes)
    return Estimate(*map(float, pooled(found))) if len(found) > 3 else None


def _corrected(
    strip: Strip,
    index: int,
    effects: _Effects,
    colours: Colours,
    doubtful: Bools,
    block: Block,
    report: CalibrationReport,
) -> Strip:
    if colours.casts[index].any():
        strip = strip.scaled(np.exp(-colours.casts[index])[:, None])
    colours = colours._replace(view=colours.view * block.sides[index])
    corrected = effects.removed_from(strip, colours)
    if not effects.cloud.any() and not doubtful.any():
        return corrected
    cloud, sky, rows = clouds.judge_shadows(corrected, effects.track, effects.cloud, doubtful)
    report.clouds.extend(rows)
    return replace(effects, cloud=cloud).removed_from(strip, colours, sky)
