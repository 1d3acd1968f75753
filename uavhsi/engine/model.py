"""A trained model: its plan, and what is known of how it was made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from uavhsi import __version__
from uavhsi.arrays import Floats, PathLike
from uavhsi.engine.applicability import Experience, Judge
from uavhsi.engine.operation import Operation, require, require_array, widths
from uavhsi.engine.plan import Input, Match, Output, Plan, Program, bind
from uavhsi.errors import CalibrationError, InputError, ModelFileError
from uavhsi.io.archive import read_archive, write_archive
from uavhsi.io.levels import kind_of_values, typical_brightness
from uavhsi.io.outputs import check_output

FORMAT_VERSION = 1
SUFFIX = ".uavhsi"
#: The module of each operation that is imported only when a model has it.
_HOMES = {
    "formulas": "expressions",
    "trees": "trees",
    "dense": "dense",
    "network": "networks",
    **dict.fromkeys(("kernels", "neighbours", "nearest_distance"), "distances"),
    **dict.fromkeys(("scatter", "reciprocal", "continuum"), "normalising"),
}


class Source(Protocol):
    """A flight or a table of spectra."""

    @property
    def name(self) -> str: ...
    @property
    def wavelengths(self) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train` returns, `load_model` reads, and `predict` and `map_trait` apply."""

    plan: Plan
    recipe: str
    seed: int
    #: The centres (nm) of the bands that reach the regressor.
    selected: Floats
    #: The names of the features that reach it, and the step of the plan at which it starts.
    features: tuple[str, ...] = ()
    head: int = 0
    #: Cross-validated ``r2``, ``rmse``, ``rpd`` and others.
    scores: dict[str, float] = field(default_factory=dict)
    #: How the scores were found, in words.
    validation: str = "not validated"
    #: Facts of the training rows, such as ``samples``, and the settings that were tuned on them.
    training: dict[str, Any] = field(default_factory=dict)
    #: What the training spectra were: ``reflectance``, unless nothing had calibrated them.
    values: str = "reflectance"
    #: The condition that the training pixels met, which maps apply too.
    mask: str = ""
    #: What its intervals and its area of applicability rest on. None, if it was not validated.
    experience: Experience | None = None
    release: str = __version__
    #: The file it was loaded from.
    path: Path | None = None

    def __post_init__(self) -> None:
        texts = (self.recipe, self.validation, self.values, self.mask, self.release)
        require(all(isinstance(text, str) for text in texts), "a description is not text")
        require(
            isinstance(self.seed, int) and isinstance(self.training, dict), "a field is mistyped"
        )
        require(
            all(isinstance(v, int | float) for v in self.scores.values()), "a score is no number"
        )
        require_array(self.selected, "f8", None)
        inputs = sum(len(source.wavelengths) for source in self.plan.inputs)
        require(
            isinstance(self.head, int) and 0 <= self.head < len(self.plan.steps), "it has no head"
        )
        named = all(isinstance(name, str) for name in self.features)
        require(
            named and len(self.features) in (0, widths(self.plan.steps[: self.head], inputs)[-1]),
            "its features are misnamed",
        )
        if self.experience is not None:
            self.experience.check(len(self.wavelengths))

    @property
    def target(self) -> str:
        return self.plan.outputs[0].name

    @property
    def unit(self) -> str:
        return self.plan.outputs[0].unit

    @property
    def wavelengths(self) -> Floats:
        """The centres (nm) of every band in the training spectra."""
        return self.plan.inputs[0].wavelengths

    @property
    def label(self) -> str:
        return f"The model {self.path.name}" if self.path else f"The {self.target} model"

    def __repr__(self) -> str:
        scores = "".join(f", {k}={self.scores[k]:.3g}" for k in ("r2", "rmse") if k in self.scores)
        return f"Model({self.target!r}, {self.recipe!r}{scores})"

    def program(self, *sources: Source, steps: Sequence[Operation] | None = None) -> Program:
        """The plan, or some first `steps` of it, folded for the bands of a cube or table of each
        date.
        """
        if len(sources) < len(self.plan.inputs):
            raise InputError(f"{self.label} takes two dates. Give the later one with --second.")
        matches = [
            Match(own.wavelengths, source.wavelengths, source.name)
            for own, source in zip(self.plan.inputs, sources)
        ]
        return bind(self.plan.steps if steps is None else steps, self.label, *matches)

    def _repr_html_(self) -> str:
        facts = {"target": self.target, "recipe": self.recipe, "validation": self.validation}
        facts |= {name: f"{value:.4g}" for name, value in self.scores.items()}
        rows = (
            f"<tr><th>{escape(k)}</th><td>{escape(text)}</td></tr>" for k, text in facts.items()
        )
        return f"<table>{''.join(rows)}</table>"

    def judge(self, available: Floats) -> Judge | None:
        return self.experience.judge(self.wavelengths, available) if self.experience else None

    def check_values(self, spectra: Floats, has: str) -> None:
        """Refuse spectra, one to a row, that are on another scale than the training spectra."""
        if self.values == "reflectance":
            require_reflectance(spectra, self.label, has)
        elif kind_of_values(spectra) not in (self.values, "empty"):
            raise CalibrationError(
                f"{self.label} was trained on uncalibrated values, but {has} is on another scale. "
                "Extract the samples with the same calibration, and train again."
            )

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the model file: a zip of JSON and plain arrays."""
        path = check_output(path, overwrite)
        content = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "path"}
        plan = {
            "inputs": [vars(source) for source in self.plan.inputs],
            "steps": _encode(self.plan.steps),
            "outputs": [vars(output) for output in self.plan.outputs],
        }
        write_archive(
            path,
            "model",
            FORMAT_VERSION,
            content | {"plan": plan, "experience": self.experience and vars(self.experience)},
        )
        return path


def require_reflectance(spectra: Floats, needs: str, has: str) -> None:
    kind = kind_of_values(spectra)
    if kind in ("reflectance", "empty"):
        return
    found = f"{needs} needs reflectance (0–1), but {has} holds values around "
    found += f"{typical_brightness(spectra):.4g}"
    if kind == "too dark":
        raise CalibrationError(f"{found}. Check --scale and the scale that the file declares.")
    raise CalibrationError(
        f"{found}: uncalibrated counts or scaled integers. Give --scale (such as 10000) for scaled "
        "reflectance, or calibrate raw counts with --panels, or with --dark and --white."
    )


def load_model(model: Model | PathLike) -> Model:
    """Read a model file. Every shape and index is checked, and nothing in it is executed."""
    if isinstance(model, Model):
        return model
    content = read_archive(model, "model", FORMAT_VERSION, ModelFileError)
    try:
        stored = content.pop("plan")
        plan = Plan(
            tuple(Input(**source) for source in stored["inputs"]),
            _decode(stored["steps"]),
            tuple(Output(**output) for output in stored["outputs"]),
        )
        content["features"] = tuple(content["features"])
        seen = content.pop("experience")
        return Model(
            plan=plan,
            path=Path(model),
            experience=None if seen is None else Experience(**seen),
            **content,
        )
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ModelFileError(
            f"{model} is damaged or was edited ({error}). Copy it again, or train again."
        ) from error


def _encode(value: Any) -> Any:
    if isinstance(value, Operation):
        if not hasattr(value, "kind"):
            raise InputError(
                "This model holds an estimator that uavhsi cannot turn into plain arrays. "
                "It maps from Python, but cannot be saved."
            )
        settings = {f.name: _encode(getattr(value, f.name)) for f in fields(value)}  # type: ignore[arg-type]
        return {"operation": value.kind, **settings}
    return [_encode(item) for item in value] if isinstance(value, tuple) else value


def _decode(value: Any) -> Any:
    if isinstance(value, dict):
        kind = value.pop("operation")
        if kind in _HOMES:
            import_module(f"uavhsi.engine.{_HOMES[kind]}")
        require(kind in Operation.kinds, f"this release has no operation '{kind}'")
        return Operation.kinds[kind](**{key: _decode(item) for key, item in value.items()})
    return tuple(map(_decode, value)) if isinstance(value, list) else value


def describe_model(model: Model) -> dict[str, Any]:
    """What the model file records, as plain values."""
    return {
        "kind": "model",
        "target": model.target,
        "unit": model.unit,
        "outputs": [output.name for output in model.plan.outputs],
        **{
            f.name: getattr(model, f.name)
            for f in fields(model)
            if f.name not in ("plan", "path", "experience", "head")
        },
        "wavelengths": model.wavelengths.tolist(),
        "selected": np.asarray(model.selected).tolist(),
    }
