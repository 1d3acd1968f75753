"""Curves along strips, as their values at evenly spaced nodes."""

import numpy as np
from scipy import sparse

from uavhsi.arrays import Floats, Ints
from uavhsi.calibration.anchors import Anchor
from uavhsi.calibration.ties import Ties
from uavhsi.calibration.tracks import Track


class Nodes:
    """Evenly spaced nodes along each strip. All strips' values at them form one vector."""

    def __init__(self, tracks: list[Track], per_swath: int, fewest: int, most: int) -> None:
        swaths = np.array([track.length / track.width for track in tracks])
        self.counts = np.clip(np.rint(per_swath * swaths).astype(int) + 1, fewest, most)
        self.starts = np.cumsum(self.counts) - self.counts
        self.size = int(self.counts.sum())
        self.owner = np.repeat(np.arange(len(tracks)), self.counts)
        within_strip = np.arange(self.size) - self.starts[self.owner]
        self.along = within_strip / (self.counts[self.owner] - 1)

    @classmethod
    def coarse(cls, tracks: list[Track]) -> "Nodes":
        """For smooth light."""
        return cls(tracks, per_swath=1, fewest=2, most=33)

    @classmethod
    def fine(cls, tracks: list[Track]) -> "Nodes":
        """For the edges of shadows."""
        return cls(tracks, per_swath=8, fewest=9, most=257)

    def nearest(self, strips: Ints, along: Floats) -> Ints:
        steps = np.rint(np.clip(along, 0, 1) * (self.counts[strips] - 1))
        return self.starts[strips] + steps.astype(int)

    def of(self, strip: int) -> slice:
        return slice(self.starts[strip], self.starts[strip] + self.counts[strip])

    def at(self, strips: Ints, along: Floats) -> sparse.csr_array:
        """The matrix that interpolates the nodes' values at these places."""
        position = np.clip(along, 0, 1 - 1e-9) * (self.counts[strips] - 1)
        left = self.starts[strips] + position.astype(int)
        weights = np.column_stack([1 - position % 1, position % 1]).ravel()
        columns = np.column_stack([left, left + 1]).ravel()
        starts = np.arange(0, len(weights) + 1, 2)
        return sparse.csr_array((weights, columns, starts), (len(left), self.size))

    def between(self, ties: Ties) -> sparse.csr_array:
        """The matrix that gives each cell's first strip less its second."""
        return self.at(ties.strips[0], ties.along[0]) - self.at(ties.strips[1], ties.along[1])

    def at_anchors(self, anchors: list[Anchor]) -> sparse.csr_array:
        strips = np.array([anchor.strip for anchor in anchors])
        along = np.array([anchor.along or 0.0 for anchor in anchors])
        placed = np.array([[anchor.along is not None] for anchor in anchors], float)
        return self.at(strips, along) * placed + self.means()[strips] * (1 - placed)

    def means(self) -> sparse.csr_array:
        """The matrix that averages each strip's nodes."""
        return sparse.csr_array((1 / self.counts[self.owner], (self.owner, np.arange(self.size))))

    def differences(self, stencil: list[float]) -> tuple[sparse.csr_array, Ints]:
        """The matrix of a finite difference within each strip, and the strip of each row."""
        reach = len(stencil) - 1
        first = np.flatnonzero(self.owner[: self.size - reach] == self.owner[reach:])
        columns = (first[:, None] + np.arange(len(stencil))).ravel()
        starts = np.arange(0, len(columns) + 1, len(stencil))
        matrix = (np.tile(stencil, len(first)), columns, starts)
        return sparse.csr_array(matrix, (len(first), self.size)), self.owner[first]
