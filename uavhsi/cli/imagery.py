"""Commands that read cubes and spectrometer files."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.options import flight_of, option
from uavhsi.errors import InputError
from uavhsi.io.outputs import check_output

Settings = dict[str, Any]


def info(
    files: Annotated[
        list[str], Argument(metavar="CUBE|MODEL", help="Cubes, a pattern or a model file.")
    ],
    opening: Settings,
    as_json: Annotated[bool, option("Print JSON.", None, "--json")] = False,
    quicklook: Annotated[
        Path | None, option("Write a true-colour and false-colour picture.", "FILE.png")
    ] = None,
    samples: Annotated[
        str | None, option("Points or plots to draw on the picture.", "FILE")
    ] = None,
    crs: o.Crs = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Show what is understood of a cube or a model, and what had to be inferred."""
    facts = uavhsi.info(files, **opening)
    print(json.dumps(facts, indent=1) if as_json else printing.described(facts))
    if quicklook:
        flight = uavhsi.open_flight(files, **opening)
        check_output(quicklook, overwrite, [*flight.files, samples])
        printing.wrote(
            uavhsi.save_figure(
                uavhsi.quicklook(flight, samples, crs=crs), quicklook, overwrite=overwrite
            )
        )


def calibrate(
    cubes: o.Cubes,
    opening: Settings,
    calibrating: Settings,
    output: Annotated[
        Path | None, option("The cube to write: .tif, or .hdr for ENVI.", "FILE", "--output", "-o")
    ] = None,
    save_calibration: Annotated[
        Path | None, option("Store the calibration, for --calibration.", "FILE")
    ] = None,
    report: Annotated[
        Path | None,
        option("Write tables of the fit to panels, overlaps and control points.", "DIR"),
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write reflectance. The other commands take the same options, and need no such file."""
    if not (output or save_calibration or report):
        raise InputError("There is nothing to write. Give -o, --save-calibration or --report.")
    flight = flight_of(cubes, opening, calibrating)
    tables = (
        {}
        if report is None
        else {
            report / f"{subject}.csv": uavhsi.calibration_report(flight).table(subject)
            for subject, rows in vars(uavhsi.calibration_report(flight)).items()
            if rows
        }
    )
    for path in filter(None, [save_calibration, *tables]):
        check_output(path, overwrite, flight.files)
    if output:
        printing.wrote(uavhsi.write_cube(flight, output, overwrite=overwrite))
    if save_calibration:
        printing.wrote(uavhsi.save_calibration(flight, save_calibration, overwrite=overwrite))
    for path, table in tables.items():
        printing.wrote(uavhsi.write_table(table, path, overwrite=overwrite))


def extract(
    cubes: o.Cubes,
    samples: Annotated[
        str, option("Points or polygons: a table with coordinates, or a vector file.", "FILE")
    ],
    output: o.Output,
    opening: Settings,
    calibrating: Settings,
    crs: o.Crs = None,
    window: Annotated[
        int, option("The odd side of the square around each point, in pixels.", "N")
    ] = 3,
    buffer: o.Buffer = None,
    mask: o.Mask = None,
    exclude: o.Exclude = None,
    statistic: Annotated[Literal["mean", "median"], option("How pixels are combined.")] = "mean",
    lab: o.Lab = None,
    id: o.Id = None,
    average: o.Average = False,
    date: Annotated[
        str | None, option("Goes into a 'date' column. `uavhsi spectra` joins such tables.", "TEXT")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write the spectrum of each sample point or plot."""
    from uavhsi.io.tables.writing import TABLES

    flight = flight_of(cubes, opening, calibrating)
    check_output(output, overwrite, [*flight.files, samples, lab, exclude], TABLES)
    table = uavhsi.extract(
        flight,
        samples,
        crs=crs,
        window=window,
        buffer=buffer,
        mask=mask,
        exclude=exclude,
        statistic=statistic,
        lab=lab,
        id=id,
        average_readings=average,
        date=date,
    )
    printing.wrote(uavhsi.write_table(table, output, overwrite=overwrite), f"{len(table)} rows")


def spectra(
    files: Annotated[
        list[str],
        Argument(metavar="FILE...", help="ASD, .sig, .sed, .sli, text exports or spectra tables."),
    ],
    output: o.Output,
    like: Annotated[str | None, option("Resample to the bands of this cube.", "CUBE")] = None,
    average_scans: Annotated[
        bool,
        option("Average scans whose names differ only in their counter.", None, "--average-scans"),
    ] = False,
    scans_per_sample: Annotated[int | None, option("Average so many scans at a time.", "N")] = None,
    lab: o.Lab = None,
    id: o.Id = None,
    average: o.Average = False,
    scale: o.Scale = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Make one spectra table from field-spectrometer files, or from several tables."""
    from uavhsi.io.rasters.formats import expand
    from uavhsi.io.tables.writing import TABLES

    check_output(output, overwrite, [*expand(files), lab], TABLES)
    table = uavhsi.read_field_spectra(
        files,
        like=like,
        average_scans=average_scans,
        scans_per_sample=scans_per_sample,
        lab=lab,
        id=id,
        average_readings=average,
        scale=scale,
    )
    printing.wrote(uavhsi.write_table(table, output, overwrite=overwrite), f"{len(table)} rows")
