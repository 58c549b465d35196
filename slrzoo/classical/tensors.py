"""A fitted pipeline as the plain tensors that `layers` runs.

Unlike a pickle or a skops file, these do not depend on the version of scikit-learn.
"""

import json
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline

from slrzoo.classical.classifiers import Neighbours
from slrzoo.classical.ensembles import Stack, Vote
from slrzoo.classical.layers import Spec, Trees
from slrzoo.classical.svm import KernelSVM


def _spec(kind: str, **values: Any) -> Spec:
    def plain(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value
        return torch.tensor(value, dtype=torch.float32 if value.dtype.kind == "f" else torch.int64)

    return {"kind": kind, **{name: plain(value) for name, value in values.items()}}


def _trees(trees: list[dict[str, np.ndarray]], table: np.ndarray, **rest: Any) -> Spec:
    """Join the trees' nodes into one list, in which a leaf leads to itself."""
    sizes = [len(tree["left"]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    nodes = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    left, right, own = nodes.pop("left"), nodes.pop("right"), np.arange(sum(sizes))
    children = np.where(left < 0, own, np.stack([left, right]) + np.repeat(roots, sizes)).T
    depth, level = 0, roots
    while len(level := children[level[left[level] >= 0]].ravel()):
        depth += 1
    nodes["column"] = np.where(left < 0, 0, nodes["column"])
    return _spec("trees", roots=roots, branches=children, depth=depth, table=table, **nodes, **rest)


def _forest(forest: RandomForestClassifier) -> Spec:
    table: dict[bytes, int] = {}
    trees = []
    for tree in (estimator.tree_ for estimator in forest.estimators_):
        rounded, leaves = tree.threshold.astype(np.float32), tree.children_left < 0
        rows = np.zeros(tree.node_count, int)
        rows[leaves] = [table.setdefault(shares.tobytes(), len(table)) for shares in tree.value[leaves, 0]]
        trees.append(
            {
                "left": tree.children_left,
                "right": tree.children_right,
                "column": tree.feature,
                "most": np.where(
                    rounded > tree.threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded
                ),
                "row": rows,
                "weight": np.full(tree.node_count, 1 / len(forest.estimators_)),
            }
        )
    return _trees(trees, np.array([np.frombuffer(shares) for shares in table]), bias=None)


def _boosted(model: Any) -> Spec:
    saved = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = []
    for tree, target in zip(saved["trees"], saved["tree_info"], strict=True):
        values = np.array(tree["split_conditions"], np.float32)  # thresholds, and the leaves' values
        trees.append(
            {
                "left": np.array(tree["left_children"]),
                "right": np.array(tree["right_children"]),
                "column": np.array(tree["split_indices"]),
                "most": np.nextafter(values, np.float32(-np.inf)),  # XGBoost goes left below, not at
                "row": np.full(len(values), target),
                "weight": values,
            }
        )
    # Two classes share one margin, which is the second one's.
    table = np.eye(2)[1:] if model.n_classes_ == 2 else np.eye(model.n_classes_)
    spec, zeros = _trees(trees, table, bias=None), np.zeros((1, model.n_features_in_), np.float32)
    margins = torch.tensor(
        model.predict(zeros, output_margin=True).reshape(1, -1) @ table, dtype=torch.float32
    )
    return spec | {"bias": (margins - Trees(spec)(torch.from_numpy(zeros)))[0]}


def _svm(svm: KernelSVM) -> Spec:
    machine, classes = svm.machine_, len(svm.classes_)
    sign, starts = -1 if classes == 2 else 1, np.cumsum([0, *machine.n_support_])
    members = np.zeros((classes, machine.n_support_.max()), int)
    weights, offsets = np.zeros((*members.shape, classes)), np.zeros((classes, classes))
    for own, count in enumerate(machine.n_support_):
        members[own, :count] = rows = np.arange(starts[own], starts[own + 1])
        weights[own, :count] = np.insert(np.abs(machine.dual_coef_[:, rows]), own, 0, axis=0).T
    offsets[np.triu_indices(classes, 1)] = sign * machine.intercept_
    return _spec(
        "svm",
        radial=svm.kernel == "rbf",
        centre=svm.centre_,
        scale=float(svm.scale_),
        support=svm.rows_[machine.support_],
        members=members,
        weights=weights * svm.sharpness_,
        offsets=(offsets - offsets.T) * svm.sharpness_,
    )


def _classifier(model: Any) -> Spec:
    if isinstance(model, Vote):
        weights = None if model.weights is None else np.array(model.weights, float)
        return _spec("vote", parts=list(map(_classifier, model.members_.values())), weights=weights)
    if isinstance(model, Stack):
        return _spec("stack", parts=list(map(_classifier, [*model.bases_, model.final_])))
    if isinstance(model, Neighbours):
        return _spec(
            "neighbours",
            rows=model.rows_,
            votes=np.eye(len(model.classes_))[model.targets_],
            count=model.n_neighbors,
        )
    if isinstance(model, KernelSVM):
        return _svm(model)
    return _forest(model) if isinstance(model, RandomForestClassifier) else _boosted(model)


def as_tensors(pipeline: Pipeline) -> Spec:
    kept = pipeline["filter"].get_support(indices=True)
    return _spec(
        "scaled",
        width=int(pipeline.n_features_in_),
        columns=kept,
        filler=pipeline["fill"].statistics_[kept],
        scale=pipeline["scale"].scale_[kept],
        shift=pipeline["scale"].min_[kept],
        parts=[_classifier(pipeline["classify"])],
    )
