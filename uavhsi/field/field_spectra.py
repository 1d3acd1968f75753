"""From field-spectrometer files to a spectra table that a flight's model can be trained on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats, PathLike
from uavhsi.cube.arrays import Cubes, as_flight
from uavhsi.engine.filters import convolution, covered
from uavhsi.errors import InputError, WavelengthError, listing, notice
from uavhsi.io.rasters.envi import find_header
from uavhsi.io.rasters.formats import expand
from uavhsi.io.tables.joins import id_column, join_lab
from uavhsi.io.tables.reading import Table
from uavhsi.io.tables.repeats import averaged
from uavhsi.io.tables.spectra_tables import Spectra, load_spectra
from uavhsi.io.tables.spectrometers import read_scans
from uavhsi.wavelengths import describe_range

#: The counter that instruments append: ``plot7_00012``, ``plot700012``, ``plot7.012``, ``a_T002``.
_COUNTER = r"(?:[\s_.-]+T?\d+|\d{5})$"


def read_field_spectra(
    paths: PathLike | Iterable[PathLike],
    *,
    like: Cubes | None = None,
    average_scans: bool = False,
    scans_per_sample: int | None = None,
    lab: Table | None = None,
    id: str | None = None,
    average_readings: bool = False,
    scale: float | None = None,
) -> pd.DataFrame:
    """A spectra table from ASD, SVC, Spectral Evolution, ENVI library, text or table files.

    Args:
        like: A cube whose bands and widths the spectra are resampled to.
        average_scans: Average scans whose names differ only in the instrument's counter.
        scans_per_sample: Average so many scans at a time, in the order of their files' names.
        lab: A table of lab results to join by ID; see `join_lab` for `id` and `average_readings`.
        scale: What values are divided by, where the file does not say.
    """
    files = expand(paths)
    # A pattern may match both a library and its header.
    headers = {find_header(file) for file in files if file.suffix.lower() in (".sli", ".spec")}
    parts = [read_scans(file, scale) for file in files if file not in headers]
    centres, widths, has = parts[0].wavelengths, None, parts[0].name
    if like is not None:
        flight = as_flight(like)
        centres, widths, has = flight.wavelengths, flight.fwhm, flight.name
    grids = {part.wavelengths.tobytes(): part for part in parts}
    shared = np.all([covered(part.wavelengths, centres) for part in grids.values()], axis=0)
    if not shared.any():
        raise WavelengthError(
            f"{listing(part.name for part in grids.values())} and {has} share no wavelengths."
        )
    if not shared.all():
        notice(
            f"{describe_range(centres[~shared])} of {has} are left out, as some scans lack them."
        )
    if like is None and len(grids) > 1:
        notice(f"The files differ in their bands, and are resampled to those of {has}.")
    centres, widths = centres[shared], None if widths is None else widths[shared]
    matchings = {
        key: convolution(part.wavelengths, centres, widths, has, part.name)
        for key, part in grids.items()
    }
    values: list[Floats] = [
        matchings[part.wavelengths.tobytes()](part.values.T).T for part in parts
    ]
    fields = pd.concat([part.fields for part in parts], ignore_index=True)
    spectra = Spectra("The scans", fields, centres, np.concatenate(values))
    if average_scans or scans_per_sample is not None:
        spectra = _averaged(spectra, scans_per_sample, None if lab is not None else id)
    if lab is not None:
        spectra.fields.attrs["name"] = "the scans"
        spectra = replace(
            spectra, fields=join_lab(spectra.fields, lab, id=id, average=average_readings)
        )
    return spectra.table


def _averaged(spectra: Spectra, size: int | None, id: str | None) -> Spectra:
    column = id_column(spectra.fields, id, spectra.name)
    names = spectra.fields[column].astype(str)
    if size is None:
        # The rows of a table carry their sample's own ID, with no counter.
        samples = names.str.replace(_COUNTER, "", regex=True) if "file" in spectra.fields else names
        if samples.nunique() == 1 < names.nunique() and len(names) > 20:
            raise InputError(
                f"All {len(names)} scans are called {samples[0]} and a number, so their samples "
                "cannot be told by name. Give --scans-per-sample."
            )
    elif size < 1 or len(names) % size:
        raise InputError(
            f"{len(names)} scans do not divide into samples of {size}. Check for a missing "
            "or extra file."
        )
    else:
        samples = pd.Series(names.to_numpy()[np.arange(len(names)) // size * size])
    table = averaged(
        spectra.table.assign(**{column: samples}),
        samples if size is None else pd.Series(np.arange(len(names)) // size),
        "scans",
    )
    notice(
        f"{len(names)} scans are averaged into {len(table)} samples: {listing(table[column], 4)}."
    )
    return replace(load_spectra(table.reset_index(drop=True), scale=1), name=spectra.name)
