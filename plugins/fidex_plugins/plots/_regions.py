"""A rule on regions: its windows on some images, and below them a panel for each condition."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from fidex_core import Representation, Rule, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = ("#ff7f0e", "#17becf", "#ff5fd2", "#7ddc1f", "#ffd400", "#a98bff", "#ff5252")
_A_ROW = 4
# In inches: a panel's longer side, the space beside it, and that above it for one line of text.
_SIDE, _GAP, _LINE = 2.0, 0.12, 0.2
_DIMMED = 0.45


def figure_size(rule: Rule, n_images: int, size: tuple[int, int]) -> tuple[float, float]:
    cells = _cells(n_images, len(rule.conditions))
    columns, rows = (max(cell[k] for cell in cells) + 1 for k in (0, 1))
    height = _SIDE * size[0] / max(size)
    return max(columns, 2.5) * (_SIDE + _GAP), rows * (height + 2 * _LINE + _GAP) + 0.4


def draw_regions(
    ax: Axes, rule: Rule, used: Representation, images: NDArray[Any], titles: Sequence[str]
) -> None:
    from matplotlib.patches import Rectangle

    rows, columns, _ = used.raw.image_size or (1, 1, 1)
    pixel = _SIDE / max(rows, columns)
    height, width = rows * pixel, columns * pixel
    features = [used.schema.position(condition.feature) for condition in rule.conditions]
    parts = [int(used.part_of[j]) for j in features]
    numbers = {part: k for k, part in enumerate(dict.fromkeys(parts))}
    corners = [
        (column * (_SIDE + _GAP), row * (height + 2 * _LINE + _GAP))
        for column, row in _cells(len(images), len(parts))
    ]

    def panel(image: NDArray[Any], x: float, y: float, title: str) -> Any:
        ax.text(x, y - 0.04, title, va="bottom", size="small", parse_math=False)
        extent = x, x + width, y + height, y
        return ax.imshow(image, extent=extent, cmap="gray", vmin=0, vmax=1, interpolation="nearest")

    def frame(part: int, x: float, y: float) -> Any:
        top, left, high, wide = (n * pixel for n in used.window(part) or (0, 0, rows, columns))
        colour = _COLOURS[numbers[part] % len(_COLOURS)]
        label = {"facecolor": colour, "edgecolor": "none", "pad": 1.2}
        is_covered = max(high, wide) < 0.3 and top > 0.15
        place = x + left + 0.02, y + top + 0.02 - 0.16 * is_covered
        ax.text(*place, str(numbers[part] + 1), va="top", size=8, weight="bold", bbox=label)
        return ax.add_patch(Rectangle((x + left, y + top), wide, high, fill=False, ec=colour, lw=2))

    for image, title, (x, y) in zip(images, titles, corners, strict=False):
        panel(image, x, y, title)
        for part in numbers:
            frame(part, x, y)
    each = zip(rule.conditions, features, parts, corners[len(images) :], strict=True)
    for condition, j, part, (x, y) in each:
        before, name, after = condition.wording
        measure = name.removesuffix(printable(used.parts[part])).rsplit(" ", 2)[0]
        caption = printable(used.caption(j, condition.side))
        panel(images[0] * _DIMMED, x, y, f"{before}{measure}{after}")
        ax.text(x, y - _LINE, caption, va="bottom", weight="bold", parse_math=False)
        panel(images[0], x, y, "").set_clip_path(frame(part, x, y))
    right, bottom = (max(corner[k] for corner in corners) for k in (0, 1))
    ax.set(xlim=(-0.03, right + width + 0.03), ylim=(bottom + height + 0.03, -2 * _LINE))
    ax.set_axis_off()


def _cells(n_images: int, n_conditions: int) -> list[tuple[int, int]]:
    """The column and the row of each panel. Conditions start a row, unless all fit in one."""
    total = n_images + n_conditions
    skipped = 0 if total <= _A_ROW else ceil(n_images / _A_ROW) * _A_ROW - n_images
    places = [k + skipped * (k >= n_images > 1) for k in range(total)]
    return [(place % _A_ROW, place // _A_ROW) for place in places]
