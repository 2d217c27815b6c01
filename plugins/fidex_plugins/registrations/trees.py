"""Tree models: scikit-learn's, XGBoost, LightGBM and CatBoost, and their files."""

from fidex_core import AdapterSpec, hookimpl

_MODELS = "fidex_plugins.models"


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "sklearn-trees",
            f"{_MODELS}._sklearn.trees:adapt_trees",
            summary="scikit-learn trees, forests and gradient boosting",
            model_classes=(
                "sklearn.tree.DecisionTreeClassifier",
                "sklearn.tree.DecisionTreeRegressor",
                "sklearn.ensemble.RandomForestClassifier",
                "sklearn.ensemble.RandomForestRegressor",
                "sklearn.ensemble.ExtraTreesClassifier",
                "sklearn.ensemble.ExtraTreesRegressor",
                "sklearn.ensemble.GradientBoostingClassifier",
                "sklearn.ensemble.GradientBoostingRegressor",
                "sklearn.ensemble.HistGradientBoostingClassifier",
                "sklearn.ensemble.HistGradientBoostingRegressor",
            ),
        ),
        AdapterSpec(
            "xgboost",
            f"{_MODELS}._xgboost:adapt_xgboost",
            summary="XGBoost estimators, boosters and model files",
            requires=("xgboost",),
            install="fidex[xgboost]",
            model_classes=("xgboost.XGBClassifier", "xgboost.XGBRegressor", "xgboost.Booster"),
            suffixes=(".json", ".ubj"),
        ),
        AdapterSpec(
            "lightgbm",
            f"{_MODELS}._lightgbm:adapt_lightgbm",
            summary="LightGBM estimators, boosters and model files",
            requires=("lightgbm",),
            install="fidex[lightgbm]",
            model_classes=("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor", "lightgbm.Booster"),
            suffixes=(".txt", ".lgb"),
        ),
        AdapterSpec(
            "catboost",
            f"{_MODELS}._catboost:adapt_catboost",
            summary="CatBoost models and model files",
            requires=("catboost",),
            install="fidex[catboost]",
            model_classes=("catboost.CatBoost",),
            suffixes=(".cbm",),
        ),
        AdapterSpec(
            "json",
            f"{_MODELS}._files:load_json",
            summary="JSON files of XGBoost or CatBoost, told apart by their content",
            suffixes=(".json",),
            priority=1,
        ),
    ]
