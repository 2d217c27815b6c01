"""What the page needs to draw each rule on an image: its pixels, and a grey backdrop."""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.schema import Schema
from fidex_core.data.table import encoded
from fidex_core.errors import OptionError
from fidex_core.rules.condition import Condition
from fidex_core.rules.matching import matches
from fidex_core.rules.ruleset import RuleSet

_MOST_AVERAGED = 50
# Backdrops are thinned to stay within these, so that a page of many rules stays small.
_LONGEST_SIDE = 128
_PIXELS_IN_ALL = 6_000_000


def thumbnails(rules: RuleSet, images: Any) -> dict[str, Any] | None:
    """JSON values for the page's script, or None if the rules are not about images."""
    schema = rules.schema
    if schema.image_shape is None:
        if images is not None:
            raise OptionError("These rules are about a table, not images. Leave out images.")
        return None
    grid = _grid(schema)
    height, width, _ = grid.shape
    places = np.empty(len(schema), dtype=np.intp)
    places[grid] = np.arange(height * width).reshape(height, width, 1)
    marks = [
        [(int(places[schema.position(c.feature)]), _side(c)) for c in rule.conditions]
        for rule in rules
    ]
    backdrops = None if images is None else _backdrops(rules, images, grid)
    return {"height": height, "width": width, "marks": marks, "backdrops": backdrops}


def _grid(schema: Schema) -> NDArray[np.intp]:
    """The position of each feature, as rows × columns × channels."""
    assert schema.image_shape is not None
    positions = np.arange(len(schema)).reshape(schema.image_shape)
    if schema.channel_axis is None:
        return positions[..., None]
    return np.moveaxis(positions, schema.channel_axis, -1)


def _side(condition: Condition) -> str:
    has_low, has_high = math.isfinite(condition.low), math.isfinite(condition.high)
    return "between" if has_low == has_high else "above" if has_low else "below"


def _backdrops(rules: RuleSet, images: Any, grid: NDArray[np.intp]) -> dict[str, Any]:
    """For each rule, the mean of the first images that it covers, as base64 bytes."""
    schema, values = encoded(rules.schema, images)
    examples: list[list[int]] = [[] for _ in rules]
    for positions, rows in matches([rule.conditions for rule in rules], schema, values):
        for position, row in zip(positions.tolist(), rows.tolist(), strict=True):
            if len(examples[position]) < _MOST_AVERAGED:
                examples[position].append(row)

    side = max(1, min(_LONGEST_SIDE, math.isqrt(_PIXELS_IN_ALL // max(1, len(rules)))))
    middles = ((np.arange(min(n, side)) + 0.5) * n / min(n, side) for n in grid.shape[:2])
    # A fourth channel is opacity.
    kept = grid[np.ix_(*(along.astype(np.intp) for along in middles))][..., :3]
    darkest, brightest = (np.nanmin(values), np.nanmax(values)) if len(values) else (0, 0)
    scale = 255 / (float(brightest) - float(darkest) or 1)

    def grey(rows: list[int]) -> str:
        mean = np.nan_to_num(values[rows][:, kept], nan=darkest).mean(axis=(0, 3), dtype=float)
        levels = ((mean - darkest) * scale).round().astype(np.uint8)
        return base64.b64encode(levels.tobytes()).decode()

    greys = [grey(rows) if rows else None for rows in examples]
    return {"height": kept.shape[0], "width": kept.shape[1], "greys": greys}
