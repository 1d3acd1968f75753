"""One colour scale for the maps of a trait, so that growth between dates shows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio

from uavhsi.arrays import Floats, PathLike
from uavhsi.errors import InputError
from uavhsi.io.outputs import check_output
from uavhsi.io.rasters.formats import expand
from uavhsi.io.rasters.qgis_style import colour_range, is_our_style, write_style

_SAMPLED_PIXELS = 100_000


def common_scale(maps: Sequence[PathLike], *, overwrite: bool = False) -> tuple[float, float]:
    """Give the QGIS styles of several maps one colour scale.

    Parameters
    ----------
    maps : list of paths
        Maps of one trait, such as those of several dates.
    overwrite : bool
        Also replace styles that were saved from QGIS.

    Returns
    -------
    tuple of float
        The values at the two ends of the scale, which `plot_map` takes as its `limits`.

    Examples
    --------
    >>> low, high = uavhsi.common_scale(["sample_cubes/truth.tif"])
    >>> 20 < low < high < 65
    True
    """
    paths = expand(maps)
    styles = [path.with_suffix(".qml") for path in paths]
    for style in styles:
        check_output(style, overwrite or is_our_style(style), paths)
    limits = colour_limits(paths)
    for style in styles:
        write_style(style, limits)
    return limits


def colour_limits(maps: Sequence[PathLike]) -> tuple[float, float]:
    """The range that holds each map's own, so that a date with few values still shows."""
    samples = [_sample(Path(path)) for path in maps]
    ranges = [colour_range(sample) for sample in samples if np.isfinite(sample).any()]
    if not ranges:
        return colour_range(np.empty(0))
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def _sample(path: Path) -> Floats:
    try:
        with rasterio.open(path) as dataset:
            step = max(1, int(np.sqrt(dataset.height * dataset.width / _SAMPLED_PIXELS)))
            shape = max(1, dataset.height // step), max(1, dataset.width // step)
            return dataset.read(1, out_shape=shape, masked=True).astype(float).filled(np.nan)
    except rasterio.RasterioIOError as error:
        raise InputError(f"{path} is not a map: {error}") from error
