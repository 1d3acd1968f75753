"""Commands that make spectra tables, from cubes or from spectrometer files."""

from typing import Annotated, Any, Literal

from typer import Argument

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.calibration import flight_of
from uavhsi.cli.cubes import Camera, Fwhm
from uavhsi.cli.options import option
from uavhsi.io.outputs import check_output

Settings = dict[str, Any]

Labs = Annotated[
    list[str] | None,
    option(
        "Lab results to join by ID; repeat it for several. A workbook stands for all of its "
        "sheets, and book.xlsx#Lab for one.",
        "FILE",
    ),
]
AverageOver = Annotated[
    list[str] | None,
    option("Average the lab's readings over this column too, though they differ by it.", "COL"),
]
Date = Annotated[
    str | None,
    option("The date or stage whose rows to take. It goes into a 'date' column.", "TEXT"),
]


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
    lab: Labs = None,
    id: o.Id = None,
    average: o.Average = False,
    average_over: AverageOver = None,
    date: Date = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write the spectrum of each sample point or plot."""
    from uavhsi.io.tables.writing import TABLES

    check_output(output, overwrite, [samples, *(lab or ()), exclude], TABLES)
    table = uavhsi.extract(
        flight_of(cubes, opening, calibrating),
        samples,
        crs=crs,
        window=window,
        buffer=buffer,
        mask=mask,
        exclude=exclude,
        statistic=statistic,
        lab=lab or None,
        id=id,
        average_readings=average,
        average_over=average_over or (),
        date=date,
    )
    printing.wrote(uavhsi.write_table(table, output, overwrite=overwrite), f"{len(table)} rows")


def spectra(
    files: Annotated[
        list[str],
        Argument(metavar="FILE...", help="ASD, .sig, .sed, .sli, text exports or spectra tables."),
    ],
    output: o.Output,
    like: Annotated[
        str | None, option("Resample to the bands of this cube or spectra table.", "FILE")
    ] = None,
    wavelengths: o.Wavelengths = None,
    camera: Camera = None,
    fwhm: Fwhm = None,
    average_scans: Annotated[
        bool,
        option("Average scans whose names differ only in their counter.", None, "--average-scans"),
    ] = False,
    scans_per_sample: Annotated[int | None, option("Average so many scans at a time.", "N")] = None,
    lab: Labs = None,
    id: o.Id = None,
    average: o.Average = False,
    average_over: AverageOver = None,
    date: Date = None,
    scale: o.Scale = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Make one spectra table from field-spectrometer files, or from several tables."""
    from uavhsi.io.tables.writing import TABLES

    check_output(output, overwrite, [*files, *(lab or ()), like], TABLES)
    table = uavhsi.read_field_spectra(
        files,
        like=like,
        wavelengths=wavelengths,
        camera=camera,
        fwhm=fwhm,
        average_scans=average_scans,
        scans_per_sample=scans_per_sample,
        lab=lab or None,
        id=id,
        average_readings=average,
        average_over=average_over or (),
        date=date,
        scale=scale,
    )
    printing.wrote(uavhsi.write_table(table, output, overwrite=overwrite), f"{len(table)} rows")


COMMANDS = (extract, spectra)
