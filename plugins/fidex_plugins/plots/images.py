"""Pictures of rules about images: one rule on the images that it covers, and heat maps."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import ceil
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from fidex_core import (
    DataError,
    OptionError,
    Representation,
    Rule,
    RuleSet,
    Schema,
    Table,
    counted,
    listing,
    percent,
    printable,
    require,
)
from fidex_core.options import one_of, whole
from fidex_plugins.plots._axes import figure_of, new_axes
from fidex_plugins.plots._regions import draw_regions, figure_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Shape tells the three apart as well as colour does.
_MARKS = {
    "above": ("^", "#e66101", "brighter than a bound (>)"),
    "below": ("v", "#1f78d1", "at most a bound (<=)"),
    "between": ("D", "#2ca25f", "between two bounds"),
}
_SIDES: tuple[Literal["above", "below"] | None, ...] = ("above", "below", None)
_MOST_PANELS = 100
_MOST_CELLS_A_SIDE = 64
_PANELS_A_ROW = 5
_PANEL_INCHES = 1.9


def plot_rule_images(
    rule: Rule, images: Any = None, *, examples: int = 3, ax: Axes | None = None
) -> Figure:
    """The mean of those `images` that the rule covers and the first few, with the rule on them.

    Only a rule from a file needs `images`. Regions get a panel for each condition.
    """
    require("matplotlib", install="fidex[plot]", purpose="Plotting")
    if not isinstance(rule, Rule):
        raise OptionError(f"Expected one rule, such as rules[0], but got a {type(rule).__name__}.")
    examples = whole("examples", examples, 0, _MOST_PANELS - 1)
    if images is None and (rule.example is None or rule.example.image is None):
        raise OptionError("This rule has no image of its own. Pass the images to draw it on.")
    schema = rule.basis.schema if rule.basis else Table.from_data(images).schema
    size = _size(schema)
    shown, titles = _panels(rule, schema, images, examples)
    if isinstance(schema.representation, Representation):
        ax = ax or new_axes(*figure_size(rule, len(shown), size))
        draw_regions(ax, rule, schema.representation, shown, titles)
        ax.set_title(_heading(rule), loc="left", fontsize="medium", parse_math=False)
        return figure_of(ax)
    ax = _axes(ax, len(shown))
    corners = _tile(ax, shown, titles, cmap="gray", vmin=0, vmax=1)
    for side, (marker, colour, meaning) in _MARKS.items():
        places = _places(rule, side, schema)
        if len(places):
            y, x = (corners[:, None] + places).reshape(-1, 2).T
            ax.scatter(x, y, s=48, c=colour, marker=marker, edgecolors="white", label=meaning)
    if rule.conditions:
        ax.legend(loc="upper left", bbox_to_anchor=(0, 0), ncols=3, frameon=False, fontsize="small")
    ax.set_title(_heading(rule), loc="left", fontsize="medium", parse_math=False)
    return figure_of(ax)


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
    require("matplotlib", install="fidex[plot]", purpose="Plotting")
    from matplotlib.colors import PowerNorm
    from matplotlib.ticker import PercentFormatter

    if not isinstance(rules, RuleSet):
        raise OptionError(f"Expected a RuleSet, but got a {type(rules).__name__}.")
    side = one_of("side", side, _SIDES)
    size = _size(rules.schema)
    labels = _chosen(rules, classes)
    sides = [side, "between"] if side else list(_MARKS)
    heat, titles = np.zeros((len(labels), *size)), []
    for panel, label in zip(heat, labels, strict=True):
        members = [_only(rule, sides) for rule in rules if rule.label == label]
        panel[:] = replace(rules, rules=members).attention()
        titles.append(
            f"{printable(rules.basis.class_name(label))}: {counted(len(members), 'rule')}"
        )

    # A panel has fewer dots than a large image has pixels, and drawing would skip some.
    block = ceil(max(heat.shape[1:]) / _MOST_CELLS_A_SIDE)
    for axis in 1, 2:
        heat = np.maximum.reduceat(heat, np.arange(0, heat.shape[axis], block), axis=axis)
    ax = _axes(ax, len(labels), margin=0.9)
    # On a linear scale, one favourite pixel would hide all the others.
    _tile(ax, heat, titles, cmap="magma_r", norm=PowerNorm(0.5, 0, heat.max() or 1))
    bar = ax.inset_axes((1.02, 0, 0.12 / min(len(labels), _PANELS_A_ROW), 0.9))
    ax.figure.colorbar(ax.images[-1], bar, format=PercentFormatter(1, 0), label="share of rules")
    wanted = {None: "test", "above": "want bright", "below": "want dark"}[side]
    wanted = (
        f"bound from {'below' if side == 'above' else 'above'}"
        if side and rules.schema.representation
        else wanted
    )
    pooled = f"\n(the highest of each {block} × {block} block)" * (block > 1)
    ax.set_title(f"Pixels that the rules {wanted}{pooled}", loc="left", fontsize="medium")
    return figure_of(ax)


def _only(rule: Rule, sides: Sequence[str]) -> Rule:
    return Rule([c for c in rule.conditions if c.side in sides], rule.label, support=rule.support)


def _panels(rule: Rule, schema: Schema, images: Any, count: int) -> tuple[NDArray[Any], list[str]]:
    """The images to draw a rule on, from 0 to 1, and their titles."""
    if images is None and rule.example is not None:
        title = "the image" if rule.example.is_explained else "what the rule covers"
        # The image may have been thinned, while marks are placed by pixel.
        image = np.asarray(rule.example.clearest) / 255
        for axis, side in enumerate(_size(schema)):
            image = image.take(np.arange(side) * image.shape[axis] // side, axis)
        return (image[..., 0] if image.shape[2] == 1 else image)[None], [title]
    table = Table.for_schema(schema, images)
    values, rows = table.images, np.flatnonzero(rule.covers(table) & rule.is_reached(table))
    if not len(rows):
        raise DataError(
            f"The rule covers none of these {counted(len(values), 'image')}. "
            "Pass the images that it was found on, in the same units."
        )
    panels = np.concatenate([values[rows].mean(axis=0, dtype=float)[None], values[rows[:count]]])
    titles = [f"mean of {counted(len(rows), 'image')}", *(f"image {i}" for i in rows[:count])]
    is_photograph = max(values.shape[1:3]) > _MOST_CELLS_A_SIDE
    if schema.representation and count and (len(rows) == 1 or is_photograph):
        panels, titles = panels[1:], titles[1:]
    darkest, brightest = float(np.nanmin(values)), float(np.nanmax(values))
    # A fourth channel is opacity, and two channels make no colour.
    shown = panels[..., :3] if values.shape[3] in (3, 4) else panels.mean(axis=3)
    return ((shown - darkest) / (brightest - darkest or 1)).clip(0, 1), titles


def _size(schema: Schema) -> tuple[int, int]:
    size = schema.raw.image_size
    if size is None:
        raise DataError(
            "These rules are about a table, not images. To picture them, give the Explainer "
            "images shaped (n, height, width), with an axis of channels if they have one."
        )
    return size[:2]


def _places(rule: Rule, side: str, schema: Schema) -> NDArray[np.intp]:
    """The row and column of each of the rule's conditions of one kind."""
    features = [schema.position(c.feature) for c in rule.conditions if c.side == side]
    where = np.unravel_index(np.array(features, dtype=np.intp), schema.image_shape or ())
    return np.stack([at for axis, at in enumerate(where) if axis != schema.channel_axis], axis=1)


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


def _heading(rule: Rule) -> str:
    name = rule.basis.class_name(rule.label) if rule.basis else rule.label
    conditions, own = counted(len(rule.conditions), "condition"), rule.stated
    heading = f"{rule.keyword} {conditions} THEN {printable(name)}"
    if own.support:
        heading += f": support {own.support:,}, fidelity {percent(own.fidelity)}"
    if count := rule.details.get("n_moved"):
        heading += f"\nHolds on {percent(rule.details['precision'])} of {count:,} made-up images"
    return heading + "".join(f"\nmissed: {printable(target)}" for target in rule.missed)


def _axes(ax: Axes | None, n_panels: int, margin: float = 0) -> Axes:
    if ax is not None:
        return ax
    width = max(2.5, min(n_panels, _PANELS_A_ROW)) * _PANEL_INCHES + margin
    height = ceil(n_panels / _PANELS_A_ROW) * _PANEL_INCHES + 0.8
    return new_axes(width, height)


def _tile(ax: Axes, panels: NDArray[Any], titles: Sequence[str], **style: Any) -> NDArray[Any]:
    """Draw the panels in rows on one axes. Returns the (y, x) of the first pixel of each."""
    height, width = panels.shape[1:3]
    gap = 0.05 * max(height, width)
    in_grid = np.stack(np.divmod(np.arange(len(panels)), _PANELS_A_ROW), axis=1)
    corners = in_grid * np.array([height + 3.5 * gap, width + gap])
    for panel, title, (top, left) in zip(panels, titles, corners - 0.5, strict=True):
        extent = (left, left + width, top + height, top)
        ax.imshow(panel, extent=extent, interpolation="nearest", **style)
        ax.text(left, top - 0.4 * gap, title, va="bottom", size="small", parse_math=False)
    bottom, right = corners.max(axis=0) + np.array([height, width]) - 0.5
    ax.set(xlim=(-0.5 - gap / 2, right + gap / 2), ylim=(bottom + gap / 2, -0.5 - 2.5 * gap))
    ax.set_axis_off()
    return corners
