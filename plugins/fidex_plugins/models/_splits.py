"""From the splits that a model holds to the `Hyperplanes` of a table."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fidex_core import Hyperplanes, Table

Cuts = NDArray[np.float64]
NO_CUTS: Cuts = np.empty(0)
_MOST_NAMES = 6


def by_feature(features: ArrayLike, cuts: ArrayLike) -> dict[int, Cuts]:
    """Group splits by feature. One that is no cut, such as a set of categories, has NaN."""
    positions = np.asarray(features, dtype=np.intp)
    order = np.argsort(positions, kind="stable")
    found, starts = np.unique(positions[order], return_index=True)
    groups = np.split(np.asarray(cuts, dtype=np.float64)[order], starts)[1:]
    return dict(zip(found.tolist(), groups, strict=True))


def around(low: float, high: float) -> Cuts:
    """The two cuts that set the values from `low` to `high` apart."""
    return np.array([np.nextafter(low, -np.inf), high])


def gather(
    rows: Table, cuts: Mapping[int, Cuts], unreadable: Mapping[int, str] | None = None
) -> Hyperplanes:
    """The hyperplanes of a model that reads only the features in `cuts` and `unreadable`.

    `unreadable` names, for a feature, the part of the model that hides its cuts. Those are drawn
    from the data instead, and the result says so.
    """
    features = rows.schema.features
    unreadable = dict(unreadable or {})
    for j in cuts:
        if features[j].kind not in ("number", "category"):
            unreadable.setdefault(j, f"a model that takes {features[j].kind}s as numbers")
    ignored = set(range(len(features))) - set(cuts) - set(unreadable)
    hidden = {j: part for j, part in sorted(unreadable.items()) if features[j].kind != "category"}
    found = [
        cuts.get(j, NO_CUTS) if feature.kind == "number" else NO_CUTS
        for j, feature in enumerate(features)
    ]
    if not hidden:
        return Hyperplanes(found, ignored=ignored)
    drawn = Hyperplanes.from_data(rows).cuts
    for j in hidden:
        found[j] = np.concatenate([found[j], drawn[j]])
    return Hyperplanes(found, own=False, ignored=ignored, notes=[_note(rows, hidden)])


def _note(rows: Table, hidden: Mapping[int, str]) -> str:
    parts = " or ".join(dict.fromkeys(hidden.values()))
    names = [rows.schema.names[j] for j in hidden]
    if len(names) == len(rows.schema):
        subject = "The cuts"
    else:
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        subject = f"The cuts on {', '.join(names[:_MOST_NAMES])}{more}"
    return (
        f"{subject} are drawn from the data and are not the model's own: "
        f"none can be read from {parts}."
    )
