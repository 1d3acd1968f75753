"""Two flights over the same ground, for a model that takes both."""

from dataclasses import dataclass, field

import numpy as np

from uavhsi.arrays import Ints
from uavhsi.cube.flight import Flight
from uavhsi.cube.pixels import Pixels, State
from uavhsi.engine.operation import run
from uavhsi.engine.plan import Program
from uavhsi.errors import InputError

_BLOCK = 2**14


@dataclass(frozen=True, eq=False)
class TwoDates(Flight):
    """The first flight, on whose grid a program may also read the `later` one's bands, after its
    own.
    """

    later: Flight = field(kw_only=True)

    @classmethod
    def pair(cls, first: Flight, later: Flight) -> "TwoDates":
        same = first.grid.crs == later.grid.crs and (
            first.grid.placed or first.grid.shape == later.grid.shape
        )
        if not same or first.grid.window_over(*later.grid.corners()) is None:
            raise InputError(
                f"{later.name} does not lie on {first.name}. Give flights of one site, in one CRS."
            )
        return cls(
            first.strips, first.feather, first.report, (*first.sources, *later.files), later=later
        )

    def read(self, rows: Ints, cols: Ints, program: Program, mask: Program | None = None) -> Pixels:
        own = program.bands < len(self.wavelengths)
        if own.all():
            return super().read(rows, cols, program, mask)
        pixels = Pixels.empty(program.outputs, len(rows))
        for start in range(0, len(rows), _BLOCK):
            at = rows[start : start + _BLOCK], cols[start : start + _BLOCK]
            # The first flight decides fill and mask, even if none of its bands is needed.
            first, state = super().read(
                *at, Program(program.bands[own] if own.any() else np.zeros(1, int)), mask
            )
            x, y = np.floor(
                (~self.later.grid.transform @ self.grid.transform) @ (at[1] + 0.5, at[0] + 0.5)
            ).astype(np.int32)
            seen = np.flatnonzero(
                (state == State.OK)
                & (x >= 0)
                & (x < self.later.grid.width)
                & (y >= 0)
                & (y < self.later.grid.height)
            )
            state[state == State.OK] = State.FILL
            second, state[seen] = self.later.read(
                y[seen], x[seen], Program(program.bands[~own] - len(self.wavelengths))
            )
            pixels.state[start : start + _BLOCK] = state
            if len(seen):
                pixels.values[:, start + seen] = run(
                    program.steps, np.vstack([first[: own.sum(), seen], second])
                )
        return pixels
