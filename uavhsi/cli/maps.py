"""Commands that write maps, and their statistics."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.calibration import flight_of
from uavhsi.cli.options import option
from uavhsi.errors import InputError
from uavhsi.io.outputs import check_output

Settings = dict[str, Any]


@contextmanager
def _pictured(output: Path, png: bool, overwrite: bool) -> Iterator[None]:
    picture = check_output(output.with_suffix(".png"), overwrite) if png else None
    yield
    printing.wrote(output)
    if picture:
        printing.wrote(uavhsi.save_figure(uavhsi.plot_map(output), picture, overwrite=overwrite))


def map(
    model: o.ModelFile,
    cubes: o.Cubes,
    output: o.Output,
    opening: Settings,
    calibrating: Settings,
    also: Annotated[
        list[Path] | None, option("Another model to map in the same pass.", "MODEL")
    ] = None,
    second: Annotated[
        list[str] | None,
        option("The later flight, for a model of two dates. It uses --panels too.", "CUBE"),
    ] = None,
    second_calibration: Annotated[
        Path | None, option("The later flight's saved calibration.", "FILE")
    ] = None,
    mask: o.Mask = None,
    plain: Annotated[
        bool, option("The trait alone, at every valid pixel.", None, "--plain")
    ] = False,
    keep_outside: Annotated[
        bool,
        option(
            "Keep values for pixels that are unlike the training samples.", None, "--keep-outside"
        ),
    ] = False,
    window: Annotated[int, option("Predict from the mean of so many pixels square.", "N")] = 1,
    surrogate: Annotated[
        bool,
        option("Map a deep network through a small, checked imitation of it.", None, "--surrogate"),
    ] = False,
    clip: o.Clip = None,
    to_crs: o.ToCrs = None,
    resolution: o.Resolution = None,
    png: o.Png = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Map a trait, with its 90% interval and its area of applicability."""
    models = [uavhsi.load_model(path) for path in (model, *(also or ()))]
    # References hold for one day only, but panels are measured afresh in each flight.
    again = (
        {"calibration": second_calibration}
        if second_calibration
        else {key: calibrating[key] for key in ("panels", "cross_track", "level")}
    )
    with _pictured(output, png, overwrite):
        later = (
            flight_of(second, opening, again | {"feather": calibrating["feather"]})
            if second
            else None
        )
        uavhsi.map_trait(
            models,
            flight_of(cubes, opening, calibrating),
            output,
            second=later,
            mask=mask,
            plain=plain,
            keep_outside=keep_outside,
            window=window,
            surrogate=surrogate,
            clip=clip,
            to_crs=to_crs,
            resolution=resolution,
            overwrite=overwrite,
        )


def index(
    opening: Settings,
    calibrating: Settings,
    cubes: Annotated[
        list[str] | None, Argument(metavar="CUBE...", help="ENVI or GeoTIFF files, or a pattern.")
    ] = None,
    index: Annotated[
        list[str] | None,
        option("A name, a formula such as R800/R670, or 'all'. Repeat it for more.", "NAME"),
    ] = None,
    output: Annotated[Path | None, option("The map to write.", "FILE", "--output", "-o")] = None,
    catalogue: Annotated[bool, option("List the named indices.", None, "--list")] = False,
    mask: o.Mask = None,
    clip: o.Clip = None,
    to_crs: o.ToCrs = None,
    resolution: o.Resolution = None,
    png: o.Png = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Map vegetation indices in one pass, or list them."""
    if catalogue:
        for entry in uavhsi.index_catalogue().itertuples():
            print(f"{entry.name:10} {entry.formula}   [{entry.reference}]")
        return
    if not (cubes and index and output):
        raise InputError("Give a cube, --index and -o; or --list to see the indices.")
    with _pictured(output, png, overwrite):
        uavhsi.map_indices(
            flight_of(cubes, opening, calibrating),
            index,
            output,
            mask=mask,
            clip=clip,
            to_crs=to_crs,
            resolution=resolution,
            overwrite=overwrite,
        )


def zonal(
    trait_map: Annotated[Path, Argument(metavar="MAP", help="A map.")],
    plots: Annotated[str, option("The plots or crowns.", "FILE")],
    output: Annotated[
        Path, option(".gpkg, .geojson, .shp, .csv or .xlsx", "FILE", "--output", "-o")
    ],
    buffer: o.Buffer = None,
    exclude: o.Exclude = None,
    percentile: Annotated[
        list[float] | None, option("In place of 10, 25, 75 and 90. Repeat it for more.", "P")
    ] = None,
    crs: o.Crs = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write the statistics of a map within each plot, beside the plot's own fields."""
    from uavhsi.io.tables.writing import TABLES, VECTORS

    check_output(output, overwrite, [trait_map, plots, exclude], TABLES + VECTORS)
    table = uavhsi.zonal(
        trait_map,
        plots,
        buffer=buffer,
        exclude=exclude,
        crs=crs,
        **({"percentiles": percentile} if percentile else {}),
    )
    printing.wrote(uavhsi.write_table(table, output, overwrite=overwrite), f"{len(table)} plots")


COMMANDS = (map, index, zonal)
