"""ONNX's tree operators, as the splits and the sums of trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import pandas as pd
from numpy.typing import NDArray
from onnx import numpy_helper
from scipy.special import expit

from fidex_core import ModelError, Table
from fidex_core.capabilities import TreeEnsemble, Trees
from fidex_plugins.models._base import Floats
from fidex_plugins.models._trees.nodes import joined
from fidex_plugins.models._trees.sums import Sums, summed
from fidex_plugins.models.onnx._graph import RESHAPING, Graph, attributes

OPERATORS = ("TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble")
_MODES = [f"BRANCH_{test}".encode() for test in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
_MEMBER = 6
_AGGREGATES = (b"AVERAGE", b"SUM", b"MIN", b"MAX")
# Steps after the trees that keep the order of the sums.
_HEADS = {*RESHAPING, "Cast", "Exp", "Sigmoid", "Softmax", "ArgMax", "ZipMap"}


@dataclass
class OperatorTrees(TreeEnsemble):
    """Trees that read the columns of their operator."""

    found: Trees

    def trees(self, rows: Table) -> Trees:
        return self.found


class Operator:
    """One tree operator. The newest kind is first rewritten in the lists of the older ones."""

    def __init__(self, node: onnx.NodeProto) -> None:
        self.node = node
        lists: dict[str, Any] = {
            name.removesuffix("_as_tensor").replace("class_", "target_"): (
                numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
            )
            for name, value in attributes(node).items()
        }
        self._lists = _as_older(lists) if node.op_type == "TreeEnsemble" else lists
        self._keys = pd.Index(self._key("nodes_treeids", "nodes_nodeids"))

    def _key(self, trees: str, nodes: str) -> NDArray[np.int64]:
        return (np.array(self._lists[trees], np.int64) << 32) + self._lists[nodes]

    def _places(self, trees: str, nodes: str) -> NDArray[np.intp]:
        return self._keys.get_indexer(self._key(trees, nodes))

    def splits(self) -> Trees:
        lists, modes = self._lists, np.array(self._lists["nodes_modes"])
        leq, lt, _, gt, eq, neq = (modes == mode for mode in _MODES)
        value = np.array(lists["nodes_values"], np.float64)
        yes, no = (self._places("nodes_treeids", f"nodes_{s}nodeids") for s in ("true", "false"))
        tracks = np.array(lists.get("nodes_missing_value_tracks_true") or [0] * len(modes), bool)
        tracks |= neq
        feature = np.where(modes == b"LEAF", -1, lists["nodes_featureids"])
        # A test of equality is two nodes: below the value, and then up to it.
        equal = np.flatnonzero(eq | neq)
        is_yes_left = leq | lt | neq
        left, right = np.where(is_yes_left, yes, no), np.where(is_yes_left, no, yes)
        second = np.array([right[equal], left[equal]])
        right[equal] = len(modes) + np.arange(len(equal))
        trees = joined(
            [len(modes) + len(equal)],
            np.r_[feature, feature[equal]],
            np.r_[np.where(leq | gt, value, np.nextafter(value, -np.inf)), value[equal]],
            np.hstack([[left, right], second]),
            np.r_[tracks == is_yes_left, np.ones(len(equal), bool)],
            {},
        )
        return replace(trees, roots=np.flatnonzero(np.diff(lists["nodes_treeids"], prepend=-1)))

    def trees(self, graph: Graph, classes: Sequence[Any], edge: float, dtype: Any) -> Trees:
        """The whole trees, but for their link. `edge` is for an operator that gives no label."""
        lists, splits = self._lists, self.splits()
        aggregate = lists.get("aggregate_function", b"SUM")
        if aggregate not in _AGGREGATES[:2]:
            raise ModelError(f"It takes the {aggregate.decode()} of its trees.")
        gives_label = self.node.op_type == "TreeEnsembleClassifier"
        for node in graph.descendants(self.node.output[:1]):
            if node.op_type not in _HEADS:
                raise ModelError(f"It has the step {node.op_type} after its trees.")
        weights, targets = np.array(lists["target_weights"], float), lists["target_ids"]
        base = np.array(lists.get("base_values", [0]), float)
        width = len(classes) if gives_label else lists.get("n_targets", 1)
        values = np.zeros((len(self._keys), width))
        np.add.at(values, (self._places("target_treeids", "target_nodeids"), targets), weights)
        if aggregate == b"AVERAGE":
            values /= len(splits.roots)
        if gives_label and width == 2:
            # onnxruntime decides by one score, and takes it for a probability if none is negative.
            is_lone = len(set(targets)) == 1
            if not is_lone and "base_values" in lists:
                raise ModelError("It has weights and base values for both of two classes.")
            scored = targets[0] if is_lone else 1
            values, base = values[:, [scored]], base[[min(scored, len(base) - 1)]]
            edge = 0.5 if is_lone and (weights >= 0).all() else 0.0
        sums = Sums(values, base, None, dtype, edge)
        # The order of the trees depends on the batch and the threads. Coarse weights add exactly.
        is_exact = not (np.r_[weights, base] * 256 % 1).any() and abs(weights).sum() < 2**15
        return summed(splits, sums._replace(fixed_order=is_exact), classes)


def with_link(trees: Trees, rows: Table, number: NDArray[Any] | None) -> Trees:
    """The trees with the function that takes their sum to the model's `number` on these rows."""
    if number is None or trees.values.shape[1] != 1:
        return trees
    with np.errstate(over="ignore"):
        linked = (replace(trees, link=link) for link in (np.asarray, expit, np.exp))
        return next((each for each in linked if each.gives(rows, number)), trees)


def _as_older(lists: dict[str, Any]) -> dict[str, Any]:
    """`TreeEnsemble` keeps leaves apart from nodes, and may test for membership of a set."""
    listed: Floats = lists.get("membership_values", np.empty(0))
    sets = iter(np.split(listed, np.flatnonzero(np.isnan(listed)) + 1))
    members = {k: next(sets)[:-1] for k, mode in enumerate(lists["nodes_modes"]) if mode == _MEMBER}
    tracks = lists.get("nodes_missing_value_tracks_true") or [0] * len(lists["nodes_modes"])
    nodes, leaves = [], []
    for tree, root in enumerate(lists["tree_roots"]):
        # Each is a node, whether it is a leaf, and which member of a set it tests.
        waiting = [(root, 0, 0)]
        places = {waiting[0]: 0}
        for place, (k, is_leaf, member) in enumerate(waiting):
            if is_leaf:
                nodes.append((tree, place, b"LEAF", 0, 0.0, 0, 0, 0))
                leaves.append((tree, place, lists["leaf_targetids"][k], lists["leaf_weights"][k]))
                continue
            yes, no = (
                (lists[f"nodes_{side}nodeids"][k], lists[f"nodes_{side}leafs"][k], 0)
                for side in ("true", "false")
            )
            mode, value = lists["nodes_modes"][k], lists["nodes_splits"][k]
            if k in members:
                mode, value = _MODES.index(b"BRANCH_EQ"), members[k][member]
                no = (k, 0, member + 1) if member + 1 < len(members[k]) else no
            for child in yes, no:
                if places.setdefault(child, len(waiting)) == len(waiting):
                    waiting.append(child)
            test = _MODES[mode], lists["nodes_featureids"][k], value
            nodes.append((tree, place, *test, places[yes], places[no], tracks[k]))
    fields = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{field}" for field in (*fields.split(), "missing_value_tracks_true")]
    names += [f"target_{field}" for field in ("treeids", "nodeids", "ids", "weights")]
    columns = map(list, (*zip(*nodes, strict=True), *zip(*leaves, strict=True)))
    return dict(zip(names, columns, strict=True)) | {
        "n_targets": lists.get("n_targets", 1),
        "aggregate_function": _AGGREGATES[lists.get("aggregate_function", 1)],
    }
