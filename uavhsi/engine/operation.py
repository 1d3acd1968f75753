"""What every step of a plan can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from uavhsi.arrays import Array, Floats, Ints


class Operation(ABC):
    """A function of each pixel's features, held as a frozen dataclass of arrays and plain values.

    Arrays are (features, pixels), so that a kernel's inner loop runs along pixels. Tables pass
    float64 and cubes float32, and NaN in a feature spoils only the outputs that use it.
    """

    #: Each operation under its name in the model file.
    kinds: ClassVar[dict[str, type["Operation"]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind:
            cls.kind = kind
            Operation.kinds[kind] = cls

    @abstractmethod
    def __call__(self, x: Floats) -> Floats: ...

    @abstractmethod
    def width(self, inputs: int) -> int:
        """The number of outputs. Raises ValueError unless it is safe to run on `inputs` features.

        Kernels check no bounds, so this is what stands between them and an edited model file.
        """

    def narrowed(self, outputs: Ints, inputs: int) -> tuple[Ints, list["Operation"]] | None:
        """The inputs that `outputs` need, and steps from just those to just these.

        None means that every input is needed and every output has to be computed.
        """
        return None

    def joined(self, after: "Operation") -> "Operation | None":
        """One step that does this and then `after`, if that is quicker than the two."""
        return None


def run(steps: Sequence[Operation], x: Floats) -> Floats:
    for step in steps:
        x = step(x)
    return x


def widths(steps: Sequence[Operation], inputs: int) -> list[int]:
    """The number of features before each step and after the last, with every step checked."""
    counts = [inputs]
    for step in steps:
        require(isinstance(step, Operation), "a step is not an operation")
        counts.append(step.width(counts[-1]))
        require(counts[-1] > 0, "a step has no output")
    return counts


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_array(array: Any, dtype: str, *shape: int | None) -> Array:
    """Check the type and the shape, where None allows any length, and that numbers are finite."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype, f"an array is not {dtype}")
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape))
    require(fits, f"an array has shape {array.shape} where {shape} is needed")
    require(np.isfinite(array).all(), "an array holds a number that is not finite")
    return array


def require_indices(array: Any, dtype: str, stop: int, *shape: int | None) -> None:
    require_array(array, dtype, *shape)
    require(array.size == 0 or 0 <= array.min() <= array.max() < stop, "an index is out of range")
