"""What this package adds to fidex. Strings only, so that finding it imports nothing heavy."""

import fidex_core

FIDEX_API_VERSION = 2


@fidex_core.hookimpl
def fidex_adapters() -> list[fidex_core.AdapterSpec]:
    return [
        fidex_core.AdapterSpec(
            "bernoulli-nb",
            "fidex_example.bernoulli:BernoulliPredictor",
            summary="Bernoulli naive Bayes, cut at its own threshold",
            requires=["sklearn"],
            install="scikit-learn",
            model_classes=["sklearn.naive_bayes.BernoulliNB"],
        )
    ]


@fidex_core.hookimpl
def fidex_extractors() -> list[fidex_core.ExtractorSpec]:
    return [fidex_core.ExtractorSpec("stumps", "fidex_example.stumps:Stumps")]


@fidex_core.hookimpl
def fidex_postprocessors() -> list[fidex_core.PostprocessorSpec]:
    return [fidex_core.PostprocessorSpec("widest", "fidex_example.widest:Widest")]


@fidex_core.hookimpl
def fidex_readers() -> list[fidex_core.ReaderSpec]:
    return [fidex_core.ReaderSpec("jsonl", "fidex_example.lines:read_rows", suffixes=[".jsonl"])]


@fidex_core.hookimpl
def fidex_exporters() -> list[fidex_core.ExporterSpec]:
    return [fidex_core.ExporterSpec("jsonl", "fidex_example.lines:write_rules")]
