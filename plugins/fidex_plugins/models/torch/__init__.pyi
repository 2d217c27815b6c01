from ._layer import StaircaseLayer
from ._predictor import TorchPredictor

__all__ = ["StaircaseLayer", "TorchPredictor"]
