"""Roughly where a trial's grid lies on the crop, found by trying every move of its corners."""

from dataclasses import replace

import numpy as np

from uavhsi.arrays import Bools, Floats
from uavhsi.field.crop_picture import BARE, CropPicture, Profiles, standard_errors
from uavhsi.field.lattice import Lattice, extent_of

#: How many metres off the corners may be, which is about what a phone's receiver manages.
REACH = 3.0
#: The search moves each end of the grid by these shares of the pitch...
_MOVES = np.linspace(-0.5, 0.5, 21)
#: ...tries plots that fill these shares of it...
_FILLS = np.array([0.4, 0.55, 0.7, 0.8, 0.9])
#: ...and looks at so many lines of plots.
_LINES = 16
#: A move of half a pitch must fit better by this share, as drill rows look much like plots.
_RELUCTANCE = 0.15
#: Plots stand out from their alleys if they do so by this many standard errors. A search through
#: noise finds three or four.
_CLEAR = 5.0
#: The plots of a range share its place, so their evidence counts so many times less.
_SHARED = 1.5
#: For each axis, the corners at the start and the end of the first line, and of the last line.
_LINE_ENDS = ([0, 1, 3, 2], [0, 3, 1, 2])


def search_grid(picture: CropPicture, start: Lattice) -> tuple[Lattice, Bools]:
    """The grid that fits best, and whether alleys show between rows and between ranges.

    Where they do not, the grid stays as it is on that axis.
    """
    picture = picture.without_extremes()
    clear = np.zeros(2, bool)
    found = start
    for axis in np.argsort(-start.pitch).tolist():  # wide alleys first, as they are the surer
        tried = _search_axis(picture, found, axis)
        clear[axis] = _evidence(picture, tried, axis) > _CLEAR
        if clear[axis]:
            found = _slid_by_whole_plots(picture, tried, axis)
    return found, clear


def _evidence(picture: CropPicture, lattice: Lattice, axis: int) -> float:
    """By how many standard errors plots stand out, in line or with each range in its own place."""
    contrast = picture.contrasts(lattice, axis, _MOVES[2:-2] * lattice.pitch[axis])
    # The root keeps a few lush neighbours from drowning what most plots say.
    contrast = np.sign(contrast) * np.sqrt(np.abs(contrast))
    in_line = contrast[..., contrast.shape[-1] // 2]
    if axis == 1:  # along the trial, a range that may slide finds some alley anywhere
        return standard_errors(in_line)
    # A plot has no say in where its own range is tried, or noise would pass for plots.
    others = np.nansum(contrast, axis=1, keepdims=True) - np.nan_to_num(contrast)
    shifted = np.take_along_axis(contrast, others.argmax(axis=-1, keepdims=True), axis=-1)
    return max(standard_errors(in_line), standard_errors(shifted) / _SHARED)


def _search_axis(picture: CropPicture, lattice: Lattice, axis: int) -> Lattice:
    count = lattice.counts[axis]
    lines = lattice.counts[1 - axis]
    pitch = lattice.pitch[axis]
    chosen = np.unique(np.linspace(0, lines - 1, _LINES).round().astype(int))
    profiles = picture.profiles(lattice, axis, chosen)
    moves = _MOVES * pitch
    start = moves[:, None, None]
    end = moves[None, :, None] + lattice.extent[axis]
    best_fit = -np.inf
    best = lattice
    for fill in _FILLS:
        pitches = np.maximum(end - start, pitch / 4) / (count - 1 + fill)
        centres = start + pitches * (np.arange(count) + fill / 2)
        centres = np.broadcast_to(centres, (len(chosen), *centres.shape))
        fits = _explained(profiles, centres, pitches, fill)
        fit, shares = _best_corners(fits, chosen / max(lines - 1, 1))
        if fit > best_fit:
            corners = lattice.corners.copy()
            corners[_LINE_ENDS[axis], axis] += shares * pitch
            size = lattice.size.copy()
            size[axis] = fill * extent_of(corners)[axis] / (count - 1 + fill)
            best_fit = fit
            best = replace(lattice, corners=corners, size=size)
    return best


def _best_corners(fits: Floats, shares: Floats) -> tuple[float, Floats]:
    """The best fit, and its moves of the first line's start and end and of the last line's.

    `fits` is (lines, move of the start, move of the end), and `shares` says how far each line
    lies from the first to the last.
    """
    steps = np.arange(len(_MOVES))
    total = np.zeros((len(steps) ** 2,) * 2)
    for fit, share in zip(fits, shares):
        blends = np.round((1 - share) * steps[:, None] + share * steps).astype(int).ravel()
        total += fit[blends][:, blends]
    squares = (_MOVES[:, None] ** 2 + _MOVES**2).ravel()
    total *= 1 - _RELUCTANCE * (squares[:, None] + squares)
    starts, ends = np.reshape(np.unravel_index(total.argmax(), [len(steps)] * 4), (2, 2))
    return total.max(), _MOVES[[starts[0], ends[0], starts[1], ends[1]]]


def _explained(profiles: Profiles, centres: Floats, pitches: Floats, fill: float) -> Floats:
    """The variance along a line that a level for each plot, and one for all alleys, explains.

    Plots that differ from their neighbours thus help, and one that failed does no harm.
    """
    tiny = 1e-9
    half = fill * pitches / 2
    pitch = pitches[..., 0]
    crop, seen = profiles.between(centres - half, centres + half)
    all_crop, all_seen = profiles.between(centres[..., 0] - pitch / 2, centres[..., -1] + pitch / 2)
    above_mean = crop - (all_crop / (all_seen + tiny))[..., None] * seen
    by_plots = (above_mean**2 / (seen + tiny)).sum(axis=-1)
    alleys_seen = np.maximum(all_seen - seen.sum(axis=-1), 0.01 * pitch)
    alleys_below = above_mean.sum(axis=-1)
    # Alleys count against a grid if they are greener than its plots.
    by_alleys = alleys_below * np.abs(alleys_below) / alleys_seen
    return (by_plots + by_alleys) / (all_seen + tiny)


def _slid_by_whole_plots(picture: CropPicture, lattice: Lattice, axis: int) -> Lattice:
    """A grid that is one row off has a bare row at one end, and crop beyond the other."""
    pitch = lattice.pitch[axis]
    half = lattice.size[axis] / 2
    profiles = picture.profiles(lattice, axis)
    for _ in range(int(REACH / pitch + 0.5)):
        centres = lattice.places().swapaxes(0, axis)[..., axis]
        centres = np.hstack([centres[:, :1] - pitch, centres, centres[:, -1:] + pitch])
        crop, seen = profiles.between(centres - half, centres + half)
        level = crop.sum(axis=0) / np.where(seen.any(axis=0), seen.sum(axis=0), np.nan)
        usual = np.nanmedian(level[1:-1])
        bare = level < BARE * usual
        sown = level > 2 * BARE * usual
        direction = int(bare[1] and sown[-1]) - int(bare[-2] and sown[0])
        lattice = replace(lattice, corners=lattice.corners + direction * pitch * np.eye(2)[axis])
    return lattice
