"""The steps from the table of spectra to each trait's models, and what describes them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import uavhsi
from uavhsi.errors import InputError
from uavhsi.report import layout
from uavhsi.study import schema
from uavhsi.study.results import Step
from uavhsi.study.run import Options, Run

if TYPE_CHECKING:
    from pandas import DataFrame

    from uavhsi.training.samples import Samples

#: The recipe that stands for the winner of a trait's first comparison.
BEST = "best"
_BEST_FILE = "best.txt"
_FLATTERED = "after the recipe was chosen on the same samples, which flatters it"


def model_trait(run: Run, trait: schema.Trait) -> None:
    if not run.made(layout.SPECTRA):
        raise InputError(
            f"No flight has samples, so {trait.target} cannot be trained. Give each flight the "
            "'date' under which its samples are listed."
        )
    for number, comparison in enumerate(trait.comparison, 1):
        _compare(run, trait, comparison, number)
    _train(run, trait)
    _describe(run, trait)
    if trait.explain:
        _explain(run, trait)


def _do(run: Run, trait: schema.Trait, step: Step) -> None:
    """To measure only some of the plots is the usual design, and needs no remark."""
    of_plots = any(map(run.samples_are_plots, run.study.flight))
    unsaid = ["rows_unmeasured"] if of_plots else []
    run.results.do(replace(step, trait=trait.target, unsaid=unsaid))


def _shared(run: Run, trait: schema.Trait) -> Options:
    """The options that training and every comparison take alike."""
    return {"target": trait.target, "group": trait.group, "seed": run.study.seed}


def _compare(run: Run, trait: schema.Trait, comparison: schema.Comparison, number: int) -> None:
    table = run.path(layout.SPECTRA)
    options: Options = _shared(run, trait) | {
        "recipes": comparison.recipes,
        "validation": comparison.validation,
        "stage": trait.stage,
    }

    def work(draft: Path) -> None:
        folder = draft / layout.comparison(trait.target, number)
        found = uavhsi.compare(table, unit=trait.unit, interval=comparison.interval, **options)
        uavhsi.save_results(found, folder)
        (folder / _BEST_FILE).write_text(f"{found.best}\n", "utf-8")
        for test in comparison.stress:
            scores = uavhsi.stress_test(table, test=test, **options)
            figure = uavhsi.figures.stress(scores, trait.unit)
            uavhsi.save_results({f"figures/stress_{test}": figure}, folder)

    name = f"Compare {trait.target} (comparison-{number})"
    settings = options | comparison.given() | {"unit": trait.unit}
    sections = ["[[trait.comparison]]", "[[trait]]"]
    _do(run, trait, Step(name, work, settings, [layout.SPECTRA], sections))


def _train(run: Run, trait: schema.Trait) -> None:
    table = run.path(layout.SPECTRA)
    recipe = trait.recipe
    if recipe == BEST:
        chosen = run.path(layout.comparison(trait.target, 1) / _BEST_FILE)
        recipe = chosen.read_text("utf-8").strip()
    options: Options = trait.given(schema.Training) | _shared(run, trait) | {"recipe": recipe}
    flights = [flight.name for flight in run.pooled_flights() if flight in run.study.sampled]

    def work(draft: Path) -> None:
        from uavhsi.evaluation.comparison import compare_training
        from uavhsi.report.results import traces
        from uavhsi.training.adapting import season_models
        from uavhsi.training.fitting import fit_recipe

        training = fit_recipe(table, **options)
        if trait.recipe == BEST:
            validation = f"{training.model.validation}, {_FLATTERED}"
            training = training._replace(model=replace(training.model, validation=validation))
        training.model.save(draft / layout.model(trait.target))
        seasons = list(season_models(training, table).values())
        for name in flights:
            own = [model for model in seasons if name in model.seasons[0].dates]
            if len(own) == 1:
                own[0].save(draft / layout.season_model(trait.target, name))
        uavhsi.save_results(traces(training.steps), draft / layout.trait(trait.target))
        scored = compare_training(training, stage=trait.stage)
        folder = draft / layout.validation(trait.target)
        uavhsi.save_results(scored, folder, lead=training.model.recipe)
        (folder / _BEST_FILE).write_text(f"{scored.best}\n", "utf-8")
        left_out = _left_out(run, trait, training.samples)
        if len(left_out):
            uavhsi.write_table(left_out, draft / _left_out_file(trait))

    settings = options | {"best": trait.recipe == BEST, "stage": trait.stage, "flights": flights}
    name = f"Train {trait.target}"
    _do(run, trait, Step(name, work, settings, [layout.SPECTRA], ["[[trait]]"]))


def _left_out_file(trait: schema.Trait) -> Path:
    return layout.trait(trait.target) / layout.LEFT_OUT


def _left_out(run: Run, trait: schema.Trait, samples: "Samples") -> "DataFrame":
    """The samples that training could not use. A plot that nobody measured is no sample."""
    fields = uavhsi.read_table(run.path(layout.SPECTRA)).reindex(columns=["date", "status"])
    fields = fields.fillna("").astype(str)
    rows = samples.left_out.join(fields, on=samples.left_out["row"] - 1)
    of_plots = [flight.name for flight in run.study.flight if run.samples_are_plots(flight)]
    has_samples = rows["date"].isin(fields["date"].iloc[samples.positions])
    unmeasured = (rows["kind"] == "no_target") & (rows["date"].isin(of_plots) | ~has_samples)
    rows = rows[~unmeasured]
    is_explained = (rows["kind"] == "no_spectrum") & ~rows["status"].isin(["", "ok"])
    reason = rows["reason"].mask(is_explained, rows["reason"] + " (" + rows["status"] + ")")
    table = rows.assign(trait=trait.target, sample=rows["id"], reason=reason)
    return table[["trait", "date", "row", "sample", "reason"]]


def list_left_out(run: Run) -> None:
    parts = list(filter(run.made, map(_left_out_file, run.study.trait)))

    def work(draft: Path) -> None:
        import pandas as pd

        tables = [uavhsi.read_table(run.path(part)) for part in parts]
        uavhsi.write_table(pd.concat(tables), draft / layout.LEFT_OUT)

    if parts:
        run.results.do(Step("List the samples left out", work, reads=parts))


def _describe(run: Run, trait: schema.Trait) -> None:
    options: Options = {"target": trait.target, "group": trait.group, "unit": trait.unit}
    options |= trait.diagnostics.given()

    def work(draft: Path) -> None:
        model = uavhsi.load_model(run.path(layout.model(trait.target)))
        selects = len(model.selected) < len(model.wavelengths) / 2
        table = uavhsi.read_spectra(run.path(layout.SPECTRA))
        found = uavhsi.diagnose(table, selected=list(model.selected) if selects else [], **options)
        uavhsi.save_results(found, draft / layout.diagnostics(trait.target))

    reads = [layout.SPECTRA, layout.model(trait.target)]
    sections = ["[trait.diagnostics]", "[[trait]]"]
    name = f"Describe {trait.target}"
    _do(run, trait, Step(name, work, options, reads, sections))


def _explain(run: Run, trait: schema.Trait) -> None:
    model = layout.model(trait.target)
    seed = run.study.seed

    def work(draft: Path) -> None:
        found = uavhsi.explain(run.path(model), run.path(layout.SPECTRA), seed=seed)
        uavhsi.save_results(found, draft / layout.explanation(trait.target))

    reads = [layout.SPECTRA, model]
    name = f"Explain {trait.target}"
    _do(run, trait, Step(name, work, {"seed": seed}, reads, ["[[trait]]"]))


def model_uptake(run: Run, uptake: schema.Uptake) -> None:
    options: Options = uptake.given() | {"seed": run.study.seed}
    tables = {
        key: layout.flight_spectra(options.pop(key))
        for key in ("first", "second")
        if key in options
    }

    def work(draft: Path) -> None:
        second = run.path(tables["second"]) if "second" in tables else None
        found = uavhsi.phosphorus_uptake(run.path(tables["first"]), second=second, **options)
        uavhsi.save_results(found, draft / layout.validation(schema.UPTAKE))
        found.models["combined"].save(draft / layout.model(schema.UPTAKE))

    settings = options | uptake.given()
    reads = list(tables.values())
    run.results.do(
        Step("Phosphorus uptake", work, settings, reads, ["[uptake]"], trait=schema.UPTAKE)
    )
