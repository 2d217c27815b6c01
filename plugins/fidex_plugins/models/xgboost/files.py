"""XGBoost's model files. Its own parser crashes on damaged ones, so those are ruled out first."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from fidex_core import ModelError
from fidex_plugins.models._trees.damage import LARGEST_COUNT, are_below, expect, is_tree

# The types of UBJSON's numbers, by their marker.
_TYPES = ">i1", ">u1", ">i2", ">i4", ">i8", ">f4", ">f8"
_NUMBERS = dict(zip(b"iUIlLdD", map(np.dtype, _TYPES), strict=True))


def load(path: Path) -> Any:
    content = path.read_bytes()
    if content.startswith(b"binf"):
        raise ModelError(
            f"{path.name} is in XGBoost's old binary format, which version 3.1 and later cannot "
            "read. Load it with an older XGBoost, and save it under a name that ends in .json."
        )
    try:
        is_binary = content[1:2] in b"iUIlL#$"
        document = _decoded(content, 1, content[0])[0] if is_binary else json.loads(content)
        _check(document["learner"])
        # From bytes, XGBoost tells JSON from UBJSON by content.
        return xgboost.Booster(model_file=bytearray(content))
    except RecursionError:
        raise ModelError(f"{path.name} is nested too deeply to be an XGBoost model.") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(
            f"{path.name} is damaged or is not an XGBoost model. Expected JSON or UBJSON that "
            "save_model wrote, not dump_model, and not the binary format of old versions."
        ) from error


def _check(learner: Any) -> None:
    sizes, body = learner["learner_model_param"], learner["gradient_booster"]
    model, width = body.get("gbtree", body)["model"], int(sizes["num_feature"])
    n_sums = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    listed = (len(learner.get(part, ())) for part in ("feature_names", "feature_types"))
    expect(are_below([width - 1, n_sums - 1], LARGEST_COUNT), set(listed) <= {0, width})
    if "weights" in model:
        return expect(len(model["weights"]) == (width + 1) * n_sums)
    trees = model["trees"]
    starts = list(model.get("iteration_indptr", [0, len(trees)]))
    expect(
        sorted(tree["id"] for tree in trees) == list(range(len(trees))),
        len(model["tree_info"]) == len(body.get("weight_drop", trees)) == len(trees),
        are_below(model["tree_info"], n_sums),
        [0, *sorted(starts), len(trees)] == [starts[0], *starts, starts[-1]],
    )
    for tree in trees:
        _check_tree(tree, width, n_sums)
    if (stored := model.get("cats")) and len(stored["enc"]):
        parts = pairwise(stored["feature_segments"])
        expect(len(stored["enc"]) == width, stored["feature_segments"][0] == 0)
        for names, (start, end) in zip(stored["enc"], parts, strict=True):
            ends = list(names.get("offsets", range(len(names["values"]) + 1))) or [0]
            expect(ends == sorted(ends), are_below(ends, len(names["values"]) + 1))
            order = sorted(stored["sorted_idx"][start:end])
            expect(order == list(range(len(ends) - 1)), end - start == len(order))


def _check_tree(tree: Any, width: int, n_sums: int) -> None:
    left, right = np.array([tree["left_children"], tree["right_children"]])
    splits, leaf_size = left != -1, int(tree["tree_param"]["size_leaf_vector"])
    nodes, starts, counts = np.array(
        [tree.get(f"categories_{part}", ()) for part in ("nodes", "segments", "sizes")]
    )
    codes = tree.get("categories", ())
    expect(
        int(tree["tree_param"]["num_nodes"]) == len(left) == len(tree.get("split_type", left)),
        is_tree([left[splits], right[splits]], len(left)),
        are_below(tree["parents"][1:], len(left)),
        are_below(np.array(tree["split_indices"])[splits], width),
        np.array_equal(nodes, np.flatnonzero(tree.get("split_type", ()))),
        are_below([starts, counts, starts + counts], len(codes) + 1),
        are_below(codes, LARGEST_COUNT),
        leaf_size in (0, 1, n_sums),
    )
    if leaf_size > 1 and "leaf_weights" in tree:
        expect(are_below(right[~splits], len(tree["leaf_weights"]) // leaf_size))


def _decoded(content: bytes, at: int, marker: int) -> tuple[Any, int]:
    """The UBJSON value whose `marker` stands before `at`, and where it ends."""
    if marker in b"ZTF":
        return marker == ord("T"), at
    if marker == ord("S"):
        length, at = _count(content, at)
        return content[at : at + length].decode(errors="replace"), at + length
    if marker not in b"[{":
        kind = _NUMBERS[marker]
        return np.frombuffer(content, kind, 1, at).item(), at + kind.itemsize
    if content[at : at + 3 : 2] == b"$#":
        kind, (count, at) = _NUMBERS[content[at + 1]], _count(content, at + 3)
        return np.frombuffer(content, kind, count, at).tolist(), at + count * kind.itemsize
    items: dict[Any, Any] = {}
    count, at = _count(content, at + 1) if content[at] == ord("#") else (-1, at)
    while len(items) != count and content[at] not in b"]}":
        key, at = _decoded(content, at, ord("S")) if marker == ord("{") else (len(items), at)
        items[key], at = _decoded(content, at + 1, content[at])
    return items if marker == ord("{") else list(items.values()), at + (count < 0)


def _count(content: bytes, at: int) -> tuple[int, int]:
    count, at = _decoded(content, at + 1, content[at])
    expect(0 <= count <= len(content) - at)
    return count, at
