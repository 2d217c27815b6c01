"""Files of Python models, and any model that no library's adapter takes."""

from fidex_core import AdapterSpec, hookimpl


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "skops",
            "fidex_plugins.models._files:load_skops",
            summary="models saved with skops",
            requires=("skops",),
            install="fidex[skops]",
            suffixes=(".skops",),
        ),
        AdapterSpec(
            "pickle",
            "fidex_plugins.models._files:load_pickle",
            summary="models saved with pickle or joblib, if you allow it",
            suffixes=(".pkl", ".pickle", ".joblib", ".pkl.gz", ".joblib.gz"),
        ),
        AdapterSpec(
            "json",
            "fidex_plugins.models._files:load_json",
            summary="JSON files of XGBoost or CatBoost, told apart by their content",
            suffixes=(".json",),
            priority=1,
        ),
        AdapterSpec(
            "transformers",
            "fidex_plugins.models._function:adapt_text_classifier",
            summary="text classification pipelines of the transformers library",
            model_classes=("transformers.pipelines.TextClassificationPipeline",),
        ),
        AdapterSpec(
            "black-box",
            "fidex_plugins.models._function:adapt_anything",
            summary="any other classifier or function, with cuts drawn from the data",
            model_classes=("builtins.object",),
            priority=-100,
        ),
    ]
