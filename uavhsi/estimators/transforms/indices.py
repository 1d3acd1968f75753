"""Vegetation indices as features."""

from collections.abc import Sequence

from uavhsi.engine.affine import Affine
from uavhsi.engine.expressions import Formulas, named_formulas
from uavhsi.estimators.features import Features
from uavhsi.estimators.step import Lowered, Rows, Transform, estimator


@estimator
class Indices(Transform):
    """Named indices, formulas (``R800/R670``, ``mine=R800/R670``) or sets (``wheat``, ``wetland``).

    With no names, every index that the bands cover. After a derivative, the formulas take the
    differentiated values, and are no longer the published indices.
    """

    names: Sequence[str] | str = ()

    def _lower(self, rows: Rows) -> Lowered:
        centres = rows.features.axis(self, True)
        texts = [self.names] if isinstance(self.names, str) else list(map(str, self.names))
        named = named_formulas(texts or ["all"], centres, "the spectrum")
        program = Formulas.of(list(named.values())).on(centres, "An index", "the spectrum")
        return [Affine.take(program.bands, len(centres)), *program.steps], Features.of(tuple(named))
