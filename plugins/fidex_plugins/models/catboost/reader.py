"""What a CatBoost model's JSON form says of its columns and its trees."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from fidex_core import DataError, Hyperplanes, Inputs, Table, float32_cuts
from fidex_core.capabilities import Trees
from fidex_plugins.models._estimator import flat
from fidex_plugins.models._trees.nodes import Floats, joined, on_categories
from fidex_plugins.models._trees.predictors import TreeReader
from fidex_plugins.models._trees.sums import Link, Sums, identity

Json = Mapping[str, Any]
# A node is its split, or None for a leaf; its two children; and its values.
Node = tuple[Json | None, int, int, Any]
# Beyond this lies only the border that sets missing values apart.
_LARGEST_BORDER = 3.4e38
_SEVERAL = ("MultiLogloss", "MultiCrossEntropy", "MultiRMSE", "MultiQuantile", "RMSEWithUnc")


class Reader(TreeReader):
    _opaque = ""

    def __init__(self, model: Any, loss: str) -> None:
        self._model, self._loss = model, loss
        self._names = list(model.feature_names_)
        self._categorical = [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]
        others = [*self._categorical, *model.get_embedding_feature_indices()]
        is_named = self._names != list(map(str, range(len(self._names))))
        self.inputs = Inputs(
            self._names if is_named else None,
            len(self._names),
            dict.fromkeys(sorted(self._categorical), ()),
            [j for j in range(len(self._names)) if j not in others],
            text={j: {} for j in model.get_text_feature_indices()},
        )
        if loss.startswith(_SEVERAL):
            self.outputs = list(model.classes_) or range(len(model.get_scale_and_bias()[1]))
        # CatBoost cannot write these as JSON. With no leaf weights, as from ONNX, it would crash.
        if len(others) > len(model.get_cat_feature_indices()):
            self._opaque = "text or embedding features"
        elif not model._object._has_leaf_weights_in_model():
            self._opaque = "no leaf weights"
        if self._opaque:
            self.obstacle = f"has {self._opaque}"
            return
        self._json = self._dump(None)
        self._features = self._json["features_info"]
        self._scale, self._bias = self._json["scale_and_bias"]
        if self._features.get("ctrs"):
            self.obstacle = (
                "tests statistics of the target by category (CTRs). Trained with one_hot_max_size "
                "at or above each column's number of categories, it would not"
            )
        elif len(self._bias) not in (len(self.outputs), len(model.classes_)):
            self.obstacle = "has classes that it was not trained on"

    def _dump(self, pool: Any) -> Json:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            self._model.save_model(path, format="json", pool=pool)
            return dict(json.loads(path.read_bytes()))

    def native(self, rows: Table) -> Any:
        data = flat(rows)
        if self._categorical and not isinstance(data, pd.DataFrame):
            data = pd.DataFrame(rows.values, copy=True)
        if not hasattr(data, "columns"):
            return data
        data = data if isinstance(data, pd.DataFrame) else pd.DataFrame(rows.values, copy=True)
        for j in self._categorical:
            if np.isnan(codes := rows.values[:, j]).any():
                raise DataError(
                    f"Column {rows.schema.names[j]!r} has missing values, which CatBoost refuses "
                    "among categories. Fill them in as they were for training."
                )
            data.isetitem(j, _spelt(rows, j)[codes.astype(np.intp)])
        return data.set_axis(self._names, axis=1)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        if self._opaque:
            return Hyperplanes.from_splits(rows, {}, f"a CatBoost model with {self._opaque}")
        cuts = {}
        for feature in self._features.get("float_features", ()):
            if len(borders := np.array(feature.get("borders") or (), dtype=np.float32)):
                kept = borders[abs(borders) < _LARGEST_BORDER]
                cuts[feature["flat_feature_index"]] = float32_cuts(kept)
        parts = [part for ctr in self._features.get("ctrs", ()) for part in ctr["elements"]]
        counted = {part.get("cat_feature_index") for part in parts}
        for feature in self._features.get("categorical_features", ()):
            if feature.get("values") or feature["feature_index"] in counted:
                cuts[feature["flat_feature_index"]] = np.empty(0)
        return Hyperplanes.from_splits(rows, cuts)

    @cached_property
    def _trees(self) -> list[list[Node]]:
        if "oblivious_trees" in self._json:
            return [_oblivious(tree, len(self._bias)) for tree in self._json["oblivious_trees"]]
        return [_nested(tree) for tree in self._json["trees"]]

    def splits(self, rows: Table) -> Trees:
        floats = self._features.get("float_features", ())
        categorical = self._features.get("categorical_features", ())
        nodes = [node for tree in self._trees for node in tree]
        feature, border = np.full(len(nodes), -1), np.zeros(len(nodes), np.float32)
        missing_left, sets = np.ones(len(nodes), dtype=bool), {}
        for k, (split, *_) in enumerate(nodes):
            if split and "float_feature_index" in split:
                tested, border[k] = floats[split["float_feature_index"]], split["border"]
                missing_left[k] = tested["nan_value_treatment"] != "AsTrue"
            elif split:
                tested = categorical[split["cat_feature_index"]]
                sets[k] = np.append(np.not_equal(tested["values"], split["value"]), True)
            feature[k] = tested["flat_feature_index"] if split else -1
        trees = joined(
            list(map(len, self._trees)),
            feature=feature,
            cut=float32_cuts(border),
            left=[node[1] for node in nodes],
            right=[node[2] for node in nodes],
            missing_left=missing_left,
            sets=sets,
        )
        trees = on_categories(trees, rows, self._codes(rows))
        return replace(trees, refuses_missing=frozenset(self._categorical))

    def _codes(self, rows: Table) -> dict[int, Floats]:
        """Each category's place among the hashes that its feature is compared with, or NaN."""
        if not self._categorical:
            return {}
        spelt = {j: _spelt(rows, j) for j in self._categorical}
        height = max(map(len, spelt.values()))
        cells = {n: np.resize(spelt.get(j, 0.0), height) for j, n in enumerate(self._names)}
        pool = catboost.Pool(pd.DataFrame(cells), cat_features=self._categorical)
        listed = self._dump(pool)["features_info"]["cat_features_hash"]
        hashes = {entry["value"]: entry["hash"] for entry in listed}
        codes = {}
        for feature in self._features["categorical_features"]:
            j = feature["flat_feature_index"]
            places = {value % 2**32: k for k, value in enumerate(feature.get("values", ()))}
            codes[j] = np.array([*(places.get(hashes[c], np.nan) for c in spelt[j]), np.nan])
        return codes

    def sums(self) -> Sums:
        width, edge = len(self._bias), 0.0
        values = np.zeros((sum(map(len, self._trees)), width))
        for k, (split, _, _, leaf) in enumerate(node for tree in self._trees for node in tree):
            if split is None:
                values[k] = leaf
        link: Link | None = np.exp if self._loss.startswith(("Poisson", "Tweedie")) else identity
        if len(self._model.classes_) or self._loss == "CrossEntropy":
            link = None if self._loss == "MultiClassOneVsAll" else expit
            threshold = self._json["model_info"].get("binclass_probability_threshold", 0.5)
            edge = float(logit(float(threshold))) if width == 1 else 0.0
        slack = 8 * float(np.finfo(np.float32).eps) * abs(edge) if np.isfinite(edge) else 0.0
        own = [self.position] if len(self.outputs) > 1 else slice(None)
        values, bias = values[:, own] * self._scale, np.array(self._bias)[own]
        return Sums(values, bias, link, edge=edge, slack=slack)


def _spelt(rows: Table, j: int) -> Any:
    """A feature's categories as CatBoost hashes them: as text, with 3 for 3.0 and 1 for True."""
    categories = rows.schema.features[j].categories
    whole = (int(c) if isinstance(c, int | float) and c % 1 == 0 else c for c in categories)
    return np.array(list(map(str, whole)), dtype=object)


def _oblivious(tree: Json, width: int) -> list[Node]:
    """Level by level. Going right at level d sets bit d of the leaf's number."""
    splits = tree["splits"] or []
    leaves = np.reshape(tree["leaf_values"], (-1, width))
    nodes: list[Node] = [
        (split, 2 ** (d + 1) - 1 + bits, 2 ** (d + 1) - 1 + bits + 2**d, None)
        for d, split in enumerate(splits)
        for bits in range(2**d)
    ]
    return nodes + [(None, 0, 0, leaf) for leaf in leaves]


def _nested(root: Json) -> list[Node]:
    waiting, nodes = [root], list[Node]()
    for node in waiting:
        nodes.append((node.get("split"), len(waiting), len(waiting) + 1, node.get("value")))
        waiting += [node["left"], node["right"]] if "split" in node else []
    return nodes
