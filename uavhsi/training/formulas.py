"""Trait models combined by a formula, with their units carried through."""

import ast
import operator
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from uavhsi.engine.affine import Affine
from uavhsi.engine.expressions import MAX_LENGTH, Formulas
from uavhsi.engine.model import Model, load_model
from uavhsi.engine.plan import DATES, Branches, Input, Output, Plan, Steps
from uavhsi.errors import InputError, RecipeError, listing, suggestion

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Term(NamedTuple):
    """What a name in a formula stands for: steps that give one value, in a unit."""

    steps: Steps
    unit: str


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def in_base_units(unit: str) -> Any:
    """One of the unit, as a quantity in metres and kilograms."""
    try:
        return _registry().Quantity(1.0, re.sub(r"(?<=m)(-?[23])\b", r"**\1", unit)).to_base_units()
    except Exception:  # pint's parser raises many kinds
        raise InputError(
            f"'{unit}' is not a known unit. Write it like g/m², kg/ha, g/kg or %."
        ) from None


def _dimensions(node: ast.expr, terms: Mapping[str, Term]) -> Any:
    match node:
        case ast.Name(id=name) if name in terms:
            return in_base_units(terms[name].unit).units
        case ast.Name(id=name):
            raise RecipeError(
                f"The formula names '{name}', which is not given. {suggestion(name, terms)}"
            )
        case ast.Constant(value=int() | float()):
            return in_base_units("").units
        case ast.UnaryOp(ast.USub(), operand):
            return _dimensions(operand, terms)
        case ast.BinOp(left, ast.Mult() | ast.Div() as op, right):
            return _OPERATORS[type(op)](_dimensions(left, terms), _dimensions(right, terms))
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            if (first := _dimensions(left, terms)) != (second := _dimensions(right, terms)):
                raise InputError(
                    f"'{ast.unparse(node)}' adds {first:~P} and {second:~P}. Check the units."
                )
            return first
    raise RecipeError(f"'{ast.unparse(node)[:60]}' is not allowed. Use names, numbers and + - * /.")


def formula_steps(formula: str, terms: Mapping[str, Term], unit: str) -> Steps:
    """Each term is brought to base units, so that the formula needs no factors of its own."""
    try:
        tree = ast.parse(formula.strip() if len(formula) <= MAX_LENGTH else "", mode="eval").body
        found = _dimensions(tree, terms)
    except (SyntaxError, RecursionError):
        raise RecipeError(
            f"Cannot read the formula '{formula[:200]}'. Write it like mass*concentration."
        ) from None
    if found != (wanted := in_base_units(unit)).units:
        raise InputError(f"'{formula}' gives {found:~P}, which is not '{unit}'. Check the units.")
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    used = list(dict.fromkeys(node.id for node in names))
    for (
        node
    ) in names:  # the evaluator takes its inputs in the order of the bands that they are named as
        node.id = f"R{100 + used.index(node.id)}"
    scaling = Affine.scale(np.array([in_base_units(terms[name].unit).magnitude for name in used]))
    return (
        Branches(tuple(terms[name].steps for name in used)),
        scaling,
        Formulas.of([ast.unparse(tree)]),
        Affine.of([[1 / wanted.magnitude]]),
    )


def constant(value: float, unit: str, inputs: int) -> Term:
    return Term((Affine.of(np.zeros((1, inputs)), value),), unit)


def combine(
    formula: str,
    terms: Mapping[str, Any],
    *,
    target: str,
    unit: str = "",
    later: tuple[str, ...] = (),
) -> Model:
    """One model from several, such as ``mass * concentration``. It has no scores of its own.

    Args:
        terms: For each name in the formula, a model, its file, or a constant like ``2.8 g/kg``.
        unit: Of the result. The models' own units are converted, and must fit.
        later: The names of models that apply to the second of two dates.
    """
    stated = {
        name: re.fullmatch(r"(-?[\d.]+)(?:\s+(.*))?", str(term)) for name, term in terms.items()
    }
    models = {name: load_model(term) for name, term in terms.items() if not stated[name]}
    reads = {
        name: [None] * (name in later) + [source.wavelengths for source in model.plan.inputs]
        for name, model in models.items()
    }
    own: list[list[Any]] = [
        [found[date] for found in reads.values() if date < len(found) and found[date] is not None]
        for date in range(len(DATES))
    ]
    if (
        not own[0]
        or any(len(found) > len(DATES) for found in reads.values())
        or any(model.values != "reflectance" for model in models.values())
    ):
        raise InputError(
            "A formula needs a model of the first date, takes at most two dates, and needs "
            "reflectance."
        )
    dates = [np.unique(np.concatenate(found)) for found in own if found]
    starts, total = np.cumsum([0, *map(len, dates)]), sum(map(len, dates))
    parts = {
        name: constant(float(match[1]), match[2] or "", total)
        for name, match in stated.items()
        if match
    }
    for name, model in models.items():
        columns = [
            starts[date] + np.searchsorted(dates[date], centres)
            for date, centres in enumerate(reads[name])
            if centres is not None
        ]
        parts[name] = Term(
            (Affine.take(np.concatenate(columns), total), *model.plan.steps), model.unit
        )
    masks = sorted({model.mask for model in models.values()} - {""})
    plan = Plan(
        tuple(map(Input, DATES, dates)),
        formula_steps(formula, parts, unit),
        (Output(target, unit),),
    )
    described = listing(
        (f"{name} = {models[name].recipe if name in models else terms[name]}" for name in terms), 20
    )
    selected = np.unique(np.concatenate([model.selected for model in models.values()]))
    return Model(
        plan,
        f"{formula}, where {described}",
        0,
        selected,
        validation="not validated as a whole: only its parts were",
        mask=masks[0] if len(masks) == 1 else " and ".join(f"({mask})" for mask in masks),
    )
