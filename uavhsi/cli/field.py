"""Commands that lay out plots, crowns and zones, and that summarise a trial."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.options import option
from uavhsi.errors import InputError
from uavhsi.io.outputs import check_output

Settings = dict[str, Any]
Inward = Annotated[
    float | None, option("Metres, negative, by which each shrinks when it is read.", "M")
]
Picture = Annotated[bool, option("Write a picture to check by, beside the output.")]


def plots(
    corners: Annotated[
        str,
        option(
            "The outer corners of the corner plots: first range and first row, first range and "
            "last row, last range and last row, last range and first row.",
            "FILE",
        ),
    ],
    output: o.Output,
    opening: Settings,
    more: Annotated[
        list[str] | None, Argument(metavar="[CUBE...]", help="More files after --snap or --cube.")
    ] = None,
    layout: Annotated[
        str | None,
        option("The field book: range and row columns, a map of plot numbers, or a list.", "FILE"),
    ] = None,
    ranges: Annotated[int | None, option("How many ranges, if no field book says.", "N")] = None,
    rows: Annotated[int | None, option("How many rows, if no field book says.", "N")] = None,
    size: Annotated[
        str | None,
        option("A plot's metres from row to row and from range to range, like 1.5x4.", "WxL"),
    ] = None,
    snap: Annotated[
        list[str] | None,
        option("Move the grid onto the crop in this imagery, and measure the size.", "CUBE..."),
    ] = None,
    cube: Annotated[
        list[str] | None,
        option("Only measure the size in this imagery, and draw the plots on it.", "CUBE..."),
    ] = None,
    positions: Annotated[
        str | None, option("The field book's range and row columns, if unusual.", "COL,COL")
    ] = None,
    entries: Annotated[
        str | None, option("A table of more columns, to join by plot number.", "FILE")
    ] = None,
    serpentine: Annotated[bool, option("Count plots back and forth through the ranges.")] = True,
    buffer: Inward = None,
    crs: o.Crs = None,
    picture: Picture = True,
    overwrite: o.Overwrite = False,
) -> None:
    """Make a trial's plots from its four corners and its field book."""
    from uavhsi.field.imagery import flights_of

    if more and not (snap or cube):
        raise InputError(f"To use {more[0]}, put it after --snap or --cube.")
    _check_outputs(output, picture, overwrite, [corners, layout, entries])
    files = [*(snap or cube or []), *(more or [])]
    flights = flights_of(files, **opening) if files else None
    table = uavhsi.plot_grid(
        corners,
        layout,
        ranges=ranges,
        rows=rows,
        size=size,
        snap=flights if snap else None,
        cube=flights if cube else None,
        positions=positions,
        entries=entries,
        serpentine=serpentine,
        buffer=buffer,
        crs=crs,
    )
    printing.wrote(uavhsi.write_table(table, output, overwrite=overwrite), f"{len(table)} plots")
    if picture:
        _save_beside(uavhsi.figures.plot_layout(table, flights), output, overwrite)


def crowns(
    cubes: Annotated[
        list[str], Argument(metavar="CUBE...", help="Imagery of trees in leaf, of any dates.")
    ],
    output: o.Output,
    opening: Settings,
    points: Annotated[
        str | None, option("Surveyed trees, whose names the crowns take.", "FILE")
    ] = None,
    id: Annotated[str | None, option("The points' column of names.", "COL")] = None,
    diameter: Annotated[
        float | None, option("The metres across a typical crown, if it is misjudged.", "M")
    ] = None,
    buffer: Inward = None,
    crs: o.Crs = None,
    picture: Picture = True,
    overwrite: o.Overwrite = False,
) -> None:
    """Outline an orchard's trees, and name them after the surveyed points."""
    from uavhsi.field.imagery import flights_of

    flights = flights_of(cubes, **opening)
    _check_outputs(output, picture, overwrite, [points])
    table = uavhsi.find_crowns(flights, points, diameter=diameter, id=id, buffer=buffer, crs=crs)
    printing.wrote(uavhsi.write_table(table, output, overwrite=overwrite), f"{len(table)} trees")
    if picture:
        _save_beside(uavhsi.figures.crowns(table, flights), output, overwrite)


def zones(
    trait_map: Annotated[Path, Argument(metavar="MAP", help="A map. Its first band is used.")],
    cell: Annotated[float, option("The implement's width, in metres.", "M")],
    output: o.Output,
    rates: Annotated[
        str | None,
        option("Product per hectare, from the map's lowest class to its highest.", "A,B,C"),
    ] = None,
    classes: Annotated[int | None, option("How many classes, without rates.", "N")] = None,
    breaks: Annotated[
        str | None, option("The map's values between classes. By default, equal areas.", "X,Y")
    ] = None,
    boundary: Annotated[str | None, option("Polygons of the ground to treat.", "FILE")] = None,
    angle: Annotated[
        float | None, option("The driving direction, in degrees clockwise from north.", "DEG")
    ] = None,
    crs: o.Crs = None,
    picture: Picture = True,
    overwrite: o.Overwrite = False,
) -> None:
    """Turn a map into a prescription for a spreader's or a sprayer's terminal."""
    from uavhsi.field.zones import zone_totals

    _check_outputs(output, picture, overwrite, [trait_map, boundary])
    table = uavhsi.prescription_zones(
        trait_map,
        cell,
        rates=rates,
        classes=classes,
        breaks=breaks,
        boundary=boundary,
        angle=angle,
        crs=crs,
    )
    written = uavhsi.write_table(table, output, overwrite=overwrite)
    totals = zone_totals(table)
    print(totals.dropna(axis=1).round(3).to_string(index=False))
    product = "" if rates is None else f", {totals['product'].sum():,.1f} of product"
    print(f"Total: {totals['area_ha'].sum():,.2f} ha{product}")
    printing.wrote(written, f"{len(table)} polygons")
    if picture:
        _save_beside(uavhsi.figures.zones(table), output, overwrite)


def summarise(
    table: Annotated[
        str, Argument(metavar="TABLE", help="A plot table, such as a study's plots.csv.")
    ],
    output: o.Folder,
    by: Annotated[
        str | None, option("The columns of genotypes or treatments, if unusual.", "COL,COL")
    ] = None,
    replicate: Annotated[
        str | None, option("The column of replicates or blocks, or 'none'.", "COL")
    ] = None,
    value: Annotated[str, option("The column to summarise.", "COL")] = "value",
    overwrite: o.Overwrite = False,
) -> None:
    """Write the means of genotypes or treatments, their heritability, and their curves."""
    summary = uavhsi.summarise_trial(table, by=by, replicate=replicate, value=value)
    written = uavhsi.save_trial_summary(summary, output, overwrite=overwrite)
    print(summary.heritability.to_string(index=False, float_format="{:.3g}".format, na_rep=""))
    for path in written:
        printing.wrote(path)


def _check_outputs(output: Path, picture: bool, overwrite: bool, inputs: list[Any]) -> None:
    from uavhsi.io.tables.writing import VECTORS

    check_output(output, overwrite, inputs, VECTORS)
    if picture:
        check_output(output.with_suffix(".png"), overwrite, inputs)


def _save_beside(figure: Any, output: Path, overwrite: bool) -> None:
    printing.wrote(uavhsi.save_figure(figure, output.with_suffix(".png"), overwrite=overwrite))


COMMANDS = (plots, crowns, zones, summarise)
