"""Simulated data for each study template, and the demo, which runs the basic one."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import uavhsi
from uavhsi.arrays import PathLike
from uavhsi.demo.field import Field
from uavhsi.demo.maize import simulate_maize
from uavhsi.demo.trial import WHITE, simulate_trial
from uavhsi.errors import OutputError
from uavhsi.io.outputs import check_output, staged
from uavhsi.io.tables.writing import write_table
from uavhsi.wavelengths import band_name

#: The trait, the rows and columns of plots, the bands, and each visit's labels and growth.
_CAMPAIGNS: dict[str, Any] = {
    "apple": (
        "SPAD",
        (5, 17),
        np.linspace(400, 1000, 224),
        {
            ("stage", name): size
            for name, size in (("flowering", 0.8), ("fruit set", 1.0), ("ripening", 1.1))
        },
    ),
    "wheat-cars-uve": (
        "biomass",
        (3, 7),
        np.arange(400.0, 2401),
        {
            ("year", year, "window", window): size * (1 + 0.15 * (year - 2021))
            for year in (2021, 2022)
            for window, size in (("early", 0.4), ("late", 1.0))
        },
    ),
    "wheat-regression": (
        "biomass",
        (6, 8),
        np.arange(400.0, 2401, 2),
        {
            ("stage", name): size
            for name, size in (
                ("jointing", 0.3),
                ("flag leaf", 0.6),
                ("flowering", 0.9),
                ("filling", 1.2),
            )
        },
    ),
    "wetland": (
        "biomass",
        (2, 17),
        np.arange(400.0, 1351),
        {("site", name): size for name, size in (("A", 0.3), ("B", 0.4), ("C", 0.5))},
    ),
}
_DEMO = f"""# A simulated trial. Change something, and run it again with `uavhsi run study.toml`.
version = 1
title = "A simulated field trial"

[[flight]]
cubes = "data/flight.hdr"
dark = "data/dark.hdr"
white = "data/white.hdr"
white_reflectance = {WHITE}
panels = "data/panels.geojson"
samples = "data/samples.csv"

[plots]
file = "data/plots.geojson"
buffer = -0.1

[[trait]]
target = "SPAD"
recipe = "trim+sg(window=19)+absorbance+cars+plsr"
group = "plot"

[[trait]]
target = "biomass"
unit = "g/m²"
recipe = "trim+sg(window=19)+vip+plsr"
group = "plot"
"""


def run_demo(folder: PathLike = "uavhsi-demo", *, overwrite: bool = False) -> Path:
    """Simulate a trial, and take it from raw counts to SPAD and biomass maps. Gives the report."""
    study = check_output(Path(folder, "study.toml"), overwrite)
    simulate_trial(Path(folder, "data"), overwrite=overwrite)
    with staged(study) as draft:
        draft.write_text(_DEMO, "utf-8")
    return uavhsi.run_study(study, overwrite=overwrite)


def simulate_study(folder: PathLike, template: str = "basic") -> Path:
    """Fill a new folder with simulated data that suits a template of `init_study`."""
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise OutputError(f"{folder} is not empty. Give a new folder for simulated data.")
    if template not in _CAMPAIGNS:
        return (simulate_maize if template == "maize" else simulate_trial)(folder)
    (trait, shape, centres, visits), random, tables = (
        _CAMPAIGNS[template],
        np.random.default_rng(0),
        [],
    )
    for number, (labels, size) in enumerate(visits.items()):
        field = Field(
            shape[0], shape[1], number if template == "wetland" else 0, (1.2 * size, 4.5 * size)
        )
        x, y = np.array(
            [plot.centroid.coords[0] for plot in field.plot_outlines()]
        ).T + random.uniform(-0.5, 0.5, (2, np.prod(shape)))
        spectra, truth = (
            field.reflectance(x, y, centres).T * random.normal(1, 0.03, (len(x), 1)),
            field.truth(x, y),
        )
        measured = (
            truth.spad + random.normal(0, 1.5, len(x))
            if trait == "SPAD"
            else truth.biomass * random.normal(1, 0.08, len(x))
        )
        plots = [f"{labels[1] if template == 'wetland' else 'P'}{k + 1}" for k in range(len(x))]
        fields = pd.DataFrame(
            {
                "plot": plots,
                **dict(zip(labels[::2], labels[1::2])),
                trait: measured.round(1),
                "source": "simulated",
            }
        )
        tables.append(
            pd.concat(
                [
                    fields,
                    pd.DataFrame(
                        (spectra + random.normal(0, 0.001, spectra.shape)).round(5),
                        columns=list(map(band_name, centres)),
                    ),
                ],
                axis=1,
            )
        )
    return write_table(pd.concat(tables), folder / "spectra.csv").parent
