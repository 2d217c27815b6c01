"""LightGBM's model files. Its own parser crashes on damaged ones, so those are ruled out first."""

import re
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from fidex_core import ModelError
from fidex_plugins.models._trees.damage import are_below, expect, is_tree

Section = dict[str, str]


def load(path: Path) -> Any:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        expect(text.startswith("tree\n"), "\nend of trees" in text)
        _check(*sections(text))
        # With the sizes, trees are parsed in threads, where an error ends the process.
        return lightgbm.Booster(model_str=re.sub("\ntree_sizes=.*", "", text, count=1))
    except (lightgbm.basic.LightGBMError, ValueError, LookupError, OverflowError) as error:
        raise ModelError(
            f"{path.name} is damaged or is not a LightGBM model. "
            "Expected a file that save_model wrote."
        ) from error


def sections(text: str) -> list[Section]:
    """The fields of the head of a model's text, and then those of each tree."""
    parts = re.split(r"\nTree=\d+", text.partition("\nend of trees")[0])
    return [dict(line.partition("=")[::2] for line in part.split("\n")) for part in parts]


def numbers(section: Section, field: str, kind: type = float) -> NDArray[Any]:
    return np.array(section.get(field, "").split(), dtype=kind)


def _check(head: Section, *trees: Section) -> None:
    width, n_sums = int(head["max_feature_idx"]) + 1, int(head["num_tree_per_iteration"])
    objective = head.get("objective", "custom")
    stated = re.findall(r"num_class:(\S*)", objective)
    expect(
        n_sums == int(head["num_class"]) and n_sums > 0 and len(trees) % n_sums == 0,
        stated == [str(n_sums)] * objective.startswith("multiclass"),
        objective.strip(),
    )
    for tree in trees:
        n_splits, features = int(tree["num_leaves"]) - 1, numbers(tree, "split_feature", int)
        children = np.array([numbers(tree, f"{side}_child", int) for side in ("left", "right")])
        is_set = numbers(tree, "decision_type", int) % 2 == 1
        ends, n_sets = numbers(tree, "cat_boundaries", int), int(tree["num_cat"])
        expect(
            children.shape[1] == len(features) == n_splits,
            are_below(features, width),
            (children < n_splits).all(),
            is_tree(np.where(children < 0, n_splits - children - 1, children), 2 * n_splits + 1),
            are_below(numbers(tree, "threshold")[is_set], n_sets),
            len(ends) == n_sets + (n_sets != 0),
            are_below(ends, len(numbers(tree, "cat_threshold")) + 1),
            are_below(numbers(tree, "leaf_features"), width),
            are_below(numbers(tree, "num_features"), width + 1),
            numbers(tree, "num_features").sum() == len(numbers(tree, "leaf_features")),
            len(numbers(tree, "leaf_coeff")) == len(numbers(tree, "leaf_features")),
        )
