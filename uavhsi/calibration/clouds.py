"""Whether the correction of a cloud shadow can be believed, across the whole width of its strip.

Overlaps measure a shadow only at a strip's sides. It counts as corrected where they agree, and
where like surfaces under it come out as bright as they are in the rest of the strip.
"""

from typing import Any

import numpy as np
from scipy import ndimage

from uavhsi.arrays import Bools, Floats, Ints
from uavhsi.calibration.light_fit import Block
from uavhsi.calibration.like_surfaces import Surfaces
from uavhsi.calibration.tracks import Track
from uavhsi.cube.light import Sky
from uavhsi.cube.strip import Strip

#: The nodes of a strip's light across the track, from edge to edge.
ACROSS = np.linspace(-1, 1, 9)
#: The log error that a corrected shadow may keep.
_TOLERANCE = 0.08
#: A lasting difference between two strips that nothing explains is a shadow from this size on.
_UNEXPLAINED = 0.15
_FEWEST_PIXELS = 30


def contradicted(block: Block, clouded: Bools, residuals: Floats) -> Bools:
    """(fine nodes, across): where overlaps still differ, and the fault lies with this strip."""
    ties = block.ties
    doubtful = np.zeros((block.fine.size, len(ACROSS)), bool)
    if len(residuals) == 0:
        return doubtful
    brief = np.abs(ndimage.median_filter(residuals, 3)) > max(_TOLERANCE, 3 * block.noise)
    lasting = ndimage.median_filter(residuals, 7)
    for side, sign in enumerate((-1, 1)):
        node = block.fine.nearest(ties.strips[side], ties.along[side])
        doubtful[node[brief & clouded[node]]] = True
        darker = (sign * lasting > max(_UNEXPLAINED, 4 * block.noise)) & ~clouded[node]
        for cell in np.flatnonzero(darker):
            doubtful[node[cell], ACROSS * ties.across[side, cell] >= 0] = True
    return doubtful


def judge_shadows(
    strip: Strip, track: Track, cloud: Floats, doubtful: Bools
) -> tuple[Floats, Ints, list[dict[str, Any]]]:
    """The shadows of one strip that are real, the `Sky` at each node, and a row for each shadow.

    `strip` has the log light `cloud` divided out already.
    """
    cloud = cloud.copy()
    sky = np.where(doubtful, Sky.UNCORRECTED_SHADOW, Sky.CLEAR)
    runs, count = ndimage.label(cloud != 0)
    surfaces = Surfaces.of([strip], [track]) if count else None
    for run in range(1, count + 1):
        inside = runs == run
        depth = -cloud[inside].min()
        errors = _errors_across(surfaces, cloud, inside & (cloud < -depth / 2))
        if (errors > 0.6 * depth).all():  # its ground was not dark: the shadow is the neighbour's
            cloud[inside] = 0
            sky[inside] = Sky.CLEAR
            continue
        wrong = ~(np.abs(errors) < max(_TOLERANCE, depth / 4))
        shadow = np.where(wrong, Sky.UNCORRECTED_SHADOW, Sky.CORRECTED_SHADOW)
        shaded = inside & (cloud < -_TOLERANCE / 2)
        sky[shaded] = np.maximum(sky[shaded], shadow)
    return cloud, sky, _rows(strip, track, cloud, sky)


def _errors_across(surfaces: Surfaces | None, cloud: Floats, core: Bools) -> Floats:
    """At each node across: how much brighter a shadow's `core` now is than like ground in sun."""
    errors = np.full(len(ACROSS), np.nan)
    if surfaces is None:
        return errors
    node = np.rint(surfaces.along.clip(0, 1) * (len(cloud) - 1)).astype(int)
    left = surfaces.unexplained(surfaces.brightness[:, None], teaching=cloud[node] == 0)[:, 0]
    for index, across in enumerate(ACROSS):
        near = core[node] & np.isfinite(left) & (np.abs(surfaces.across - across) < 0.4)
        if near.sum() >= _FEWEST_PIXELS:
            errors[index] = np.median(left[near])
    return errors


def _rows(strip: Strip, track: Track, cloud: Floats, sky: Ints) -> list[dict[str, Any]]:
    spacing = track.length / (len(cloud) - 1)
    rows = []
    for (nodes,) in ndimage.find_objects(ndimage.label(sky.any(axis=1))[0]):
        uncorrected = np.mean(sky[nodes] == Sky.UNCORRECTED_SHADOW)
        rows.append(
            {
                "strip": strip.name,
                "from_m": max(nodes.start - 0.5, 0) * spacing,
                "to_m": min((nodes.stop - 0.5) * spacing, track.length),
                "light_lost": float(1 - np.exp(cloud[nodes].min())) or np.nan,
                "status": "uncorrected" if uncorrected else "corrected",
                "share_uncorrected": float(uncorrected),
            }
        )
    return rows
