"""What models offer to extractors and solvers, beyond their answers and cuts.

An adapter returns an implementation from `Predictor.capability(kind)`, or inherits from these.
"""

from fidex_core.capabilities._dense import DenseLayers, Retrainable, Wiring
from fidex_core.capabilities._layers import Activation, Layer
from fidex_core.capabilities._outputs import RawOutput, Regressor
from fidex_core.capabilities._tree_check import CheckedTrees, checked_trees
from fidex_core.capabilities._tree_ensemble import TreeEnsemble
from fidex_core.capabilities._trees import Outcome, Trees

__all__ = [
    "Activation",
    "CheckedTrees",
    "DenseLayers",
    "Layer",
    "Outcome",
    "RawOutput",
    "Regressor",
    "Retrainable",
    "TreeEnsemble",
    "Trees",
    "Wiring",
    "checked_trees",
]
