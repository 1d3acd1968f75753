"""The ways to divide samples into training and test rows."""

import inspect
import re
from collections.abc import Callable, Mapping
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uavhsi.arrays import Ints
from uavhsi.errors import InputError, listing, suggestion
from uavhsi.estimators.folds import Split, group_codes, k_folds
from uavhsi.io.tables.places import coordinate_columns, stated_shapes
from uavhsi.training.samples import Samples

MAX_SPLITS = 10_000


class Design(NamedTuple):
    description: str
    splits: Mapping[str, Split]
    #: Whether the splits are random repeats, each scored alone. Otherwise their predictions pool.
    repeated: bool = False


def parse_design(text: str) -> tuple[Callable[..., Design], dict[str, Any]]:
    """From text such as ``kfold(10)``, ``repeated(20, test=0.3)`` or ``transfer(year)``."""
    match = re.fullmatch(r"\s*([A-Za-z_ -]+?)\s*(?:\((.*)\)|[:=](.*))?\s*", text[:1000])
    name = re.sub(r"[\s_-]", "", match[1].lower()) if match else text
    if not match or name not in _DESIGNS:
        raise InputError(f"There is no validation '{text[:60]}'. {suggestion(name, _DESIGNS)}")
    signature = inspect.signature(_DESIGNS[name])
    items = [
        item.rpartition("=") for item in (match[2] or match[3] or "").split(",") if item.strip()
    ]
    try:
        given = signature.bind(
            None,
            None,
            *(value for key, _, value in items if not key),
            **{key.strip(): value for key, _, value in items if key},
        ).arguments
        return _DESIGNS[name], {
            key: _typed(value, signature.parameters[key].annotation)
            for key, value in list(given.items())[2:]
        }
    except (TypeError, ValueError):
        raise InputError(
            f"Cannot read the validation '{text}'. {name} takes: "
            f"{listing(list(signature.parameters)[2:]) or 'nothing'}."
        ) from None


def design(text: str, samples: Samples, seed: int) -> Design:
    make, settings = parse_design(text)
    found = make(samples, seed, **settings)
    if any(len(train) < 3 or not len(test) for train, test in found.splits.values()):
        raise InputError(
            f"The validation '{text}' leaves a split with no test rows, or under 3 training rows."
        )
    grouped = samples.grouping and make is not _transfer
    return found._replace(
        description=found.description + (f", grouped by {samples.grouping}" if grouped else "")
    )


def _typed(text: str, kind: Any) -> Any:
    text = text.strip().strip("'\"")
    if kind is bool:
        return bool(["false", "true"].index(text.lower()))
    if kind in (int, float) and not 0 < kind(text) <= (MAX_SPLITS if kind is int else 1e7):
        raise ValueError(text)
    return kind(text)


def _kfold(samples: Samples, seed: int, folds: int = 5, repeats: int = 1) -> Design:
    rounds = [
        samples.rows.folds(folds, seed + repeat)
        for repeat in range(min(repeats, MAX_SPLITS // folds + 1))
    ]
    splits = {
        f"fold {k + 1}" + (f".{r + 1}" if repeats > 1 else ""): split
        for r, found in enumerate(rounds)
        for k, split in enumerate(found)
    }
    return Design(
        f"{len(rounds[0])}-fold cross-validation"
        + (f", {len(rounds)} times" if repeats > 1 else ""),
        splits,
    )


def _loo(samples: Samples, seed: int) -> Design:
    return _kfold(samples, seed, len(samples))._replace(description="leave-one-out")


def _stratified(
    samples: Samples, seed: int, column: str, repeats: int = 5, test: float = 0.2
) -> Design:
    if not test < 1:
        raise InputError(f"The test share must lie between 0 and 1, not {test}.")
    groups, random = samples.rows.groups, np.random.default_rng(seed)
    # A plot that is seen at every stage belongs to the stratum of plots that are.
    stages = samples.labels(column) if column else pd.Series("", range(len(samples)))
    strata = group_codes(
        stages.groupby(groups).agg(lambda seen: "\0".join(sorted(set(seen)))), groups.max() + 1
    )
    splits = {}
    for repeat in range(repeats):
        order = np.lexsort((random.random(len(strata)), strata))
        count = int(np.clip(np.ceil(test * len(order) - 1e-9), 1, len(order) - 1))
        held = np.isin(
            groups, order[((np.arange(count) + random.random()) * len(order) / count).astype(int)]
        )
        splits[f"split {repeat + 1}"] = np.flatnonzero(~held), np.flatnonzero(held)
    text = f"{repeats} random splits" if repeats > 1 else "one random split"
    return Design(
        f"{text} with {test:.0%} held out" + (f" in each {column}" if column else ""),
        splits,
        repeats > 1,
    )


def _repeated(samples: Samples, seed: int, repeats: int = 20, test: float = 0.3) -> Design:
    return _stratified(samples, seed, "", repeats, test)


def _split(samples: Samples, seed: int, test: float = 0.3) -> Design:
    return _stratified(samples, seed, "", 1, test)


def _sorted(samples: Samples, seed: int) -> Design:
    groups = samples.rows.groups
    means = np.bincount(groups, samples.rows.y) / np.bincount(groups)
    held = np.isin(groups, np.argsort(means, kind="stable")[1::3])
    return Design(
        "every third sample in order of the target (optimistic: it never extrapolates)",
        {"sorted": (np.flatnonzero(~held), np.flatnonzero(held))},
    )


def _blocks(samples: Samples, seed: int, size: float = 0.0, folds: int = 5) -> Design:
    import shapely

    fields, name = samples.spectra.fields, samples.spectra.name
    if not coordinate_columns(fields):
        raise InputError(
            f"Spatial blocks need coordinates, and {name} has none. Name them x and y, or "
            "lon and lat."
        )
    xy = shapely.bounds(stated_shapes(fields, name, None)[0])[:, :2]
    if np.isnan(xy).any():
        raise InputError(f"Spatial blocks need coordinates in every row of {name}.")
    if (
        (np.abs(xy) <= [180, 90]).all()
        and not re.match("(?i)[xen]", coordinate_columns(fields)[0][0])
    ) or np.ptp(xy, axis=0).max() < 0.5:
        xy = xy * 111_320 * [np.cos(np.radians(xy[:, 1].mean())), 1]
    size = size or max(float(np.ptp(xy, axis=0).max()) / 3.999, 1e-9)
    cells = np.unique((xy - xy.min(axis=0)) // size, axis=0, return_inverse=True)[1].ravel()
    # A group lies in the block of its first row, or plots on the borders would chain all blocks.
    blocks: Ints = cells[np.unique(samples.rows.groups, return_index=True)[1]][samples.rows.groups]
    if len(np.unique(blocks)) < 2:
        raise InputError(
            f"Blocks of {size:g} m put every sample in one block. Choose smaller ones."
        )
    splits = k_folds(len(samples), blocks, folds, seed)
    return Design(
        f"{len(splits)} folds of {size:.3g} m blocks",
        {f"fold {k + 1}": split for k, split in enumerate(splits)},
    )


def _transfer(
    samples: Samples, seed: int, column: str, within: str = "", pairs: bool = False
) -> Design:
    levels = samples.labels(column).to_numpy()
    windows = samples.labels(within).to_numpy() if within else np.full(len(levels), "")
    splits: dict[str, Split] = {}
    for window in np.unique(windows):
        here, note = windows == window, f" ({window})" if within else ""
        names = list(np.unique(levels[here]))
        if pairs or len(names) == 2:
            sides = {
                f"{a} to {b}{note}": (levels == a, levels == b) for a, b in permutations(names, 2)
            }
        else:
            sides = {
                f"others to {b}{note}": (levels != b, levels == b) for b in names if len(names) > 1
            }
        splits |= {
            name: (np.flatnonzero(a & here), np.flatnonzero(b & here))
            for name, (a, b) in sides.items()
        }
    if not splits:
        raise InputError(
            f"A transfer needs at least two values of '{column}'"
            + (f" within one '{within}'." if within else ".")
        )
    groups = samples.rows.groups
    shared = len(
        np.unique(
            np.concatenate([np.intersect1d(groups[a], groups[b]) for a, b in splits.values()])
        )
    )
    revisits = (
        f"; {shared} groups ({samples.grouping}) are revisited, and are on both sides"
        if shared
        else ""
    )
    return Design(
        f"transfer between values of {column}"
        + (f" within each {within}" if within else "")
        + revisits,
        splits,
    )


_DESIGNS: dict[str, Callable[..., Design]] = {
    "kfold": _kfold,
    "grouped": _kfold,
    "loo": _loo,
    "leaveoneout": _loo,
    "split": _split,
    "repeated": _repeated,
    "stratified": _stratified,
    "sorted": _sorted,
    "blocks": _blocks,
    "transfer": _transfer,
}
