"""Commands that train, apply and judge models."""

from typing import Annotated, Any

import uavhsi
from uavhsi.cli import options as o
from uavhsi.cli import printing
from uavhsi.cli.options import option, table_of
from uavhsi.errors import listing
from uavhsi.io.outputs import check_output


def train(
    table: o.TableFile,
    target: o.Target,
    output: o.Output,
    recipe: Annotated[str, option('Such as "sg+fd+cars+plsr".', "R")] = "auto",
    group: o.Group = None,
    seed: o.Seed = 0,
    unit: o.Unit = "",
    folds: Annotated[int, option("Of the cross-validation that scores the model.", "K")] = 5,
    basis: Annotated[
        str, option("leaf for a trait of the leaves (SPAD), ground for one of the area.", "NAME")
    ] = "",
    season: Annotated[
        str | None, option("The column that tells seasons apart. By default, the flights.", "COL")
    ] = None,
    second: o.SecondTable = None,
    wavelengths: o.Wavelengths = None,
    scale: o.Scale = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Fit a model, and print its cross-validated scores."""
    check_output(output, overwrite, [table, second, wavelengths])
    model = uavhsi.train(
        table_of(table, wavelengths, scale),
        target,
        recipe,
        group=group,
        seed=seed,
        unit=unit,
        folds=folds,
        second=second,
        basis=basis,
        season=season,
    )
    model.save(output, overwrite=overwrite)
    print(described_model(uavhsi.info(model)))
    printing.wrote(output)


def predict(
    model: o.ModelFile,
    table: o.TableFile,
    output: o.Output,
    second: o.SecondTable = None,
    wavelengths: o.Wavelengths = None,
    scale: o.Scale = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Add predictions, their 90% intervals and their applicability to a spectra table."""
    check_output(output, overwrite, [model, table, second, wavelengths])
    result = uavhsi.predict(model, table_of(table, wavelengths, scale), second=second)
    printing.wrote(uavhsi.write_table(result, output, overwrite=overwrite), f"{len(result)} rows")


def described_model(model: dict[str, Any]) -> str:
    scores, training, selected = model["scores"], model["training"], model["selected"]
    forms = {"r2": "R² {:.3f}", "rmse": "RMSE {:.4g}", "rpd": "RPD {:.2f}"}
    tuned = (
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in training.get("tuned", {}).items()
    )
    few = (
        f": {listing((f'{centre:g}' for centre in selected), 12)} nm"
        if len(selected) < len(model["wavelengths"]) / 2
        else ""
    )
    unit = f" ({model['unit']})" if model["unit"] else ""
    lines = [
        (
            "Scores",
            "  ".join(form.format(scores[name]) for name, form in forms.items() if name in scores),
        ),
        ("Validation", model["validation"]),
        (
            "Samples",
            "{samples}, from {minimum:.4g} to {maximum:.4g}".format(**training)
            if "samples" in training
            else "",
        ),
        ("Bands", f"{len(selected)} of {len(model['wavelengths'])}{few}"),
        ("Tuned", ", ".join(tuned)),
        ("Mask", model["mask"]),
    ]
    return printing.labelled_lines(f"{model['target']}{unit} by {model['recipe']}", lines)


COMMANDS = (train, predict)
