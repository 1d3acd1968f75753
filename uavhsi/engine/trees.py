"""One head for every family of trees.

Walking a tree waits on memory at each step. Here each split is instead tested on a whole run of
pixels, a byte for each, which the processor does 32 or 64 at a time. Only what lies below a
tree's 255 busiest splits is walked.
"""

import heapq
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import uintp

from uavhsi.arrays import Array, Floats, Ints
from uavhsi.engine.jit import kernel
from uavhsi.engine.operation import Operation, require, require_array, require_indices

#: The pixels that are tested together, and the most splits or ranks that a byte can number.
_RUN = 1024
_BYTE = 255


@dataclass(frozen=True, eq=False)
class Trees(Operation, kind="trees"):
    """`bias` plus the sum of the leaves reached. A value up to a node's threshold goes left.

    The nodes of all trees follow one another, children after their parent. A leaf's are -1.
    """

    roots: Ints
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    value: Floats
    #: The training weight that reached each node.
    cover: Floats
    bias: float

    def __call__(self, x: Floats) -> Floats:
        out = np.full((1, x.shape[1]), self.bias)
        with np.errstate(over="ignore"):
            single = np.ascontiguousarray(x, np.float32)  # as the libraries compare them
        _predict(
            self._layout,
            self.feature,
            self.threshold,
            self.left,
            self.right,
            self.value,
            single,
            out[0],
        )
        return out.astype(x.dtype, copy=False)

    def width(self, inputs: int) -> int:
        nodes = len(require_array(self.value, "f8", None))
        for array, kind in (
            (self.threshold, "f4"),
            (self.cover, "f8"),
            (self.left, "i4"),
            (self.right, "i4"),
        ):
            require_array(array, kind, nodes)
        require_indices(self.roots, "i4", nodes, None)
        require_indices(self.feature, "i4", inputs, nodes)
        inner = np.flatnonzero(self.left >= 0)
        children = np.array([self.left[inner], self.right[inner]])
        require(((children > inner) & (children < nodes)).all(), "a tree's nodes are out of order")
        require(
            (np.bincount(np.r_[self.roots, children.ravel()]) <= 1).all(), "a node has two parents"
        )
        require(isinstance(self.bias, float) and np.isfinite(self.bias), "a bias is no number")
        return 1

    def narrowed(self, outputs: Ints, inputs: int) -> tuple[Ints, list[Operation]]:
        tested = self.feature[self.left >= 0]
        used = np.unique(tested) if len(tested) else np.zeros(1, int)
        feature = np.where(self.left >= 0, np.searchsorted(used, self.feature), 0)
        return used, [replace(self, feature=feature.astype(np.int32))]

    @cached_property
    def _layout(self) -> "_Layout":
        splits, exits, starts = _tops(self.roots, self.left, self.right, self.cover)
        node = splits[:, 0]
        tested = np.rec.fromarrays([self.feature[node], self.threshold[node]])[node >= 0]
        order = np.lexsort((tested.f1, tested.f0))
        new = np.r_[True, tested[order][1:] != tested[order][:-1]][: len(order)]
        distinct = tested[order][new]
        place = np.empty(len(order), int)
        place[order] = np.cumsum(new) - 1
        features, first, counts = np.unique(distinct.f0, return_index=True, return_counts=True)
        # Each feature's thresholds fill a table of 2ⁿ − 1 for the search, and rows of 255 ranks.
        sizes = 2 ** np.ceil(np.log2(counts + 1)).astype(int)
        rows = -(-counts // _BYTE)
        tables = np.r_[0, np.cumsum(sizes)]
        row_starts = np.r_[0, np.cumsum(rows)]
        owner = np.repeat(np.arange(len(features)), counts)
        rank = np.arange(len(distinct)) - first[owner]
        thresholds = np.full(tables[-1], np.inf, np.float32)
        thresholds[tables[owner] + rank] = distinct.f1
        row = np.zeros(len(node), np.int32)
        tests = np.full((len(node), 3), _BYTE, np.uint8)
        row[node >= 0] = (row_starts[owner] + rank // _BYTE)[place]
        tests[node >= 0, 0] = (rank % _BYTE)[place]
        tests[:, 1:] = splits[:, 1:]
        deep = np.empty(0, bool)
        if len(exits):
            deep = np.add.reduceat(self.left[exits] >= 0, starts[:-1, 1]) > 0
        return _Layout(
            features.astype(np.int32),
            tables,
            thresholds,
            row_starts,
            row,
            tests,
            starts,
            exits,
            self.value[exits],
            deep,
        )


class _Layout(NamedTuple):
    #: For each feature that is tested: where its sorted thresholds and its rows of ranks start.
    features: Ints
    tables: Ints
    thresholds: Floats
    row_starts: Ints
    #: For each split: its row of ranks; the rank it tests, its first exit, and its right side's.
    row: Ints
    tests: Array
    #: For each tree: where its splits and its exits start.
    starts: Ints
    #: The nodes at which the tested part of a tree ends, from left to right.
    exits: Ints
    exit_values: Floats
    #: Whether a tree goes on below its exits.
    deep: Array


@kernel
def _tops(roots: Ints, left: Ints, right: Ints, cover: Floats) -> tuple[Ints, Ints, Ints]:
    """Each tree's busiest splits, parents first, in fours that are padded with node -1."""
    chosen = np.zeros(len(left), np.bool_)
    starts = np.zeros((len(roots) + 1, 2), np.int64)
    splits = np.zeros((len(left) + 3 * len(roots), 3), np.int32)
    exits = np.empty(len(left), np.int32)
    count = ends = 0
    for tree, root in enumerate(roots):
        waiting = [(-cover[root], root)]
        taken = 0
        while waiting and taken < _BYTE:
            node = heapq.heappop(waiting)[1]
            if left[node] >= 0:
                chosen[node] = True
                taken += 1
                for child in (left[node], right[node]):
                    heapq.heappush(waiting, (-cover[child], child))
        stack = [(root, -1)]
        while stack:
            node, parent = stack.pop()
            if parent >= 0:
                splits[parent, 2] = ends - starts[tree, 1]
            if chosen[node]:
                splits[count, 0] = node
                splits[count, 1] = ends - starts[tree, 1]
                stack.extend([(right[node], count), (left[node], -1)])
                count += 1
            else:
                exits[ends] = node
                ends += 1
        while count % 4:
            splits[count, 0] = -1
            count += 1
        starts[tree + 1, 0] = count
        starts[tree + 1, 1] = ends
    return splits[:count], exits[:ends], starts


@kernel
def _rank(layout: _Layout, x: Floats, start: int, n: int, ranks: Array, out: Floats) -> None:
    """How many of each feature's thresholds lie below each value, by a search without branches."""
    at = np.empty(n, np.uint32)
    for k, feature in enumerate(layout.features):
        values = x[feature, start:]
        table = layout.thresholds[layout.tables[k] : layout.tables[k + 1]]
        at[:] = 0
        step = np.uint32(len(table) // 2)
        while step:
            probes = table[step - 1 :]
            for p in range(n):
                at[p] = np.uint32(at[p] + (step if probes[at[p]] < values[p] else np.uint32(0)))
            step = np.uint32(step >> 1)
        for row in range(layout.row_starts[k], layout.row_starts[k + 1]):
            line = ranks[row]
            below = np.int32((row - layout.row_starts[k]) * _BYTE)
            for p in range(n):
                line[p] = min(max(np.int32(np.int32(at[p]) - below), np.int32(0)), np.int32(_BYTE))
    for feature in range(len(x)):
        values = x[feature, start:]
        for p in range(n):
            out[p] = out[p] if values[p] == values[p] else np.nan


@kernel
def _predict(
    layout: _Layout,
    feature: Ints,
    threshold: Floats,
    left: Ints,
    right: Ints,
    value: Floats,
    x: Floats,
    out: Floats,
) -> None:
    ranks = np.zeros((layout.row_starts[-1] + 1, _RUN + 64), np.uint8)
    exit = np.empty(_RUN, np.uint8)
    nodes = np.empty(_RUN, np.uintp)
    pixels = np.empty(_RUN, np.uintp)
    row = layout.row
    tests = layout.tests
    for start in range(0, x.shape[1], _RUN):
        n = min(_RUN, x.shape[1] - start)
        sums = out[start:]
        padded = min(_RUN, (n + 255) // 256 * 256)
        _rank(layout, x, start, n, ranks, sums)
        for tree in range(len(layout.deep)):
            # A pixel rests at the first exit of the subtree that it is known to be in.
            exit[:] = 0
            for s in range(layout.starts[tree, 0], layout.starts[tree + 1, 0], 4):
                a, b, c, d = uintp(row[s]), uintp(row[s + 1]), uintp(row[s + 2]), uintp(row[s + 3])
                # Four splits for each pass over the pixels: a rank, a first exit and a right exit.
                a0, a1, a2 = tests[s, 0], tests[s, 1], tests[s, 2]
                b0, b1, b2 = tests[s + 1, 0], tests[s + 1, 1], tests[s + 1, 2]
                c0, c1, c2 = tests[s + 2, 0], tests[s + 2, 1], tests[s + 2, 2]
                d0, d1, d2 = tests[s + 3, 0], tests[s + 3, 1], tests[s + 3, 2]
                for p in range(padded):
                    at = exit[p]
                    at = a2 if (at == a1) & (ranks[a, p] > a0) else at
                    at = b2 if (at == b1) & (ranks[b, p] > b0) else at
                    at = c2 if (at == c1) & (ranks[c, p] > c0) else at
                    exit[p] = d2 if (at == d1) & (ranks[d, p] > d0) else at
            first = layout.starts[tree, 1]
            if not layout.deep[tree]:
                values = layout.exit_values[first:]
                for p in range(n):
                    sums[p] += values[exit[p]]
                continue
            for p in range(n):
                nodes[p] = layout.exits[first + exit[p]]
                pixels[p] = p
            walking = n
            while walking:  # all pixels step together, so that their waits overlap
                still = 0
                for k in range(walking):
                    node = nodes[k]
                    p = pixels[k]
                    goes_left = x[uintp(feature[node]), uintp(start) + p] <= threshold[node]
                    below = left[node] if goes_left else right[node]
                    sums[p] += value[node] * (left[node] < 0)
                    nodes[still] = below
                    pixels[still] = p
                    still += left[node] >= 0
                walking = still
