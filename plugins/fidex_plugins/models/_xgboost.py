"""XGBoost: the scikit-learn wrapper, a bare booster, and model files."""

import json
import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from scipy.special import expit, softmax

from fidex_core import (
    DataError,
    Hyperplanes,
    Inputs,
    ModelError,
    OptionError,
    Predictor,
    Table,
    float32_cuts,
)
from fidex_plugins.models._boosters import BoosterPredictor, check_categories, with_categories
from fidex_plugins.models._estimator import EstimatorPredictor, not_a_classifier, several_outputs
from fidex_plugins.models._splits import NO_CUTS, Cuts, around, by_feature, gather

_CLASSIFYING = ("binary:", "multi:", "reg:logistic")
# How a model file names the type of integer categories. XGBoost refuses any other at prediction.
_INTEGER_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))


def adapt_xgboost(model: Any, missing: float | None = None) -> Predictor:
    """`missing` is the number that stood for a gap in training; only the wrapper remembers it."""
    if missing is not None and not isinstance(missing, Real):
        raise OptionError(f"missing is {missing!r}. Expected a number.")
    if isinstance(model, Path):
        model = _load(model)
    if isinstance(model, xgboost.Booster):
        return Booster(model, math.nan if missing is None else missing)
    if missing is not None:
        raise OptionError(f"{type(model).__name__} has its own `missing`. Leave the option out.")
    return Wrapper(model)


class Wrapper(EstimatorPredictor):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._trees = _Trees(model.get_booster(), model.missing)

    @property
    def inputs(self) -> Inputs:
        return self._trees.inputs

    def bind(self, rows: Table) -> Predictor:
        check_categories(rows, self._trees.categories(rows))
        return self

    def native(self, rows: Table) -> Any:
        return with_categories(rows, self._trees.categories(rows))

    def scores(self, rows: Table) -> ArrayLike | None:
        has_none = self._trees.objective in ("binary:logitraw", "binary:hinge")
        return None if has_none else super().scores(rows)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return self._trees.hyperplanes(rows)


class Booster(BoosterPredictor):
    def __init__(self, booster: Any, missing: float) -> None:
        self._booster = booster
        self._trees = _Trees(booster, missing)
        if not self._trees.objective.startswith(_CLASSIFYING):
            raise not_a_classifier(f"This XGBoost model has the objective {self._trees.objective}")
        super().__init__(self._trees.n_classes)

    @property
    def name(self) -> str:
        return "XGBoost Booster"

    @property
    def inputs(self) -> Inputs:
        return self._trees.inputs

    def bind(self, rows: Table) -> Predictor:
        check_categories(rows, self._trees.categories(rows))
        return self

    def probabilities(self, rows: Table) -> NDArray[Any]:
        trees = self._trees
        data = with_categories(rows, trees.categories(rows))
        answer = self._booster.predict(
            xgboost.DMatrix(data, missing=trees.missing, enable_categorical=True),
            output_margin=trees.objective == "multi:softmax",
            iteration_range=(0, trees.rounds),
            validate_features=False,
        ).astype(np.float64)
        if trees.objective == "multi:softmax":
            return softmax(answer, axis=1)
        return expit(answer) if trees.objective == "binary:logitraw" else answer

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return self._trees.hyperplanes(rows)


class _Trees:
    """What a booster's JSON form says of its columns and splits."""

    def __init__(self, booster: Any, missing: float | None) -> None:
        try:
            learner = json.loads(booster.save_raw("json"))["learner"]
        except xgboost.core.XGBoostError as error:
            raise ModelError("This XGBoost Booster is not fitted. Train or load it.") from error
        sizes = learner["learner_model_param"]
        if int(sizes["num_target"]) > 1:
            raise several_outputs("XGBoost model")
        self.objective: str = learner["objective"]["name"]
        self.n_classes = int(sizes["num_class"])
        self.missing = math.nan if missing is None else float(missing)
        body = learner["gradient_booster"]
        model = body.get("gbtree", body)["model"]
        # Early stopping keeps the rounds after the best one, which the wrapper does not use.
        best = learner["attributes"].get("best_iteration") if "trees" in model else None
        self.rounds = 0 if best is None else int(best) + 1
        self._cuts = _read_cuts(model, self.rounds) if "trees" in model else None
        stored = enumerate(model.get("cats", {}).get("enc", ()))
        self._stored = {j: names for j, names in stored if names["values"]}
        self._known = {j: _read_categories(names) for j, names in self._stored.items()}
        width = int(sizes["num_feature"])
        categories: dict[int, Sequence[Any]] = {
            j: () for j, kind in enumerate(learner["feature_types"]) if kind == "c"
        }
        categories |= {j: known.tolist() for j, known in self._known.items() if known is not None}
        numeric = [j for j in range(width) if j not in categories]
        self.inputs = Inputs(learner["feature_names"] or None, width, categories, numeric)

    def categories(self, rows: Table) -> dict[int, pd.Index]:
        """The categories of training, for each column that had a categorical type."""
        return {
            j: _recognise(rows, j, self._stored[j]) if known is None else known
            for j, known in self._known.items()
        }

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        if self._cuts is None:
            return gather(rows, {}, dict.fromkeys(range(len(rows.schema)), "a linear booster"))
        # A value that counts as missing takes its own path, whatever its neighbours do.
        gaps = [NO_CUTS]
        if math.isfinite(self.missing):
            gaps.append(np.concatenate([_below([self.missing]), _up_to(self.missing)]))
        if issparse(rows.take(slice(1)).native()):
            gaps.append(around(0.0, 0.0))
        return gather(rows, {j: np.concatenate([cuts, *gaps]) for j, cuts in self._cuts.items()})


def _load(path: Path) -> Any:
    try:
        # From bytes, XGBoost tells JSON from UBJSON by content; it aborts on an empty buffer.
        return xgboost.Booster(model_file=bytearray(path.read_bytes() or b"?"))
    except (xgboost.core.XGBoostError, UnicodeDecodeError) as error:
        raise ModelError(
            f"{path.name} is damaged or is not an XGBoost model. "
            "Expected a file that save_model wrote, not dump_model."
        ) from error


def _read_cuts(model: dict[str, Any], rounds: int) -> dict[int, Cuts]:
    trees = model["trees"][: model["iteration_indptr"][rounds] if rounds else None]

    def nodes(field: str) -> NDArray[Any]:
        return np.array([value for tree in trees for value in tree[field]])

    features = nodes("split_indices")
    is_pruned = features == np.iinfo(np.int32).max
    is_split = (nodes("left_children") != -1) & ~is_pruned
    cuts = np.where(nodes("split_type") == 1, np.nan, _below(nodes("split_conditions")))
    return by_feature(features[is_split], cuts[is_split])


def _below(thresholds: ArrayLike) -> Cuts:
    """The cuts of `float32(x) < threshold`."""
    return float32_cuts(np.nextafter(np.asarray(thresholds, np.float32), np.float32(-np.inf)))


def _up_to(threshold: float) -> Cuts:
    return float32_cuts(np.array([threshold], np.float32))


def _read_categories(stored: dict[str, Any]) -> pd.Index | None:
    """None for names beyond ASCII, which XGBoost 3.2 measures in letters but stores as bytes."""
    if "offsets" not in stored:
        return pd.Index(stored["values"], dtype=_INTEGER_TYPES.get(stored["type"]))
    text = _bytes(stored)
    if not text.isascii():
        return None
    return pd.Index([text[start:end].decode() for start, end in pairwise(stored["offsets"])])


def _recognise(rows: Table, j: int, stored: dict[str, Any]) -> pd.Index:
    """The column's own categories, if they are those from which the stored bytes came."""
    feature = rows.schema.features[j]
    names = [str(name) for name in feature.categories[: len(stored["offsets"]) - 1]]
    encoded = [name.encode() for name in names]
    offsets = ([0, *accumulate(map(len, form))] for form in (names, encoded))
    if stored["offsets"] in offsets and b"".join(encoded).startswith(_bytes(stored)):
        return pd.Index(names)
    raise DataError(
        f"XGBoost stores categories with accents incompletely, as in the column {feature.name!r}. "
        f"Give that column the same {len(stored['offsets']) - 1} categories as in training, in "
        "the same order."
    )


def _bytes(stored: dict[str, Any]) -> bytes:
    return bytes(value & 0xFF for value in stored["values"])
