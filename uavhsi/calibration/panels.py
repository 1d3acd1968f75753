"""The empirical line: from panels of known reflectance to a gain and an offset for each band."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from uavhsi.arrays import Array, Bools, Floats
from uavhsi.calibration.known_reflectance import as_number, curve_file, known_reflectance
from uavhsi.calibration.references import find_rail
from uavhsi.cube.calibration_report import CalibrationReport
from uavhsi.cube.coverage import buffered, cover, is_point
from uavhsi.cube.flight import Flight
from uavhsi.cube.pixels import State
from uavhsi.cube.strip import Strip
from uavhsi.errors import CalibrationError, InputError, listing, notice
from uavhsi.io.tables import cells
from uavhsi.io.tables.places import read_places
from uavhsi.io.tables.reading import Table, source_file
from uavhsi.wavelengths import describe_range

#: Panels must differ by this much reflectance to fix an offset as well as a gain.
_LEAST_CONTRAST = 0.02
_MOST_PIXELS = 20_000


@dataclass(frozen=True, eq=False)
class Panels:
    name: str
    labels: list[str]
    shapes: Array
    #: (panels, bands)
    known: Floats
    #: Panels that only test the line.
    check: Bools
    curves: list[Path]

    @classmethod
    def read(cls, source: Table, flight: Flight) -> "Panels":
        places = read_places(source, flight.grid, flight.name)
        table = places.table
        stated = table[_reflectance_column(table, places.name)]
        if stated.isna().any():
            raise InputError(
                f"{places.name} gives no reflectance in row {stated.isna().argmax() + 1}. "
                "Fill it in."
            )
        folder = (source_file(source) or Path("-")).parent
        names = next(
            (table[c] for c in table if cells.is_identifier(c) or cells.key(c) == "panel"),
            table.index + 1,
        )
        check = np.zeros(len(table), bool)
        for column in table:
            if cells.key(column) in ("role", "use", "check"):
                words = ["check", "test", "validation"] + ["true", "yes", "1", "x"] * (
                    cells.key(column) == "check"
                )
                check |= cells.labels(table[column]).isin(words).to_numpy(bool)
        known = known_reflectance(list(stated), flight.strips[0], folder)
        return cls(
            places.name,
            list(map(str, names)),
            places.shapes,
            known,
            check,
            [curve_file(item, folder) for item in stated if as_number(item) is None],
        )


def _reflectance_column(table: Any, name: str) -> str:
    # A shapefile cuts the name to ten letters.
    cut = [column for column in table if cells.key(column) in ("reflectanc", "refl")]
    return cut[0] if cut else cells.find_column(table, "reflectance", name)


class Sighting(NamedTuple):
    """The panels as one strip shows them."""

    strip: Strip
    #: (panels, bands); NaN for a panel that is out of sight or saturated.
    values: Floats
    rows: list[dict[str, Any]]

    @property
    def seen(self) -> Bools:
        return np.isfinite(self.values).sum(axis=1) > 0


def sight(strip: Strip, panels: Panels) -> Sighting:
    """Each panel's interquartile mean, away from its edges, where pixels mix with the ground."""
    grid, shapes, count = strip.grid, panels.shapes, len(panels.shapes)
    east, north = grid.metres_per_unit()
    pixel = max(grid.pixel_size[0] * east, grid.pixel_size[1] * north)
    margin = np.maximum(pixel, 0.15 * np.sqrt(np.nan_to_num(shapely.area(shapes)) * east * north))
    inner = np.where(is_point(shapes), shapes, buffered(shapes, -margin, grid))
    centres = shapely.point_on_surface(shapes)
    inner = np.where(
        shapely.area(inner) < np.prod(grid.pixel_size),
        np.where(is_point(shapes), shapes, centres),
        inner,
    )
    runs = cover(inner, grid)[0]
    pixels = {}
    for panel in np.flatnonzero(runs.sizes(count)):
        _, rows, cols = runs.take(runs.owner == panel).pixels()
        pixels[panel] = (
            rows[:: len(rows) // _MOST_PIXELS + 1],
            cols[:: len(rows) // _MOST_PIXELS + 1],
        )
    stored = strip.as_stored()
    tops = [
        np.nan_to_num(stored.read(*at, strip.every_band).values).max() for at in pixels.values()
    ]
    strip = strip.with_rail(find_rail(strip, float(max(tops, default=0))))
    values, report = np.full(panels.known.shape, np.nan), []
    for panel, at in pixels.items():
        found, state = strip.read(*at, strip.every_band)
        if (present := state != State.FILL).mean() < 0.5:
            continue
        saturated = int(np.sum(state == State.SATURATED))
        # Saturated values are NaN, which sorts last, where they belong.
        ordered, quarter = np.sort(found[:, present], axis=1), int(present.sum()) // 4
        middle = ordered[:, quarter : ordered.shape[1] - quarter].mean(axis=1, dtype=float)
        spoilt = saturated > quarter and np.isnan(middle).any()
        values[panel] = np.nan if spoilt else middle
        status = "saturated" if spoilt else "check" if panels.check[panel] else "used"
        report.append(
            {
                "strip": strip.name,
                "panel": panels.labels[panel],
                "index": panel,
                "status": status,
                "pixels": int(present.sum()),
                "saturated": saturated,
            }
        )
    return Sighting(strip, values, report)


def has_contrast(known: Floats) -> bool:
    return len(known) > 1 and np.median(np.ptp(known, axis=0)) >= _LEAST_CONTRAST


def line(values: Floats, known: Floats) -> tuple[Floats, Floats]:
    """Least squares for each band. It passes through zero where the panels are alike."""
    x, y = values - values.mean(axis=0), known - known.mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        gain = np.where(
            np.ptp(known, axis=0) >= _LEAST_CONTRAST,
            (x * y).sum(axis=0) / (x * x).sum(axis=0),
            known.sum(axis=0) / values.sum(axis=0),
        )
        gain = np.where(np.isfinite(gain), gain, np.nan)
    return gain, known.mean(axis=0) - gain * values.mean(axis=0)


def zero_level(sightings: list[Sighting], panels: Panels) -> Floats | float:
    """The (bands, 1) values that black would have, if some strip's panels can tell."""
    for sighting in sightings:
        if has_contrast(panels.known[used := sighting.seen & ~panels.check]):
            gain, offset = line(sighting.values[used], panels.known[used])
            return np.nan_to_num(-offset / np.where(gain > 0, gain, np.nan))[:, None]
    return 0.0


def fit_strip(
    sighting: Sighting, panels: Panels, report: CalibrationReport
) -> tuple[Floats, Floats]:
    """One strip's line. Its quality goes into the report."""
    strip, used = sighting.strip, sighting.seen & ~panels.check
    values, known = sighting.values[used], panels.known[used]
    gain, offset = line(values, known)
    if np.mean(gain > 0) < 0.5:
        raise CalibrationError(
            f"In {strip.name}, the panels that {panels.name} calls brighter are not brighter. "
            "Check each panel's reflectance and position."
        )
    squares = ((values * gain + offset - known) ** 2).mean(axis=0)
    telling = len(values) > 1 + has_contrast(known)  # with fewer panels, the line cannot miss
    with np.errstate(divide="ignore", invalid="ignore"):
        quality = np.where(telling, [1 - squares / known.var(axis=0), np.sqrt(squares)], np.nan)
    for band in zip(strip.wavelengths, gain, offset, *quality):
        report.bands.append(
            {"strip": strip.name}
            | dict(zip(("wavelength", "gain", "offset", "r2", "rmse"), map(float, band)))
        )
    return np.where(gain > 0, gain, np.nan)[:, None], offset[:, None]


def judge(sighting: Sighting, panels: Panels, report: CalibrationReport) -> None:
    """Add each panel's error to the report: a check panel's own, and others' when left out."""
    used = sighting.seen & ~panels.check
    for row in sighting.rows:
        panel, error = row.pop("index"), None
        others = used & (np.arange(len(used)) != panel)
        if row["status"] == "check":
            error = sighting.values[panel] - panels.known[panel]
        elif row["status"] == "used" and has_contrast(panels.known[others]):
            gain, offset = line(sighting.values[others], panels.known[others])
            error = sighting.values[panel] * gain + offset - panels.known[panel]
        if error is not None and np.isfinite(error).any():
            row |= {"bias": float(np.nanmean(error)), "rmse": float(np.sqrt(np.nanmean(error**2)))}
        report.panels.append(row)


def summarise(report: CalibrationReport) -> None:
    def named(rows: list[dict[str, Any]]) -> str:
        return listing(f"{row['panel']} in {row['strip']}" for row in rows)

    if saturated := [row for row in report.panels if row["status"] == "saturated"]:
        notice(f"{len(saturated)} saturated panels are left out: {named(saturated)}.")
    tested = [row for row in report.panels if "rmse" in row]
    checks = [row for row in tested if row["status"] == "check"]
    if rows := checks or tested:
        how = "on the check panels" if checks else "when each panel is left out in turn"
        worst, rmse = (
            max(rows, key=lambda row: row["rmse"]),
            np.sqrt(np.mean([row["rmse"] ** 2 for row in rows])),
        )
        doubt = (
            f" Check the panels, starting with {named([worst])}." if worst["rmse"] > 0.03 else ""
        )
        notice(f"Reflectance error {how}: {rmse:.4f} (RMSE).{doubt}")


def without_failed_bands(strips: list[Strip]) -> list[Strip]:
    failed = np.any([np.isnan(strip.gain).all(axis=1) for strip in strips], axis=0)
    if failed.any():
        notice(
            f"{failed.sum()} bands are dropped, in which the panels give no rising line "
            f"({describe_range(strips[0].wavelengths[failed])})."
        )
    return [strip.subset(~failed) for strip in strips]
