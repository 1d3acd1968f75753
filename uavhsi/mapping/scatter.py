"""How much noisier a flight's single pixels are than the means that a model was trained on."""

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.cube.flight import Flight
from uavhsi.engine.applicability import Judge, Scatter
from uavhsi.engine.plan import Program, side_by_side
from uavhsi.io.rasters.grid import Window, spread_out

_PATCHES, _FEWEST_PATCHES, _ENOUGH_WINDOWS = 96, 12, 400
_WINDOWS_ACROSS = 6


def pixel_scatter(
    flight: Flight, trait: Program, judge: Judge, mask: Program | None, pixels: int
) -> Scatter:
    """Measured within small windows whose mean looks like the training samples.

    Medians over the windows keep the edges of plots from counting as noise.
    """
    side, grid = 3 if 1 < pixels <= 9 else 5, flight.grid
    down, across = (min(size // side, _WINDOWS_ACROSS) for size in grid.shape)
    if pixels == 1 or not down or not across:
        return Scatter()
    program, found = side_by_side([trait, judge.placing]), list[Floats]()
    for i, j in spread_out(grid.height // (down * side), grid.width // (across * side), _PATCHES):
        top, left = i * down * side, j * across * side
        patch = Window(slice(top, top + down * side), slice(left, left + across * side))
        values = flight.read(*patch.pixels(), program, mask).values.astype(float)
        windows = (
            values.reshape(-1, down, side, across, side)
            .swapaxes(2, 3)
            .reshape(len(values), down * across, -1)
        )
        windows = windows[:, np.isfinite(windows).all(axis=(0, 2))]
        windows = windows[:, judge.nearest(windows[1:].mean(axis=2))[0] <= 1.5 * judge.limits.limit]
        if windows.size:
            variances = windows.var(axis=2, ddof=1)
            found.append(np.array([variances[1:].sum(axis=0), variances[0]]))
        if (
            len(found) >= _FEWEST_PATCHES
            and sum(part.shape[1] for part in found) >= _ENOUGH_WINDOWS
        ):
            break
    return (
        Scatter(*map(float, np.sqrt(np.median(np.hstack(found), axis=1)))) if found else Scatter()
    )
