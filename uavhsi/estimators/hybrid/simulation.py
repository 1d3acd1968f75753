"""Canopy spectra from PROSPECT-5B and 4SAIL, in a sensor's bands."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.cube.arrays import as_flight
from uavhsi.engine.filters import convolution
from uavhsi.errors import InputError, WavelengthError, need, notice, suggestion
from uavhsi.io.tables.reading import SPREADSHEETS, source_file
from uavhsi.io.tables.spectra_tables import ORIGIN, Spectra, load_spectra
from uavhsi.parallel import in_parallel
from uavhsi.wavelengths import describe_range

Ranges = Mapping[str, float | Sequence[float]]

_SHARED = {"cab": (10, 80), "car": (1, 20), "rsoil": (0.5, 1.5), "psoil": (0, 1)}
#: Customary ranges. Pigments are µg/cm², water cm, dry matter g/cm², and leaf angles degrees.
CROPS: dict[str, dict[str, tuple[float, float]]] = {
    "maize": {
        "n": (1.2, 1.8),
        "cbrown": (0, 0.5),
        "cw": (0.01, 0.03),
        "cm": (0.003, 0.008),
        "lai": (0.1, 7),
        "ala": (20, 70),
        "hotspot": (0.01, 0.2),
        **_SHARED,
    },
    "wheat": {
        "n": (1, 2.5),
        "cbrown": (0, 1),
        "cw": (0.005, 0.05),
        "cm": (0.002, 0.01),
        "lai": (0.1, 8),
        "ala": (30, 80),
        "hotspot": (0.01, 0.5),
        **_SHARED,
    },
}
#: What a model can be trained for, and its unit.
TRAITS = {
    "cab": "µg/cm²",
    "lai": "m²/m²",
    "leaf_biomass": "g/m²",
    "canopy_chlorophyll": "g/m²",
    "car": "µg/cm²",
    "cw": "cm",
    "cm": "g/cm²",
}
MAX_SIMULATIONS = 1_000_000

_NANOMETRES = np.arange(400.0, 2501)
_LIMITS = {
    "n": (1, 4),
    "cab": (0, 200),
    "car": (0, 60),
    "cbrown": (0, 5),
    "cw": (0, 0.2),
    "cm": (1e-4, 0.1),
    "lai": (0, 15),
    "ala": (0, 90),
    "hotspot": (0, 1),
    "rsoil": (0, 3),
    "psoil": (0, 1),
}


def prosail(p: Mapping[str, float], angles: tuple[float, float, float]) -> Floats:
    """Directional reflectance from 400 to 2500 nm. The only call of the GPL ``prosail`` package."""
    leaf_and_canopy = [
        p[name] for name in ("n", "cab", "car", "cbrown", "cw", "cm", "lai", "ala", "hotspot")
    ]
    return need("prosail", "hybrid").run_prosail(
        *leaf_and_canopy,
        *angles,
        prospect_version="5",
        typelidf=2,
        rsoil=p["rsoil"],
        psoil=p["psoil"],
    )


@dataclass(frozen=True)
class Simulator:
    """From points of the unit cube, one axis for each parameter, to spectra."""

    ranges: tuple[tuple[str, float, float], ...]
    #: The sun's zenith, the view's zenith and the azimuth between them, in degrees.
    angles: tuple[float, float, float]
    wavelengths: tuple[float, ...]
    fwhm: tuple[float, ...] | None

    @classmethod
    def of(
        cls,
        centres: Floats,
        fwhm: Floats | None,
        crop: str,
        ranges: Ranges | None,
        angles: tuple[float, float, float],
    ) -> "Simulator":
        if crop not in CROPS:
            raise InputError(f"There is no crop '{crop}'. {suggestion(str(crop), CROPS)}")
        bounds = dict(CROPS[crop])
        for name, given in (ranges or {}).items():
            if name.lower() not in bounds:
                raise InputError(f"PROSAIL has no parameter '{name}'. {suggestion(name, bounds)}")
            ends, (least, most) = np.ravel(given), _LIMITS[name.lower()]
            if (
                ends.dtype.kind not in "if"
                or len(ends) not in (1, 2)
                or not least <= ends[0] <= ends[-1] <= most
            ):
                raise InputError(
                    f"The range of {name} must be one or two ascending numbers from {least} "
                    f"to {most}."
                )
            bounds[name.lower()] = float(ends[0]), float(ends[-1])
        if not (0 <= angles[0] < 85 and 0 <= angles[1] < 85):
            raise InputError(
                f"Zenith angles must lie from 0 to 85 degrees, not {angles[0]:g} and {angles[1]:g}."
            )
        if not (inside := within_prosail(centres)).all():
            notice(
                f"PROSAIL covers 400–2500 nm, so {describe_range(centres[~inside])} are left out."
            )
        if inside.sum() < 3:
            raise WavelengthError("PROSAIL needs at least three bands within 400–2500 nm.")
        return cls(
            tuple((name, *ends) for name, ends in bounds.items()),
            angles,
            tuple(centres[inside]),
            None if fwhm is None else tuple(fwhm[inside]),
        )

    @cached_property
    def _response(self) -> Any:
        return convolution(
            _NANOMETRES,
            np.array(self.wavelengths),
            None if self.fwhm is None else np.array(self.fwhm),
            "The sensor",
            "PROSAIL",
        ).matrix

    def parameters(self, unit: Floats) -> pd.DataFrame:
        names, low, high = zip(*self.ranges)
        table = pd.DataFrame(low + unit * np.subtract(high, low), columns=names)
        return table.assign(
            canopy_chlorophyll=table["cab"] * table["lai"] / 100,
            leaf_biomass=table["lai"] * table["cm"] * 1e4,
        )

    def spectrum(self, unit: Floats) -> Floats:
        return self._response @ prosail(
            {name: low + at * (high - low) for (name, low, high), at in zip(self.ranges, unit)},
            self.angles,
        )

    def spectra(self, unit: Floats) -> Floats:
        batches = np.array_split(unit, len(unit) // 200 + 1)
        return np.vstack(
            list(in_parallel(partial(np.apply_along_axis, self.spectrum, 1), batches, "Simulating"))
        )

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        """A Latin hypercube, which covers each range evenly."""
        return (
            random.permuted(np.tile(np.arange(count), (len(self.ranges), 1)), axis=1).T
            + random.random((count, len(self.ranges)))
        ) / count


def within_prosail(centres: Floats) -> np.ndarray:
    return (centres >= 400) & (centres <= 2500)


def is_table(source: Any) -> bool:
    file = source_file(source) if isinstance(source, str | os.PathLike) else None
    return isinstance(source, pd.DataFrame) or (
        file is not None and file.suffix.lower() in (".csv", ".tsv", ".txt", *SPREADSHEETS)
    )


def sensor_of(like: Any) -> tuple[Floats, Floats | None]:
    if is_table(like):
        return load_spectra(like).wavelengths, None
    flight = as_flight(like)
    return flight.wavelengths, flight.fwhm


def sun_zenith(time: str, longitude: float, latitude: float) -> float:
    """Degrees, good to about one, at a time with its UTC offset: ``2024-06-20T11:30+02:00``."""
    try:
        days = (pd.Timestamp(time) - pd.Timestamp("2000-01-01T12:00Z")) / pd.Timedelta(days=1)
    except (TypeError, ValueError):
        raise InputError(
            f"Write the time with its UTC offset, like 2024-06-20T11:30+02:00, not '{time}'."
        ) from None
    anomaly, tilt = np.radians(357.53 + 0.9856003 * days), np.radians(23.44)
    along = np.radians(280.46 + 0.9856474 * days + 1.915 * np.sin(anomaly))
    declination, ascension = (
        np.arcsin(np.sin(tilt) * np.sin(along)),
        np.arctan2(np.cos(tilt) * np.sin(along), np.cos(along)),
    )
    hour, place = (
        np.radians(280.46 + 360.9856474 * days + longitude) - ascension,
        np.radians(latitude),
    )
    return float(
        np.degrees(
            np.arccos(
                np.sin(place) * np.sin(declination)
                + np.cos(place) * np.cos(declination) * np.cos(hour)
            )
        )
    )


def sun_over(like: Any, sun: float | str) -> float:
    """The zenith angle itself, or that of a time at the centre of a cube."""
    if re.fullmatch(r"-?[\d.]+", str(sun)):
        return float(sun)
    if is_table(like) or (grid := as_flight(like).grid).crs is None:
        raise InputError(
            "A time gives the sun's angle only over a georeferenced cube. Give the zenith "
            "angle in degrees."
        )
    from rasterio.warp import transform

    (longitude,), (latitude,) = transform(
        grid.crs, "EPSG:4326", *np.mean(grid.corners(), axis=1)[:, None]
    )
    return sun_zenith(str(sun), longitude, latitude)


def simulate(
    like: Any,
    n: int = 2000,
    *,
    crop: str = "maize",
    ranges: Ranges | None = None,
    sun: float | str = 30.0,
    view: float = 0.0,
    azimuth: float = 0.0,
    noise: float = 0.01,
    seed: int = 0,
) -> pd.DataFrame:
    """A spectra table of PROSAIL-5B canopies with their parameters. Needs the ``hybrid`` extra.

    Args:
        like: The cube or spectra table whose bands to take.
        crop: ``maize`` or ``wheat``: the ranges to draw from.
        ranges: Others for some parameters, such as ``{"lai": (1, 5), "n": 1.5}``.
        sun: The sun's zenith angle in degrees, or the time of the flight with its UTC offset.
        view, azimuth: The view's zenith angle, and its azimuth from the sun's.
        noise: Each value's error, as a share of it; a tenth as much is added regardless of it.
    """
    if not (0 < n <= MAX_SIMULATIONS and 0 <= noise <= 1):
        raise InputError(
            f"The number of simulations must be 1 to {MAX_SIMULATIONS:,}, and the noise 0 to 1."
        )
    simulator, random = (
        Simulator.of(*sensor_of(like), crop, ranges, (sun_over(like, sun), view, azimuth)),
        np.random.default_rng(seed),
    )
    unit = simulator.draw(n, random)
    fields = simulator.parameters(unit).assign(
        sun_zenith=simulator.angles[0], **{ORIGIN: "simulated"}
    )
    return Spectra(
        "The simulations",
        fields,
        np.array(simulator.wavelengths),
        noisy(simulator.spectra(unit), noise, random).round(6),
    ).table


def noisy(spectra: Floats, noise: float | Floats, random: np.random.Generator) -> Floats:
    return spectra + noise * np.hypot(spectra, 0.1) * random.standard_normal(spectra.shape)
