"""The demo: a simulated season, taken from counts to maps, a plot table and a report."""

from pathlib import Path

import uavhsi
from uavhsi.arrays import PathLike
from uavhsi.demo.season import STAGES, simulate_season
from uavhsi.io.outputs import check_output, staged

_START = """# A simulated trial. Change something, and run it again with `uavhsi run study.toml`.
version = 1
title = "A simulated wheat trial"
"""
_FLIGHT = """
[[flight]]
name = "{date}"
cubes = "data/{date}/strip-*.hdr"
panels = "data/{date}/panels.geojson"
samples = "data/plots.geojson"
lab = "data/ground.csv"
"""
_END = """
[extraction]
buffer = -0.2

[plots]
file = "data/plots.geojson"
buffer = -0.2

[[trait]]
target = "SPAD"
group = "plot"

# Nobody cut biomass on the last date. See what the report makes of that.
[[trait]]
target = "biomass"
unit = "g/m²"
group = "plot"
"""
STUDY = _START + "".join(_FLIGHT.format(date=date) for date in STAGES) + _END


def run_demo(folder: PathLike = "uavhsi-demo", *, overwrite: bool = False) -> Path:
    """Simulate a trial on three dates, and take it from counts to SPAD and biomass.

    Parameters
    ----------
    folder : path
        It gets the study file, the simulated ``data`` with their truth, and the ``results``.
    overwrite : bool
        Replace an earlier demo.

    Returns
    -------
    Path
        The report, to open in a browser.

    Examples
    --------
    >>> import webbrowser
    >>> report = uavhsi.run_demo("demo")  # doctest: +SKIP
    >>> webbrowser.open(report.absolute().as_uri())  # doctest: +SKIP
    """
    study = check_output(Path(folder, "study.toml"), overwrite)
    simulate_season(Path(folder, "data"), overwrite=overwrite)
    with staged(study) as draft:
        draft.write_text(STUDY, "utf-8")
    return uavhsi.run_study(study, overwrite=overwrite)
