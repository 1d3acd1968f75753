"""Commands for campaigns with few samples: sampling plans, other cameras and simulation."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.calibration import flight_of
from uavhsi.cli.cubes import Camera, Fwhm
from uavhsi.cli.models import described_model
from uavhsi.cli.options import option
from uavhsi.errors import InputError
from uavhsi.io.outputs import check_output

Like = Annotated[str, option("The cube or spectra table whose bands to take.", "CUBE|TABLE")]
Crop = Annotated[str, option("The preset ranges: maize or wheat.", "NAME")]
Range = Annotated[
    list[str] | None,
    option("Another range, like lai=1:5 or n=1.5. Repeat it for more.", "P=A:B", "--range"),
]
Sun = Annotated[
    str,
    option("The sun's zenith angle, or the flight's time like 2024-06-20T11:30+02:00.", "DEG|TIME"),
]


def _pairs(texts: list[str] | None, example: str) -> dict[str, str]:
    if not all("=" in text for text in texts or ()):
        raise InputError(f"Write each as a name and a value, like {example}.")
    parts = (text.partition("=") for text in texts or ())
    return {name.strip(): value.strip() for name, _, value in parts}


def _ranges(texts: list[str] | None) -> dict[str, Any]:
    try:
        return {
            name: [float(end) for end in ends.split(":")]
            for name, ends in _pairs(texts, "lai=1:5").items()
        }
    except ValueError:
        raise InputError("Write each range like lai=1:5 or n=1.5.") from None


def _inputs(like: str) -> list[Any]:
    from uavhsi.io.tables.table_or_cube import is_table

    return [like] if is_table(like) else uavhsi.open_flight(like).files


def simulate(
    like: Like,
    output: o.Output,
    n: Annotated[int, option("The number of canopies.", "N", "-n")] = 2000,
    crop: Crop = "maize",
    ranges: Range = None,
    sun: Sun = "30",
    noise: Annotated[float, option("Each value's error, as a share of it.", "X")] = 0.01,
    local: Annotated[
        str | None, option("Narrow the ranges to this table of measured spectra.", "TABLE")
    ] = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a spectra table of PROSAIL canopies in a sensor's bands."""
    from uavhsi.estimators.hybrid.sun import sun_over

    check_output(output, overwrite, [*_inputs(like), local])
    given: dict[str, Any] = {
        "crop": crop,
        "ranges": _ranges(ranges),
        "sun": sun_over(like, sun),
        "seed": seed,
    }
    if local:
        given["ranges"] = uavhsi.local_ranges(local, **given)
        found = given["ranges"].items()
        print(" ".join(f"--range {name}={low:.4g}:{high:.4g}" for name, (low, high) in found))
    table = uavhsi.simulate(like, n, noise=noise, **given)
    printing.wrote(uavhsi.write_table(table, output, overwrite=overwrite), f"{n} rows")


def sensitivity(
    like: Like,
    output: o.Folder,
    crop: Crop = "maize",
    ranges: Range = None,
    sun: Sun = "30",
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Write and draw how much each PROSAIL parameter moves each band (EFAST)."""
    check_output(output / "sensitivity.csv", overwrite)
    found = uavhsi.sensitivity(like, crop=crop, ranges=_ranges(ranges), sun=sun, seed=seed)
    results = {"sensitivity": uavhsi.figures.sensitivity(found)}
    printing.wrote(uavhsi.save_results(results, output, overwrite=overwrite, inputs=[like]))


def hybrid(
    like: Like,
    output: o.Output,
    trait: Annotated[str, option("cab, lai, leaf_biomass or canopy_chlorophyll.", "NAME")] = "cab",
    crop: Crop = "maize",
    ranges: Range = None,
    sun: Sun = "30",
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Make a model from simulations alone. With samples, train the recipe 'hybrid' instead."""
    check_output(output, overwrite, _inputs(like))
    model = uavhsi.simulated_model(
        like, trait, crop=crop, ranges=_ranges(ranges), sun=sun, seed=seed
    )
    print(described_model(uavhsi.info(model)))
    printing.wrote(model.save(output, overwrite=overwrite))


def propose(
    sources: Annotated[
        list[str], Argument(metavar="CUBE...|TABLE", help="Cubes, or a table of plot spectra.")
    ],
    output: Annotated[
        Path,
        option(
            "The GeoPackage to write. A CSV for the rover goes beside it.", "FILE", "--output", "-o"
        ),
    ],
    opening: dict[str, Any],
    calibrating: dict[str, Any],
    count: Annotated[int, option("The number of places.", "K", "--count", "-k")] = 12,
    plots: Annotated[str | None, option("Choose among these plots.", "FILE")] = None,
    mask: o.Mask = "NDVI>0.4",
    apart: Annotated[float, option("The least distance between places, in metres.", "M")] = 1.0,
    model: Annotated[
        str | None, option("An earlier model that the samples are to update.", "MODEL")
    ] = None,
    crs: o.Crs = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Propose the most informative places for the field crew to sample."""
    from uavhsi.io.tables.table_or_cube import is_table

    paths = list(dict.fromkeys([output, output.with_suffix(".csv")]))
    for path in paths:
        check_output(path, overwrite, [*sources, plots, model])
    source: Any
    if is_table(sources[0]):
        source = uavhsi.stack_tables(*sources)
    else:
        source = flight_of(sources, opening, calibrating)
    found = uavhsi.propose_samples(
        source, count, plots=plots, mask=mask, apart=apart, crs=crs, seed=seed, model=model
    )
    for path in paths:
        printing.wrote(uavhsi.write_table(found, path, overwrite=overwrite))


def carry(
    source: Annotated[str, Argument(metavar="MODEL|TABLE", help="A model or a spectra table.")],
    output: o.Output,
    like: Annotated[
        str | None, option("The cube or spectra table whose bands to take.", "CUBE|TABLE")
    ] = None,
    camera: Camera = None,
    wavelengths: Annotated[str | None, option("Or else the band centres, in nm.", "LIST")] = None,
    fwhm: Fwhm = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Carry a model or a spectra table to another camera's bands, and say what was lost."""
    check_output(output, overwrite, [source, like, wavelengths, fwhm])
    carried = uavhsi.carry(source, like, camera=camera, wavelengths=wavelengths, fwhm=fwhm)
    if isinstance(carried, uavhsi.Model):
        print(described_model(uavhsi.info(carried)))
        printing.wrote(carried.save(output, overwrite=overwrite))
    else:
        printing.wrote(uavhsi.write_table(carried, output, overwrite=overwrite))


def combine(
    formula: Annotated[str, Argument(help='Such as "mass*concentration".')],
    term: Annotated[
        list[str],
        option(
            'What a name stands for: mass=mass.uavhsi or "p=2.8 g/kg". Repeat it.', "NAME=MODEL"
        ),
    ],
    target: Annotated[str, option("The name of the result.", "NAME")],
    output: o.Output,
    unit: o.Unit = "",
    later: Annotated[
        list[str] | None, option("A name whose model applies to the second date.", "NAME")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Make one model from several by a formula, with their units converted."""
    terms = _pairs(term, "mass=mass.uavhsi")
    check_output(output, overwrite, terms.values())
    model = uavhsi.combine(formula, terms, target=target, unit=unit, later=tuple(later or ()))
    printing.wrote(model.save(output, overwrite=overwrite))


def uptake(
    table: o.TableFile,
    output: o.Folder,
    second: o.SecondTable = None,
    column: Annotated[
        list[str] | None, option("Another name for an organ's column, like leaf_p=LPC.", "PART=COL")
    ] = None,
    recipe: Annotated[
        list[str] | None, option("Another recipe for a part, like leaf_p=auto.", "PART=R")
    ] = None,
    mass_unit: Annotated[str, option("Of leaf_mass, stem_mass and grain_mass.", "UNIT")] = "kg/ha",
    p_unit: Annotated[str, option("Of leaf_p, stem_p and grain_p.", "UNIT")] = "g/kg",
    group: o.Group = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Fit and compare four models of maize's shoot phosphorus uptake."""
    check_output(output / "scores.csv", overwrite, [table, second])
    found = uavhsi.phosphorus_uptake(
        table,
        second=second,
        columns=_pairs(column, "leaf_p=LPC"),
        recipes=_pairs(recipe, "leaf_p=auto"),
        mass_unit=mass_unit,
        p_unit=p_unit,
        group=group,
        seed=seed,
    )
    print(found)
    printing.wrote(uavhsi.save_results(found, output, overwrite=overwrite, inputs=[table, second]))


COMMANDS = (propose, carry, simulate, sensitivity, hybrid, combine, uptake)
