"""Registers the adapter for XGBoost."""

from fidex_core import AdapterSpec, hookimpl


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "xgboost",
            "fidex_plugins.models.xgboost.adapter:adapt_xgboost",
            summary="XGBoost estimators, boosters and model files",
            requires=("xgboost",),
            install="fidex[xgboost]",
            model_classes=(
                "xgboost.XGBClassifier",
                "xgboost.XGBRegressor",
                "xgboost.XGBRanker",
                "xgboost.Booster",
                "xgboost.dask.DaskXGBClassifier",
                "xgboost.dask.DaskXGBRegressor",
                "xgboost.dask.DaskXGBRanker",
            ),
            suffixes=(".json", ".ubj"),
        ),
    ]
