"""Pictures of rules about images: one rule on the images that it covers, and heat maps."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from fidex_core import (
    DataError,
    OptionError,
    Rule,
    RuleSet,
    Schema,
    Table,
    counted,
    listing,
    printable,
)
from fidex_core.options import one_of, whole
from fidex_plugins.plots._axes import new_axes, titled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Shape tells the three apart as well as colour does.
_MARKS = {
    "above": ("^", "#e66101", "brighter than a bound (>)"),
    "below": ("v", "#1f78d1", "at most a bound (<=)"),
    "between": ("D", "#2ca25f", "between two bounds"),
}
_COLOURS = ("#ff7f0e", "#17becf", "#ff5fd2", "#7ddc1f", "#ffd400", "#a98bff", "#ff5252")
_SIDES: tuple[Literal["above", "below"] | None, ...] = ("above", "below", None)
_MOST_PANELS, _MOST_CELLS_A_SIDE = 100, 64
_PANEL_INCHES, _LETTERS_AN_INCH, _DIMMED = 2.1, 12, 0.45


def plot_rule_images(
    rule: Rule, images: Any = None, *, examples: int = 3, ax: Axes | None = None
) -> Figure:
    """The mean of those `images` that the rule covers and the first few, with the rule on them.

    Only a rule from a file needs `images`. Regions get a panel for each condition.
    """
    if not isinstance(rule, Rule):
        raise OptionError(f"Expected one rule, such as rules[0], but got a {type(rule).__name__}.")
    examples = whole("examples", examples, 0, _MOST_PANELS - 1)
    if images is None and (rule.example is None or rule.example.image is None):
        raise OptionError("This rule has no image of its own. Pass the images to draw it on.")
    schema = rule.basis.schema if rule.basis else Table.from_data(images).schema
    panels, titles = _panels(rule, schema, images, examples)
    n_images = len(panels)
    windows = [c.window(schema) or (0, 0, *_size(schema)) for c in rule.conditions]
    if used := schema.representation:
        for condition, (top, left, height, width) in zip(rule.conditions, windows, strict=True):
            j = schema.position(condition.feature)
            inside = np.s_[top : top + height, left : left + width]
            panels.append(panels[0] * _DIMMED)
            panels[-1][inside] = panels[0][inside]
            # The frame says where, and the caption may say what.
            before, name, after = condition.wording
            measure = name.removesuffix(printable(used.parts[used.part_of[j]])).rsplit(" ", 2)[0]
            caption = printable(used.caption(j, condition.side))
            measure = "value" if measure in caption else measure
            titles.append(f"{caption}\n{before}{measure}{after}" if after else caption)
    letters = int(max(2.5, min(len(panels), 4)) * _PANEL_INCHES * _LETTERS_AN_INCH)
    premise = f"{rule.keyword} {counted(len(rule.conditions), 'condition')}"
    figures = (part for line in rule.figures(False) for part in textwrap.wrap(line, letters))
    heading = [f"{premise} THEN {rule.conclusion}", *figures]
    ax, corners = _tile(ax, panels, titles, 4, len(heading), cmap="gray", vmin=0, vmax=1)
    if used:
        numbers = {window: k for k, window in enumerate(dict.fromkeys(windows))}
        for k, corner in enumerate(corners):
            for window in numbers if k < n_images else [windows[k - n_images]]:
                _frame(ax, corner, window, numbers[window], max(_size(schema)))
    elif windows:
        sides = np.array([condition.side for condition in rule.conditions])
        for side in (side for side in _MARKS if side in sides):
            marker, colour, meaning = _MARKS[side]
            y, x = (corners[:, None] + np.array(windows)[sides == side, :2]).reshape(-1, 2).T
            ax.scatter(x, y, s=48, c=colour, marker=marker, edgecolors="white", label=meaning)
        ax.legend(loc="upper left", bbox_to_anchor=(0, 0), ncols=3, frameon=False, fontsize="small")
    return titled(ax, "\n".join(heading), "medium")


def _frame(ax: Axes, corner: NDArray[Any], window: Sequence[int], number: int, side: int) -> None:
    from matplotlib.patches import Rectangle

    top, left, height, width = window
    (y, x), colour = corner + np.array([top, left]) - 0.5, _COLOURS[number % len(_COLOURS)]
    ax.add_patch(Rectangle((x, y), width, height, fill=False, ec=colour, lw=2))
    # The number would hide a small window.
    place = "bottom" if max(height, width) < side / 7 and top > side / 14 else "top"
    label = {"facecolor": colour, "edgecolor": "none", "pad": 1.2}
    ax.text(x + side / 100, y, str(number + 1), va=place, size=8, weight="bold", bbox=label)


def plot_pixel_heatmaps(
    rules: RuleSet,
    *,
    classes: Iterable[Any] | None = None,
    side: Literal["above", "below"] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """For each class, the share of its rules that test each pixel or its region, by support.

    `classes` are the labels to show; by default, all that have rules. `side` counts only lower
    bounds ("above") or upper ones ("below").
    """
    if not isinstance(rules, RuleSet):
        raise OptionError(f"Expected a RuleSet, but got a {type(rules).__name__}.")
    side = one_of("side", side, _SIDES)
    _size(rules.schema)
    sides, panels, titles = [side, "between"] if side else list(_MARKS), [], []
    for label in _chosen(rules, classes):
        members = [
            Rule([c for c in rule.conditions if c.side in sides], label, support=rule.support)
            for rule in rules
            if rule.label == label
        ]
        panels.append(replace(rules, rules=members).attention())
        titles.append(f"{rules.basis.class_name(label)}: {counted(len(members), 'rule')}")

    # A panel has fewer dots than a large image has pixels, and drawing would skip some.
    heat, block = np.array(panels), ceil(max(panels[0].shape) / _MOST_CELLS_A_SIDE)
    for axis in 1, 2:
        heat = np.maximum.reduceat(heat, np.arange(0, heat.shape[axis], block), axis=axis)
    ax, _ = _tile(ax, list(heat), [*map(printable, titles)], 5, 1, cmap="magma_r")
    from matplotlib.colors import PowerNorm
    from matplotlib.ticker import PercentFormatter

    for image in ax.images[-len(heat) :]:
        # On a linear scale, one favourite pixel would hide all the others.
        image.set_norm(PowerNorm(0.5, 0, heat.max() or 1))
    bar = ax.inset_axes((1.02, 0, 0.12 / min(len(heat), 5), 0.9))
    ax.figure.colorbar(image, bar, format=PercentFormatter(1, 0), label="share of rules")
    wanted = {None: "test", "above": "bound from below", "below": "bound from above"}[side]
    pooled = f"\n(the highest of each {block} × {block} block)" * (block > 1)
    return titled(ax, f"Pixels that the rules {wanted}{pooled}", "medium")


def _panels(rule: Rule, schema: Schema, images: Any, count: int) -> tuple[list[Any], list[str]]:
    """The images to draw a rule on, from 0 to 1, and their titles."""
    size = _size(schema)
    if images is None and rule.example is not None:
        is_real = rule.example.clearest is rule.example.image
        title = "one covered image" if is_real else "mean of covered images"
        # The image may have been thinned, while marks are placed by pixel.
        image = np.asarray(rule.example.clearest) / 255
        for axis, side in enumerate(size):
            image = image.take(np.arange(side) * image.shape[axis] // side, axis)
        return [image], ["the image" if rule.example.is_explained else title]
    table = Table.for_schema(schema, images)
    values, rows = table.images, np.flatnonzero(rule.covers(table) & rule.is_reached(table))
    if not len(rows):
        raise DataError(
            f"The rule covers none of these {counted(len(values), 'image')}. "
            "Pass the images that it was found on, in the same units."
        )
    panels = np.concatenate([values[rows].mean(axis=0, dtype=float)[None], values[rows[:count]]])
    titles = [f"mean of {counted(len(rows), 'image')}", *(f"image {i}" for i in rows[:count])]
    # The mean of photographs shows little.
    if schema.representation and count and (len(rows) == 1 or max(size) > _MOST_CELLS_A_SIDE):
        panels, titles = panels[1:], titles[1:]
    darkest, brightest = float(np.nanmin(values)), float(np.nanmax(values))
    # A fourth channel is opacity, and two channels make no colour.
    shown = panels[..., :3] if values.shape[3] in (3, 4) else panels.mean(axis=3)
    return [*((shown - darkest) / (brightest - darkest or 1)).clip(0, 1)], titles


def _size(schema: Schema) -> tuple[int, int]:
    size = schema.raw.image_size
    if size is None:
        raise DataError(
            "These rules are about a table, not images. To picture them, give the Explainer "
            "images shaped (n, height, width), with an axis of channels if they have one."
        )
    return size[:2]


def _chosen(rules: RuleSet, classes: Iterable[Any] | None) -> list[Any]:
    if classes is None:
        used = {rule.label for rule in rules}
        labels = [label for label in rules.classes if label in used] or [rules.default]
    else:
        several = isinstance(classes, Iterable) and not isinstance(classes, str)
        by_name = {rules.basis.class_name(label): label for label in rules.classes}
        asked = classes if several else [classes]
        labels = [c if c in rules.classes else by_name.get(str(c), c) for c in asked]
    if not labels or not set(labels) <= set(rules.classes):
        raise OptionError(f"classes is {classes!r}. Expected some of {listing(rules.classes)}.")
    if len(labels) > _MOST_PANELS:
        raise OptionError(f"{len(labels)} classes are too many. Name up to {_MOST_PANELS} classes.")
    return labels


def _tile(
    ax: Axes | None, panels: list[Any], titles: list[str], columns: int, lines: int, **style: Any
) -> tuple[Axes, NDArray[Any]]:
    """Draw the panels on one axes, under so many `lines`. Also gives each one's first (y, x)."""
    size = np.array(panels[0].shape[:2])
    gap = 0.05 * size.max()
    step = size + gap * np.array([4, 1])
    corners = np.stack(np.divmod(np.arange(len(panels)), columns), axis=1) * step
    tall, wide = (corners.max(axis=0) + step) * _PANEL_INCHES / (size.max() + gap)
    ax = ax or new_axes(max(wide, 2.5 * _PANEL_INCHES), tall + 0.4 + 0.2 * lines)
    for panel, title, (top, left) in zip(panels, titles, corners - 0.5, strict=True):
        extent = left, left + size[1], top + size[0], top
        ax.imshow(panel, extent=extent, interpolation="nearest", **style)
        ax.text(left, top - 0.4 * gap, title, va="bottom", size="small", parse_math=False)
    bottom, right = corners.max(axis=0) + size - 0.5
    ax.set(xlim=(-0.5 - gap / 2, right + gap / 2), ylim=(bottom + gap / 2, -0.5 - 3.5 * gap))
    ax.set_anchor("NW")
    ax.set_axis_off()
    return ax, corners
