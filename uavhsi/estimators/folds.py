"""Folds that keep groups whole."""

from typing import Any

import numpy as np

from uavhsi.arrays import Ints

#: The rows to train on, and the rows to test.
Split = tuple[Ints, Ints]


def group_codes(groups: Any, rows: int) -> Ints:
    """Groups numbered in order of appearance, so that their spelling changes no fold.

    A row without a group is one of its own.
    """
    if groups is None:
        return np.arange(rows)
    from pandas import factorize

    codes = factorize(np.asarray(groups).ravel())[0]
    if len(codes) != rows:
        raise ValueError(f"There are {len(codes)} groups for {rows} rows.")
    return factorize(np.where(codes < 0, -1 - np.arange(rows), codes))[0]


def k_folds(rows: int, groups: Any, folds: int, seed: int | None) -> list[Split]:
    """Random folds of nearly equal size. With fewer groups than folds, each group is a fold.

    A single group cannot be held out, so its rows are split. That happens only in the inner folds
    of a transfer from one site or year.
    """
    codes = group_codes(groups, rows)
    codes = codes if codes.max(initial=0) > 0 else np.arange(rows)
    sizes = np.bincount(codes)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]  # the largest first, to even the folds
    fold_of, filled = np.empty(len(sizes), int), [0] * min(folds, len(sizes))
    for group, size in zip(order.tolist(), sizes[order].tolist()):
        fold_of[group] = fold = filled.index(min(filled))
        filled[fold] += size
    return [
        (np.flatnonzero(fold_of[codes] != k), np.flatnonzero(fold_of[codes] == k))
        for k in range(len(filled))
    ]
