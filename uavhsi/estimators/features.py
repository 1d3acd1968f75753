"""The columns that pass between steps: their names, and the wavelengths of those that are bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.expressions import Formulas
from uavhsi.errors import RecipeError, WavelengthError, listing
from uavhsi.wavelengths import PLAUSIBLE, band_name, number_in_name

#: Marks a feature whose name another branch has too: ``708.04 #2``.
REPEAT = " #"


@dataclass(frozen=True, eq=False)
class Features:
    names: tuple[str, ...]
    #: Nanometres, or NaN for a feature that is not a band. Positions, if not `named`.
    wavelengths: Floats
    #: False for the columns of a bare array.
    named: bool = True

    @staticmethod
    @lru_cache(maxsize=256)
    def of(names: tuple[object, ...]) -> "Features":
        if all(isinstance(name, int | np.integer) for name in names) and 0 in names:
            positions = np.arange(len(names), dtype=float)
            return Features(tuple(f"x{i}" for i in range(len(names))), positions, named=False)
        centres = np.array([number_in_name(name) for name in names])
        return Features(tuple(map(str, names)), np.where(centres >= PLAUSIBLE[0], centres, np.nan))

    @classmethod
    def bands(cls, wavelengths: Floats) -> "Features":
        return cls.of(tuple(map(band_name, wavelengths)))

    @classmethod
    def dates(cls, wavelengths: Sequence[Floats]) -> "Features":
        """The bands of each date in turn, with a later date's marked as repeats."""
        names = []
        for date, centres in enumerate(wavelengths, 1):
            mark = f"{REPEAT}{date}" if date > 1 else ""
            names += [band_name(centre) + mark for centre in centres]
        return cls.of(tuple(names))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def index(self) -> pd.Index:
        return pd.Index(self.names, dtype=object)

    def take(self, columns: Ints | Sequence[int]) -> "Features":
        return Features(
            tuple(self.names[i] for i in np.asarray(columns).tolist()),
            self.wavelengths[columns],
            self.named,
        )

    def axis(self, step: object, needs_nanometres: bool = False) -> Floats:
        """The ascending wavelengths, for a step that works along the spectrum."""
        name = type(step).__name__
        if needs_nanometres and not self.named:
            raise WavelengthError(
                f"{name} needs columns named by wavelength, as `read_spectra` gives them."
            )
        others = np.flatnonzero(np.isnan(self.wavelengths))
        if len(others):
            raise WavelengthError(
                f"{name} works on bands, but also gets {listing(self.take(others).names, 3)}. "
                "Give it only bands: in a recipe, put it before indices and branches."
            )
        if (np.diff(self.wavelengths) <= 0).any():
            raise WavelengthError(
                f"{name} needs bands in ascending order, as `read_spectra` gives them."
            )
        return self.wavelengths

    def sources(self) -> Floats:
        """The wavelengths that the features stand for: a band's own, and those in an index."""
        found = [self.wavelengths[np.isfinite(self.wavelengths)]]
        for column in np.flatnonzero(np.isnan(self.wavelengths)):
            found.append(_sources(self.names[column].partition(REPEAT)[0]))
        return np.unique(np.concatenate(found))


@lru_cache(maxsize=1024)
def _sources(name: str) -> Floats:
    centre = number_in_name(name)
    if centre > 0:
        return np.array([centre])
    try:
        return Formulas.of([name]).wavelengths
    except RecipeError:  # a formula under the user's own name
        return np.empty(0)
