"""What the page and the notebook need to draw a rule on an image."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core import Example, Rule, RuleSet, Schema

_WINDOW_COLOURS = ("#ff7f0e", "#17becf", "#ff5fd2", "#7ddc1f", "#ffd400", "#a98bff", "#ff5252")
# The colour and the corners of a pixel's mark.
_MARKS = {
    "above": ("#e66101", ((0, -1), (1, 0.8), (-1, 0.8))),
    "below": ("#1f78d1", ((0, 1), (1, -0.8), (-1, -0.8))),
    "between": ("#2ca25f", ((0, -1), (1, 0), (0, 1), (-1, 0))),
}


class Window(NamedTuple):
    number: int
    colour: str
    box: tuple[int, int, int, int]
    caption: str


class Picture(NamedTuple):
    """In pixels. `windows` has an entry for each condition, `marks` a colour and an outline.

    They are drawn on each of `backdrops`: the addresses of images, by their titles.
    """

    height: int
    width: int
    backdrops: Mapping[str, str]
    windows: Sequence[Window | None]
    marks: Sequence[tuple[str, str]]


def pictures(rules: RuleSet, images: Any) -> list[Picture | None]:
    """Without `images`, no single reference image gets into the result."""
    examples = [rule.example for rule in rules] if images is None else rules.examples(images)
    return [
        picture(rule, example, with_real=images is not None)
        for rule, example in zip(rules, examples, strict=True)
    ]


def picture(rule: Rule, example: Example | None, with_real: bool) -> Picture | None:
    """None if the rule is not about images. An image that it explains is always shown."""
    schema = rule.basis.schema if rule.basis else None
    if schema is None or schema.raw.image_size is None:
        return None
    height, width, _ = schema.raw.image_size
    shown = {"Mean of covered images": example and example.mean}
    if rule.example and rule.example.is_explained:
        shown = {"The image that it explains": rule.example.image}
    elif example and with_real:
        shown["One covered image"] = example.image
    backdrops = {title: _address(image) for title, image in shown.items() if image is not None}
    used = schema.representation
    features = [schema.position(condition.feature) for condition in rule.conditions]
    if used is None:
        radius, marks = max(height, width) / 26, []
        for condition, (y, x) in zip(rule.conditions, _places(schema, features), strict=True):
            colour, corners = _MARKS[condition.side]
            points = (f"{x + 0.5 + a * radius:.1f},{y + 0.5 + b * radius:.1f}" for a, b in corners)
            marks.append((colour, " ".join(points)))
        return Picture(height, width, backdrops, [None] * len(features), marks)
    numbers: dict[int, int] = {}
    windows: list[Window | None] = []
    for j, condition in zip(features, rule.conditions, strict=True):
        part = int(used.part_of[j])
        k, box = numbers.setdefault(part, len(numbers)), used.window(part)
        colour = _WINDOW_COLOURS[k % len(_WINDOW_COLOURS)]
        windows.append(box and Window(k + 1, colour, box, used.caption(j, condition.side)))
    return Picture(height, width, backdrops, windows, ())


def heat_map(rules: RuleSet) -> str | None:
    """The address of an image that is brighter where more rules look."""
    if rules.schema.raw.image_size is None:
        return None
    heat = rules.attention()
    heat /= heat.max() or 1
    colours = np.array([42, 46, 53]) + np.sqrt(heat)[..., None] * np.array([213, 163, 49])
    return _address(colours.astype(np.uint8))


def _places(schema: Schema, features: Sequence[int]) -> list[list[int]]:
    where = np.unravel_index(np.array(features, dtype=np.intp), schema.image_shape or ())
    return np.stack([at for k, at in enumerate(where) if k != schema.channel_axis], 1).tolist()


def _address(image: NDArray[np.uint8]) -> str:
    from PIL import Image

    kind, file = "jpeg" if image.size > 30_000 else "png", io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[2] == 1 else image).save(file, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
