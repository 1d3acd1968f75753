"""The transforms of a spectrum that are not affine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uavhsi.arrays import Floats, Ints
from uavhsi.engine.affine import Affine
from uavhsi.engine.jit import fusing_kernel, kernel
from uavhsi.engine.operation import Operation, require, require_array
from uavhsi.wavelengths import segments

_RUN = 1024


@dataclass(frozen=True, eq=False)
class ScatterCorrection(Operation, kind="scatter"):
    """``(x − a) / b`` with each spectrum's own a and b: SNV, or MSC against a `reference`.

    An affine step that follows can be done `then`, on x itself, and a and b applied to its few
    outputs instead of to every band.
    """

    reference: Floats | None = None
    then: Affine | None = None

    def __call__(self, x: Floats) -> Floats:
        x = np.ascontiguousarray(x)
        unbiased, sums, bias = self._then
        out = x.copy() if unbiased is None else unbiased(x)
        _remove_scatter(
            x, *self._slope, np.broadcast_to(sums, len(out)), np.broadcast_to(bias, len(out)), out
        )
        return out

    @cached_property
    def _then(self) -> tuple[Affine | None, Floats | float, Floats | float]:
        if self.then is None:
            return None, 1.0, 0.0
        return Affine.of(self.then.matrix), self.then.matrix.sum(axis=1), self.then.bias

    @cached_property
    def _slope(self) -> tuple[Floats, float]:
        """The weights that give a spectrum's slope on the reference, and the reference's mean."""
        if self.reference is None:
            return np.empty(0), 0.0
        centred = self.reference - self.reference.mean()
        return centred / (centred @ centred or np.nan), float(self.reference.mean())

    def width(self, inputs: int) -> int:
        if self.reference is not None:
            require_array(self.reference, "f8", inputs)
        require(self.then is None or isinstance(self.then, Affine), "a step is not affine")
        return inputs if self.then is None else self.then.width(inputs)

    def joined(self, after: Operation) -> Operation | None:
        if not isinstance(after, Affine):
            return None
        return ScatterCorrection(
            self.reference, after if self.then is None else after.after(self.then)
        )


@fusing_kernel
def _remove_scatter(
    x: Floats, slope: Floats, level: float, row_sums: Floats, bias: Floats, out: Floats
) -> None:
    bands = len(x)
    real = x.dtype.type
    sums = np.empty(_RUN, real)
    others = np.empty(_RUN, real)
    for left in range(0, x.shape[1], _RUN):
        n = min(_RUN, x.shape[1] - left)
        sums[:] = 0
        others[:] = 0
        middle = x[
            bands // 2, left:
        ]  # sums of differences from it do not cancel in a flat spectrum
        for band in range(bands):
            line = x[band, left:]
            weight = real(slope[band] if len(slope) else 0)
            for p in range(n):
                value = line[p] - middle[p]
                sums[p] += value
                others[p] += value * (weight if len(slope) else value)
        for p in range(n):
            b = (
                others[p]
                if len(slope)
                else np.sqrt((others[p] - sums[p] ** 2 / bands) / (bands - 1))
            )
            sums[p] = middle[p] + sums[p] / bands - b * level
            others[p] = 1 / b if b != 0 else np.nan
        for row in range(len(out)):
            line = out[row, left:]
            total = real(row_sums[row])
            shift = real(bias[row])
            for p in range(n):
                line[p] = (line[p] - total * sums[p]) * others[p] + shift


@dataclass(frozen=True, eq=False)
class Reciprocal(Operation, kind="reciprocal"):
    """1/R, or its logarithm to base ten. NaN unless R is positive, or is raised to a `floor`."""

    logarithm: bool = False
    floor: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        out = np.empty(x.shape, x.dtype)
        _reciprocal(np.ascontiguousarray(x).reshape(-1), x.dtype.type(self.floor), out.reshape(-1))
        if self.logarithm and x.dtype == np.float32:
            _log10(out.reshape(-1))
            return out
        return np.log10(out, out=out) if self.logarithm else out

    def width(self, inputs: int) -> int:
        require(isinstance(self.floor, int | float), "a floor is no number")
        return inputs

    def narrowed(self, outputs: Ints, inputs: int) -> tuple[Ints, list[Operation]]:
        return outputs, [self]


@kernel
def _reciprocal(x: Floats, floor: float, out: Floats) -> None:
    one = x.dtype.type(1)
    for p in range(len(x)):
        value = floor if x[p] < floor else x[p]
        out[p] = one / value if value > 1e-30 else np.nan


@fusing_kernel
def _log10(x: Floats) -> None:
    """Of positive float32 values, in place. numpy's is ten times slower without AVX-512."""
    f = np.float32
    i = np.int32
    for p in range(len(x)):
        # Splitting the bits at those of √½ leaves a mantissa from √½ to √2.
        bits = i(f(x[p]).view(i))
        power = i(i(bits - i(0x3F3504F3)) >> i(23))
        mantissa = i(bits - i(power << i(23))).view(f)
        s = (mantissa - f(1)) / (mantissa + f(1))
        z = s * s
        series = f(2) + z * (f(2 / 3) + z * (f(2 / 5) + z * (f(2 / 7) + z * f(2 / 9))))
        x[p] = f(power) * f(0.30102999566) + s * series * f(0.4342944819) + f(0) * x[p]


@dataclass(frozen=True, eq=False)
class Continuum(Operation, kind="continuum"):
    """Each value over the upper convex hull of its segment."""

    wavelengths: Floats
    #: Where each segment starts, and the last ends.
    edges: Ints

    @classmethod
    def of(cls, wavelengths: Floats) -> "Continuum":
        return cls(
            wavelengths, np.array([0, *(run.stop for run in segments(wavelengths))], np.int32)
        )

    def __call__(self, x: Floats) -> Floats:
        out = np.empty(x.shape, x.dtype)
        for start, stop in zip(self.edges, self.edges[1:]):
            _over_hull(
                self.wavelengths[start:stop], np.ascontiguousarray(x[start:stop]), out[start:stop]
            )
        return out

    def width(self, inputs: int) -> int:
        require_array(self.wavelengths, "f8", inputs)
        edges = require_array(self.edges, "i4", None)
        require(
            edges[0] == 0 and edges[-1] == inputs and (np.diff(edges) > 0).all(),
            "its segments are out of order",
        )
        return inputs


@kernel
def _over_hull(centres: Floats, x: Floats, out: Floats) -> None:
    """The hull grows band by band, and sheds each corner that the new band sees over."""
    bands = len(centres)
    corner = np.empty(bands, np.int32)
    at = np.empty(bands)
    height = np.empty(bands)
    for p in range(x.shape[1]):
        top = -1
        total = 0.0
        for band in range(bands):
            w = centres[band]
            value = np.float64(x[band, p])
            total += value
            while top > 0 and (height[top] - height[top - 1]) * (w - at[top - 1]) <= (
                value - height[top - 1]
            ) * (at[top] - at[top - 1]):
                top -= 1
            top += 1
            corner[top] = band
            at[top] = w
            height[top] = value
        for k in range(top + 1):
            last = corner[k + 1] if k < top else corner[k] + 1
            slope = (height[k + 1] - height[k]) / (at[k + 1] - at[k]) if k < top else 0.0
            for band in range(corner[k], last):
                hull = height[k] + slope * (centres[band] - at[k])
                out[band, p] = x[band, p] / hull if hull > 0 and total == total else np.nan
