"""The trees of scikit-learn, XGBoost and CatBoost, in the one form that the head takes."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from uavhsi.arrays import Array
from uavhsi.engine.trees import Trees

#: Feature, threshold, left child, right child, value and cover of each node.
Nodes = tuple[Array, ...]


def _joined(trees: Iterable[Nodes], scale: float, bias: float) -> Trees:
    listed = list(trees)
    sizes = [len(nodes[0]) for nodes in listed]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, threshold, left, right, value, cover = map(np.concatenate, zip(*listed))
    inner, shift = left >= 0, np.repeat(roots, sizes)
    # The libraries compare float32 values, so the threshold is the last float32 that goes left.
    single = threshold.astype(np.float32)
    single = np.where(single > threshold, np.nextafter(single, np.float32(-np.inf)), single)
    left, right = (np.where(inner, side + shift, -1).astype(np.int32) for side in (left, right))
    return Trees(
        roots.astype(np.int32),
        (feature * inner).astype(np.int32),
        single * inner,
        left,
        right,
        value.astype(float) * scale,
        cover.astype(float),
        float(bias),
    )


def from_sklearn(estimators: Iterable[Any], scale: float, bias: float = 0.0) -> Trees:
    trees = (estimator.tree_ for estimator in estimators)
    return _joined(
        (
            (
                t.feature,
                t.threshold,
                t.children_left,
                t.children_right,
                t.value[:, 0, 0],
                t.weighted_n_node_samples,
            )
            for t in trees
        ),
        scale,
        bias,
    )


def from_xgboost(model: Any) -> Trees | None:
    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    plain = ("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror")
    if (
        learner["gradient_booster"]["name"] != "gbtree"
        or learner["objective"]["name"] not in plain
        or "best_iteration" in learner["attributes"]
        or model.missing == model.missing
    ):
        return None
    trees = []
    for tree in learner["gradient_booster"]["model"]["trees"]:
        if any(tree["split_type"]):
            return None
        order = [0]  # pruning leaves unused nodes behind, and may reuse their numbers
        for node in order:
            if tree["left_children"][node] >= 0:
                order += [tree["left_children"][node], tree["right_children"][node]]
        place = np.full(len(tree["left_children"]) + 1, -1)
        place[order] = np.arange(len(order))
        feature, left, right, cover = (
            np.array(tree[key])[order]
            for key in ("split_indices", "left_children", "right_children", "sum_hessian")
        )
        stated = np.array(tree["split_conditions"], np.float32)[order]  # a leaf's is its value
        trees.append(
            (
                feature,
                np.nextafter(stated, np.float32(-np.inf)),
                place[left],
                place[right],
                stated,
                cover,
            )
        )
    return _joined(
        trees, 1.0, float(np.float32(learner["learner_model_param"]["base_score"].strip("[]")))
    )


def from_catboost(model: Any) -> Trees | None:
    """Its trees ask one question on each level, and the last question is asked first here."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        stored = json.loads(path.read_text("utf-8"))
    loss = model.get_all_params()["loss_function"].partition(":")[0]
    if (
        "oblivious_trees" not in stored
        or model.get_cat_feature_indices()
        or loss not in ("RMSE", "MAE", "Huber", "Quantile")
    ):
        return None
    trees = []
    for tree in stored["oblivious_trees"]:
        splits, leaves = (tree["splits"] or [])[::-1], len(tree["leaf_values"])
        node, levels = np.arange(2 * leaves - 1), 2 ** np.arange(len(splits) + 1)
        feature = np.repeat([*(split["float_feature_index"] for split in splits), 0], levels)
        border = np.repeat(
            np.array([*(split["border"] for split in splits), 0], np.float32), levels
        )
        cover = np.concatenate(
            [np.reshape(tree["leaf_weights"], (count, -1)).sum(axis=1) for count in levels]
        )
        left = np.where(node < leaves - 1, 2 * node + 1, -1)
        trees.append(
            (
                feature,
                border,
                left,
                left + 1,
                np.r_[np.zeros(leaves - 1), tree["leaf_values"]],
                cover,
            )
        )
    scale, bias = stored["scale_and_bias"]
    return _joined(trees, scale, np.sum(bias))
