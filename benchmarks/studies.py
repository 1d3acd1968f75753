"""A whole study, from a folder to its report. No other tool does this job, so there is no peer."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.flights import Flights
from benchmarks.harness import command, table
from uavhsi.demo.season import simulate_season


def study(flights: Flights) -> None:
    title = "A study of 240 simulated plots, 3 dates of 4 strips, and 2 traits with `auto`"
    row = table(title, "Command", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as temporary:
        folder = simulate_season(Path(temporary), ranges=12, rows=20, strips=4)
        shutil.rmtree(folder / "truth")
        (folder / "plots.geojson").unlink()  # the plots are laid out from the corners
        path = folder / "study.toml"
        row("`init`", *command("init", folder))
        row("`run`", *command("run", path))
        row("`run` again, with nothing to do", *command("run", path))
        next(folder.glob("results/maps/*/*.tif")).unlink()
        row("`run` after a map was deleted", *command("run", path))
