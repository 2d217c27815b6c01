"""XGBoost's wrappers, boosters and files, read from the booster's JSON form."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from scipy.special import expit, softmax

from fidex_core import DataError, Inputs, OptionError, Predictor, Table, float32_cuts, listing
from fidex_core.capabilities import Trees
from fidex_core.options import refusal
from fidex_plugins.models._base import Floats
from fidex_plugins.models._estimator import EstimatorPredictor, encodes_its_input, not_fitted
from fidex_plugins.models._trees.categories import CodedCategories
from fidex_plugins.models._trees.nodes import around, joined, on_categories, with_gap
from fidex_plugins.models._trees.sums import Sums
from fidex_plugins.models.xgboost.categories import read_stored, recognise
from fidex_plugins.models.xgboost.files import load

_CLASSIFYING = ("binary:", "multi:", "reg:logistic")
_LOGISTIC = ("binary:logistic", "reg:logistic")
_EXPONENTIAL = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_PRUNED = np.iinfo(np.int32).max


def adapt_xgboost(
    model: Any,
    missing: float | None = None,
    rounds: int | str | None = None,
    categories: Mapping[str, Sequence[Any]] | None = None,
) -> Predictor:
    """`missing` is the number that stood for a gap in training; only a wrapper remembers it.

    `rounds` is "best", "all" or how many of a booster's rounds to use. `categories` lists a
    column's categories in the order of training, for a model that stores only their codes.
    """
    if missing is not None and not isinstance(missing, Real):
        raise refusal("missing", missing, "a number")
    if isinstance(model, Path):
        model = load(model)
        if rounds is None and model.attr("scikit_learn"):  # A wrapper wrote the file.
            rounds = "best"
    if isinstance(model, xgboost.Booster):
        return XGBoostPredictor(model, missing, "all" if rounds is None else rounds, categories)
    name = type(model).__name__
    for option, value in {"missing": missing, "rounds": rounds}.items():
        if value is not None:
            raise OptionError(f"{name} has its own `{option}`. Leave the option out.")
    if encodes_its_input(model):
        return EstimatorPredictor(model)
    if type(model).__module__.startswith("xgboost.dask"):  # Its own predict needs a cluster.
        trained, model = model, getattr(xgboost, name.removeprefix("Dask"))()
        vars(model).update((key, value) for key, value in vars(trained).items() if key != "_client")
    return XGBoostPredictor(model, model.missing, "best", categories)


class XGBoostPredictor(CodedCategories):
    def __init__(self, model: Any, missing: float | None, rounds: Any, categories: Any) -> None:
        super().__init__(model)
        is_bare = isinstance(model, xgboost.Booster)
        try:
            stored = (model if is_bare else model.get_booster()).save_raw("json")
        except xgboost.core.XGBoostError as error:
            raise not_fitted(model) from error
        learner = json.loads(stored)["learner"]
        sizes, body = learner["learner_model_param"], learner["gradient_booster"]
        self._objective = objective = learner["objective"]["name"]
        self._outputs, self._n_classes = range(int(sizes["num_target"])), int(sizes["num_class"])
        self._base = np.array(json.loads(sizes["base_score"]), dtype=np.float32, ndmin=1)
        self._missing = math.nan if missing is None else float(missing)
        self._link, self._edge = _link(objective), 0.0
        # From version 3.3, dart's weights lie with the trees.
        body = body | body.get("gbtree", body)["model"]
        count = self._read_trees(body, rounds, learner["attributes"], is_bare)
        self._read_columns(learner, body, categories)
        classifies = objective.startswith(_CLASSIFYING)
        if is_bare:
            self.name = "XGBoost Booster" + f" ({objective})" * (not classifies)
            self._classes = range(max(self._n_classes, 2) * classifies)
            self._answer = partial(_answer, model, objective, self._missing, count)
        elif objective == "binary:logitraw":  # The wrapper takes this margin for a probability.
            self._link, self._edge = None if len(self._listed) else np.asarray, 0.5
        elif len(self._listed) and not classifies:
            self.obstacle = f"is a classifier with the objective {objective}"
        self._has_scores = is_bare or self._link is not None
        self._takes_likeliest = objective in (*_LOGISTIC, "multi:softprob")

    def _read_trees(self, body: Any, rounds: Any, attributes: Any, is_bare: bool) -> int:
        """Early stopping keeps the rounds after the best one. Only the wrappers leave them out."""
        self._trees, self._sizes = [], []
        if "trees" not in body:
            self.obstacle, self._opaque = "is a linear booster", "a linear booster"
            return 0
        total = len(body["iteration_indptr"]) - 1
        best = min(int(attributes.get("best_iteration", total)) + 1, total)
        count = total if rounds == "all" else best if rounds == "best" else rounds
        if isinstance(count, bool) or count not in range(min(1, total), total + 1):
            raise refusal("rounds", rounds, f'"best", "all" or 1 to {total}')
        if is_bare and best < total:
            self.notes = [
                f"The model answers with {count} of its {total} rounds. Its scikit-learn class "
                f"takes the first {best}, and Booster.predict all. The adapter option is `rounds`."
            ]
        trees = body["trees"][: body["iteration_indptr"][int(count)]]
        weights = body.get("weight_drop") or [1] * len(trees)
        for tree, served, weight in zip(trees, body["tree_info"], weights, strict=False):
            self._trees.append(tree | {"class": served, "weight": weight})
            self._sizes.append(len(tree["left_children"]))
        return int(count)

    def one_output(self, index: int | str) -> Self:
        """Unless its leaves are vectors, a tree serves one output."""
        chosen = super().one_output(index)
        own = [tree for tree in self._trees if _has_vectors(tree) or tree["class"] == chosen._index]
        return chosen._with(_trees=own, _sizes=[len(tree["left_children"]) for tree in own])

    def _read_columns(self, learner: Any, body: Any, option: Any) -> None:
        width = int(learner["learner_model_param"]["num_feature"])
        self.inputs = inputs = Inputs(learner["feature_names"] or None, width)
        stored = enumerate(body.get("cats", {}).get("enc", ()))
        self._stored = {j: names for j, names in stored if names["values"]}
        read = {j: read_stored(names) for j, names in self._stored.items()}
        self._known = {j: known for j, known in read.items() if known is not None}
        typed = {j for j, kind in enumerate(learner["feature_types"]) if kind == "c"}
        typed |= {j for j, _ in self._sets().values()} | set(self._stored)
        for j, given in self._read_option(option).items():
            if j not in typed or j in self._known:
                has = "stores its categories" if j in typed else "reads it as numbers"
                name = inputs.names[j] if inputs.names else j
                raise OptionError(f"categories names the column {name!r}, but the model {has}.")
            self._known[j] = given
        self._declare(typed, set(), None if math.isnan(self._missing) else self._missing)
        self.inputs = replace(self.inputs, absent_is_missing=not self._opaque)

    def bind(self, rows: Table) -> Self:
        bound = super().bind(rows)._with(_known=dict(self._known))
        for j in sorted(self.inputs.categories.keys() - self._known.keys()):
            if j in self._stored:
                bound._known[j] = recognise(rows, j, self._stored[j])
            else:
                bound._check_codes(rows, j)
        bound._check_categories(rows)
        return bound

    def _check_codes(self, rows: Table, j: int) -> None:
        """Before version 3.1, and for arrays, XGBoost stores only the codes of categories."""
        name, values = rows.schema.names[j], rows.schema.features[j].categories
        is_used = any(k == j and codes for k, codes in self._sets().values())
        if rows.dtypes[j].name != "category" and not any(isinstance(v, str) for v in values):
            # Numbers are the codes if an array held them, or if they count up from 0 as codes do.
            codes = {value for value in values if value not in (-1, self._missing)}
            if self.inputs.names is None or not is_used or codes == set(range(len(codes))):
                return
        elif not is_used:
            self._known[j] = pd.Index(values)
            return
        raise DataError(
            f"The model stores only the codes of the categories of {name!r}, not which is which. "
            "List them in the order of training, so that the first has the code 0, with the "
            f"adapter option categories={{{name!r}: [...]}}. The rows hold {listing(values, 6)}."
        )

    def splits(self, rows: Table) -> Trees:
        features, left = self._nodes("split_indices"), self._nodes("left_children")
        trees = joined(
            self._sizes,
            np.where((left == -1) | (features == _PRUNED), -1, features),
            _below(self._nodes("split_conditions")),
            [left, self._nodes("right_children")],
            self._nodes("default_left"),
            {k: np.r_[np.bincount(codes) == 0, True] for k, (_, codes) in self._sets().items()},
        )
        hides_zeros = issparse(rows.take(slice(1)).native()) and not rows.schema.absent_is_missing
        gaps = [around(0.0, 0.0)] if hides_zeros else []
        if math.isfinite(self._missing):
            gaps.append(np.r_[_below([self._missing]), float32_cuts(np.float32(self._missing))])
        trees = on_categories(trees, rows, self._codes(rows), gaps)
        for ends in gaps:
            trees = with_gap(trees, ends)
        return trees

    def sums(self) -> Sums:
        n_sums, trees, base = max(self._n_classes, len(self._outputs)), self._trees, self._base
        if any(map(_has_vectors, trees)):
            values = np.concatenate([_vector_leaves(tree, n_sums) for tree in trees])
        else:
            leaves = self._nodes("split_conditions").astype(np.float32)
            values = self._by_class(leaves, n_sums, [tree["class"] for tree in trees])
        weights = np.array([tree["weight"] for tree in trees], np.float32)
        values = values * weights.repeat(self._sizes)[:, None]
        if isinstance(self._index, int):
            values, base = values[:, [self._index]], np.resize(base, n_sums)[[self._index]]
        if self._objective in _LOGISTIC:
            base = -np.log(1 / base.clip(1e-6, 1 - np.float32(1e-6)) - 1)
        elif self._objective in _EXPONENTIAL:
            base = np.log(base)
        # For dart, the wrapper adds the base to each tree and takes it off again.
        slack = any(weights != 1) * len(trees) * float(np.finfo(np.float32).eps * abs(base).max())
        return Sums(values, base, self._link, np.float32, self._edge, slack)

    def _sets(self) -> dict[int, tuple[int, list[int]]]:
        """For each node that tests categories, its feature and the codes that go right."""
        found, start = {}, 0
        for tree, size in zip(self._trees, self._sizes, strict=True):
            places = (tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
            for node, first, count in zip(*places, strict=True):
                feature = tree["split_indices"][node]
                if tree["left_children"][node] != -1 and feature != _PRUNED:
                    found[start + node] = feature, tree["categories"][first : first + count]
            start += size
        return found

    def _nodes(self, field: str) -> NDArray[Any]:
        return np.array(list(chain.from_iterable(tree[field] for tree in self._trees)))


def _answer(booster: Any, objective: str, missing: float, rounds: int, data: Any) -> Any:
    answer = booster.predict(
        xgboost.DMatrix(data, missing=missing, enable_categorical=True),
        output_margin=objective == "multi:softmax",
        iteration_range=(0, rounds),
        validate_features=False,
    ).astype(np.float64)
    if objective == "multi:softmax":
        return softmax(answer, axis=1)
    return expit(answer) if objective == "binary:logitraw" else answer


def _has_vectors(tree: Any) -> bool:
    return int(tree["tree_param"]["size_leaf_vector"]) > 1


def _vector_leaves(tree: Any, n_sums: int) -> Floats:
    """In such a tree, the right child of a leaf is its place among the leaves."""
    if "leaf_weights" not in tree:  # XGBoost 3.1 keeps them with the nodes
        return np.array(tree["base_weights"], np.float32).reshape(-1, n_sums).astype(np.float64)
    leaves = np.array(tree["leaf_weights"], dtype=np.float32).reshape(-1, n_sums)
    is_leaf = np.equal(tree["left_children"], -1)
    return leaves[np.where(is_leaf, tree["right_children"], 0)].astype(np.float64)


def _link(objective: str) -> Any:
    if objective.startswith(("multi:", "binary:logit", *_LOGISTIC)):
        return _logistic
    return {"binary:hinge": None, **dict.fromkeys(_EXPONENTIAL, _exp)}.get(objective, np.asarray)


def _exp(sums: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(sums).astype(np.float32).astype(np.float64)


def _logistic(sums: Floats) -> Floats:
    """In float32, as XGBoost: near 1, one step of a probability is a long way in the sum."""
    return (1 / (1 + _exp(np.negative(sums)).astype(np.float32))).astype(np.float64)


def _below(thresholds: ArrayLike) -> Floats:
    """The cuts of `float32(x) < threshold`."""
    return float32_cuts(np.nextafter(np.asarray(thresholds, np.float32), np.float32(-np.inf)))
