"""torch classifiers, and the staircase layer to train them with."""

from fidex_plugins.models.torch._layer import StaircaseLayer
from fidex_plugins.models.torch._predictor import TorchPredictor

__all__ = ["StaircaseLayer", "TorchPredictor"]
