"""Models of tables: scikit-learn, XGBoost, LightGBM, any other classifier, and their files."""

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
                "sklearn.ensemble.RandomForestClassifier",
                "sklearn.ensemble.ExtraTreesClassifier",
                "sklearn.ensemble.GradientBoostingClassifier",
                "sklearn.ensemble.HistGradientBoostingClassifier",
            ),
        ),
        AdapterSpec(
            "black-box",
            f"{_MODELS}._black_box:adapt_anything",
            summary="any other classifier or function, with cuts drawn from the data",
            model_classes=("builtins.object",),
            priority=-100,
        ),
    ]
