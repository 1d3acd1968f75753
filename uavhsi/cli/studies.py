"""Commands that run the whole chain."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.options import option


def demo(output: o.Folder = Path("uavhsi-demo"), overwrite: o.Overwrite = False) -> None:
    """Simulate a field trial, and take it from raw counts to SPAD and biomass maps."""
    print(f"Open {uavhsi.run_demo(output, overwrite=overwrite)}")


def init(
    folder: Annotated[Path, Argument(help="It holds the flights and the ground data.")],
    template: Annotated[
        Literal["basic", "apple", "wheat-cars-uve", "wheat-regression", "wetland", "maize"],
        option("The design of a published study."),
    ] = "basic",
    simulate: Annotated[
        bool,
        option("First fill a new folder with simulated data for the template.", None, "--simulate"),
    ] = False,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a study file for what a folder holds, and say what each file was taken for."""
    if simulate:
        uavhsi.simulate_study(folder, template)
    printing.wrote(uavhsi.init_study(folder, template=template, overwrite=overwrite))


def run(
    study: Annotated[Path, Argument(metavar="STUDY.toml", help="A study file.")],
    overwrite: Annotated[
        bool,
        option(
            "Also replace outputs that were edited, or are not this study's.", None, "--overwrite"
        ),
    ] = False,
) -> None:
    """Take a study to its plot table, maps and report. Only what has changed is redone."""
    print(f"Open {uavhsi.run_study(study, overwrite=overwrite)}")


COMMANDS = (demo, init, run)
