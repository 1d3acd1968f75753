"""Commands that make spectra tables, from cubes or from spectrometer files."""

from typing import Annotated, Any, Literal

from typer import Argument

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.calibration import flight_of
from uavhsi.cli.options import option
from uavhsi.io.outputs import check_output

Settings = dict[str, Any]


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


COMMANDS = (extract, spectra)
