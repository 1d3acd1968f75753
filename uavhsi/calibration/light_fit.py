"""The light along every strip, from one robust fit to all tie cells and panels.

In logs, a cell's brightness is that of its ground, plus the light at that point of its strip, plus
the effect of the view angle. The ground cancels in the ratio of two strips. Light is a smooth
curve, and cloud shadow a dip below that curve which is free to have any shape.

Overlaps hardly tell the view's slope across the track from a drift between strips. So the light is
solved as a straight function of that slope, which `view_angle` then chooses.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from uavhsi.arrays import Bools, Floats
from uavhsi.calibration.anchors import Anchor
from uavhsi.calibration.nodes import Nodes
from uavhsi.calibration.ties import Ties
from uavhsi.calibration.tracks import Track, usual_heading

#: What is expected, in logs: of light over a whole strip, and of its bend from one swath width
#: to the next; of the view's curvature at a strip's edge; and of a panel's error.
_DRIFT = 0.1
_BEND = 0.01
_CURVATURE = 0.1
_PANEL_ERROR = 0.01
#: While clouds are sought the light may hardly bend, or it would follow them.
_STIFF_BEND = 0.001
#: Neighbouring cells share their errors, so each counts as if it were this much noisier.
_CELL_CORRELATION = 2.0
#: A dip is a cloud if it gets this deep. It ends where it is shallower than the second figure.
_CLOUD_DEPTH = 0.1
_CLOUD_EDGE = 0.025
#: What is expected of a shadow's log light from one fine node to the next.
_CLOUD_STEP = 0.3
#: A cloud is so many fine nodes long, or its depths at them add up to the second figure. A lesser
#: dip is more likely a vehicle, or ground that has a view effect of its own.
_SHORTEST_CLOUD = 4
_SMALLEST_CLOUD = 0.7


@dataclass(frozen=True, eq=False)
class Solution:
    """Each array's last axis has two entries: the value with no view slope, and per unit of it."""

    smooth: Floats
    cloud: Floats
    #: The view's effect at both edges of a strip.
    curvature: Floats
    #: What is left of each cell's ratio.
    residuals: Floats
    #: (2, 2): the sum of squared standard scores is ``[1, slope] @ misfit @ [1, slope]``.
    misfit: Floats

    def view_only(self) -> "Solution":
        return replace(self, smooth=0 * self.smooth, cloud=0 * self.cloud)

    def nothing(self) -> "Solution":
        return replace(self.view_only(), curvature=0 * self.curvature)


class Block:
    """The least-squares problem of one flight."""

    def __init__(self, tracks: list[Track], ties: Ties, anchors: list[Anchor]) -> None:
        self.ties = ties
        self.anchors = anchors
        self._pair = ties.pairs()[1]
        self.noise = ties.noise()
        self.coarse = Nodes.coarse(tracks)
        self.fine = Nodes.fine(tracks)
        # A line that crosses the others looks neither towards their bright side nor away from it.
        self.sides = np.array([track.heading for track in tracks]) @ usual_heading(tracks)
        self.view = -np.diff(self.sides[ties.strips] * ties.across, axis=0)[0]
        curvature = -np.diff(ties.across**2, axis=0).T
        steps, owner = self.coarse.differences([-1, 1])
        bends, _ = self.coarse.differences([1, -2, 1])
        dimming = sparse.csr_array([[anchor.vignetted**2] for anchor in anchors])
        # A strip's mean is that of its clear light, but panels may have lain under a cloud.
        under_cloud = np.array([[anchor.along is not None] for anchor in anchors], float)
        cloud_anchors = self.fine.at_anchors(anchors) * under_cloud
        # Rows: the cells, the anchors, and what is expected of steps, bends and curvature.
        self._smooth = sparse.block_array(
            [
                [self.coarse.between(ties), sparse.csr_array(curvature)],
                [self.coarse.at_anchors(anchors), dimming],
                [steps, None],
                [bends, None],
                [None, sparse.eye_array(1)],
            ],
            format="csr",
        )
        unclouded = sparse.csr_array((steps.shape[0] + bends.shape[0] + 1, self.fine.size))
        self._cloud = sparse.vstack([self.fine.between(ties), cloud_anchors, unclouded], "csc")
        cells = len(ties.ratio)
        self._targets = np.zeros((self._smooth.shape[0], 2))
        self._targets[:cells] = np.column_stack([ties.ratio, -self.view])
        self._targets[cells : cells + len(anchors), 0] = [each.log_light for each in anchors]
        self._errors = np.r_[
            np.full(cells, _CELL_CORRELATION * self.noise),
            np.full(len(anchors), _PANEL_ERROR),
            _DRIFT / np.sqrt(self.coarse.counts[owner] - 1),
            np.full(bends.shape[0], _BEND),
            _CURVATURE,
        ]
        self._anchors = slice(cells, cells + len(anchors))
        self._stiff_errors = self._errors.copy()
        self._stiff_errors[-1 - bends.shape[0] : -1] = _STIFF_BEND

    def solve(self, clouded: Bools, cells: Bools | None = None) -> Solution:
        """The fit in which the `clouded` fine nodes may dip. It sees only the chosen `cells`."""
        # Light that may hardly bend shows first which cells are not to be followed.
        return self._solve(clouded, [self._stiff_errors] * 3 + [self._errors] * 4, cells)

    def _solve(self, clouded: Bools, rounds: list[Floats], cells: Bools | None = None) -> Solution:
        """Reweighted least squares. Each round has its own standard errors of the rows."""
        count = len(self.ties.ratio)
        design = sparse.hstack([self._smooth, self._cloud[:, clouded]], "csr")
        seen = np.ones(design.shape[0])
        if cells is not None:
            seen[:count] = cells
        # A cloud is smooth enough to bridge a node that no cell sees.
        steps = self.fine.differences([-1, 1])[0][:, clouded] / _CLOUD_STEP
        holding = sparse.block_diag(
            [1e-6 * sparse.eye_array(self._smooth.shape[1]), steps.T @ steps]
        )
        # Where the two sides of a shadow disagree, its cells must not drag the smooth light along.
        trust = np.ones(design.shape[0])
        shaded = abs(design[:count, self._smooth.shape[1] :]).sum(axis=1) > 0
        trust[np.flatnonzero(shaded)] = 0.01
        for errors in rounds:
            weights = seen * trust / errors**2
            weighted = design.T * weights
            solved = splu((weighted @ design + holding).tocsc()).solve(weighted @ self._targets)
            residuals = self._targets - design @ solved
            # Cauchy's weights. Panels keep theirs, since a misfit there shows the view's slope.
            trust = 1 / (1 + (residuals[:, 0] / (2 * errors)) ** 2)
            trust[:count] = self._trust(residuals[:count, 0], weights[:count])
            trust[self._anchors] = 1
        cloud = np.zeros((self.fine.size, 2))
        cloud[clouded] = solved[self.coarse.size + 1 :]
        misfit = residuals.T * weights @ residuals
        smooth = solved[: self.coarse.size]
        return Solution(smooth, cloud, solved[self.coarse.size], residuals[:count], misfit)

    def _trust(self, residuals: Floats, weights: Floats) -> Floats:
        """Geman and McClure's weights, on a scale that stays wide while an overlap fits badly."""
        total = np.bincount(self._pair, weights * np.abs(residuals))
        usual = total / np.maximum(np.bincount(self._pair, weights), 1e-12)
        scale = 2 * np.maximum(_CELL_CORRELATION * self.noise, usual[self._pair])
        return (1 + (residuals / scale) ** 2) ** -2

    def find_clouds(self) -> Bools:
        """The fine nodes at which a strip is in shadow."""
        errors = self._stiff_errors
        clouded = np.zeros(self.fine.size, bool)
        if len(self.ties.ratio) == 0:
            return clouded
        residuals = self._solve(clouded, [errors] * 2).residuals[:, 0]
        # A straight line through a broad cloud leaves only part of its depth.
        lasting = np.abs(ndimage.median_filter(residuals, 3))
        suspects = self.ties.strips[:, lasting > max(_CLOUD_DEPTH / 2.5, 3 * self.noise)]
        if suspects.size == 0:
            return clouded
        dips = self._sparsest_dips(np.isin(self.fine.owner, suspects), errors)
        # A dip counts only where it makes a strip darker than the neighbour that it is tied to.
        contrast = self.fine.between(self.ties) @ dips
        deep = np.zeros(self.fine.size, bool)
        for strips, along, sign in zip(self.ties.strips, self.ties.along, (-1, 1)):
            darker = sign * contrast > max(_CLOUD_DEPTH, 3 * self.noise)
            deep[self.fine.nearest(strips[darker], along[darker])] = True
        for strip in np.unique(suspects):
            own = dips[self.fine.of(strip)]
            runs, count = ndimage.label(own < -_CLOUD_EDGE)
            for run in range(1, count + 1):
                inside = runs == run
                depths = -own[inside & deep[self.fine.of(strip)]]
                if len(depths) >= _SHORTEST_CLOUD or depths.sum() > _SMALLEST_CLOUD:
                    clouded[self.fine.of(strip)] |= ndimage.binary_dilation(inside)
        return clouded

    def _sparsest_dips(self, free: Bools, errors: Floats) -> Floats:
        """The least shadow in all that explains the cells: a lasso that allows no brightening.

        An overlap shows only that one strip is darker than the other. This finds which one, and so
        keeps a cloud from brightening the neighbours or the rest of its strip.
        """
        design = sparse.hstack([self._smooth, self._cloud[:, free]], "csr")
        smooth = self._smooth.shape[1]
        price = 1 / errors[0]
        penalty = np.full(design.shape[1], 1e-6)
        penalty[smooth:] = price / _CLOUD_DEPTH
        trust = np.ones(len(errors))
        for _ in range(3):
            weighted = design.T * (trust / errors**2)
            normal = (weighted @ design).tocsc()
            pull = weighted @ self._targets[:, 0]
            for _ in range(6):
                solved = splu(normal + sparse.diags_array(penalty, format="csc")).solve(pull)
                dips = solved[smooth:]
                penalty[smooth:] = price * np.where(dips > 0, 30, 1) / (np.abs(dips) + 0.003)
            scores = (self._targets[:, 0] - design @ solved) / errors
            trust = 1 / np.sqrt(1 + (scores / 2) ** 2)
        found = np.zeros(self.fine.size)
        found[free] = dips
        return found
