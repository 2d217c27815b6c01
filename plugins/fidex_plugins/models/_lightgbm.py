"""LightGBM: the scikit-learn wrapper, a bare booster, and model files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fidex_core import DataError, Hyperplanes, Inputs, ModelError, Predictor, Table, float32_cuts
from fidex_plugins.models._boosters import BoosterPredictor, check_categories, with_categories
from fidex_plugins.models._estimator import EstimatorPredictor, not_a_classifier
from fidex_plugins.models._splits import Cuts, around, by_feature, gather

_CLASSIFYING = ("binary", "multiclass", "multiclassova", "cross_entropy")
# LightGBM reads every value from -_ZERO to _ZERO as zero, and writes _INFINITY for no bound.
_ZERO = float(np.float32(1e-35))
_INFINITY = 1e300
# The bits of a split's decision type.
_CATEGORICAL, _MISSING_TYPE, _ZERO_IS_MISSING = 0b0001, 0b1100, 0b0100


def adapt_lightgbm(model: Any) -> Predictor:
    if isinstance(model, Path):
        model = _load(model)
    return Booster(model) if isinstance(model, lightgbm.Booster) else Wrapper(model)


class Wrapper(EstimatorPredictor):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._trees = _Trees(model.booster_)

    @property
    def inputs(self) -> Inputs:
        return self._trees.inputs

    def bind(self, rows: Table) -> Predictor:
        check_categories(rows, self._trees.categories(rows))
        return self

    def native(self, rows: Table) -> Any:
        return with_categories(rows, self._trees.categories(rows))

    def scores(self, rows: Table) -> ArrayLike | None:
        return super().scores(rows) if self._trees.objective in _CLASSIFYING else None

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return self._trees.hyperplanes(rows)


class Booster(BoosterPredictor):
    def __init__(self, booster: Any) -> None:
        self._booster = booster
        self._trees = _Trees(booster)
        if self._trees.objective not in _CLASSIFYING:
            raise not_a_classifier(f"This LightGBM model has the objective {self._trees.objective}")
        super().__init__(booster.num_model_per_iteration())

    @property
    def name(self) -> str:
        return "LightGBM Booster"

    @property
    def inputs(self) -> Inputs:
        return self._trees.inputs

    def bind(self, rows: Table) -> Predictor:
        check_categories(rows, self._trees.categories(rows))
        return self

    def probabilities(self, rows: Table) -> NDArray[Any]:
        return self._booster.predict(with_categories(rows, self._trees.categories(rows)))

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        return self._trees.hyperplanes(rows)


class _Trees:
    """What a booster's text form says of its columns and splits, up to its best round."""

    def __init__(self, booster: Any) -> None:
        self._text: str = booster.model_to_string()
        self.objective = next(iter(self._field("objective")), "custom")
        self._known = [pd.Index(known) for known in booster.pandas_categorical or ()]
        listed = re.search(r"^\[categorical_feature: ([\d,]+)\]$", self._text, re.MULTILINE)
        declared = set(map(int, listed[1].split(","))) if listed else set()
        # A numeric column is described by its range, in brackets, or as "none" if it is constant.
        declared |= {j for j, info in enumerate(self._field("feature_infos")) if info[-1].isdigit()}
        self._declared = sorted(declared)
        names = booster.feature_name()
        categories: dict[int, Sequence[Any]] = dict.fromkeys(self._declared, ())
        numeric = []
        if len(self._known) in (0, len(declared)):
            categories |= zip(self._declared, (k.tolist() for k in self._known), strict=False)
            numeric = [j for j in range(len(names)) if j not in declared]
        is_named = names != [f"Column_{j}" for j in range(len(names))]
        self.inputs = Inputs(names if is_named else None, len(names), categories, numeric, _spelt)

    def categories(self, rows: Table) -> dict[int, pd.Index]:
        """The categories of training, for each column that had a categorical type.

        The model lists them without their columns. Those are its categorical features, unless some
        were ordered, which it reads as numbers, or were integers declared as categorical.
        """
        if not self._known:
            return {}
        features = rows.schema.features
        held = [j for j, feature in enumerate(features) if _holds_categories(feature.categories)]
        text = [j for j in held if isinstance(features[j].categories[0], str)]
        for columns in (held, text, self._declared):
            if len(columns) == len(self._known):
                return dict(zip(columns, self._known, strict=True))
        raise DataError(
            f"The model was trained on {len(self._known)} categorical columns, but the data has "
            f"{len(held)}. Give each column the type that it had in training."
        )

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        cuts = self._cuts()
        sample = rows.take(slice(1)).native()
        if isinstance(sample, np.ndarray) and sample.dtype.kind in "iu":
            # An array of integers goes through float32, which rounds the large ones.
            cuts = {j: np.where(abs(c) < 2**24, c, float32_cuts(c)) for j, c in cuts.items()}
        if "1" in self._field("is_linear"):
            return gather(rows, cuts, dict.fromkeys(cuts, "trees with linear leaves"))
        return gather(rows, cuts)

    def _cuts(self) -> dict[int, Cuts]:
        features = np.array(self._field("split_feature"), dtype=np.intp)
        decisions = np.array(self._field("decision_type"), dtype=np.intp)
        cuts = np.array(self._field("threshold"), dtype=np.float64)
        zero = around(-_ZERO, _ZERO)
        cuts[cuts == -_ZERO] = zero[0]
        cuts[(decisions & _CATEGORICAL > 0) | (abs(cuts) >= _INFINITY)] = np.nan
        found = by_feature(features, cuts)
        for j in set(features[decisions & _MISSING_TYPE == _ZERO_IS_MISSING].tolist()):
            found[j] = np.concatenate([found[j], zero])
        return found

    def _field(self, name: str) -> list[str]:
        """The words of all lines `name=...` before the end of the trees."""
        trees = self._text.partition("\nend of trees")[0]
        return " ".join(re.findall(f"\n{name}=(.*)", trees)).split()


def _load(path: Path) -> Any:
    text = path.read_text(encoding="utf-8", errors="replace")
    # LightGBM reads past the end of a file that was cut short.
    if not text.startswith("tree\n") or "\nend of trees" not in text:
        raise ModelError(
            f"{path.name} is damaged or is not a LightGBM model. "
            "Expected a file that save_model wrote."
        )
    # With the sizes, trees are parsed in threads, where an error ends the process.
    return lightgbm.Booster(model_str=re.sub("\ntree_sizes=.*", "", text, count=1))


def _holds_categories(categories: Sequence[Any]) -> bool:
    return bool(categories) and not isinstance(categories[0], bool)


def _spelt(name: str) -> str:
    return name.replace(" ", "_")
