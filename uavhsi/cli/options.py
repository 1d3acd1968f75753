"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import uavhsi


def option(text: str, metavar: str | None = None, *flags: str, panel: str | None = None) -> Any:
    return Option(*flags, help=text, metavar=metavar, rich_help_panel=panel)


Output = Annotated[Path, option("The file to write.", "FILE", "--output", "-o")]
Folder = Annotated[Path, option("The folder to write in.", "DIR", "--output", "-o")]
Overwrite = Annotated[bool, option("Replace existing outputs.", None, "--overwrite")]
Cubes = Annotated[
    list[str],
    Argument(metavar="CUBE...", help="Cube files, a pattern or a folder. Several form a mosaic."),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
TableFile = Annotated[str, Argument(metavar="TABLE", help="A spectra table.")]
SecondTable = Annotated[
    str | None, option("The same samples at a later date, for a model of two dates.", "TABLE")
]
Target = Annotated[str, option("The column to predict.", "COL")]
Group = Annotated[
    str | None,
    option(
        "A column whose rows no fold may split. By default, repeated IDs and coordinates; "
        "'none' for single rows.",
        "COL",
    ),
]
Seed = Annotated[int, option("Decides everything that is random.", "N")]
Unit = Annotated[str, option("The target's unit, for maps and figures.", "TEXT")]
Mask = Annotated[
    str | None,
    option('Keep only pixels that meet a condition, like "NDVI>0.5 and R800>0.15".', "EXPR"),
]
Crs = Annotated[
    str | None,
    option("The CRS of the points or plots, if their file does not say.", "CRS", "--crs"),
]
Buffer = Annotated[
    float | None, option("Metres: negative shrinks polygons; a radius around points.", "M")
]
Exclude = Annotated[str | None, option("Polygons whose pixels are left out.", "FILE")]
Lab = Annotated[
    str | None, option("Lab results to join by ID. Name a sheet like book.xlsx#Lab.", "FILE")
]
Id = Annotated[
    str | None, option("The ID column; name=plot if the two tables call it differently.", "COL")
]
Average = Annotated[
    bool, option("Average the lab's repeated readings of one ID.", None, "--average")
]
Wavelengths = Annotated[
    str | None,
    option(
        "Band centres where the file has none: a list, a file, or 400:1000.",
        "LIST",
        panel="What the file omits",
    ),
]
Scale = Annotated[
    float | None,
    option("What stored values are divided by, such as 10000.", "X", panel="What the file omits"),
]
Clip = Annotated[
    str | None, option("Polygons outside of which nothing is mapped.", "FILE", panel="For GIS")
]
ToCrs = Annotated[str | None, option("Reproject the map.", "CRS", panel="For GIS")]
Resolution = Annotated[
    float | None, option("Average the map to coarser pixels, in metres.", "M", panel="For GIS")
]
Png = Annotated[
    bool, option("Also write a picture of the first band.", None, "--png", panel="For GIS")
]


def table_of(path: str, wavelengths: str | None, scale: float | None) -> Any:
    return (
        path
        if wavelengths is None and scale is None
        else uavhsi.read_spectra(path, wavelengths=wavelengths, scale=scale)
    )
