"""What models offer to extractors and solvers, beyond their answers and cuts.

An adapter returns an implementation from `Predictor.capability(kind)`, or inherits from these.
"""

from fidex_core.capabilities._dense import Activation, DenseLayers, Layer, Retrainable, Wiring
from fidex_core.capabilities._network_sums import sums_of
from fidex_core.capabilities._outputs import RawOutput, Regressor
from fidex_core.capabilities._tree_check import CheckedTrees, checked_trees
from fidex_core.capabilities._tree_ensemble import TreeEnsemble, carried
from fidex_core.capabilities._trees import Curve, Outcome, Trees, chained

__all__ = [
    "Activation",
    "CheckedTrees",
    "Curve",
    "DenseLayers",
    "Layer",
    "Outcome",
    "RawOutput",
    "Regressor",
    "Retrainable",
    "TreeEnsemble",
    "Trees",
    "Wiring",
    "carried",
    "chained",
    "checked_trees",
    "sums_of",
]
