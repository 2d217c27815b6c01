"""Pipelines and wrappers of scikit-learn, files of Python models, and any other classifier."""

from fidex_core import AdapterSpec, hookimpl

_MODELS = "fidex_plugins.models"


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "sklearn-pipeline",
            f"{_MODELS}._sklearn.pipeline:adapt_pipeline",
            summary="scikit-learn pipelines, with cuts in raw units",
            model_classes=("sklearn.pipeline.Pipeline",),
        ),
        AdapterSpec(
            "sklearn-wrappers",
            f"{_MODELS}._sklearn.wrappers:adapt_wrapper",
            summary="scikit-learn searches, calibration, thresholds, voting, bagging and the like",
            model_classes=(
                "sklearn.calibration.CalibratedClassifierCV",
                "sklearn.ensemble.AdaBoostClassifier",
                "sklearn.ensemble.AdaBoostRegressor",
                "sklearn.ensemble.BaggingClassifier",
                "sklearn.ensemble.BaggingRegressor",
                "sklearn.ensemble.StackingClassifier",
                "sklearn.ensemble.StackingRegressor",
                "sklearn.ensemble.VotingClassifier",
                "sklearn.ensemble.VotingRegressor",
                "sklearn.feature_selection.RFE",
                "sklearn.frozen.FrozenEstimator",
                "sklearn.model_selection.BaseSearchCV",
                "sklearn.model_selection.BaseThresholdClassifier",
                "sklearn.multiclass.OneVsOneClassifier",
                "sklearn.multiclass.OneVsRestClassifier",
                "sklearn.multiclass.OutputCodeClassifier",
                "sklearn.semi_supervised.SelfTrainingClassifier",
            ),
        ),
        AdapterSpec(
            "sklearn-regressors",
            f"{_MODELS}._sklearn.regressors:BlackBoxRegressor",
            summary="any other scikit-learn regressor, with cuts drawn from the data",
            model_classes=("sklearn.base.RegressorMixin",),
        ),
        AdapterSpec(
            "skops",
            f"{_MODELS}._files:load_skops",
            summary="models saved with skops",
            requires=("skops",),
            install="fidex[skops]",
            suffixes=(".skops",),
        ),
        AdapterSpec(
            "pickle",
            f"{_MODELS}._files:load_pickle",
            summary="models saved with pickle or joblib, if you allow it",
            suffixes=(".pkl", ".pickle", ".joblib", ".pkl.gz", ".joblib.gz"),
        ),
        AdapterSpec(
            "black-box",
            f"{_MODELS}._black_box:adapt_anything",
            summary="any other classifier or function, with cuts drawn from the data",
            model_classes=("builtins.object",),
            priority=-100,
        ),
    ]
