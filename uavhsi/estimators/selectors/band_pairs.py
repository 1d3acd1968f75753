"""The search for the best two-band index."""

from typing import Any

import numpy as np
import pandas as pd

from uavhsi.arrays import Floats
from uavhsi.engine.affine import Affine
from uavhsi.engine.expressions import Formulas
from uavhsi.engine.jit import summing_kernel
from uavhsi.estimators.features import Features
from uavhsi.estimators.selectors.selector import by_band
from uavhsi.estimators.step import Lowered, Rows, Transform, estimator
from uavhsi.wavelengths import band_name

_FORMS = {"normalised": "ND({},{})", "ratio": "R{}/R{}", "difference": "R{}-R{}"}


@estimator
class BestIndex(Transform):
    """The two-band index that correlates best with the target, among all pairs of bands.

    `form` is ``normalised``, ``ratio`` or ``difference``. After `fit`, ``formula_`` is the winner
    and ``surface_`` holds r² for every pair, with the first band down the rows. That r² is the
    best of thousands, and flatters: validate ``best_index+mlr`` for an honest score.
    """

    form: str = "normalised"
    supervised = True

    def _lower(self, rows: Rows) -> Lowered:
        centres, form = rows.features.axis(self, True), self.choice("form", *_FORMS)
        self._surface = _r_squared(by_band(rows), rows.y - rows.y.mean(), list(_FORMS).index(form))
        self.candidates_ = rows.features
        pair: Any = np.unravel_index(
            np.nan_to_num(self._surface, nan=-1).argmax(), self._surface.shape
        )
        pair = pair if form == "ratio" else sorted(pair, reverse=True)
        self.formula_, self.r2_ = (
            _FORMS[form].format(*(band_name(centres[i]) for i in pair)),
            float(self._surface[*pair]),
        )
        return [
            Affine.take(np.unique(pair), len(centres)),
            Formulas.of([self.formula_]),
        ], Features.of((self.formula_,))

    @property
    def surface_(self) -> pd.DataFrame:
        return pd.DataFrame(self._surface, self.candidates_.index, self.candidates_.index)


@summing_kernel
def _r_squared(x: Floats, y: Floats, form: int) -> Any:
    n, out, spread = len(y), np.full((len(x), len(x)), np.nan), (y * y).sum()
    for i in range(len(x)):
        for j in range(len(x) if form == 1 else i):
            a, b, total, squares, along = x[i], x[j], 0.0, 0.0, 0.0
            for k in range(n):
                value = (a[k] - b[k]) / (a[k] + b[k] if form == 0 else b[k] if form == 1 else 1.0)
                total, squares, along = total + value, squares + value * value, along + value * y[k]
            if squares - total * total / n > 1e-12 * squares:
                out[i, j] = along * along / ((squares - total * total / n) * spread)
            if form != 1:
                out[j, i] = out[i, j]
    return out
