"""CatBoost's models and files, read from their JSON form."""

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

from fidex_core import DataError, Inputs, Predictor, Table, float32_cuts
from fidex_core.capabilities import Trees
from fidex_plugins.models._base import Floats
from fidex_plugins.models._estimator import EstimatorPredictor, encodes_its_input, not_fitted
from fidex_plugins.models._trees.nodes import joined, on_categories
from fidex_plugins.models._trees.predictor import TreePredictor
from fidex_plugins.models._trees.sums import Sums
from fidex_plugins.models.catboost.files import load

Json = Mapping[str, Any]
# A node is its split, or None for a leaf; its two children; and its values.
Node = tuple[Json | None, int, int, Any]
# Beyond this lies only the border that sets missing values apart.
_LARGEST_BORDER = 3.4e38
_CLASSIFYING = ("Logloss", "CrossEntropy", "MultiClass", "Focal")
_SEVERAL = ("MultiLogloss", "MultiCrossEntropy", "MultiRMSE", "MultiQuantile", "RMSEWithUnc")


def adapt_catboost(model: Any) -> Predictor:
    model = load(model) if isinstance(model, Path) else model
    if not model.is_fitted():
        raise not_fitted(model)
    if encodes_its_input(model):
        return EstimatorPredictor(model)
    # A sum of models has no training parameters, only the loss that its parts share.
    told = dict(model.get_metadata())
    trained = json.loads(told.get("params") or "{}").get("loss_function")
    loss = (trained or json.loads(told.get("loss_function") or "{}")).get("type", "")
    if type(model) is catboost.CatBoost:  # Its own predict gives margins.
        is_classifier = loss.startswith(_CLASSIFYING) or len(model.classes_)
        kind = catboost.CatBoostClassifier if is_classifier else catboost.CatBoostRegressor
        plain, model = model.copy(), kind()
        vars(model).update(vars(plain))
    return CatBoostPredictor(model, loss)


class CatBoostPredictor(TreePredictor):
    def __init__(self, model: Any, loss: str) -> None:
        super().__init__(model)
        self._loss, self._has_scores = loss, loss != "MultiClassOneVsAll"
        # A classifier that was trained on probabilities lists no classes.
        is_classifier = isinstance(model, catboost.CatBoostClassifier)
        self._listed = (list(model.classes_) or [0, 1]) if is_classifier else ()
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
            self._outputs = list(model.classes_) or range(len(model.get_scale_and_bias()[1]))
        # CatBoost cannot write these as JSON. With no leaf weights, as from ONNX, it would crash.
        has_text = len(others) > len(model.get_cat_feature_indices())
        if has_text or not model._object._has_leaf_weights_in_model():
            part = "text or embedding features" if has_text else "no leaf weights"
            self.obstacle, self._opaque = f"has {part}", f"a CatBoost model with {part}"
            return
        self._json = self._dump(None)
        self._features = self._json["features_info"]
        self._scale, self._bias = self._json["scale_and_bias"]
        if self._features.get("ctrs"):
            self.obstacle = (
                "tests statistics of the target by category (CTRs). Trained with one_hot_max_size "
                "at or above each column's number of categories, it would not"
            )
        elif len(self._bias) not in (len(self._outputs), len(model.classes_)):
            self.obstacle = "has classes that it was not trained on"

    def _dump(self, pool: Any) -> Json:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            self.model.save_model(path, format="json", pool=pool)
            return dict(json.loads(path.read_bytes()))

    def native(self, rows: Table) -> Any:
        data = super().native(rows)
        if not self._categorical and not hasattr(data, "columns"):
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

    def _cuts(self, rows: Table) -> dict[int, Floats]:
        """From the list of borders, since the statistics of categories test those too."""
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
        return cuts

    @cached_property
    def _trees(self) -> list[list[Node]]:
        if "oblivious_trees" in self._json:
            return [_oblivious(tree, len(self._bias)) for tree in self._json["oblivious_trees"]]
        return [_nested(tree) for tree in self._json["trees"]]

    def splits(self, rows: Table) -> Trees:
        splits, left, right, _ = zip(*(node for tree in self._trees for node in tree), strict=True)
        feature, border = np.full(len(splits), -1), np.zeros(len(splits), np.float32)
        gap_left, sets = np.ones(len(splits), dtype=bool), {}
        for k, split in enumerate(splits):
            if split and "float_feature_index" in split:
                tested = self._features["float_features"][split["float_feature_index"]]
                border[k], gap_left[k] = split["border"], tested["nan_value_treatment"] != "AsTrue"
            elif split:
                tested = self._features["categorical_features"][split["cat_feature_index"]]
                sets[k] = np.append(np.not_equal(tested["values"], split["value"]), True)
            feature[k] = tested["flat_feature_index"] if split else -1
        sizes = list(map(len, self._trees))
        trees = joined(sizes, feature, float32_cuts(border), [left, right], gap_left, sets)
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
        nodes = [node for tree in self._trees for node in tree]
        values, edge = np.zeros((len(nodes), len(self._bias))), 0.0
        for k, (split, _, _, leaf) in enumerate(nodes):
            values[k] = 0 if split else leaf
        link: Any = np.exp if self._loss.startswith(("Poisson", "Tweedie")) else np.asarray
        if len(self.model.classes_) or self._loss == "CrossEntropy":
            link = expit if self._has_scores else None
            threshold = self._json["model_info"].get("binclass_probability_threshold", 0.5)
            edge = float(logit(float(threshold))) if len(self._bias) == 1 else 0.0
        slack = 8 * float(np.finfo(np.float32).eps) * abs(edge) if np.isfinite(edge) else 0.0
        own: Any = slice(None) if self._index is None else [self._index]
        values, bias = values[:, own] * self._scale, np.array(self._bias)[own]
        return Sums(values, bias, link, edge=edge, slack=slack)


def _spelt(rows: Table, j: int) -> Any:
    """A feature's categories as CatBoost hashes them: as text, with 3 for 3.0 and 1 for True."""
    categories = rows.schema.features[j].categories
    whole = (int(c) if isinstance(c, int | float) and c % 1 == 0 else c for c in categories)
    return np.array(list(map(str, whole)), dtype=object)


def _oblivious(tree: Json, width: int) -> list[Node]:
    """Level by level. Going right at level d sets bit d of the leaf's number."""
    nodes: list[Node] = [
        (split, 2 ** (d + 1) - 1 + bits, 2 ** (d + 1) - 1 + bits + 2**d, None)
        for d, split in enumerate(tree["splits"] or [])
        for bits in range(2**d)
    ]
    return nodes + [(None, 0, 0, leaf) for leaf in np.reshape(tree["leaf_values"], (-1, width))]


def _nested(root: Json) -> list[Node]:
    waiting, nodes = [root], list[Node]()
    for node in waiting:
        nodes.append((node.get("split"), len(waiting), len(waiting) + 1, node.get("value")))
        waiting += [node["left"], node["right"]] if "split" in node else []
    return nodes
