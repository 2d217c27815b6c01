"""Registers the adapter for LightGBM."""

from fidex_core import AdapterSpec, hookimpl


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "lightgbm",
            "fidex_plugins.models.lightgbm.adapter:adapt_lightgbm",
            summary="LightGBM estimators, boosters and model files",
            requires=("lightgbm",),
            install="fidex[lightgbm]",
            model_classes=(
                "lightgbm.LGBMClassifier",
                "lightgbm.LGBMRegressor",
                "lightgbm.LGBMRanker",
                "lightgbm.Booster",
            ),
            suffixes=(".txt", ".lgb"),
        ),
    ]
