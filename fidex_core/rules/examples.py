"""An image or a marked text to show each rule on."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fidex_core.data.representation import Example
from fidex_core.data.schema import Schema
from fidex_core.data.table import Table
from fidex_core.rules.matching import Matcher
from fidex_core.rules.rule import Rule

_FEWEST_AVERAGED, _MOST_AVERAGED = 20, 50
_LONGEST_SIDE, _CELLS_IN_ALL = 256, 6_000_000


def examples(rules: Sequence[Rule], rows: Table, explained: Table | None) -> list[Example | None]:
    """The image or text that each rule explains, or else images that it covers."""
    is_images = rows.schema.raw.image_size is not None
    if explained is None:
        return backdrops(rules, rows) if is_images else [None] * len(rules)
    if is_images:
        return [Example(image, {}, True) for image in pictured(explained.images, len(rules))]
    return [_highlighted(rule, explained, i) for i, rule in enumerate(rules)]


def backdrops(rules: Sequence[Rule], rows: Table, deciding: Any = None) -> list[Example | None]:
    """With the rule `deciding` each row, an ELSE IF rule is shown only on rows that reach it."""
    found: list[list[int]] = [[] for _ in rules]
    for owners, places in Matcher([rule.conditions for rule in rules], rows.schema).pairs(rows):
        tested, starts = np.unique(owners, return_index=True)
        for k, own in zip(tested, np.split(places, starts)[1:], strict=True):
            reaching = own[deciding[own] == k] if deciding is not None and rules[k].after else own
            found[k] += reaching[: _MOST_AVERAGED - len(found[k])].tolist()
    images = rows.images
    return [_averaged(pictured(images[own], len(rules))) if own else None for own in found]


def _averaged(images: NDArray[np.uint8]) -> Example:
    """Copies count once, as their mean would be that very image."""
    distinct = list({image.tobytes(): image for image in images}.values())
    mean = np.mean(distinct, axis=0).round().astype(np.uint8)
    return Example(images[0].copy(), {}, False, mean if len(distinct) >= _FEWEST_AVERAGED else None)


def attention(rules: Sequence[Rule], schema: Schema) -> NDArray[Any]:
    heat = np.zeros((schema.raw.image_size or (0, 0))[:2])
    total = sum(rule.support or 1 for rule in rules)
    for rule in rules:
        looks = np.zeros(heat.shape, dtype=bool)
        for top, left, height, width in filter(None, (c.window(schema) for c in rule.conditions)):
            looks[top : top + height, left : left + width] = True
        heat[looks] += (rule.support or 1) / total
    return heat


def pictured(images: NDArray[Any], count: int = 1) -> NDArray[np.uint8]:
    """Images from black to white in 8 bits, gray or RGB, thinned so that `count` stay small."""
    side = min(_LONGEST_SIDE, max(1, int((_CELLS_IN_ALL / max(count, 1)) ** 0.5)))
    step = -(-max(images.shape[1:3]) // side)
    small = images[:, step // 2 :: step, step // 2 :: step]
    # A fourth channel is opacity, and two channels make no colour.
    small = small[..., :3] if small.shape[3] in (3, 4) else small.mean(axis=3, keepdims=True)
    if not small.size:
        return small.astype(np.uint8)
    darkest, brightest = float(np.nanmin(small)), float(np.nanmax(small))
    if images.dtype == np.uint8 and brightest > 64:  # already as a screen shows them
        return small.astype(np.uint8)
    levels = (np.nan_to_num(small, nan=darkest) - darkest) * (255 / (brightest - darkest or 1))
    return levels.round().astype(np.uint8)


def _highlighted(rule: Rule, rows: Table, i: int) -> Example | None:
    if rows.representation is None or rows.raw is None:
        return None
    used, raw = rows.representation, rows.raw.take([i])
    parts = {int(used.part_of[rows.schema.position(c.feature)]) for c in rule.conditions}
    texts = {}
    for name, spans in used.spans(raw, parts).items():
        text = str(raw.cell(0, name) or "")
        edges = [0, *(edge for span in sorted(spans) for edge in span), len(text)]
        edges = list(accumulate(edges, max))  # parts may overlap
        texts[name] = [text[start:end] for start, end in pairwise(edges)]
    return Example(None, texts, True) if texts else None
