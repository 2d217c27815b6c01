"""Neural networks: ONNX files and torch modules."""

from fidex_core import AdapterSpec, hookimpl


@hookimpl
def fidex_adapters() -> list[AdapterSpec]:
    return [
        AdapterSpec(
            "onnx",
            "fidex_plugins.models.onnx:ONNXPredictor",
            summary="ONNX networks, trees and pipelines, of images or tables",
            requires=("onnx", "onnxruntime"),
            install="fidex[onnx]",
            model_classes=("onnx.ModelProto",),
            suffixes=(".onnx",),
        ),
        AdapterSpec(
            "torch",
            "fidex_plugins.models.torch:TorchPredictor",
            summary="torch modules and exported programs",
            requires=("torch",),
            install="fidex[torch]",
            model_classes=("torch.nn.Module", "torch.export.ExportedProgram"),
        ),
    ]
