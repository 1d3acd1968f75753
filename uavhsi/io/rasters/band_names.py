"""Wavelengths that a raster keeps only in the names of its bands."""

import re
from collections.abc import Sequence

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.wavelengths import number_in_name

_WITH_UNIT = re.compile(
    r"(?<![\d.,])(\d+(?:[.,]\d+)?)[\s_]*(?:nm|nanomet|[uµμ]m|micromet|micron)|\((\d+\.?\d*)\)$",
    re.IGNORECASE,
)
#: No imager sees below this, so a smaller number after the word band only counts it.
_SHORTEST_NANOMETRES = 300
_COUNTED = re.compile(r"(?:b|band)[\s_]*\d{1,3}", re.IGNORECASE)


def wavelengths_in_names(names: Sequence[str | None]) -> Floats | None:
    """The number in each of names like ``band 1 (418.24 Nanometers)`` or ``560.84``."""
    texts = [(name or "").strip()[:200] for name in names]
    numbers = np.array([_number(text) for text in texts])
    if len(texts) == 0 or np.isnan(numbers).any():
        return None
    # "Band 4", "Band 5" of a subset would otherwise pass for micrometres.
    counted = all(map(_COUNTED.fullmatch, texts)) and numbers.min() < _SHORTEST_NANOMETRES
    small_whole_numbers = numbers.max() < 100 and (numbers % 1 == 0).all()
    return None if counted or small_whole_numbers else numbers


def _number(name: str) -> float:
    if match := _WITH_UNIT.search(name):
        return float((match[1] or match[2]).replace(",", "."))
    return number_in_name(name)
