"""The documented path to `fidex_core.capabilities`."""

from fidex_core.capabilities import (
    DenseLayers,
    Layer,
    Outcome,
    RawOutput,
    Regressor,
    Retrainable,
    TreeEnsemble,
    Trees,
    Wiring,
)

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
