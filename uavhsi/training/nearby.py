"""Which rows lie so near one another on the ground that they are repeats."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from uavhsi.arrays import Floats, Ints
from uavhsi.errors import InputError
from uavhsi.estimators.folds import group_codes
from uavhsi.io.tables import cells
from uavhsi.io.tables.places import coordinate_columns
from uavhsi.io.tables.spectra_tables import Spectra
from uavhsi.training.clusters import Cloud, Clue, count_of, is_fine, linked
from uavhsi.training.identity import FEWEST_IDS, codes_of

#: A chain of touching windows is cut into blocks that are so many windows wide.
_BLOCK_WINDOWS = 5
_METRES_PER_DEGREE = 111_320


def place_clues(spectra: Spectra) -> Iterator[Clue]:
    """Rows at one place, in plain clusters, or with windows that touch."""
    pairs = coordinate_columns(spectra.fields)
    if not pairs:
        return
    yield Clue("their coordinates", codes_of(spectra, list(pairs[0])))
    try:
        xy = np.column_stack([spectra.numbers(name) for name in pairs[0]])
    except InputError:  # such as degrees, minutes and seconds
        return
    placed = np.flatnonzero(np.isfinite(xy).all(axis=1))
    if len(placed) < FEWEST_IDS:
        return
    metres = _in_metres(xy[placed], cells.key(pairs[0][0]))

    def clue(codes: Ints) -> Clue:
        every = np.full(len(xy), np.nan)
        every[placed] = codes
        return Clue("their places", group_codes(every, len(xy)))

    side = _window_side(spectra)
    if side:
        yield clue(_touching(metres, side))
    yield from map(clue, filter(is_fine, Cloud(metres).clusters()))


def _touching(metres: Floats, side: float) -> Ints:
    """Where windows chain across much of the table, as on a transect, the chain is cut up."""
    pairs = KDTree(metres).query_pairs(side, p=np.inf, output_type="ndarray")
    codes = linked(pairs[:, 0], pairs[:, 1], len(metres))
    if count_of(codes) >= FEWEST_IDS:
        return codes
    blocks = np.floor((metres - metres.min(axis=0)) / (_BLOCK_WINDOWS * side))
    return group_codes(np.unique(blocks, axis=0, return_inverse=True)[1], len(metres))


def _in_metres(xy: Floats, x_name: str) -> Floats:
    on_globe = (np.abs(xy) <= [180, 90]).all()
    if on_globe and ("lon" in x_name or np.ptp(xy, axis=0).max() < 1):
        return xy * _METRES_PER_DEGREE * [np.cos(np.radians(xy[:, 1].mean())), 1]
    return xy


def _window_side(spectra: Spectra) -> float:
    """In metres, if `extract` took windows around points. Only polygons state a buffer."""
    fields = spectra.fields
    if "area" not in fields or "pixels" not in fields or fields["area"].dtype.kind not in "if":
        return 0.0
    if "buffer" in fields and fields["buffer"].notna().any():
        return 0.0
    return float(np.sqrt(np.nan_to_num(fields["area"].median())))
