"""The options that open cubes, and the command that describes them."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.models import described_model
from uavhsi.cli.options import Scale, Wavelengths, option
from uavhsi.errors import listing
from uavhsi.io.outputs import check_output

Settings = dict[str, Any]
_PANEL = "What the file omits"
_VALUES = {
    "reflectance": "look like reflectance",
    "counts": "look like counts or scaled integers, and need a scale, panels or references",
    "too dark": "are too small for reflectance; check the scale",
    "empty": "are missing wherever they were sampled",
}
#: So few bands are listed one by one. The help must not wait for numpy, so this is not imported.
_LISTED_BANDS = 12

Camera = Annotated[
    str | None,
    option(
        "A multispectral camera: rededge-mx, rededge-m, rededge-p, rededge-dual, altum, altum-pt, "
        "mavic-3m, p4-multispectral, sequoia or rgb.",
        "NAME",
        panel=_PANEL,
    ),
]
Fwhm = Annotated[
    str | None, option("Band widths in nm: one for all, a list, or a file.", "LIST", panel=_PANEL)
]


def opening(
    wavelengths: Wavelengths = None,
    camera: Camera = None,
    fwhm: Fwhm = None,
    scale: Scale = None,
    cube_crs: Annotated[
        str | None, option("The cube's CRS, such as EPSG:32633.", "CRS", panel=_PANEL)
    ] = None,
    nodata: Annotated[
        float | None, option("The stored value that means missing.", "X", panel=_PANEL)
    ] = None,
    saturation: Annotated[
        float | None, option("The count at which the sensor saturates.", "X", panel=_PANEL)
    ] = None,
) -> dict[str, Any]:
    return {
        "wavelengths": wavelengths,
        "camera": camera,
        "fwhm": fwhm,
        "scale": scale,
        "crs": cube_crs,
        "nodata": nodata,
        "saturation": saturation,
    }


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
    print(json.dumps(facts, indent=1) if as_json else _described(facts))
    if quicklook:
        flight = uavhsi.open_flight(files, **opening)
        check_output(quicklook, overwrite, [*flight.files, samples])
        figure = uavhsi.quicklook(flight, samples, crs=crs)
        printing.wrote(uavhsi.save_figure(figure, quicklook, overwrite=overwrite))


def _described(facts: dict[str, Any]) -> str:
    if facts["kind"] == "flight":
        return "\n\n".join(map(_described, facts["strips"]))
    if facts["kind"] == "model":
        return described_model(facts)
    return printing.labelled_lines(*_cube(facts))


def _span(values: list[float]) -> str:
    return " to ".join(f"{value:.6g}" for value in values)


def _bands(cube: dict[str, Any]) -> str:
    used = cube["used_wavelengths"]
    if not used:
        return "unknown; give them with --wavelengths or --camera"
    if len(used) <= _LISTED_BANDS:
        return ", ".join(f"{centre:g}" for centre in used) + " nm"
    ranges = listing(f"{low:g}–{high:g}" for low, high in cube["segments"])
    return f"{ranges} nm, in {len(used)} usable bands"


def _cube(cube: dict[str, Any]) -> tuple[str, list[tuple[str, str]]]:
    scale = f"stored × {_span(cube['gain'])} + {_span(cube['offset'])}"
    scaled = cube["gain"] != [1] or cube["offset"] != [0]
    widths = sorted({min(cube["fwhm"]), max(cube["fwhm"])}) if cube["fwhm"] else []
    sides = " × ".join(f"{side:.3g}" for side in cube["pixel_size_m"] or [])
    typical = "" if cube["typical_value"] is None else f"around {cube['typical_value']:.4g}: they "
    return cube["name"], [
        ("Size", f"{cube['width']} × {cube['height']} pixels, {cube['bands']} bands"),
        ("Format", f"{cube['format']}, {cube['dtype']}"),
        ("Wavelengths", _bands(cube)),
        ("Band widths", f"{_span(widths)} nm" if widths else "unknown"),
        ("Scale", scale if scaled else "none declared"),
        ("Nodata", "none declared" if cube["nodata"] is None else str(cube["nodata"])),
        ("CRS", (cube["crs"] or "none")[:90]),
        ("Pixel size", f"{sides} m" if sides else "unknown"),
        ("Recorded", cube["recorded"] or ""),
        ("Exposure", f"{cube['exposure']:g}" if cube["exposure"] else ""),
        ("Applied", ", ".join(cube["applied"])),
        ("Values", typical + _VALUES[cube["values"]]),
        *(("Inferred", printing.in_flags(note)) for note in cube["inferred"]),
    ]


COMMANDS = (info,)
