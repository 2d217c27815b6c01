"""Registers the adapter for torch."""

from fidex_core import AdapterSpec, hookimpl


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "torch",
            "fidex_plugins.models.torch:TorchPredictor",
            summary="torch modules and exported programs",
            requires=("torch",),
            install="fidex[torch]",
            model_classes=("torch.nn.Module", "torch.export.ExportedProgram"),
        ),
    ]
