"""Band arithmetic such as ``(R800-R670)/(R800+R670)`` or ``NDVI>0.5 and R800>0.15``."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.affine import Affine
from uavhsi.engine.catalogue import catalogue, find_index
from uavhsi.engine.filters import covered, describe_bands, interpolation
from uavhsi.engine.multispectral import is_multispectral, own_bands
from uavhsi.engine.operation import Operation, require
from uavhsi.engine.plan import Program, fold
from uavhsi.errors import RecipeError, WavelengthError, listing, suggestion
from uavhsi.findings import notice
from uavhsi.wavelengths import SAME_BAND, band_name

MAX_LENGTH = 2_000
_MAX_DEPTH = 100

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "sqrt": np.sqrt,
    "log": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
}
_BAND = re.compile(r"[Rr](\d{3,5}(?:_\d+)?)")
#: Colours can stand for bands. A multispectral camera answers each with its own band.
_COLOURS = {"blue": "R470", "green": "R550", "red": "R670", "rededge": "R720", "nir": "R800"}
_SETS = ("all", "wheat", "wetland")
_SPELLINGS: dict[str, Any] = {
    r"\b([Rr]\d+)\.(\d+)": r"\1_\2",  # R708.04 is no Python name
    r"\^": "**",
    r"&+|(?i:\band\b)": " and ",
    r"\|+|(?i:\bor\b)": " or ",
    r"(?i:\bnot\b)": " not ",
    r"(?i:\bND)\(\s*(\d+\.?\d*)\s*,\s*(\d+\.?\d*)\s*\)": lambda m: (
        "((R{0}-R{1})/(R{0}+R{1}))".format(*(number.replace(".", "_") for number in m.groups()))
    ),
}


def parse(text: str, longest: int = MAX_LENGTH) -> ast.expr:
    """The checked tree of an expression, with each index replaced by its formula."""
    if len(text) > longest:
        raise RecipeError(f"An expression is longer than the limit of {longest:,} characters.")
    spelt = text
    for pattern, replacement in _SPELLINGS.items():
        spelt = re.sub(pattern, replacement, spelt)
    try:
        return _checked(ast.parse(spelt.strip(), mode="eval").body, 0)
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError) as error:
        problem = str(error) if isinstance(error, RecipeError) else "Write it like R800/R670 > 2."
        raise RecipeError(f"Cannot read the expression '{text[:200]}'. {problem}") from None


def _checked(node: ast.expr, depth: int) -> ast.expr:
    if depth > _MAX_DEPTH:
        raise RecipeError("It is nested too deeply.")

    def each(nodes: Sequence[ast.expr]) -> list[ast.expr]:
        return [_checked(child, depth + 1) for child in nodes]

    match node:
        case ast.Constant(value=int() | float() as number):
            return ast.Constant(float(number))
        case ast.Name(id=name) if _BAND.fullmatch(name):
            return ast.Name(name.upper())
        case ast.Name(id=name) if name.lower() in _COLOURS:
            return ast.Name(_COLOURS[name.lower()])
        case ast.Name(id=name) if index := find_index(name):
            return parse(index.formula)
        case ast.Name(id=name):
            raise RecipeError(f"'{name}' is no index and no band. {suggestion(name, catalogue())}")
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            left, right = each([left, right])
            return ast.BinOp(left, op, right)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return ast.UnaryOp(op, *each([operand]))
        case ast.BoolOp(op, values):
            return ast.BoolOp(op, each(values))
        case ast.Compare(left, ops, others) if all(type(op) in _OPERATORS for op in ops):
            return ast.Compare(each([left])[0], ops, each(others))
        case ast.Call(ast.Name(id=name), args, []) if name.lower() in _FUNCTIONS:
            if len(args) == _FUNCTIONS[name.lower()].nin:
                return ast.Call(ast.Name(name.lower()), each(args), [])
    raise RecipeError(
        f"'{ast.unparse(node)[:60]}' is not allowed. Use bands (R800), indices, numbers with a "
        f"decimal point, + - * / ^, < >, and, or, not, {', '.join(_FUNCTIONS)}."
    )


def _centre(name: str) -> float:
    return float(name[1:].replace("_", "."))


def wavelengths_of(trees: Sequence[ast.expr]) -> Floats:
    """The wavelengths that the expressions read, in ascending order."""
    names = (node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name))
    return np.unique([_centre(name) for name in names if name not in _FUNCTIONS])


def _value(node: ast.expr, bands: dict[float, Floats], dtype: np.dtype) -> Any:
    def each(nodes: Sequence[ast.expr]) -> list[Any]:
        return [_value(child, bands, dtype) for child in nodes]

    match node:
        case ast.Name(id=name):
            return bands[_centre(name)]
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](*each([left, right]))
        case ast.Call(ast.Name(id=name), args):
            return _FUNCTIONS[name](*each(args))
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](*each([operand])).astype(dtype, copy=False)
        case ast.BoolOp(op, values):
            return reduce(_OPERATORS[type(op)], each(values)).astype(dtype)
        case ast.Compare(left, ops, others):
            sides = each([left, *others])
            tests = (_OPERATORS[type(op)](a, b) for op, a, b in zip(ops, sides, sides[1:]))
            return reduce(np.logical_and, tests).astype(dtype)
    assert isinstance(node, ast.Constant)
    return dtype.type(node.value)


@dataclass(frozen=True, eq=False)
class Formulas(Operation, kind="formulas"):
    """One output for each expression, from the bands that they name, in ascending order."""

    #: Written in bands alone, so that a saved model does not depend on the catalogue.
    expressions: tuple[str, ...]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Formulas":
        trees = [parse(text) for text in texts]
        for text, tree in zip(texts, trees):
            if not len(wavelengths_of([tree])):
                raise RecipeError(f"The expression '{text}' uses no band. Name one, like R800.")
        return cls(tuple(map(ast.unparse, trees)))

    @cached_property
    def trees(self) -> list[ast.expr]:
        return [parse(text, 100 * MAX_LENGTH) for text in self.expressions]

    @cached_property
    def wavelengths(self) -> Floats:
        return wavelengths_of(self.trees)

    def __call__(self, x: Floats) -> Floats:
        bands = dict(zip(self.wavelengths.tolist(), x))
        out = np.empty((len(self.trees), x.shape[1]), x.dtype)
        with np.errstate(all="ignore"):
            for row, tree in zip(out, self.trees):
                row[:] = _value(tree, bands, x.dtype)
        out[np.isinf(out)] = np.nan
        return out

    def width(self, inputs: int) -> int:
        require(len(self.wavelengths) == inputs, "its formulas name other bands than they get")
        return len(self.expressions)

    def narrowed(self, outputs: Ints, inputs: int) -> tuple[Ints, list[Operation]]:
        fewer = Formulas(tuple(self.expressions[i] for i in outputs))
        return np.searchsorted(self.wavelengths, fewer.wavelengths), [fewer]

    def on(self, available: Floats, needs: str, has: str) -> Program:
        """The formulas as a program for a sensor's bands."""
        if is_multispectral(available):
            for tree in self.trees:
                _require_bands(tree, available, needs, has)
            matching = Affine.take(own_bands(available, self.wavelengths), len(available))
        else:
            matching = interpolation(available, self.wavelengths, needs, has, spacing=np.inf)
        return fold([matching, self], len(available))


def _has_bands(tree: ast.expr, available: Floats) -> bool:
    """Whether a sensor has a band for each wavelength, and a different one for each."""
    match tree:
        case ast.BoolOp(values=conditions):  # two conditions may well read the same band
            return all(_has_bands(condition, available) for condition in conditions)
        case ast.UnaryOp(operand=operand):
            return _has_bands(operand, available)
    wanted = wavelengths_of([tree])
    if not is_multispectral(available):
        return bool(covered(available, wanted).all())
    bands = own_bands(available, wanted)
    return bool((bands >= 0).all() and len(set(bands)) == len(bands))


def _require_bands(tree: ast.expr, available: Floats, needs: str, has: str) -> None:
    if not _has_bands(tree, available):
        raise WavelengthError(
            f"{needs} needs bands near {listing(map(band_name, wavelengths_of([tree])))} nm, but "
            f"{has} covers {describe_bands(available)}. Choose one that these bands can give."
        )


def computable(text: str, available: Floats) -> bool:
    """Whether an index, a formula or a mask can be computed from a sensor's bands."""
    return _has_bands(_tree(text), available)


def mask_program(text: str, available: Floats, has: str) -> Program:
    """A program that gives 1 for the pixels that the condition keeps, and 0 for the others."""
    match parse(text):
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
            return Formulas.of([text]).on(available, f"The mask '{text}'", has)
    raise RecipeError(f"The mask '{text}' is not a condition. Write it like NDVI>0.5.")


def named_formulas(texts: Sequence[str], available: Floats, has: str) -> dict[str, str]:
    """Each index's name and formula. A set, such as ``all``, gives those that the bands cover."""
    named: dict[str, str] = {}
    for text in map(str.strip, texts):
        if text.lower() in _SETS:
            for index in catalogue().values():
                is_member = text.lower() in ("all", *index.sets.split())
                if is_member and computable(index.formula, available):
                    named[index.name] = index.formula
            continue
        name, formula = _name_and_formula(text)
        _require_bands(_tree(formula), available, f"The index {name}", has)
        if named.setdefault(name, formula) != formula:
            raise RecipeError(f"Two indices are called {name}. Rename one.")
    if not named:
        raise RecipeError(f"{has} covers no index. Name one with its bands, like R800/R670.")
    if is_multispectral(available):
        _note_own_bands(wavelengths_of(list(map(_tree, named.values()))), available, has)
    return named


def _name_and_formula(text: str) -> tuple[str, str]:
    if own := re.fullmatch(r"(\w+)\s*=(?!=)(.+)", text):
        return own[1], own[2]
    if index := find_index(text):
        return index.name, index.formula
    return text, text


def _note_own_bands(wanted: Floats, available: Floats, has: str) -> None:
    used = available[own_bands(available, wanted)]
    if np.abs(used - wanted).max() > SAME_BAND:
        bands = listing(map(band_name, np.unique(used)), 12)
        text = f"Indices are computed from the nearest bands of {has}: {bands} nm."
        notice("own_bands", text, subject=has)


@lru_cache(maxsize=1024)
def _tree(formula: str) -> ast.expr:
    return Formulas.of([formula]).trees[0]
