"""Registers scikit-learn's models."""

from fidex_core import AdapterSpec, hookimpl


def _both(module: str, *models: str) -> list[str]:
    tasks = "Classifier", "Regressor"
    return [f"sklearn.{module}.{model}{task}" for model in models for task in tasks]


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "sklearn-wrappers",
            "fidex_plugins.models.sklearn.wrappers:adapt_wrapper",
            summary="scikit-learn searches, calibration, thresholds, voting, bagging and the like",
            model_classes=(
                "sklearn.calibration.CalibratedClassifierCV",
                "sklearn.compose.TransformedTargetRegressor",
                *_both("ensemble", "AdaBoost", "Bagging", "Stacking", "Voting"),
                "sklearn.feature_selection.RFE",
                "sklearn.frozen.FrozenEstimator",
                "sklearn.model_selection.BaseSearchCV",
                "sklearn.model_selection.BaseThresholdClassifier",
                "sklearn.multiclass.OneVsOneClassifier",
                "sklearn.multiclass.OneVsRestClassifier",
                "sklearn.multiclass.OutputCodeClassifier",
                *_both("multioutput", "MultiOutput"),
                "sklearn.semi_supervised.SelfTrainingClassifier",
            ),
        ),
        AdapterSpec(
            "sklearn-trees",
            "fidex_plugins.models.sklearn.trees:adapt_trees",
            summary="scikit-learn trees, forests and gradient boosting",
            model_classes=(
                *_both("tree", "DecisionTree"),
                *_both("ensemble", "RandomForest", "ExtraTrees"),
                *_both("ensemble", "GradientBoosting", "HistGradientBoosting"),
            ),
        ),
        AdapterSpec(
            "sklearn-regressors",
            "fidex_plugins.models.sklearn.linear:adapt_regressor",
            summary="any other scikit-learn regressor, with cuts drawn from the data",
            model_classes=("sklearn.base.RegressorMixin",),
        ),
        AdapterSpec(
            "sklearn-linear",
            "fidex_plugins.models.sklearn.linear:Linear",
            summary="scikit-learn's linear classifiers, with cuts drawn from the data",
            model_classes=("sklearn.linear_model.LinearClassifierMixin",),
        ),
        AdapterSpec(
            "sklearn-pipeline",
            "fidex_plugins.models.sklearn.pipeline:adapt_pipeline",
            summary="scikit-learn pipelines, with cuts in raw units",
            model_classes=("sklearn.pipeline.Pipeline",),
        ),
        AdapterSpec(
            "sklearn-mlp",
            "fidex_plugins.models.sklearn.dense:MLPPredictor",
            summary="scikit-learn's MLPClassifier, with its dense layers",
            model_classes=["sklearn.neural_network.MLPClassifier"],
        ),
    ]
