"""From a flight and sample places to a spectra table."""

from collections import Counter
from typing import Any, Literal

import numpy as np
import pandas as pd
import shapely

from uavhsi.arrays import Array, Bools, Ints
from uavhsi.cube.arrays import Cubes, as_flight
from uavhsi.cube.averaging import average
from uavhsi.cube.coverage import buffered, cover, is_point, windows
from uavhsi.cube.pixels import State
from uavhsi.errors import InputError, WavelengthError, listing, notice
from uavhsi.io.levels import kind_of_values
from uavhsi.io.rasters.grid import Grid, check_window
from uavhsi.io.tables import cells
from uavhsi.io.tables.band_columns import band_columns
from uavhsi.io.tables.joins import join_lab
from uavhsi.io.tables.places import Places, coordinate_columns, read_places
from uavhsi.io.tables.reading import Table, read_table
from uavhsi.io.tables.spectra_tables import MASK, VALUES, Spectra, load_spectra
from uavhsi.wavelengths import describe_range


def extract(
    cube: Cubes,
    samples: Table,
    *,
    crs: object = None,
    window: int = 3,
    buffer: float | None = None,
    mask: str | None = None,
    exclude: Table | None = None,
    statistic: Literal["mean", "median"] = "mean",
    lab: Table | None = None,
    id: str | None = None,
    average_readings: bool = False,
    date: str | None = None,
) -> pd.DataFrame:
    """The spectrum of each point or polygon. Every row stays, with a ``status`` and ``pixels``.

    Args:
        samples: A table with coordinates, or a vector file.
        crs: The CRS of the samples, if their file does not say.
        window: The odd side, in pixels, of the square around each point.
        buffer: Metres. It shrinks polygons if negative, and is a radius around points.
        mask: A condition that pixels must meet, such as ``NDVI>0.5``. It stays with the table.
        exclude: Polygons whose pixels are left out.
        lab: A table of lab results to join by ID; see `join_lab` for `id` and `average_readings`.
        date: Goes into a ``date`` column, to tell flights apart in `stack_tables`.
    """
    check_window(window)
    if statistic not in ("mean", "median"):
        raise InputError(f"The statistic must be mean or median, not '{statistic}'.")
    flight = as_flight(cube)
    if lab is not None:
        samples = join_lab(samples, lab, id=id, average=average_readings, date=date)
    places = read_places(samples, flight.grid, flight.name, crs)
    condition = flight.mask(mask)
    shapes = trimmed(places, flight.grid, flight.name, buffer, exclude, crs, window)
    runs, beyond = cover(shapes, flight.grid, window)
    spectra, counts = average(flight, runs, len(shapes), condition, statistic == "median")

    status = statuses(places.shapes, counts, beyond)
    status = np.where(
        places.unfixed, np.where(status == "ok", "", status + "; ") + "RTK not fixed", status
    )
    added: dict[str, Any] = {"status": status, "pixels": counts[:, State.OK]}
    if condition is not None:
        added |= {
            "canopy_fraction": share(
                counts.sum(axis=1) - counts[:, State.FILL] - counts[:, State.MASKED],
                counts.sum(axis=1) - counts[:, State.FILL],
            ),
            MASK: mask,
        }
    if date is not None:
        added = {"date": date} | added
    if not coordinate_columns(places.table):
        centres = shapely.centroid(places.shapes)
        added = dict(zip("xy", shapely.bounds(centres).T)) | added
    report_statuses(status, places.name)
    if saturated := counts[:, State.SATURATED].sum():
        notice(f"{saturated:,} saturated pixels are left out.")
    if not counts[:, State.OK].any():
        raise InputError(
            f"No sample of {places.name} has a usable pixel in {flight.name} "
            f"({listing(sorted(set(status)))}). Check the CRS, the buffer and the mask."
        )
    if (kind := kind_of_values(spectra)) != "reflectance":
        notice(
            f"{flight.name} is not reflectance (0–1). Give --scale, --panels, or --dark and "
            "--white."
        )
        added[VALUES] = kind
    fields = pd.DataFrame(places.table.drop(columns=places.table.active_geometry_name))
    if len(old := band_columns(fields.columns)[0]):  # they would pass for bands of this cube
        notice(
            f"{places.name}: {listing(fields.columns[old], 3)} look like bands, and are "
            "renamed 'input_…'."
        )
        fields = fields.rename(columns={name: f"input_{name}" for name in fields.columns[old]})
    # Cubes hold float32, so further digits would only make the file longer.
    spectra = np.round(spectra, 7 if kind == "reflectance" else 12 if kind == "too dark" else 4)
    return Spectra(
        f"The spectra of {places.name}",
        cells.with_columns(fields, added),
        flight.wavelengths,
        spectra,
    ).table


def trimmed(
    places: Places,
    grid: Grid,
    raster: str,
    buffer: float | None,
    exclude: Table | None,
    crs: object,
    window: int = 1,
) -> Array:
    """The shapes after the buffer and the exclusions."""
    shapes = places.shapes.copy()
    if (shapely.get_dimensions(shapes) == 1).any() and not (buffer and buffer > 0):
        raise InputError(
            f"{places.name} holds lines. Make them polygons, or give them a width with --buffer."
        )
    broken = ~shapely.is_valid(shapes) & shapely.is_geometry(shapes)
    shapes[broken] = shapely.buffer(shapely.make_valid(shapes[broken]), 0)
    if buffer:
        if buffer < 0 and is_point(shapes).all():
            raise InputError(
                f"{places.name} holds points, for which --buffer is a radius and must be positive."
            )
        chosen = ~is_point(shapes) | (buffer > 0)
        shapes[chosen] = buffered(shapes[chosen], buffer, grid)
    if exclude is not None:
        holes = read_places(
            exclude, grid, raster, None if hasattr(read_table(exclude), "crs") else crs
        ).shapes
        if (shapely.get_dimensions(holes) < 2).all():
            raise InputError(
                "The exclusions must be polygons. Buffer points or lines in a GIS first."
            )
        points = is_point(shapes)
        shapes[points] = windows(shapes[points], grid, window)
        shapes = shapely.difference(shapes, shapely.union_all(shapely.make_valid(holes)))
    return shapes


def share(part: Ints, whole: Ints) -> Array:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)


def statuses(shapes: Array, counts: Ints, beyond: Bools) -> Array:
    """Why a sample has no pixels, or fewer than its shape holds."""
    none, total = counts[:, State.OK] == 0, counts.sum(axis=1)
    reasons = {
        "no coordinates": ~shapely.is_geometry(shapes) | shapely.is_empty(shapes),
        "outside": (total == 0) & beyond,
        "too small": total == 0,
        "saturated": none & (counts[:, State.SATURATED] > 0),
        "masked": none & (counts[:, State.MASKED] > 0),
        "no data": none,
        "edge": beyond | (counts[:, State.FILL] > 0),
        "partly saturated": counts[:, State.SATURATED] > 0,
    }
    return np.select(list(reasons.values()), list(reasons), "ok").astype(object)


def report_statuses(status: Array, name: str) -> None:
    if others := Counter(status[status != "ok"]):
        notice(
            f"{name}: of {len(status)} rows, "
            f"{listing(f'{n} {why}' for why, n in others.items())}. See 'status'."
        )


def stack_tables(*tables: Table) -> pd.DataFrame:
    """One spectra table from several, such as one for each date, on the bands that they share."""
    parts = [load_spectra(table) for table in tables]
    shared = parts[0].wavelengths
    for part in parts[1:]:
        shared = shared[np.isin(shared.round(2), part.wavelengths.round(2))]
        if 2 * len(shared) < len(parts[0].wavelengths):
            raise WavelengthError(
                f"{part.name} has other bands ({describe_range(part.wavelengths)}) than "
                f"{parts[0].name}. Resample one with `uavhsi spectra --like`."
            )
    if lost := max(len(part.wavelengths) for part in parts) - len(shared):
        notice(f"{lost} bands are dropped, as some tables lack them.")
    values = np.concatenate(
        [part.values[:, np.isin(part.wavelengths.round(2), shared.round(2))] for part in parts]
    )
    fields = pd.concat([part.fields for part in parts], ignore_index=True)
    stacked = Spectra(parts[0].name, fields, shared, values)
    for column in (MASK, VALUES):
        stacked.setting(column)  # refuses tables that were made in different ways
    return stacked.table
