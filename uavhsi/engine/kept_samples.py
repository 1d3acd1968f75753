"""The training samples that a model file keeps, so that a later season can learn from them."""

from dataclasses import dataclass

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.operation import require, require_array, require_indices

#: More add little to a new season's model, and much to its time and to the file.
MOST_KEPT = 600


@dataclass(frozen=True, eq=False)
class KeptSamples:
    #: (samples, bands), in single precision.
    spectra: Floats
    observed: Floats
    group: Ints
    season: Ints

    @classmethod
    def of(cls, spectra: Floats, observed: Floats, group: Ints, season: Ints) -> "KeptSamples":
        """A random choice, if there are too many, in which small seasons stay whole."""
        order = np.random.default_rng(0).permutation(len(observed))
        rank = np.empty(len(order), int)
        for number in np.unique(season):
            own = order[season[order] == number]
            rank[own] = np.arange(len(own))
        kept = np.sort(np.argsort(rank, kind="stable")[:MOST_KEPT])
        return cls(
            spectra[kept].astype(np.float32),
            observed[kept],
            np.unique(group[kept], return_inverse=True)[1].astype(np.int32),
            np.unique(season[kept], return_inverse=True)[1].astype(np.int32),
        )

    def check(self, bands: int) -> None:
        samples = len(require_array(self.spectra, "f4", None, bands))
        require_array(self.observed, "f8", samples)
        require_indices(self.group, "i4", samples, samples)
        require_indices(self.season, "i4", samples, samples)
        require(1 < samples <= MOST_KEPT, "it keeps too few samples, or too many")
