"""Values for strips from their differences in overlaps, as a surveyor levels a network."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from uavhsi.arrays import Floats, Ints


def blocks_of(pairs: Ints, count: int) -> Ints:
    """A label for each strip. Strips share one if a chain of (pairs, 2) joins them."""
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return connected_components(links, directed=False)[1]


def from_differences(
    pairs: Ints,
    differences: Floats,
    count: int,
    fixed: list[int],
    weights: Floats | None = None,
    firmness: float = 1e10,
) -> Floats:
    """The (count, columns) values whose second less first, in each pair, fit `differences` best.

    The `fixed` strips are held at zero, with `firmness` times the weight of a pair. A block that
    has none of them gets a mean of zero.
    """
    rows = np.repeat(np.arange(len(pairs)), 2)
    signs = np.tile([-1.0, 1.0], len(pairs))
    design = sparse.csr_array((signs, (rows, pairs.ravel())), (len(pairs), count))
    weighted = design.T if weights is None else design.T * weights
    holding = np.full(count, 1e-10)
    holding[fixed] = firmness
    normal = weighted @ design + sparse.diags_array(holding)
    return splu(normal.tocsc()).solve(weighted @ differences)
