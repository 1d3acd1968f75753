"""Commands that compare, examine and explain."""

from typing import Annotated, Any, Literal

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.options import option, table_of
from uavhsi.io.outputs import check_output


def compare(
    table: o.TableFile,
    target: o.Target,
    output: o.Folder,
    recipe: Annotated[
        list[str] | None,
        option(
            'A recipe, or a grid like "{snv,fd}+{plsr,svr}". Repeat it for more. By default '
            "plsr and auto.",
            "R",
        ),
    ] = None,
    group: o.Group = None,
    validation: Annotated[
        str,
        option("kfold, loo, split, repeated, stratified:COL, sorted, blocks or transfer:COL.", "V"),
    ] = "kfold",
    stage: Annotated[
        str | None,
        option(
            "Growth stages to score within. By default, the dates.",
            "COL",
        ),
    ] = None,
    interval: Annotated[
        Literal["corrected", "plain"],
        option("For repeated splits: whether to allow for their overlap."),
    ] = "corrected",
    stress: Annotated[
        list[str] | None,
        option("Also run a stress test: noise, fraction, samples, features or order.", "TEST"),
    ] = None,
    seed: o.Seed = 0,
    unit: o.Unit = "",
    wavelengths: o.Wavelengths = None,
    scale: o.Scale = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Score recipes on the same splits, and say which cannot be told apart."""
    from uavhsi.report.results import results_of

    check_output(output / "scores.csv", overwrite, [table])
    spectra = table_of(table, wavelengths, scale)
    recipes = recipe or ["plsr", "auto"]
    options: dict[str, Any] = {
        "group": group,
        "validation": validation,
        "stage": stage,
        "seed": seed,
    }
    stressed: dict[str, Any] = {}
    for test in stress or ():
        scores = uavhsi.stress_test(spectra, target, recipes, test, **options)
        stressed[f"stress_{test}"] = scores
        stressed[f"figures/stress_{test}"] = uavhsi.figures.stress(scores, unit)
    found = uavhsi.compare(spectra, target, recipes, interval=interval, unit=unit, **options)
    print(found)
    results = results_of(found) | stressed
    printing.wrote(uavhsi.save_results(results, output, overwrite=overwrite, inputs=[table]))


def explain(
    model: o.ModelFile,
    table: o.TableFile,
    output: o.Folder,
    second: o.SecondTable = None,
    seed: o.Seed = 0,
    wavelengths: o.Wavelengths = None,
    scale: o.Scale = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write SHAP values by wavelength, and their figures."""
    check_output(output / "shap_values.csv", overwrite, [table])
    found = uavhsi.explain(model, table_of(table, wavelengths, scale), second=second, seed=seed)
    print(found)
    printing.wrote(
        uavhsi.save_results(found, output, overwrite=overwrite, inputs=[model, table, second])
    )


def diagnose(
    table: o.TableFile,
    target: o.Target,
    output: o.Folder,
    by: Annotated[
        list[str] | None, option("A column of sites or stages, for statistics and ANOVA.", "COL")
    ] = None,
    transform: Annotated[
        list[str] | None, option("A preprocessing to compare. Repeat it for more.", "R")
    ] = None,
    features: Annotated[
        list[str] | None,
        option("Features such as 'indices', for their correlations, VIF and PCA.", "R"),
    ] = None,
    cos2d: Annotated[
        str | None, option("Draw 2D correlation maps after this preprocessing.", "R")
    ] = None,
    group: o.Group = None,
    unit: o.Unit = "",
    overwrite: o.Overwrite = False,
) -> None:
    """Describe a spectra table: its target, spectra, correlations and preprocessings."""
    from uavhsi.evaluation.diagnostics import PREPROCESSING

    found = uavhsi.diagnose(
        uavhsi.read_spectra(table),
        target,
        by=by or (),
        transforms=transform or PREPROCESSING,
        features=features or (),
        cos2d=cos2d,
        group=group,
        unit=unit,
    )
    print(found["preprocessing"].to_string(index=False))
    printing.wrote(uavhsi.save_results(found, output, overwrite=overwrite, inputs=[table]))


COMMANDS = (compare, explain, diagnose)
