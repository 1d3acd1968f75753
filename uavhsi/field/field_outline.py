"""The field that a map shows: its values at a reduced size, its outline, and its tramlines."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes as traced
from scipy import ndimage

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.field.ground import Ground, apply
from uavhsi.field.zonal import map_values
from uavhsi.io.rasters.grid import Window
from uavhsi.io.rasters.raster import Raster
from uavhsi.parallel import in_parallel

#: A larger map is summed into blocks of pixels, so that memory does not follow its size.
_MOST_BLOCKS = 2_000_000
_TILE_SIDE = 1024
#: Gaps of up to so many metres, such as a pair of wheel tracks, belong to the field. Crop that is
#: narrower than that, such as a verge, does not.
_GAP = 5.0
#: Tramlines are sought in so many gap pixels, and are taken as found if those line up so many
#: times better in one direction than in most others.
_GAP_PIXELS = 20_000
_LINED_UP = 2.0


@dataclass(frozen=True, eq=False)
class Overview:
    """A map's first band in square blocks of pixels."""

    totals: Floats
    #: The share of each block that has a value.
    cover: Floats
    #: From columns and rows of blocks to the site's metres.
    transform: Affine

    @property
    def step(self) -> float:
        return float(np.sqrt(abs(self.transform.determinant)))

    def centres(self, which: Bools) -> Floats:
        return apply(self.transform, np.argwhere(which)[:, ::-1] + 0.5)


class Tramlines(NamedTuple):
    #: Degrees clockwise from north.
    angle: float
    #: Points on them, in the site's metres.
    points: Floats


def read_overview(raster: Raster, ground: Ground) -> Overview:
    grid = raster.grid
    block = int(np.ceil(np.sqrt(grid.height * grid.width / _MOST_BLOCKS)))
    side = block * max(1, _TILE_SIDE // block)
    tiles = grid.tiles(side, side)
    sums = np.zeros((2, -(-grid.height // block), -(-grid.width // block)))
    for tile, part in zip(tiles, in_parallel(partial(_summed, raster, block), tiles, "Zones")):
        top = tile.rows.start // block
        left = tile.cols.start // block
        sums[:, top : top + part.shape[1], left : left + part.shape[2]] = part / block**2
    return Overview(sums[0], sums[1], ~ground.to_crs @ grid.transform @ Affine.scale(block))


def _summed(raster: Raster, block: int, tile: Window) -> Floats:
    values = map_values(raster, np.array([0]), *tile.pixels()).reshape(tile.shape)
    known = np.isfinite(values)
    layers = np.array([np.where(known, values, 0), known], float)
    for axis in (1, 2):
        layers = np.add.reduceat(layers, np.arange(0, layers.shape[axis], block), axis)
    return layers


def _field_mask(overview: Overview) -> Bools:
    """The blocks within the field's outer edge."""
    radius = max(_GAP / 2 / overview.step, 1.0)
    margin = 2 * int(radius) + 2
    # The field runs on past the map's edge, so that its corners there stay square.
    mask = np.pad(overview.cover > 0, margin, "edge")
    closed = ndimage.binary_fill_holes(~_grown(~_grown(mask, radius), radius))
    body = ~_grown(~closed, radius)
    # Growing back a little further than it shrank restores the field's own corners.
    return (closed & _grown(body, 2 * radius))[margin:-margin, margin:-margin]


def _grown(mask: Bools, pixels: float) -> Bools:
    return ndimage.distance_transform_edt(~mask) <= pixels if mask.any() else mask


def outline_of(overview: Overview, narrowest: float) -> shapely.Geometry:
    """The field in the site's metres, without bays that are narrower than so many metres.

    A poor patch at the edge has no values, but an implement could not steer round it.
    """
    mask = _field_mask(overview)
    traces = traced(mask.astype(np.uint8), mask, transform=overview.transform)
    parts = [shapely.geometry.shape(trace) for trace, _ in traces]
    parts = shapely.simplify(parts, 1.5 * overview.step)  # the steps of the pixels
    grown = shapely.buffer(parts, narrowest / 2, join_style="mitre")
    closed = shapely.buffer(grown, -narrowest / 2, join_style="mitre")
    return shapely.union_all(closed).simplify(overview.step / 2)


def find_tramlines(overview: Overview, field: Bools) -> Tramlines | None:
    """The thin gaps in the crop, if they run in one direction."""
    usual = np.median(overview.cover[field])
    gaps = field & (overview.cover < 0.75 * usual)
    gaps &= ~ndimage.binary_opening(gaps, iterations=max(1, round(_GAP / 2 / overview.step)))
    points = overview.centres(gaps)
    if len(points) < 2 * np.sqrt(field.sum()):  # less than one pair of tracks
        return None
    random = np.random.default_rng(0)
    points = points[random.permutation(len(points))[:_GAP_PIXELS]]
    # Pixels' centres line up along the raster's own axes, unless they are shaken.
    shaken = points + random.uniform(-0.5, 0.5, points.shape) * overview.step
    width = max(overview.step, np.ptp(points, axis=0).max() / 500)
    angles = np.arange(0, 180, 0.25)
    crowding = np.array([_crowding(shaken, angle, width) for angle in angles])
    if crowding.max() < _LINED_UP * np.median(crowding):
        return None
    finer = angles[crowding.argmax()] + np.linspace(-0.25, 0.25, 51)
    best = max(finer, key=lambda angle: _crowding(shaken, angle, overview.step))
    return Tramlines(round(float(best), 2) % 180, points)


def _crowding(points: Floats, angle: float, width: float) -> float:
    """How many points share a thin lane of this direction with each other."""
    across = points @ [np.cos(np.radians(angle)), -np.sin(np.radians(angle))]
    lanes: Ints = ((across - across.min()) / width * 4).astype(int)
    return float(np.square(ndimage.gaussian_filter1d(np.bincount(lanes).astype(float), 2)).sum())


def longest_side_angle(outline: shapely.Geometry) -> float:
    """Degrees clockwise from north of the longer side of the least rectangle around a field."""
    sides = np.diff(shapely.get_coordinates(shapely.minimum_rotated_rectangle(outline)), axis=0)
    east, north = max(sides, key=lambda side: np.hypot(*side))
    return float(np.degrees(np.arctan2(east, north)) % 180)
