"""Vegetation indices as features."""

from collections.abc import Sequence
from functools import lru_cache

from uavhsi.engine.affine import Affine
from uavhsi.engine.expressions import Formulas, named_formulas
from uavhsi.estimators.features import Features
from uavhsi.estimators.step import Lowered, Rows, Transform, estimator


@estimator
class Indices(Transform):
    """Compute vegetation indices.

    A multispectral camera's own bands are used. After a derivative, the formulas take the
    differentiated values, and are no longer the published indices.

    Parameters
    ----------
    names : str or list of str
        Indices (``NDVI``), formulas (``R800/R670``, ``mine=NIR/Red``) or sets (``wheat``,
        ``wetland``). By default, every index that the bands can give.

    Examples
    --------
    >>> cube = uavhsi.calibrate("sample_cubes/flight.hdr", panels="sample_cubes/panels.geojson")
    >>> table = uavhsi.extract(cube, "sample_cubes/samples.csv")
    >>> spectra = uavhsi.bands_of(table)
    >>> step = uavhsi.Indices(["NDVI", "R800/R670"])
    >>> step.fit_transform(spectra).shape[1]
    2
    """

    names: Sequence[str] | str = ()

    def _lower(self, rows: Rows) -> Lowered:
        rows.features.axis(self, needs_nanometres=True)
        texts = [self.names] if isinstance(self.names, str) else map(str, self.names)
        return _lowered(tuple(texts) or ("all",), rows.features.names)


@lru_cache(maxsize=32)
def _lowered(texts: tuple[str, ...], bands: tuple[str, ...]) -> Lowered:
    """Indices depend only on the bands, so every fold can share them."""
    centres = Features.of(bands).wavelengths
    named = named_formulas(texts, centres, "the spectrum")
    program = Formulas.of(list(named.values())).on(centres, "An index", "the spectrum")
    return [Affine.take(program.bands, len(centres)), *program.steps], Features.of(tuple(named))
