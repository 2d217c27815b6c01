"""ONNX classifiers, of images or of tables."""

from fidex_plugins.models.onnx._predictor import ONNXPredictor

__all__ = ["ONNXPredictor"]
