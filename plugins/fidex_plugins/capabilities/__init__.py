"""What models offer to the built-in extractors, beyond their answers and cuts.

An adapter returns an implementation from `Predictor.capability(kind)`, or inherits from these.
"""

from fidex_plugins.capabilities._dense import DenseLayers, Retrainable, Wiring
from fidex_plugins.capabilities._layers import Layer
from fidex_plugins.capabilities._outputs import RawOutput, Regressor
from fidex_plugins.capabilities._trees import Outcome, TreeEnsemble, Trees

__all__ = [
    "DenseLayers",
    "Layer",
    "Outcome",
    "RawOutput",
    "Regressor",
    "Retrainable",
    "TreeEnsemble",
    "Trees",
    "Wiring",
]
