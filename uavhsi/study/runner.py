"""Running a study: the public functions, step by step, passing files to one another."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import uavhsi
from uavhsi.arrays import PathLike
from uavhsi.errors import each_notice_once
from uavhsi.io.outputs import file_name
from uavhsi.study import schema
from uavhsi.study.ledger import Ledger, Work

MODEL, CALIBRATION, SPECTRA = "model.uavhsi", "calibration.zip", "spectra.csv"


def run_study(path: PathLike, *, overwrite: bool = False) -> Path:
    """Do what a study file asks and is not yet done. Gives the report's path.

    Args:
        overwrite: Also replace outputs that were edited, or that this study did not make.
    """
    path, study = Path(path).absolute(), schema.read_study(path)

    @cache
    def check() -> None:
        from uavhsi.study.checks import check_study

        check_study(study)

    with each_notice_once():
        return Runner(study, Ledger(path.parent / study.output, path, overwrite, check)).run()


@dataclass(frozen=True)
class Runner:
    study: schema.Study
    ledger: Ledger

    def run(self) -> Path:
        study, out = self.study, self.ledger.folder
        for flight in study.flight:
            self.step(
                f"Calibrate {flight.name}", self.opened(flight), [], partial(self.calibrate, flight)
            )
            if flight.samples:
                settings = (
                    self.opened(flight)
                    | flight.given(schema.Lab)
                    | {"samples": flight.samples}
                    | study.extraction.model_dump()
                )
                self.step(
                    f"Extract {flight.name}",
                    settings,
                    [out / _of(flight.name) / CALIBRATION],
                    partial(self.extract, flight),
                )
        extracted = [out / _of(flight.name) / SPECTRA for flight in study.flight if flight.samples]
        tables = {
            "tables": [table.model_dump() for table in study.table],
            "like": [self.opened(f) for f in study.flight[:1]],
        }
        self.step(
            "Gather the spectra",
            tables,
            extracted + [out / _of(flight.name) / CALIBRATION for flight in study.flight[:1]],
            partial(self.gather, extracted),
        )
        for trait in study.trait:
            self.model(trait, Path("traits", file_name(trait.target)))
        if study.uptake:
            self.step(
                "Phosphorus uptake",
                study.uptake.model_dump() | {"seed": study.seed},
                extracted,
                self.uptake,
            )
            self.map("SPU", next(f for f in study.flight if f.name == study.uptake.first))
        self.ledger.forget_all_but("Report")
        notices = {name: self.ledger.steps[name]["notices"] for name in self.ledger.current}
        self.step(
            "Report",
            study.model_dump() | {"notices": notices},
            self.ledger.outputs(),
            partial(self.report, notices),
        )
        return out / "report.html"

    def step(
        self, name: str, settings: dict[str, Any], upstream: Iterable[Path], work: Work
    ) -> None:
        def named(draft: Path) -> Iterable[Path] | None:
            from uavhsi.study.checks import at_key

            with at_key(name):
                return work(draft)

        self.ledger.step(name, settings, [*self.files_in(settings), *upstream], named)

    def files_in(self, settings: Any) -> list[Path]:
        """The files that settings name, with those of the same stem: headers, projections."""
        if isinstance(settings, dict | list):
            return sorted(
                {
                    file
                    for part in (settings.values() if isinstance(settings, dict) else settings)
                    for file in self.files_in(part)
                }
            )
        if not (isinstance(settings, str) and Path(settings).is_absolute()):
            return []
        named = [
            Path(name)
            for name in (settings, settings.rpartition("#")[0])
            if name and Path(name).is_file()
        ]
        named = named or [Path(name) for name in glob.glob(settings, recursive=True)]  # noqa: PTH207
        stems = {(file.parent, file.name.partition(".")[0]) for file in named}
        beside = (
            file
            for folder, stem in stems
            for file in folder.glob(f"{glob.escape(stem)}*")
            if file.name.partition(".")[0] == stem
        )
        return [
            file
            for file in beside
            if file.is_file()
            and (
                file in named
                or file.suffix.lower() not in (".toml", ".qml", ".gpkg-wal", ".gpkg-shm")
            )
        ]

    def opened(self, flight: schema.Flight) -> dict[str, Any]:
        return (
            {"cubes": flight.cubes}
            | flight.given(schema.Opening)
            | flight.given(schema.Calibration)
        )

    def flight(self, flight: schema.Flight) -> Any:
        raw = uavhsi.open_flight(flight.cubes, **flight.given(schema.Opening))
        return uavhsi.calibrate(
            raw, calibration=self.ledger.folder / _of(flight.name) / CALIBRATION
        )

    def calibrate(self, flight: schema.Flight, draft: Path) -> list[Path]:
        raw = uavhsi.open_flight(flight.cubes, **flight.given(schema.Opening))
        done = uavhsi.calibrate(raw, **flight.given(schema.Calibration))
        uavhsi.save_calibration(done, draft / _of(flight.name) / CALIBRATION)
        report = uavhsi.calibration_report(done)
        found = {subject: report.table(subject) for subject, rows in vars(report).items() if rows}
        uavhsi.save_results(
            found
            | (
                {"figures/calibration": uavhsi.figures.calibration(found["bands"])}
                if report.bands
                else {}
            ),
            draft / _of(flight.name),
        )
        return done.files

    def extract(self, flight: schema.Flight, draft: Path) -> None:
        cube, options = (
            self.flight(flight),
            self.study.extraction.model_dump() | flight.given(schema.Lab),
        )
        table = uavhsi.extract(
            cube,
            flight.samples,
            date=flight.name,
            **options,
        )
        uavhsi.write_table(table, draft / _of(flight.name) / SPECTRA)
        uavhsi.save_figure(
            uavhsi.quicklook(cube, flight.samples, crs=options["crs"]),
            draft / _of(flight.name) / "figures/samples.png",
        )

    def gather(self, extracted: list[Path], draft: Path) -> None:
        like = self.flight(self.study.flight[0]) if self.study.flight and self.study.table else None
        read = [
            uavhsi.read_field_spectra(table.files, like=like, **table.given(schema.Scans))
            for table in self.study.table
        ]
        uavhsi.write_table(uavhsi.stack_tables(*extracted, *read), draft / SPECTRA)

    def model(self, trait: schema.Trait, place: Path) -> None:
        out = self.ledger.folder
        shared = {
            "target": trait.target,
            "group": trait.group,
            "unit": trait.unit,
            "seed": self.study.seed,
        }
        for number, comparison in enumerate(trait.comparison, 1):
            self.compare(comparison, place / f"comparison-{number}", shared, trait.stage)
        recipe = trait.recipe
        if recipe == "best":
            recipe = (out / place / "comparison-1/best.txt").read_text("utf-8").strip()
        self.compare(
            schema.Comparison(recipes=list(dict.fromkeys([recipe, "plsr"]))),
            place / "validation",
            shared,
            trait.stage,
        )
        self.step(
            f"Train {trait.target}",
            shared | {"recipe": recipe, "best": trait.recipe == "best"},
            [out / SPECTRA],
            partial(self.train, trait, recipe, place),
        )
        self.step(
            f"Describe {trait.target}",
            shared | trait.diagnostics.model_dump(),
            [out / SPECTRA, out / place / MODEL],
            partial(self.describe, trait, place),
        )
        if trait.explain:
            self.step(
                f"Explain {trait.target}",
                shared,
                [out / SPECTRA, out / place / MODEL],
                partial(self.explain, place),
            )
        for flight in self.study.flight:
            self.map(trait.target, flight)

    def compare(
        self, comparison: schema.Comparison, place: Path, shared: dict[str, Any], stage: str | None
    ) -> None:
        table = self.ledger.folder / SPECTRA
        options: dict[str, Any] = shared | {
            "recipes": comparison.recipes,
            "validation": comparison.validation,
            "stage": stage,
        }

        def work(draft: Path) -> None:
            found = uavhsi.compare(table, **options)
            uavhsi.save_results(found, draft / place)
            uavhsi.save_results({"best": found.best}, draft / place)
            for test in comparison.stress:
                scores = uavhsi.stress_test(
                    table,
                    test=test,
                    **{key: value for key, value in options.items() if key != "unit"},
                )
                uavhsi.save_results(
                    {f"figures/stress_{test}": uavhsi.figures.stress(scores, shared["unit"])},
                    draft / place,
                )

        self.step(
            f"Compare {shared['target']} ({place.name})",
            options | {"stress": comparison.stress},
            [table],
            work,
        )

    def train(self, trait: schema.Trait, recipe: str, place: Path, draft: Path) -> None:
        from uavhsi.report.results import traces
        from uavhsi.training.fitting import train_with_steps

        model, steps = train_with_steps(
            self.ledger.folder / SPECTRA,
            trait.target,
            recipe,
            group=trait.group,
            seed=self.study.seed,
            unit=trait.unit,
        )
        if trait.recipe == "best":
            model = replace(
                model,
                validation=(
                    f"{model.validation}, after the recipe was chosen on the same samples, which "
                    "flatters it"
                ),
            )
        uavhsi.save_results({"model": model} | traces(steps), draft / place)

    def describe(self, trait: schema.Trait, place: Path, draft: Path) -> None:
        model = uavhsi.load_model(self.ledger.folder / place / MODEL)
        selected = model.selected if len(model.selected) < len(model.wavelengths) / 2 else ()
        table = uavhsi.read_spectra(self.ledger.folder / SPECTRA)
        found = uavhsi.diagnose(
            table,
            trait.target,
            group=trait.group,
            unit=trait.unit,
            selected=list(selected),
            **trait.diagnostics.model_dump(),
        )
        uavhsi.save_results(found, draft / place / "samples")

    def explain(self, place: Path, draft: Path) -> None:
        found = uavhsi.explain(
            self.ledger.folder / place / MODEL, self.ledger.folder / SPECTRA, seed=self.study.seed
        )
        uavhsi.save_results(found, draft / place / "explanation")

    def uptake(self, draft: Path) -> None:
        options = self.study.uptake.model_dump()  # type: ignore[union-attr]
        first, second = (
            name and self.ledger.folder / _of(name) / SPECTRA
            for name in (options.pop("first"), options.pop("second"))
        )
        found = uavhsi.phosphorus_uptake(first, second=second, seed=self.study.seed, **options)
        uavhsi.save_results(found, draft / "traits/SPU/validation")
        found.models["combined"].save(draft / "traits/SPU" / MODEL)

    def map(self, target: str, flight: schema.Flight) -> None:
        out, options, plots = self.ledger.folder, self.study.map.model_dump(), self.study.plots
        model, stem = (
            out / "traits" / file_name(target) / MODEL,
            Path("maps", file_name(target), file_name(flight.name)),
        )

        def draw(draft: Path) -> None:
            path = uavhsi.map_trait(
                model, self.flight(flight), (draft / stem).with_suffix(".tif"), **options
            )
            uavhsi.save_figure(uavhsi.plot_map(path), path.with_suffix(".png"))

        def summarise(draft: Path) -> None:
            settings = plots.model_dump()  # type: ignore[union-attr]
            table = uavhsi.zonal((out / stem).with_suffix(".tif"), settings.pop("file"), **settings)
            for suffix in ("gpkg", "csv"):
                uavhsi.write_table(table, draft / f"{stem}-plots.{suffix}")

        self.step(
            f"Map {target} in {flight.name}",
            self.opened(flight) | {"map": options},
            [model, out / _of(flight.name) / CALIBRATION],
            draw,
        )
        if plots:
            self.step(
                f"Plots of {target} in {flight.name}",
                plots.model_dump(),
                [(out / stem).with_suffix(".tif")],
                summarise,
            )

    def report(self, notices: dict[str, list[str]], draft: Path) -> None:
        from uavhsi.report.page import write_report
        from uavhsi.study.ledger import versions

        flights = {file_name(flight.name): self.flight(flight) for flight in self.study.flight}
        write_report(
            draft / "report.html",
            self.study.title,
            self.ledger.folder,
            self.ledger.outputs(),
            flights,
            notices,
            versions(),
        )


def _of(flight: str) -> Path:
    return Path("flights", file_name(flight))
