"""Statistics of a map within each plot."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats, Ints, PathLike
from uavhsi.cube.arrays import array_raster, is_array
from uavhsi.cube.coverage import Runs, cover
from uavhsi.cube.pixels import State
from uavhsi.engine.applicability import LAYERS
from uavhsi.errors import InputError
from uavhsi.field.extraction import report_statuses, share, statuses, trimmed
from uavhsi.io.rasters.formats import open_raster
from uavhsi.io.rasters.grid import Window
from uavhsi.io.rasters.raster import Raster
from uavhsi.io.tables import cells
from uavhsi.io.tables.places import read_places
from uavhsi.io.tables.reading import Table
from uavhsi.parallel import in_parallel

if TYPE_CHECKING:
    from xarray import DataArray

MAX_LAYERS = 100
_BATCH_PIXELS = 2**20


def zonal(
    trait_map: "PathLike | DataArray",
    plots: Table,
    *,
    buffer: float | None = None,
    exclude: Table | None = None,
    percentiles: Sequence[float] = (10, 25, 75, 90),
    crs: object = None,
) -> pd.DataFrame:
    """The plots, with their own fields and geometry, and the statistics of the pixels in each.

    The first band gives ``mean``, ``median``, ``sd``, ``min``, ``max``, ``p10``…, ``count`` and
    ``cover``, the share of the plot with a value. Other bands give ``NAME_mean`` and so on.
    On a map with limits, pixels outside them count too, and ``applicable`` is the share within.

    Args:
        buffer: Metres. It shrinks polygons if negative, and is a radius around points.
        exclude: Polygons whose pixels are left out.
        crs: The CRS of the plots, if their file does not say.
    """
    if not all(0 <= percentile <= 100 for percentile in percentiles):
        raise InputError("Percentiles must lie between 0 and 100.")
    raster, names = _opened(trait_map)
    if raster.count > MAX_LAYERS:
        raise InputError(
            f"{raster.name} has more than {MAX_LAYERS} bands. For the spectra of plots, use "
            "`uavhsi extract`."
        )
    places = read_places(plots, raster.grid, raster.name, crs)
    shapes = trimmed(places, raster.grid, raster.name, buffer, exclude, crs)
    runs, beyond = cover(shapes, raster.grid)
    labels = ["count", "mean", "sd", "median", "min", "max", *(f"p{p:g}" for p in percentiles)]
    bands = sorted({band for _, *pair in _traits(names) for band in pair if band is not None})
    found = np.full((len(bands), len(labels), len(shapes)), np.nan)
    found[:, 0] = 0
    work = partial(_batch, raster, np.array(bands), [50, 0, 100, *percentiles])
    for owners, statistics in in_parallel(work, runs.batches(_BATCH_PIXELS // len(bands)), "Plots"):
        found[:, :, owners] = statistics
    sizes, added = runs.sizes(len(shapes)), dict[str, Any]()
    for number, (name, band, applicable) in enumerate(_traits(names)):
        columns: dict[str, Any] = dict(zip(labels, found[bands.index(band)]))
        count = columns.pop("count").astype(np.int64)
        columns |= {"count": count, "cover": share(count, sizes)}
        if applicable is not None:
            columns["applicable"] = found[bands.index(applicable), labels.index("mean")]
        added |= {
            (f"{name}_{label}" if number else label): values for label, values in columns.items()
        }
    counts = np.zeros((len(shapes), len(State)), np.int64)
    # A map does not say why a pixel is empty, and masked soil is no fault of the plot.
    counts[:, State.OK], counts[:, State.MASKED] = added["count"], sizes - added["count"]
    status = statuses(places.shapes, counts, beyond)
    added["status"] = np.where(status == "masked", "no data", status)
    report_statuses(added["status"], places.name)
    return cells.with_columns(places.table, added)


def _opened(source: Any) -> tuple[Raster, list[str]]:
    raster: Raster
    if is_array(source):
        array = source.expand_dims("layer") if source.ndim == 2 else source
        array = array.transpose(..., "y", "x")
        raster, names = array_raster(array), [str(name) for name in array[array.dims[0]].values]
    else:
        raster = open_raster(source)
        names = list(getattr(raster, "descriptions", [None] * raster.count))
    distinct = all(names) and len(set(names)) == len(names)
    return raster, names if distinct else [f"band{band + 1}" for band in range(raster.count)]


def _traits(names: list[str]) -> list[tuple[str, int, int | None]]:
    """Each trait, the band to read it from, and the band that says where its model applies.

    Blanked pixels count too: a plot's mean without its sparse patches would be too high.
    """
    band = {name: number for number, name in enumerate(names)}
    helpers = {
        f"{name}_{layer}" for name in names for layer in LAYERS if f"{name}_unscreened" in band
    }
    return [
        (name, band.get(f"{name}_unscreened", band[name]), band.get(f"{name}_applicable"))
        for name in names
        if name not in helpers
    ]


def _batch(
    raster: Raster, bands: Ints, percentiles: list[float], runs: Runs
) -> tuple[Ints, Floats]:
    runs = runs.take(np.argsort(runs.owner, kind="stable"))
    owners, sizes = np.unique(runs.owner), runs.sizes(0)
    values = np.hstack(
        [_values(raster, bands, *piece.pixels()[1:]) for piece in runs.pieces(2 * _BATCH_PIXELS)]
    )
    found = np.full((len(values), 3 + len(percentiles), len(owners)), np.nan)
    shares = np.array(percentiles) / 100
    for band, layer in enumerate(values):
        for at, plot in enumerate(np.split(layer, np.cumsum(sizes[owners])[:-1])):
            plot.sort()  # in place, as a plot may be the whole map; NaN goes last
            found[band, 0, at] = count = int(plot.searchsorted(plot.dtype.type(np.nan)))
            if count:
                mean, rank = plot[:count].mean(dtype=float), shares * (count - 1)
                squares = sum(
                    np.square(plot[start : min(start + _BATCH_PIXELS, count)] - mean).sum()
                    for start in range(0, count, _BATCH_PIXELS)
                )
                low, high = plot[rank.astype(int)], plot[np.ceil(rank).astype(int)]
                found[band, 1:, at] = (
                    mean,
                    np.sqrt(squares / (count - 1)) if count > 1 else np.nan,
                    *(low + (high - low) * (rank % 1)),
                )
    return owners, found


def _values(raster: Raster, bands: Ints, rows: Ints, cols: Ints) -> Floats:
    """(bands, pixels). Unlike in a cube, a zero in a map is a value."""
    values = np.empty((len(bands), len(rows)), np.result_type(raster.dtype, np.float32))
    tile = rows // 1024 * (raster.grid.width // 2048 + 1) + cols // 2048
    for number in np.flatnonzero(np.bincount(tile)):
        at = np.flatnonzero(tile == number)
        window = Window.around(rows[at], cols[at])
        stored, planes, valid = raster.read(window, bands)
        where = rows[at] - window.rows.start, cols[at] - window.cols.start
        picked = stored[planes[:, None], *where]
        missing = (
            np.isinf(picked)
            | (picked == (np.nan if raster.nodata is None else raster.nodata))
            | (False if valid is None else ~valid[where])
        )
        values[:, at] = np.where(
            missing, np.nan, picked * raster.gain[bands, None] + raster.offset[bands, None]
        )
    return values
