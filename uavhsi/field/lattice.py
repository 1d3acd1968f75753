"""The geometry of a trial: equal plots in ranges and rows between four corners."""

from dataclasses import dataclass

import numpy as np
import shapely

from uavhsi.arrays import Array, Floats, Ints

#: A plot's corners from its centre, in the order of the trial's corners.
_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


@dataclass(frozen=True, eq=False)
class Lattice:
    """Pairs are (across, along): from row to row, and then from range to range.

    A place in the trial is such a pair of metres from the first corner.
    """

    #: (4, 2): the outer corners of the corner plots, in metres east and north.
    corners: Floats
    #: The number of rows and of ranges.
    counts: Ints
    #: A plot's width and length.
    size: Floats
    #: (ranges, 2): how far each range lies from its regular place.
    shifts: Floats | None = None

    @property
    def extent(self) -> Floats:
        return extent_of(self.corners)

    @property
    def pitch(self) -> Floats:
        """From the centre of one plot to that of the next."""
        steps = np.maximum(self.counts - 1, 1)
        return np.where(self.counts > 1, (self.extent - self.size) / steps, self.extent)

    def centres(self, ranges: Ints, rows: Ints) -> Floats:
        """The places of the plots in these ranges and rows, which count from zero."""
        from_middle = np.stack([rows, ranges], axis=-1) - (self.counts - 1) / 2
        regular = self.extent / 2 + from_middle * self.pitch
        return regular if self.shifts is None else regular + self.shifts[ranges]

    def on_ground(self, places: Floats) -> Floats:
        return corner_weights(places / self.extent) @ self.corners

    def polygons(self, ranges: Ints, rows: Ints) -> Array:
        centres = self.centres(ranges, rows)
        middle = self.on_ground(centres)
        # Where the trial's sides are unequal, the alleys stretch and the plots do not.
        sides = np.stack([self.on_ground(centres + step) - middle for step in np.eye(2)], axis=1)
        sides *= self.size[:, None] / np.linalg.norm(sides, axis=2, keepdims=True)
        return shapely.polygons(middle[:, None] + _CORNERS @ sides)


def extent_of(corners: Floats) -> Floats:
    """The trial's width and length, each the mean of two opposite sides."""
    sides = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    return (sides[:2] + sides[2:]) / 2


def corner_weights(shares: Floats) -> Floats:
    """How much each corner counts at places given as shares of the trial's width and length."""
    across = shares[..., 0]
    along = shares[..., 1]
    weights = [(1 - across) * (1 - along), across * (1 - along), across * along]
    return np.stack([*weights, (1 - across) * along], axis=-1)
