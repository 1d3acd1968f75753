"""What uavhsi says when an input is wrong."""

import difflib
import importlib
from collections.abc import Iterable
from typing import Any


class UavhsiError(Exception):
    """A mistake the user can mend. The message names the cause and the remedy."""


class InputError(UavhsiError, ValueError):
    """A file or an argument cannot be used as it is."""


class WavelengthError(InputError):
    """The bands at hand do not cover the wavelengths that are needed."""


class CalibrationError(InputError):
    """Values are not reflectance, or references and panels cannot make them so."""


class RecipeError(InputError):
    """A recipe or an expression cannot be read."""


class ModelFileError(InputError):
    """A model file is damaged, edited or from a later release."""


class OutputError(UavhsiError, OSError):
    """An output cannot be written, or writing it would destroy something."""


class MissingExtraError(UavhsiError, ImportError):
    """An optional library is needed."""


def need(module: str, extra: str) -> Any:
    """An optional library, or an error that names the extra which installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs {module} ({error}). Install the extra: pip install "uavhsi[{extra}]"'
        ) from error


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_folded = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(wrong.casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {listing(by_folded.values(), 20)}." if by_folded else "There are none."
