"""Evening out brightness: between strips through their overlaps, and across each strip."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import shapely

from uavhsi.arrays import Floats, Ints
from uavhsi.cube.calibration_report import CalibrationReport
from uavhsi.cube.coverage import cover
from uavhsi.cube.pixels import BY_COLUMN, State
from uavhsi.cube.strip import Strip
from uavhsi.errors import CalibrationError, listing, notice
from uavhsi.io.levels import brightness

_SHARED_PIXELS, _FEWEST_SHARED = 3_000, 30
#: How strongly an offset is held to zero, where an overlap has too little contrast to fix it.
_OFFSET_PRIOR = 0.05
_LANES = 256


def levelled(strips: list[Strip], anchors: list[int], report: CalibrationReport) -> list[Strip]:
    """Give each strip the gain and offset, by band, at which all overlaps agree best.

    The `anchors` stay as they are. One least-squares fit keeps errors from piling up along a chain.
    """
    outlines = [shapely.Polygon(zip(*strip.grid.corners())) for strip in strips]
    overlaps, touching = {}, []
    for i, j in combinations(range(len(strips)), 2):
        if outlines[i].distance(outlines[j]) < min(strips[i].grid.pixel_size) / 2:
            touching.append((i, j))
            if (shared := _shared(strips[i], strips[j], outlines[i] & outlines[j])) is not None:
                overlaps[i, j] = shared
    _check_links(strips, anchors, list(overlaps), touching)
    reached = _reached(anchors, list(overlaps))
    free = sorted(reached - set(anchors))
    overlaps = {pair: means for pair, means in overlaps.items() if pair[0] in reached}
    if not free:
        return strips
    gain, offset = (
        np.ones((len(strips), len(strips[0].bands))),
        np.zeros((len(strips), len(strips[0].bands))),
    )
    pairs, means = np.array(list(overlaps)), np.array(list(overlaps.values()))
    for band in range(gain.shape[1]):
        gain[free, band], offset[free, band] = _solved(pairs, means[..., band], free, len(strips))
    for (i, j), (first, second) in overlaps.items():
        after = first * gain[i] + offset[i] - second * gain[j] - offset[j]
        before, after = (float(np.sqrt(np.mean(gap**2))) for gap in (first - second, after))
        report.overlaps.append(
            {
                "strip": strips[i].name,
                "neighbour": strips[j].name,
                "rmse_before": before,
                "rmse_after": after,
            }
        )
    worst = [max(row[key] for row in report.overlaps) for key in ("rmse_before", "rmse_after")]
    notice(
        f"{len(free)} strips are levelled. The largest step between two falls from "
        f"{worst[0]:.2g} to {worst[1]:.2g}."
    )
    return [strip.scaled(g[:, None], o[:, None]) for strip, g, o in zip(strips, gain, offset)]


def _solved(pairs: Ints, means: Floats, free: list[int], count: int) -> tuple[Floats, Floats]:
    """One band's gains and offsets, from the (pairs, 2, thirds) means of the overlaps."""
    # The unknowns are each strip's change of gain, and its offset in units of the band's level.
    level = np.abs(means).mean() + 1e-12
    signed = (means / level * [[1], [-1]]).transpose(0, 2, 1).reshape(-1, 2)
    terms = np.hstack([signed, np.broadcast_to([1, -1], signed.shape)])
    at, normal, pull = (
        np.repeat(np.hstack([pairs, pairs + count]), 3, axis=0),
        np.zeros((2 * count, 2 * count)),
        np.zeros(2 * count),
    )
    np.add.at(normal, (at[:, :, None], at[:, None]), terms[:, :, None] * terms[:, None])
    np.add.at(pull, at, -terms * signed.sum(axis=1, keepdims=True))
    own, prior = np.r_[free, np.add(free, count)], np.repeat([1e-9, _OFFSET_PRIOR**2], len(free))
    change, shift = np.linalg.solve(normal[np.ix_(own, own)] + np.diag(prior), pull[own]).reshape(
        2, -1
    )
    return 1 + change, shift * level


def _shared(first: Strip, second: Strip, overlap: shapely.Geometry) -> Floats | None:
    """Both strips' means over the dark, middle and bright thirds of their overlap: (2, 3, bands).

    Means of thirds, unlike a regression on pixels, do not flatten where strips are misregistered.
    """
    runs = cover(np.array([shapely.buffer(overlap, 0)]), first.grid)[0]
    # Whole rows are far quicker to read than scattered pixels.
    _, rows, cols = runs.take(
        slice(None, None, min(runs.sizes(1)[0] // _SHARED_PIXELS, len(runs.row) // 16) + 1)
    ).pixels()
    rows, cols = (side[:: len(rows) // (2 * _SHARED_PIXELS) + 1] for side in (rows, cols))
    if len(rows) < _FEWEST_SHARED:
        return None
    x, y = (~second.grid.transform @ first.grid.transform) @ (cols + 0.5, rows + 0.5)
    their_rows, their_cols = (
        np.clip(at, 0, size - 1).astype(np.int32) for at, size in zip((y, x), second.grid.shape)
    )
    a, b = (
        first.read(rows, cols, first.every_band),
        second.read(their_rows, their_cols, second.every_band),
    )
    both = np.array([a.values, b.values])[..., (a.state == State.OK) & (b.state == State.OK)]
    if both.shape[2] < _FEWEST_SHARED:
        return None
    both = np.where(np.isfinite(both).all(axis=0), both, 0)
    # Pixels are ranked by the neighbouring bands, so that a band's own noise selects nothing.
    padded = np.pad(both.sum(axis=0), ((1, 1), (0, 0)), "reflect")
    rank = padded[:-2] + padded[2:]
    cuts = np.sort(rank, axis=1)[:, [rank.shape[1] // 3, 2 * rank.shape[1] // 3]].T[..., None]
    # Where ties would empty a third, it takes the tied pixels too.
    thirds = [rank <= cuts[0], (rank >= cuts[0]) & (rank <= cuts[1]), rank >= cuts[1]]
    return np.stack(
        [np.einsum("sbp,bp->sb", both, third.astype("f4")) / third.sum(axis=1) for third in thirds],
        1,
    )


def _reached(anchors: list[int], links: list[tuple[int, int]]) -> set[int]:
    reached = set(anchors)
    while new := {end for link in links if reached & set(link) for end in link} - reached:
        reached |= new
    return reached


def _check_links(
    strips: list[Strip],
    anchors: list[int],
    overlaps: list[tuple[int, int]],
    touching: list[tuple[int, int]],
) -> None:
    def beyond(links: list[tuple[int, int]]) -> list[str]:
        reached = _reached(anchors, links)
        return [strip.name for i, strip in enumerate(strips) if i not in reached]

    # Pieces that abut exactly are tiles of one mosaic, which share its light.
    tiles = [
        (i, j) for i, j in touching if strips[i].footprint[0].any() and strips[j].footprint[0].any()
    ]
    if lost := beyond(tiles):
        raise CalibrationError(
            f"No chain of overlaps leads from {strips[anchors[0]].name} to {listing(lost)}, "
            "so their "
            "light is unknown. Add panels that they see, or give --no-level if it was the same."
        )
    if unlevelled := beyond(overlaps):
        notice(
            f"{listing(unlevelled)} touch their neighbours but share no pixels, and are not "
            "levelled."
        )


def flattened(strip: Strip) -> Strip:
    """Divide out each band's quadratic trend across the track, keeping the centre line as it is."""
    rows, cols, _ = strip.lattice(2**15)
    values, state = strip.read(rows, cols, strip.every_band)
    present = state == State.OK
    if present.sum() < 100:
        return strip
    lane, lanes = BY_COLUMN, strip.grid.width
    if strip.grid.placed and strip.gain.shape[1] == 1:
        lane, lanes = _lanes(strip, rows[present], cols[present]), _LANES
    level = brightness(values.T)
    present &= level <= np.quantile(level[present], 0.98)  # panels, roofs and glints
    across = (lane[0] * cols + lane[1] * rows + lane[2])[present] / (lanes - 1) * 2 - 1
    values = values[:, present].astype(float)
    known = np.isfinite(values)
    means = np.where(known, values, 0).sum(axis=1, keepdims=True) / np.maximum(
        known.sum(axis=1, keepdims=True), 1
    )
    terms = np.polynomial.polynomial.polyfit(across, np.where(known, values, means).T, 2)
    trend = np.polynomial.polynomial.polyval(np.linspace(-1, 1, lanes), terms)
    # A band with next to no signal has no trend to speak of.
    sound = (trend > 0.25 * terms[0][:, None]).all(axis=1, keepdims=True) & (terms[0][:, None] > 0)
    return replace(
        strip.scaled(np.divide(terms[0][:, None], trend, out=np.ones_like(trend), where=sound)),
        lane=lane,
    )


def _lanes(strip: Strip, rows: np.ndarray, cols: np.ndarray) -> tuple[float, float, float]:
    """Lanes parallel to the long axis of a rectified strip's footprint."""
    size = np.multiply(strip.grid.pixel_size, strip.grid.metres_per_unit())
    spread, axes = np.linalg.eigh(np.cov(cols * size[0], rows * size[1]))
    if spread[1] < 1.2**2 * spread[0]:
        raise CalibrationError(
            f"{strip.name} is about as wide as it is long, so its track cannot be told. "
            "Use --cross-track on single strips, not on a mosaic."
        )
    normal = axes[:, 0] * size
    distance = normal[0] * cols + normal[1] * rows
    scale = (_LANES - 1) / np.ptp(distance)
    return float(normal[0] * scale), float(normal[1] * scale), float(-distance.min() * scale)
