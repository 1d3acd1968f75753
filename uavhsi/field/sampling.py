"""Where a field crew should sample."""

from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.cube.arrays import as_flight
from uavhsi.cube.flight import Flight
from uavhsi.engine.plan import Program
from uavhsi.errors import InputError
from uavhsi.estimators.hybrid.simulation import is_table
from uavhsi.estimators.regressors.kernel_machines import squared_distances
from uavhsi.field.extraction import extract
from uavhsi.io.tables import cells
from uavhsi.io.tables.places import coordinate_columns, stated_shapes
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.spectra_tables import load_spectra

_CANDIDATES, _COMPONENTS, _NOISE = 2_000, 6, 0.05


def propose_samples(
    source: Any,
    count: int = 12,
    *,
    plots: Table | None = None,
    mask: str | None = "NDVI>0.4",
    apart: float = 1.0,
    crs: object = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The places whose samples would teach a model most about all the others, the best first.

    Args:
        source: A reflectance cube, or a spectra table whose rows are the candidates.
        plots: Choose among these plots of a cube, and not among all its places.
        mask: What counts as crop in a cube.
        apart: The least distance between places in a cube, in metres.
        crs: That of the table's or the plots' coordinates, if they are not degrees.
    """
    import geopandas

    near = None
    if is_table(source):
        spectra = load_spectra(source)
        values, fields = spectra.values, spectra.fields.reset_index(drop=True)
        if coordinate_columns(fields):
            shapes, stated = stated_shapes(fields, spectra.name, crs)
            fields = geopandas.GeoDataFrame(fields, geometry=shapes, crs=stated)
            if stated is None and np.abs(fields.total_bounds).max() <= 180:
                fields = fields.set_crs(4326)
    else:
        flight = as_flight(source)
        if flight.grid.crs is None:
            raise InputError(
                f"{flight.name} has no CRS, so its places have no coordinates. Give --cube-crs."
            )
        values, fields = (
            _in_plots(flight, plots, mask, crs)
            if plots is not None
            else _anywhere(flight, mask, seed)
        )
        xy = fields.get_coordinates().to_numpy() * flight.grid.metres_per_unit()
        near = squared_distances(xy - xy[:1], xy - xy[:1]) < apart**2 if plots is None else None
    whole = np.flatnonzero(np.isfinite(values).all(axis=1))
    if not 0 < count <= min(len(whole), _CANDIDATES):
        raise InputError(
            f"{count} places were asked for, but there are {min(len(whole), _CANDIDATES)} "
            "candidates. Check the mask."
        )
    whole = np.sort(np.random.default_rng(seed).permutation(whole)[:_CANDIDATES])
    chosen = fields.iloc[
        whole[
            most_informative(
                values[whole], count, None if near is None else near[np.ix_(whole, whole)]
            )
        ]
    ].reset_index(drop=True)
    added: dict[str, Any] = {"priority": np.arange(count) + 1}
    if not any(map(cells.is_identifier, chosen.columns)):
        added["name"] = [f"S{number + 1:02}" for number in range(count)]
    if getattr(chosen, "crs", None) and "longitude" not in map(cells.key, chosen.columns):
        degrees = chosen.representative_point().to_crs(4326)
        added |= {"longitude": degrees.x.round(8), "latitude": degrees.y.round(8)}
    return cells.with_columns(chosen, added)


def _in_plots(flight: Flight, plots: Table, mask: str | None, crs: object) -> tuple[Floats, Any]:
    from uavhsi.io.tables.places import read_places

    places = read_places(plots, flight.grid, flight.name, crs).table
    return load_spectra(extract(flight, places, mask=mask)).values, places


def _anywhere(flight: Flight, mask: str | None, seed: int) -> tuple[Floats, Any]:
    """The means of random 3 × 3 windows, without the least even ones, which lie on edges."""
    import geopandas

    grid, condition, random = flight.grid, flight.mask(mask), np.random.default_rng(seed)
    rows, cols = (random.integers(1, max(2, side - 1), 20 * _CANDIDATES) for side in grid.shape)
    kept = np.isfinite(flight.read(rows, cols, Program(np.zeros(1, int)), condition).values[0])
    rows, cols = np.unique(np.array([rows, cols])[:, kept][:, : 2 * _CANDIDATES], axis=1)
    down, across = np.divmod(np.arange(9), 3)
    around = (
        (rows[:, None] + down - 1).clip(0, grid.height - 1).ravel(),
        (cols[:, None] + across - 1).clip(0, grid.width - 1).ravel(),
    )
    windows = flight.read(*around, flight.every_band, condition).values.reshape(
        len(flight.wavelengths), -1, 9
    )
    unevenness = np.nan_to_num(windows.var(axis=2).sum(axis=0), nan=np.inf)
    even = np.argsort(unevenness)[: round(0.9 * np.isfinite(unevenness).sum())]
    points = geopandas.points_from_xy(*grid.transform @ (cols[even] + 0.5, rows[even] + 0.5))
    return windows.mean(axis=2, dtype=float).T[even], geopandas.GeoDataFrame(
        geometry=points, crs=grid.crs
    )


def most_informative(x: Floats, count: int, near: np.ndarray | None = None) -> list[int]:
    """Each pick most lowers a Gaussian process's variance, summed over all the rows.

    That favours the ends of each gradient, but not lone outliers, which tell nothing of the rest.
    """
    left, sizes, _ = np.linalg.svd(
        (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12), full_matrices=False
    )
    scores = left[:, :_COMPONENTS] * np.sqrt(sizes[:_COMPONENTS])
    scores /= np.sqrt((scores**2).sum(axis=1).mean()) + 1e-12
    covariance = 1 + scores @ scores.T + 0.3 * np.exp(-squared_distances(scores, scores) / 2)
    free, chosen = np.ones(len(x), bool), list[int]()
    for _ in range(count):
        if not free.any():
            raise InputError(
                f"Only {len(chosen)} places lie so far apart. Ask for fewer, or closer ones."
            )
        gains = np.einsum("ij,ij->i", covariance, covariance) / (covariance.diagonal() + _NOISE)
        chosen.append(pick := int(np.where(free, gains, -1).argmax()))
        covariance -= np.outer(
            covariance[pick], covariance[pick] / (covariance[pick, pick] + _NOISE)
        )
        free &= (np.arange(len(x)) != pick) & (True if near is None else ~near[pick])
    return chosen
