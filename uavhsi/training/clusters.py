"""How tightly rows cluster, among their spectra or on the ground."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from uavhsi.arrays import Floats, Ints
from uavhsi.estimators.folds import group_codes
from uavhsi.training.identity import FEWEST_IDS

#: Fewer cells than this may be treatments or sites, unless their rows are plainly repeats.
MANY_CELLS = 8
#: Cells are tight when they are typically no wider than this share of the gap around them.
_TIGHT = 0.6
#: Links so many times longer than all shorter ones lie between clusters.
_JUMP = 3.0
#: Among the first few of the shortest links, such a jump also happens by chance.
_FEWEST_LINKS = 6
#: The tree takes a time that grows with the square of the rows: some seconds for so many.
MOST_ROWS = 20_000


class Clue(NamedTuple):
    """Rows that seem to belong together, as a code for each row, and what suggests it."""

    name: str
    codes: Ints
    #: It is ignored where it would leave fewer groups than this.
    fewest: int = FEWEST_IDS


class Tree(NamedTuple):
    """The links of a minimum spanning tree."""

    first: Ints
    second: Ints
    length: Floats


def count_of(codes: Ints) -> int:
    return int(codes.max()) + 1


def is_fine(codes: Ints) -> bool:
    """Whether the cells are many and small, as plots are and treatments are not."""
    return bool(count_of(codes) >= MANY_CELLS and np.bincount(codes).max() <= 2 * count_of(codes))


def linked(first: Ints, second: Ints, rows: int) -> Ints:
    """The groups that links between pairs of rows make."""
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(rows, rows))
    return group_codes(connected_components(links, directed=False)[1], rows)


@dataclass(frozen=True, eq=False)
class Cloud:
    """Rows as points. A partition of them is given as a code for each row."""

    #: (rows, dimensions)
    points: Floats

    @classmethod
    def standardised(cls, points: Floats) -> "Cloud":
        spread = points.std(axis=0)
        return cls(points / np.where(spread > 0, spread, 1))

    @cached_property
    def tree(self) -> Tree:
        """By Prim's method. It holds each row's nearest neighbour, and each cell's gap."""
        points = self.points - self.points.mean(axis=0)
        norms = np.einsum("ij,ij->i", points, points)
        nearest = np.full(len(points), np.inf)
        parent = np.zeros(len(points), int)
        newest = 0
        for _ in range(len(points) - 1):
            own = norms[newest]
            norms[newest] = nearest[newest] = np.inf  # it is in the tree now
            squares = norms + own - 2 * points @ points[newest]
            parent[squares < nearest] = newest
            np.minimum(nearest, squares, out=nearest)
            newest = int(nearest.argmin())
        child = np.arange(1, len(points))
        return Tree(child, parent[1:], self.distances(child, parent[1:]))

    def distances(self, first: Ints, second: Ints) -> Floats:
        return np.linalg.norm(self.points[first] - self.points[second], axis=1)

    def is_tight(self, codes: Ints, share: float = _TIGHT) -> bool:
        """Whether the cells with several rows are narrow beside the gaps between cells."""
        sizes = np.bincount(codes)
        if len(sizes) < 2 or sizes.max() < 2 or len(codes) > MOST_ROWS:
            return False
        centres = np.zeros((len(sizes), self.points.shape[1]))
        np.add.at(centres, codes, self.points / sizes[codes, None])
        widths = np.zeros(len(sizes))
        np.maximum.at(widths, codes, 2 * np.linalg.norm(self.points - centres[codes], axis=1))
        first, second, length = self.tree
        across = codes[first] != codes[second]
        gaps = np.full(len(sizes), np.inf)
        for end in (first, second):
            np.minimum.at(gaps, codes[end[across]], length[across])
        return bool(np.mean((widths < share * gaps)[sizes > 1]) > 0.5)

    def share_beside_own(self, codes: Ints) -> float:
        """Of the rows in cells with several, the share whose nearest neighbour is in their cell."""
        if len(codes) > MOST_ROWS:
            return 0.0
        first, second, length = self.tree
        order = np.argsort(np.r_[length, length], kind="stable")
        shortest = np.unique(np.r_[first, second][order], return_index=True)[1]
        neighbour = np.r_[second, first][order][shortest]
        repeated = np.bincount(codes)[codes] > 1
        return float(np.mean((codes[neighbour] == codes)[repeated]))

    def clusters(self) -> list[Ints]:
        """The tight partitions that a jump in the links' lengths marks, the coarsest first."""
        if len(self.points) > MOST_ROWS:
            return []
        first, second, length = self.tree
        lengths = np.sort(length[length > 0])[_FEWEST_LINKS - 1 :]
        found = []
        for longest in lengths[:-1][lengths[1:] > _JUMP * lengths[:-1]][::-1]:
            short = length <= longest
            found.append(linked(first[short], second[short], len(self.points)))
        return [codes for codes in found if self.is_tight(codes)]
