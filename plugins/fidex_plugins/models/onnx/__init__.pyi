from ._predictor import ONNXPredictor

__all__ = ["ONNXPredictor"]
