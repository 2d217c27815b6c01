"""Registers OAS, its two post-processors and the networks that they read."""

from fidex_core import AdapterSpec, ExtractorSpec, PostprocessorSpec, hookimpl

FIDEX_API_VERSION = 1


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "binned-mlp",
            "fidex_plugins.models._binned_adapter:BinnedPredictor",
            summary="The OAS paper's network on binned inputs",
            model_classes=["fidex_plugins.models.binned.BinnedMLPClassifier"],
        ),
        AdapterSpec(
            "sklearn-mlp",
            "fidex_plugins.models._sklearn.dense:MLPPredictor",
            summary="scikit-learn's MLPClassifier, with its dense layers",
            model_classes=["sklearn.neural_network.MLPClassifier"],
        ),
    ]


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "oas",
            "fidex_plugins.extractors.oas:OAS",
            summary="Rules read from the weights of a dense network",
        )
    ]


@hookimpl
def fidex_postprocessors() -> list[PostprocessorSpec]:
    return [
        PostprocessorSpec(
            "cdrp",
            "fidex_plugins.postprocessors.cdrp:CDRP",
            summary="Drops rules that rest on inputs which their class does not need",
            requires=["torch"],
            install="fidex[torch]",
        ),
        PostprocessorSpec(
            "clarification",
            "fidex_plugins.postprocessors.clarification:Clarification",
            summary="Explains a copy of the network, retrained for on/off hidden units",
            requires=["torch"],
            install="fidex[torch]",
        ),
    ]
