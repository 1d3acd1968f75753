"""The one operation behind band selection, filters, resampling, scaling and linear models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.jit import kernel
from uavhsi.engine.operation import Operation, require, require_array, require_indices

_RUN = 512  # pixels whose running sums stay in the first-level cache


@dataclass(frozen=True, eq=False)
class Affine(Operation, kind="affine"):
    """``matrix @ x + bias``, with the matrix in compressed sparse rows."""

    starts: Ints
    columns: Ints
    weights: Floats
    bias: Floats
    inputs: int

    @classmethod
    def of(cls, matrix: Any, bias: Floats | float = 0.0) -> "Affine":
        """From a dense or sparse matrix of (outputs, inputs)."""
        rows = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return cls(
            rows.indptr.astype(np.int32),
            rows.indices.astype(np.int32),
            rows.data,
            np.zeros(rows.shape[0]) + bias,
            int(rows.shape[1]),
        )

    @classmethod
    def take(cls, columns: Ints, inputs: int) -> "Affine":
        count = len(columns)
        starts = np.arange(count + 1, dtype=np.int32)
        return cls(starts, np.array(columns, np.int32), np.ones(count), np.zeros(count), inputs)

    @classmethod
    def scale(cls, gain: Floats, bias: Floats | float = 0.0) -> "Affine":
        return cls.of(sparse.diags_array(np.asarray(gain, float)), bias)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        shape = (len(self.bias), self.inputs)
        return sparse.csr_array((self.weights, self.columns, self.starts), shape=shape)

    @property
    def is_identity(self) -> bool:
        every = np.arange(self.inputs + 1)
        in_place = np.array_equal(self.starts, every) and np.array_equal(self.columns, every[:-1])
        return bool(in_place and (self.weights == 1).all() and not self.bias.any())

    def after(self, first: "Affine") -> "Affine":
        return Affine.of(self.matrix @ first.matrix, self.matrix @ first.bias + self.bias)

    def joined(self, after: Operation) -> Operation | None:
        return after.after(self) if isinstance(after, Affine) else None

    def __call__(self, x: Floats) -> Floats:
        require(len(x) == self.inputs, f"got {len(x)} features where {self.inputs} are needed")
        out = np.empty((len(self.bias), x.shape[1]), x.dtype)
        _multiply(self.starts, self.columns, self.weights, self.bias, np.ascontiguousarray(x), out)
        return out

    def width(self, inputs: int) -> int:
        require(self.inputs == inputs, f"a step takes {self.inputs} features but gets {inputs}")
        outputs = len(require_array(self.bias, "f8", None))
        entries = len(require_array(self.weights, "f8", None))
        require_indices(self.columns, "i4", inputs, entries)
        require_indices(self.starts, "i4", entries + 1, outputs + 1)
        ordered = self.starts[0] == 0 and self.starts[-1] == entries
        require(ordered and (np.diff(self.starts) >= 0).all(), "a matrix's rows are out of order")
        return outputs

    def narrowed(self, outputs: Ints, inputs: int) -> tuple[Ints, list[Operation]]:
        rows = self.matrix[outputs]
        # Even a constant reads one band, so that it is missing where the pixel is.
        needed = np.unique(rows.indices) if rows.nnz else np.zeros(1, int)
        return needed, [Affine.of(rows[:, needed], self.bias[outputs])]


@kernel
def _multiply(
    starts: Ints, columns: Ints, weights: Floats, bias: Floats, x: Floats, out: Floats
) -> None:
    # Sums are float64: folded derivative weights are large and cancel.
    sums = np.empty(_RUN)
    for left in range(0, x.shape[1], _RUN):
        right = min(left + _RUN, x.shape[1])
        for row in range(len(bias)):
            sums[:] = bias[row]
            at = starts[row]
            stop = starts[row + 1]
            while at + 4 <= stop:  # four terms for each pass over the sums
                a, b = x[columns[at], left:right], x[columns[at + 1], left:right]
                c, d = x[columns[at + 2], left:right], x[columns[at + 3], left:right]
                wa, wb, wc, wd = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
                for p in range(right - left):
                    sums[p] += (wa * a[p] + wb * b[p]) + (wc * c[p] + wd * d[p])
                at += 4
            for rest in range(at, stop):
                a, wa = x[columns[rest], left:right], weights[rest]
                for p in range(right - left):
                    sums[p] += wa * a[p]
            result = out[row, left:right]
            for p in range(right - left):
                result[p] = sums[p]
