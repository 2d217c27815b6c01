"""What a reader hands back when a frame or an array does not say it all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class FileRows:
    """The rows `X` of a data file, with its labels `y` and its names, if it keeps them apart.

    `has_test` says that the reader gives other rows when it is called with `prefer_test=True`.

    `as_text` is for a format whose cells have no types. Given positions of columns, it returns a
    frame of their cells as they are written. Such a file's frame is indexed by line number, and
    the type of each column of text in it is worked out from the model or the cells.
    """

    X: Any
    y: Any = None
    feature_names: Sequence[str] | None = None
    class_names: Sequence[str] | None = None
    has_test: bool = False
    as_text: Callable[[Sequence[int]], Any] | None = None
