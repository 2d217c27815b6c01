"""Registers OAS, its two post-processors and the networks that they read."""

from fidex_core import AdapterSpec, ExtractorSpec, PlotSpec, PostprocessorSpec, hookimpl


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "binned-mlp",
            "fidex_plugins.oas.binned:BinnedPredictor",
            summary="The OAS paper's network on binned inputs",
            model_classes=["fidex_plugins.oas.binned.BinnedMLPClassifier"],
        ),
    ]


@hookimpl
def fidex_extractors() -> list[ExtractorSpec]:
    return [
        ExtractorSpec(
            "oas",
            "fidex_plugins.oas.extractor:OAS",
            summary="Rules read from the weights of a dense network",
        )
    ]


@hookimpl
def fidex_postprocessors() -> list[PostprocessorSpec]:
    return [
        PostprocessorSpec(
            "cdrp",
            "fidex_plugins.oas.cdrp:CDRP",
            summary="Drops rules that rest on inputs which their class does not need",
        ),
        PostprocessorSpec(
            "clarification",
            "fidex_plugins.oas.clarification:Clarification",
            summary="Explains a copy of the network, retrained for on/off hidden units",
        ),
    ]


@hookimpl
def fidex_plots() -> list[PlotSpec]:
    return [
        PlotSpec(
            "plot_hidden_outputs",
            "fidex_plugins.oas.diagnosis:plot_hidden_outputs",
            summary="How far a network's hidden outputs are from off and on",
        )
    ]
