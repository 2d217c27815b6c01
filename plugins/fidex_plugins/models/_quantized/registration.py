"""Registers the Fidex paper's own models, whose first layer is a staircase."""

from fidex_core import AdapterSpec, hookimpl


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "quantized",
            "fidex_plugins.models._quantized_adapter:QuantizedPredictor",
            summary="DIMLP networks, their ensembles and QSVM, fitted or saved",
            requires=("sklearn",),
            model_classes=(
                "fidex_plugins.models.dimlp.DIMLPClassifier",
                "fidex_plugins.models.dimlp.DIMLPEnsemble",
                "fidex_plugins.models.qsvm.QSVMClassifier",
            ),
            suffixes=(".fidexmodel",),
        ),
    ]
