"""Matching what a user passes to the model's classes by name, and to the rows by index."""

from collections.abc import Sequence
from typing import Any

from fidex_core._util.wording import listing
from fidex_core.data.containers import is_a
from fidex_core.errors import DataError, OptionError


def in_class_order(option: str, names: Sequence[Any], classes: Sequence[Any]) -> list[Any]:
    """One name for each class. Names that spell the classes go to those, in whatever order."""
    if len(names) != len(classes):
        raise OptionError(
            f"{option} has {len(names)} names, but the model has {len(classes)} classes: "
            f"{listing(classes)}."
        )
    spell = _spelling if len(set(map(_spelling, classes))) == len(classes) else str
    own, given = list(map(spell, classes)), list(map(spell, names))
    # An encoder of text numbers "10" before "2", and such names are in the model's order.
    is_encoded = list(classes) == list(range(len(own))) and list(names) == sorted(map(str, own))
    if set(given) == set(own) and not is_encoded:
        return [names[given.index(spelt)] for spelt in own]
    for name, spelt, label, expected in zip(names, given, classes, own, strict=True):
        if spelt in own and spelt != expected and isinstance(label, str):
            raise OptionError(
                f"{option} calls the class {label!r} by the name of another, {name!r}. "
                f"Expected names in the order of the model's classes: {listing(classes)}."
            )
    return list(names)


def _spelling(label: Any) -> str:
    return str(label).strip().casefold().removesuffix(".0")


def aligned(name: str, values: Any, index: Any) -> Any:
    """`values`, one for each row, in the order of the rows' pandas `index` if both have one.

    Where the two differ and one is just 0, 1, ..., as after `reset_index`, positions decide.
    """
    has_index = is_a(values, "pandas", "Series") or is_a(values, "pandas", "DataFrame")
    if index is None or not has_index or len(values) != len(index) or values.index.equals(index):
        return values
    own = values.index
    if own.is_unique and index.is_unique and (places := own.get_indexer(index)).min() >= 0:
        return values.iloc[places]
    if list(range(len(index))) in (own.tolist(), index.tolist()):
        return values
    raise DataError(
        f"{name} has another index than the rows, so the two cannot be matched. Give them one "
        f"index, or pass {name}.to_numpy() to match them by position."
    )
