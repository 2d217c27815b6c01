"""Registers the adapter for CatBoost."""

from fidex_core import AdapterSpec, hookimpl


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "catboost",
            "fidex_plugins.models.catboost.adapter:adapt_catboost",
            summary="CatBoost models and model files",
            requires=("catboost",),
            install="fidex[catboost]",
            model_classes=("catboost.CatBoost",),
            suffixes=(".cbm",),
        ),
    ]
