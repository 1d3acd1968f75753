"""A simulated maize trial at two stages, whose phosphorus uptake is known everywhere."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats, PathLike
from uavhsi.demo.camera import Camera
from uavhsi.demo.field import Field, Truth
from uavhsi.demo.trial import sample_places, write_outlines, write_truth
from uavhsi.io.outputs import check_output
from uavhsi.io.tables.writing import write_table


@dataclass(frozen=True)
class Later(Field):
    """The same field, in which the poorer plots have faded more."""

    def truth(self, x: Floats, y: Floats) -> Truth:
        found = super().truth(x, y)
        kept = 0.6 + 0.006 * np.nan_to_num(found.spad)
        return found._replace(
            spad=found.spad * kept, leaf_area=found.leaf_area * kept, biomass=found.biomass * 1.3
        )


def organs(truth: Truth) -> pd.DataFrame:
    """Dry masses in kg/ha, and phosphorus in g/kg."""
    leaf = 3 * truth.biomass
    vigour = truth.spad / 45
    masses = {
        "leaf_mass": leaf,
        "stem_mass": 1.7 * leaf + 300,
        "grain_mass": 3500 * vigour + 1.6 * leaf,
    }
    return pd.DataFrame(
        masses | {"leaf_p": 2.4 * vigour, "stem_p": 1.5 * vigour, "grain_p": 2.5 + 0.3 * vigour}
    )


def simulate_maize(folder: PathLike, *, seed: int = 0, overwrite: bool = False) -> Path:
    """Write a simulated maize trial at two stages, for `phosphorus_uptake`.

    Parameters
    ----------
    folder : path
        It gets two flights in raw counts, the panels, the plots, samples of each organ, and a map
        of the true uptake.
    seed : int
        Another seed gives another trial.
    overwrite : bool
        Replace the files of an earlier simulation.

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> folder = uavhsi.simulate_maize("maize")
    >>> "grain_p" in uavhsi.read_table(folder / "samples.csv")
    True
    """
    folder = Path(folder)
    field = Field(6, 8, seed)
    camera = Camera(150, seed=seed)
    for name in (
        "filling/flight.hdr",
        "milk/flight.hdr",
        "panels.geojson",
        "plots.geojson",
        "samples.csv",
        "truth.tif",
    ):
        check_output(folder / name, overwrite)
    grid = field.grid(0.1)
    camera.fly(field, grid, folder / "filling/flight.hdr")
    camera.fly(Later(6, 8, seed), grid, folder / "milk/flight.hdr", 0.9)
    write_outlines(field, folder)
    places, truth = sample_places(field)
    measured = organs(truth) * np.random.default_rng(seed).normal(1, 0.04, (len(places), 6))
    write_table(
        pd.concat([places, measured.round(2)], axis=1), folder / "samples.csv", overwrite=True
    )

    def uptake(truth: Truth) -> list[Floats]:
        parts = organs(truth).to_numpy()
        return [(parts[:, :3] * parts[:, 3:]).sum(axis=1) / 1000]

    write_truth(field, grid, folder, uptake, {"SPU": "kg/ha"})
    return folder
