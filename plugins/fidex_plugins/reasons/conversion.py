"""Reasons in the form that shap's plots take."""

from typing import Any

from fidex_core import OptionError, require


def to_shap(table: Any) -> Any:
    """A `shap.Explanation` of the frame from `reasons(X, top=None)` or from `importance(X)`.

    Of two classes, all rows then speak of the second, as shap's do. Of more, each of its answer.
    """
    require("shap", purpose="to_shap")
    from shap import Explanation

    if "rank" not in table:
        return Explanation(table.effect.to_numpy(), feature_names=list(table.index))
    if "features" not in table.attrs:
        raise OptionError("shap needs every feature. Pass the frame from reasons(X, top=None).")
    names, classes, rows = table.attrs["features"], table.attrs["classes"], table["rank"] == 1
    table = table.assign(row=rows.cumsum())
    if len(classes) == 2:
        first, whole = (
            table.label == classes[0],
            table.scale.isin(["probability", "answer, 0 or 1"]),
        )
        table["effect"] = table.effect.mask(first, -table.effect)
        table["base"] = table.base.mask(first, whole - table.base)
    wide = table.pivot(index="row", columns="feature")
    effects, values = (wide[part].reindex(columns=names) for part in ("effect", "value"))
    data = effects.fillna(0).to_numpy(), table.base[rows].to_numpy(), values.to_numpy()
    return Explanation(*data, feature_names=names)
