"""What the page needs to draw each rule on an image: its pixels, and a grey backdrop."""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core import RuleSet, Table

_MOST_AVERAGED = 50
# Backdrops are thinned to stay within these, so that a page of many rules stays small.
_LONGEST_SIDE = 128
_PIXELS_IN_ALL = 6_000_000


def thumbnails(rules: RuleSet, images: Any) -> dict[str, Any] | None:
    """JSON values for the page's script, or None if the rules are not about images."""
    schema = rules.schema
    grid = schema.pixel_grid
    if grid is None:
        return None
    height, width, _ = grid.shape
    places = np.empty(len(schema), dtype=np.intp)
    places[grid] = np.arange(height * width).reshape(height, width, 1)
    marks = [
        [(int(places[schema.position(c.feature)]), c.side) for c in rule.conditions]
        for rule in rules
    ]
    backdrops = None if images is None else _backdrops(rules, images, grid)
    return {"height": height, "width": width, "marks": marks, "backdrops": backdrops}


def _backdrops(rules: RuleSet, images: Any, grid: NDArray[np.intp]) -> dict[str, Any]:
    """For each rule, the mean of the first images that it covers, as base64 bytes."""
    table = Table.for_schema(rules.schema, images)
    values = table.values
    examples: list[list[int]] = [[] for _ in rules]
    for positions, rows in rules.matches(table):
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
