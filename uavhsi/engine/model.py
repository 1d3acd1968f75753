"""A trained model: its plan, and what is known of how it was made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from html import escape
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from uavhsi import __version__
from uavhsi.arrays import Floats, PathLike
from uavhsi.engine import intervals, seasons
from uavhsi.engine.applicability import Applicability, Judge, Limits, TrainingDomain
from uavhsi.engine.operation import Operation, require, require_array, widths
from uavhsi.engine.plan import Input, Match, Output, Plan, Program, bind
from uavhsi.engine.seasons import Origin, Reliability, Season, find_season
from uavhsi.errors import CalibrationError, InputError, ModelFileError
from uavhsi.io.archive import read_archive, write_archive
from uavhsi.io.levels import kind_of_values, typical_brightness
from uavhsi.io.outputs import check_output

FORMAT_VERSION = 2
SUFFIX = ".uavhsi"
#: What a trait may be a property of: the leaves (as SPAD is), or the ground area (as biomass is).
BASES = ("", "leaf", "ground")
#: Nanometres within which two cameras' band centres are the same: tables may round them.
_SAME_CAMERA = 0.51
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
    domain: TrainingDomain | None = None
    #: The seasons that it has samples of, and the column that was named as telling them apart.
    seasons: tuple[Season, ...] = ()
    season_column: str = ""
    #: The median ground area of a training sample in m², or 0 if that is not known.
    sample_area: float = 0.0
    #: The metres by which the training plots were trimmed, if that is known.
    buffer: float | None = None
    #: ``leaf`` or ``ground``, or empty if the user has not said.
    basis: str = ""
    #: Whether it learned from simulated spectra alone.
    simulated: bool = False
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
        require(self.basis in BASES, "its basis is neither leaf nor ground")
        sizes = (self.sample_area, self.buffer or 0, self.training.get("minimum", 0))
        require(all(isinstance(size, int | float) for size in sizes), "a size is no number")
        if self.domain is not None:
            self.domain.check(len(self.wavelengths), len(self.seasons))

    @property
    def experience(self) -> TrainingDomain | None:
        return self.domain

    @property
    def validated(self) -> bool:
        """Whether its scores come from measured samples that were held out."""
        return bool(self.scores) and not self.simulated

    @property
    def least(self) -> float:
        """The least possible value: 0 if no training sample was negative, and else -inf."""
        return 0.0 if self.training.get("minimum", -1) >= 0 else -np.inf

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
        area = self.applicability(available)
        if area is None or self.domain is None:
            return None
        half = replace(self.domain, observed=None).half_width(area.points, 0)
        assert half is not None
        return Judge(area.placing, area.nearest, Limits(area.limit, half.offset, half.slope))

    def applicability(self, available: Floats) -> Applicability | None:
        """Its area of applicability for a sensor with these band centres, if it has one."""
        return self.domain.applicability(self.wavelengths, available) if self.domain else None

    def reliability(
        self,
        available: Floats,
        *,
        flight: str = "",
        date: str | None = "",
        sensor: str = "",
        season: str = "",
    ) -> Reliability:
        """How far its values can be vouched for, on spectra of this origin and these bands.

        `flight` is a fingerprint, and `season` a value of the model's `season_column`.
        """
        if self.simulated:
            return Reliability(False, seasons.SIMULATED, self.least, None)
        origin = Origin(flight, date or "", sensor, season)
        number = find_season(self.seasons, origin) if self.seasons else 0
        if self.seasons and self._is_other_camera(available, origin):
            return Reliability(False, seasons.OTHER_CAMERA, self.least, None)
        half_width = None
        area = self.applicability(available)
        enough = self.training.get("groups", 0) >= intervals.FEWEST_GROUPS or not self.seasons
        if self.domain and area and self.validated and enough:
            half_width = self.domain.half_width(area.points, number)
        if number is not None:
            return Reliability(True, "", self.least, half_width)
        status = seasons.NOT_SAMPLED if half_width else seasons.TOO_FEW_SEASONS
        return Reliability(False, status, self.least, half_width)

    def _is_other_camera(self, available: Floats, origin: Origin) -> bool:
        if any(origin.flight in season.flights for season in self.seasons):
            return False
        sensors = {sensor for season in self.seasons for sensor in season.sensors}
        if origin.sensor and sensors:
            return origin.sensor not in sensors
        shifts = np.abs(self.selected[:, None] - available).min(axis=1)
        own = np.isin(self.selected, self.wavelengths)  # a recipe may resample to other centres
        return bool(own.any() and np.median(shifts[own]) > _SAME_CAMERA)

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
            content
            | {
                "plan": plan,
                "domain": self.domain and vars(self.domain),
                "seasons": [vars(season) for season in self.seasons],
            },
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
        if "experience" in content:
            content = _from_version_1(content)
        stored = content.pop("plan")
        plan = Plan(
            tuple(Input(**source) for source in stored["inputs"]),
            _decode(stored["steps"]),
            tuple(Output(**output) for output in stored["outputs"]),
        )
        content["features"] = tuple(content["features"])
        seen = content.pop("domain")
        content["seasons"] = tuple(
            Season(**{key: _decode(item) for key, item in season.items()})
            for season in content["seasons"]
        )
        return Model(
            plan=plan,
            path=Path(model),
            domain=None if seen is None else TrainingDomain(**seen),
            **content,
        )
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ModelFileError(
            f"{model} is damaged or was edited ({error}). Copy it again, or train again."
        ) from error


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew no seasons, and said only in words that its samples were simulated."""
    content["domain"] = content.pop("experience")
    content["seasons"] = []
    content["simulated"] = content["validation"].startswith(
        ("not validated on measurements", "not validated: it was trained on simulated")
    )
    return content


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
            if f.name not in ("plan", "path", "domain", "head")
        },
        "seasons": [season.name for season in model.seasons if season.name],
        "wavelengths": model.wavelengths.tolist(),
        "selected": np.asarray(model.selected).tolist(),
    }
