"""What the networks do between their matrix products, on float32 (features, tokens, pixels)."""

import numpy as np

from uavhsi.arrays import Floats
from uavhsi.engine.jit import exp32, fusing_kernel

f = np.float32


@fusing_kernel
def lines(slope: Floats, level: Floats, x: Floats) -> Floats:
    """``slope[feature] * x[token] + level[feature, token]``"""
    out = np.empty((len(slope), *x.shape), f)
    for feature in range(len(slope)):
        for token in range(len(x)):
            a, b = slope[feature], level[feature, token]
            for p in range(x.shape[1]):
                out[feature, token, p] = a * x[token, p] + b
    return out


@fusing_kernel
def rectify(x: Floats, bias: Floats) -> Floats:
    flat = x.reshape(len(x), -1)
    for feature in range(len(x)):
        line = flat[feature]
        shift = bias[feature]
        for p in range(len(line)):
            line[p] = max(line[p] + shift, f(0))
    return x


@fusing_kernel
def add_and_normalise(
    x: Floats, change: Floats, bias: Floats, gain: Floats, offset: Floats
) -> None:
    """Layer normalisation of ``x + change + bias``, into x."""
    flat = x.reshape(len(x), -1)
    added = change.reshape(len(x), -1)
    n = flat.shape[1]
    share = f(1 / len(x))
    mean = np.zeros(n, f)
    scale = np.zeros(n, f)
    for feature in range(len(x)):
        line = flat[feature]
        more = added[feature]
        shift = bias[feature]
        for p in range(n):
            line[p] += more[p] + shift
            mean[p] += share * line[p]
    for feature in range(len(x)):
        line = flat[feature]
        for p in range(n):
            scale[p] += (line[p] - mean[p]) * (line[p] - mean[p])
    for p in range(n):
        scale[p] = f(1) / np.sqrt(scale[p] * share + f(1e-5))
    for feature in range(len(x)):
        line = flat[feature]
        a = gain[feature]
        b = offset[feature]
        for p in range(n):
            line[p] = (line[p] - mean[p]) * scale[p] * a + b


@fusing_kernel
def attend(projected: Floats, bias: Floats, heads: int) -> Floats:
    """Scaled dot-product attention, from queries, keys and values one above the other.

    The keys' bias shifts all of a query's scores alike, so it is left out.
    """
    width = len(projected) // 3
    tokens = projected.shape[1]
    n = projected.shape[2]
    size = width // heads
    out = np.empty((width, tokens, n), f)
    keys = projected[width:]
    values = projected[2 * width :]
    scale = f((width // heads) ** -0.5)
    query = np.empty((size, n), f)
    scores = np.empty((tokens, n), f)
    top = np.empty(n, f)
    total = np.empty(n, f)
    sums = np.empty((4, n), f)
    for first in range(0, width, size):
        for token in range(tokens):
            for d in range(size):
                for p in range(n):
                    query[d, p] = (projected[first + d, token, p] + bias[first + d]) * scale
            scores[:] = 0
            top[:] = -np.inf
            total[:] = 0
            for d in range(0, size, 4):
                a, b, c, e = (
                    keys[first + d],
                    keys[first + d + 1],
                    keys[first + d + 2],
                    keys[first + d + 3],
                )
                qa, qb, qc, qe = query[d], query[d + 1], query[d + 2], query[d + 3]
                for other in range(tokens):
                    for p in range(n):
                        scores[other, p] += (
                            qa[p] * a[other, p]
                            + qb[p] * b[other, p]
                            + qc[p] * c[other, p]
                            + qe[p] * e[other, p]
                        )
            for other in range(tokens):
                for p in range(n):
                    top[p] = scores[other, p] if scores[other, p] > top[p] else top[p]
            for other in range(tokens):
                for p in range(n):
                    scores[other, p] = exp32(scores[other, p] - top[p])
                    total[p] += scores[other, p]
            for d in range(first, first + size, 4):
                a, b, c, e = values[d], values[d + 1], values[d + 2], values[d + 3]
                qa, qb, qc, qe = sums[0], sums[1], sums[2], sums[3]
                sums[:] = 0
                for other in range(tokens):
                    for p in range(n):
                        weight = scores[other, p]
                        qa[p] += weight * a[other, p]
                        qb[p] += weight * b[other, p]
                        qc[p] += weight * c[other, p]
                        qe[p] += weight * e[other, p]
                for k in range(4):
                    for p in range(n):
                        out[d + k, token, p] = sums[k, p] / total[p] + bias[2 * width + d + k]
    return out


@fusing_kernel
def lstm_step(gates: Floats, bias: Floats, cell: Floats, state: Floats) -> None:
    """The gates are torch's: input, forget, candidate and output."""
    units = len(cell)
    one = f(1)
    two = f(2)
    for u in range(units):
        bi = bias[u]
        bf = bias[units + u]
        bg = bias[2 * units + u]
        bo = bias[3 * units + u]
        for p in range(cell.shape[1]):
            enter = one + exp32(-gates[u, p] - bi)
            keep = one + exp32(-gates[units + u, p] - bf)
            candidate = two / (one + exp32(-two * (gates[2 * units + u, p] + bg))) - one
            cell[u, p] = cell[u, p] / keep + candidate / enter
        for p in range(cell.shape[1]):
            state[u, p] = (two / (one + exp32(-two * cell[u, p])) - one) / (
                one + exp32(-gates[3 * units + u, p] - bo)
            )
