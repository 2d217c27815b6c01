"""What a booster's JSON form says of its columns and its trees."""

import copy
import json
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from fidex_core import (
    DataError,
    FidexWarning,
    Hyperplanes,
    Inputs,
    ModelError,
    OptionError,
    Table,
    float32_cuts,
    listing,
)
from fidex_core.capabilities import Trees
from fidex_plugins.models._trees import categories as cats
from fidex_plugins.models._trees.nodes import Flags, Floats, around, joined, on_categories, with_gap
from fidex_plugins.models._trees.predictors import TreeReader
from fidex_plugins.models._trees.sums import Link, Sums, by_class, identity
from fidex_plugins.models.xgboost.categories import read_stored, recognise

_LOGISTIC = ("binary:logistic", "reg:logistic")
_EXPONENTIAL = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_PRUNED = np.iinfo(np.int32).max


class Reader(TreeReader):
    def __init__(self, booster: Any, missing: float | None, rounds: Any, categories: Any) -> None:
        try:
            learner = json.loads(booster.save_raw("json"))["learner"]
        except xgboost.core.XGBoostError as error:
            raise ModelError("This XGBoost Booster is not fitted. Train or load it.") from error
        sizes = learner["learner_model_param"]
        self.outputs = range(int(sizes["num_target"]))
        self.objective: str = learner["objective"]["name"]
        self.n_classes = int(sizes["num_class"])
        self.missing = math.nan if missing is None else float(missing)
        self.link, self.edge = _link(self.objective), 0.0
        self._base = np.array(json.loads(sizes["base_score"]), dtype=np.float32, ndmin=1)
        body = learner["gradient_booster"]
        model = body.get("gbtree", body)["model"]
        self._is_linear = "trees" not in model
        self.rounds, self._trees = 0, []
        if self._is_linear:
            self.obstacle = "is a linear booster"
        else:
            starts = model["iteration_indptr"]
            self.rounds = self._choose_rounds(rounds, len(starts) - 1, learner["attributes"])
            self._trees = model["trees"][: starts[self.rounds]]
        self._sizes = [len(tree["left_children"]) for tree in self._trees]
        self._classes = model.get("tree_info", [])[: len(self._trees)]
        # From version 3.3, dart's weights lie with the trees.
        weights = body.get("weight_drop") or model.get("weight_drop") or [1] * len(self._trees)
        self._weights = weights[: len(self._trees)]
        self._read_columns(learner, model, categories)

    def of_output(self, position: int) -> Self:
        """Unless its leaves are vectors, a tree serves one output."""
        chosen = super().of_output(position)
        if self._trees and not self._has_vector_leaves:
            own = [k for k, served in enumerate(self._classes) if served == position]
            for name in "_trees", "_sizes", "_classes", "_weights":
                setattr(chosen, name, [getattr(self, name)[k] for k in own])
        return chosen

    @property
    def _has_vector_leaves(self) -> bool:
        return any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in self._trees)

    def _choose_rounds(self, rounds: Any, total: int, attributes: dict[str, str]) -> int:
        """Early stopping keeps the rounds after the best one. Only the wrappers leave them out."""
        best = min(int(attributes.get("best_iteration", total)) + 1, total)
        if rounds is None:
            rounds, other = ("best", "all") if "scikit_learn" in attributes else ("all", "best")
            ways = {
                "best": f"the first {best} rounds, as XGBoost's scikit-learn classes do",
                "all": f"all {total} rounds, as Booster.predict does",
            }
            if best < total:
                self.notes = [
                    f"The model has rounds after its best_iteration. fidex uses {ways[rounds]}. "
                    f'To use {ways[other]}, pass the adapter option rounds="{other}".'
                ]
                warnings.warn(self.notes[0], FidexWarning, stacklevel=2)
        if rounds in ("best", "all"):
            return total if rounds == "all" else best
        if isinstance(rounds, bool) or rounds not in range(1, total + 1):
            raise OptionError(f'rounds is {rounds!r}. Expected "best", "all" or 1 to {total}.')
        return int(rounds)

    def _read_columns(self, learner: dict[str, Any], model: dict[str, Any], option: Any) -> None:
        width = int(learner["learner_model_param"]["num_feature"])
        inputs = Inputs(learner["feature_names"] or None, width)
        stored = enumerate(model.get("cats", {}).get("enc", ()))
        self._stored = {j: names for j, names in stored if names["values"]}
        read = {j: read_stored(names) for j, names in self._stored.items()}
        self._known = {j: known for j, known in read.items() if known is not None}
        typed = {j for j, kind in enumerate(learner["feature_types"]) if kind == "c"}
        typed |= {j for j, _ in self._listed().values()} | set(self._stored)
        for j, given in cats.read_option(option, inputs).items():
            if j not in typed or j in self._known:
                has = "stores its categories" if j in typed else "reads it as numbers"
                name = inputs.names[j] if inputs.names else j
                raise OptionError(f"categories names the column {name!r}, but the model {has}.")
            self._known[j] = given
        categories: dict[int, Sequence[Any]] = dict.fromkeys(sorted(typed), ())
        categories |= {j: known.tolist() for j, known in self._known.items()}
        numeric = [j for j in range(width) if j not in categories]
        self.inputs = replace(
            inputs,
            categories=categories,
            numeric=numeric,
            absent_is_missing=not self._is_linear,
            gap_codes={} if math.isnan(self.missing) else dict.fromkeys(numeric, self.missing),
        )

    def bind(self, rows: Table) -> Self:
        bound = copy.copy(self)
        bound._known = dict(self._known)
        for j in self.inputs.categories:
            if j in self._stored and j not in self._known:
                bound._known[j] = recognise(rows, j, self._stored[j])
            elif j not in self._known:
                bound._check_codes(rows, j)
        cats.check_categories(rows, bound._known)
        return bound

    def _check_codes(self, rows: Table, j: int) -> None:
        """Before version 3.1, and for arrays, XGBoost stores only the codes of categories."""
        name, values = rows.schema.names[j], rows.schema.features[j].categories
        used = {code for k, codes in self._listed().values() if k == j for code in codes}
        is_typed = j in cats.typed_as_categories(rows)
        if not is_typed and not any(isinstance(value, str) for value in values):
            # Numbers are the codes if an array held them, or if they count up from 0 as codes do.
            codes = {value for value in values if value not in (-1, self.missing)}
            if self.inputs.names is None or not used or codes == set(range(len(codes))):
                return
        elif not used:
            self._known[j] = pd.Index(values)
            return
        raise DataError(
            f"The model stores only the codes of the categories of {name!r}, not which is which. "
            "List them in the order of training, so that the first has the code 0, with the "
            f"adapter option categories={{{name!r}: [...]}}. The rows hold {listing(values, 6)}."
        )

    def native(self, rows: Table) -> Any:
        return cats.with_categories(rows, self._known)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        if self._is_linear:
            return Hyperplanes.from_splits(rows, {}, "a linear booster")
        return super().hyperplanes(rows)

    def splits(self, rows: Table) -> Trees:
        features, left = self._nodes("split_indices"), self._nodes("left_children")
        trees = joined(
            self._sizes,
            feature=np.where((left == -1) | (features == _PRUNED), -1, features),
            cut=_below(self._nodes("split_conditions")),
            left=left,
            right=self._nodes("right_children"),
            missing_left=self._nodes("default_left"),
            sets={node: _all_but(codes) for node, (_, codes) in self._listed().items()},
        )
        hides_zeros = issparse(rows.take(slice(1)).native()) and not rows.schema.absent_is_missing
        gaps = [around(0.0, 0.0)] if hides_zeros else []
        if math.isfinite(self.missing):
            gaps.append(np.concatenate([_below([self.missing]), _up_to(self.missing)]))
        trees = on_categories(trees, rows, cats.codes(rows, self._known), gaps)
        for ends in gaps:
            trees = with_gap(trees, ends)
        return trees

    def sums(self) -> Sums:
        n_sums = max(self.n_classes, len(self.outputs))
        if self._has_vector_leaves:
            values = np.concatenate([_vector_leaves(tree, n_sums) for tree in self._trees])
        else:
            leaves = self._nodes("split_conditions").astype(np.float32)
            values = by_class(leaves, self._sizes, self._classes, n_sums)
        values = values * np.repeat(np.array(self._weights, np.float32), self._sizes)[:, None]
        base = self._base
        if len(self.outputs) > 1:
            values, base = values[:, [self.position]], np.resize(base, n_sums)[[self.position]]
        if self.objective in _LOGISTIC:
            base = -np.log(1 / base.clip(1e-6, 1 - np.float32(1e-6)) - 1)
        elif self.objective in _EXPONENTIAL:
            base = np.log(base)
        # For dart, the wrapper adds the base to each tree and takes it off again.
        is_dart = any(weight != 1 for weight in self._weights)
        slack = is_dart * len(self._trees) * float(np.finfo(np.float32).eps * abs(base).max())
        return Sums(values, base, self.link, np.float32, self.edge, slack)

    def _listed(self) -> dict[int, tuple[int, list[int]]]:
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


def _vector_leaves(tree: dict[str, Any], n_sums: int) -> Floats:
    """In such a tree, the right child of a leaf is its place among the leaves."""
    leaves = np.array(tree["leaf_weights"], dtype=np.float32).reshape(-1, n_sums)
    is_leaf = np.equal(tree["left_children"], -1)
    return leaves[np.where(is_leaf, tree["right_children"], 0)].astype(np.float64)


def _all_but(codes: list[int]) -> Flags:
    members = np.ones(max(codes, default=0) + 2, dtype=bool)
    members[codes] = False
    return members


def _link(objective: str) -> Link | None:
    if objective.startswith(("multi:", "binary:logit", *_LOGISTIC)):
        return _logistic
    return _exp if objective in _EXPONENTIAL else None if objective == "binary:hinge" else identity


def _exp(sums: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(sums).astype(np.float32).astype(np.float64)


def _logistic(sums: Floats) -> Floats:
    """In float32, as XGBoost: near 1, one step of a probability is a long way in the sum."""
    return (1 / (1 + _exp(np.negative(sums)).astype(np.float32))).astype(np.float64)


def _below(thresholds: ArrayLike) -> Floats:
    """The cuts of `float32(x) < threshold`."""
    return float32_cuts(np.nextafter(np.asarray(thresholds, np.float32), np.float32(-np.inf)))


def _up_to(threshold: float) -> Floats:
    return float32_cuts(np.array([threshold], np.float32))
