"""Registers the adapter for ONNX."""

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
    ]
