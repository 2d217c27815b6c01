"""What the page and the notebook need to draw a rule on an image."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fidex_core import Example, Rule, RuleSet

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


def pictures(rules: RuleSet, images: Any, with_real: bool) -> list[Picture | None]:
    """Unless `with_real`, no single reference image gets into the result."""
    if rules.schema.raw.image_size is None:
        return [None] * len(rules)
    examples = [rule.example for rule in rules]
    if images is not None and (with_real or not any(examples)):
        examples = rules.examples(images)
    means: dict[Any, list[Any]] = {}
    for rule, example in zip(rules, examples, strict=True):
        if example and example.mean is not None:
            means.setdefault(rule.label, []).append(example.mean)
    usual = {  # large images may have been thinned to several sizes
        label: np.mean([m for m in own if m.shape == own[0].shape], axis=0).astype(np.uint8)
        for label, own in means.items()
    }
    pairs = zip(rules, examples, strict=True)
    return [_picture(rule, example, with_real, usual.get(rule.label)) for rule, example in pairs]


def notebook_picture(rule: Rule) -> Picture | None:
    """A notebook is its author's own, so it shows a real image where that says more than a mean."""
    example = rule.example
    return _picture(rule, example, example is not None and example.clearest is example.image, None)


def _picture(rule: Rule, example: Example | None, with_real: bool, usual: Any) -> Picture | None:
    """`usual` stands in for a mean of its own. An image that it explains is always shown."""
    if rule.basis is None or rule.basis.schema.raw.image_size is None:
        return None
    schema, (height, width, _) = rule.basis.schema, rule.basis.schema.raw.image_size
    shown: dict[str, Any] = {}
    if rule.example and rule.example.is_explained:
        shown["The image that it explains"] = rule.example.image
    elif example:
        shown["Mean of covered images"] = example.mean
        shown["One covered image"] = example.image if with_real else None
    backdrops = {title: _address(image) for title, image in shown.items() if image is not None}
    if not backdrops and usual is not None:
        backdrops = {"Too few images for a mean. This is of wider rules.": _address(usual)}
    elif not backdrops:
        backdrops = {"Too few images for a mean" if example else "No image is at hand": ""}
    used, numbers = schema.representation, dict[Any, int]()
    windows: list[Window | None] = [None] * len(rule.conditions)
    radius, marks = max(height, width) / 26, []
    for place, condition in enumerate(rule.conditions):
        box = condition.window(schema)
        if box and used:
            k = numbers.setdefault(box, len(numbers))
            caption = used.caption(schema.position(condition.feature), condition.side)
            windows[place] = Window(k + 1, _WINDOW_COLOURS[k % len(_WINDOW_COLOURS)], box, caption)
        elif box:
            (colour, corners), y, x = _MARKS[condition.side], box[0] + 0.5, box[1] + 0.5
            points = (f"{x + a * radius:.1f},{y + b * radius:.1f}" for a, b in corners)
            marks.append((colour, " ".join(points)))
    return Picture(height, width, backdrops, windows, marks)


def heat_map(rules: RuleSet) -> str | None:
    """The address of an image that is brighter where more rules look."""
    if rules.schema.raw.image_size is None:
        return None
    heat = rules.attention()
    heat /= heat.max() or 1
    colours = np.array([42, 46, 53]) + np.sqrt(heat)[..., None] * np.array([213, 163, 49])
    return _address(colours.astype(np.uint8))


def _address(image: NDArray[np.uint8]) -> str:
    from PIL import Image

    kind, file = "jpeg" if image.size > 30_000 else "png", io.BytesIO()
    Image.fromarray(image[..., 0] if image.shape[2] == 1 else image).save(file, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
