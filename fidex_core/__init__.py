"""Turn a trained classifier into IF-THEN rules that a person can read and check."""

from fidex_core.challenge import Check, Contrast
from fidex_core.cuts import Hyperplanes, bisect_cuts, float32_cuts
from fidex_core.data.schema import Feature, Inputs, Schema
from fidex_core.data.table import Table
from fidex_core.discovery.dispatch import adapt
from fidex_core.discovery.registry import register
from fidex_core.discovery.specs import (
    PLUGIN_API_VERSION,
    AdapterSpec,
    CommandSpec,
    ExtractorSpec,
    PostprocessorSpec,
    hookimpl,
)
from fidex_core.errors import (
    DataError,
    FidexError,
    FidexWarning,
    MissingExtraError,
    ModelError,
    OptionError,
    PluginError,
    RuleError,
)
from fidex_core.explainer import Explainer
from fidex_core.interfaces import HyperplaneSource, LocalExtractor, Predictor, RuleExtractor
from fidex_core.metrics import Report
from fidex_core.reference import Reference
from fidex_core.rules.condition import Condition
from fidex_core.rules.rule import Rule
from fidex_core.rules.ruleset import RuleSet
from fidex_core.support import require, write_atomically

__all__ = [
    "PLUGIN_API_VERSION",
    "AdapterSpec",
    "Check",
    "CommandSpec",
    "Condition",
    "Contrast",
    "DataError",
    "Explainer",
    "ExtractorSpec",
    "Feature",
    "FidexError",
    "FidexWarning",
    "HyperplaneSource",
    "Hyperplanes",
    "Inputs",
    "LocalExtractor",
    "MissingExtraError",
    "ModelError",
    "OptionError",
    "PluginError",
    "PostprocessorSpec",
    "Predictor",
    "Reference",
    "Report",
    "Rule",
    "RuleError",
    "RuleExtractor",
    "RuleSet",
    "Schema",
    "Table",
    "adapt",
    "bisect_cuts",
    "float32_cuts",
    "hookimpl",
    "register",
    "require",
    "write_atomically",
]
