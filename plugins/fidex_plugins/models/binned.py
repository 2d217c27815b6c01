"""The documented path to `fidex_plugins.oas.binned`."""

from fidex_plugins.oas.binned import BinnedMLPClassifier

__all__ = ["BinnedMLPClassifier"]
