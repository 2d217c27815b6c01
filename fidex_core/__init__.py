"""Turn a trained model into IF-THEN rules that a person can read and check."""

from fidex_core._util.files import write_atomically
from fidex_core._util.progress import say, waiting
from fidex_core._util.wording import counted, listing, number_text, percent, printable
from fidex_core.data.files import FileRows, list_files
from fidex_core.data.representation import Example, represented
from fidex_core.data.schema import Feature, Inputs, Schema, check_size
from fidex_core.data.table import Representation, Table
from fidex_core.discovery.extras import require
from fidex_core.discovery.registry import register
from fidex_core.discovery.specs import (
    PLUGIN_API_VERSION,
    AdapterSpec,
    CommandSpec,
    ExporterSpec,
    ExtractorSpec,
    MatcherSpec,
    PlotSpec,
    PostprocessorSpec,
    QuestionSpec,
    ReaderSpec,
    RepresentationSpec,
    SolverSpec,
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
from fidex_core.evaluation.audit import Audit
from fidex_core.evaluation.check import Check, Checks
from fidex_core.evaluation.claims import Invariant, Monotone
from fidex_core.evaluation.contrast import Contrast
from fidex_core.evaluation.intervals import exact_interval
from fidex_core.evaluation.marking import marked
from fidex_core.evaluation.proof import Proof, Proofs
from fidex_core.evaluation.reasons import Effects
from fidex_core.evaluation.report import Report
from fidex_core.explainer import Explainer
from fidex_core.model.adapting import adapt
from fidex_core.model.column_map import Column, ColumnMap
from fidex_core.model.cuts import Hyperplanes, bisect_cuts, float32_cuts
from fidex_core.model.extractors import LocalExtractor, RuleExtractor
from fidex_core.model.labelling import as_model_error
from fidex_core.model.matching import aligned, in_class_order
from fidex_core.model.predictor import HyperplaneSource, Predictor
from fidex_core.model.reference import Reference
from fidex_core.model.wrapper import Wrapper
from fidex_core.rules.condition import Condition
from fidex_core.rules.decided import Decided, measure_texts
from fidex_core.rules.mark import Mark
from fidex_core.rules.rule import Basis, Rule
from fidex_core.rules.ruleset import RuleSet
from fidex_core.sampling.domains import Domain
from fidex_core.sampling.source import MadeUpRows

__all__ = [
    "PLUGIN_API_VERSION",
    "AdapterSpec",
    "Audit",
    "Basis",
    "Check",
    "Checks",
    "Column",
    "ColumnMap",
    "CommandSpec",
    "Condition",
    "Contrast",
    "DataError",
    "Decided",
    "Domain",
    "Effects",
    "Example",
    "Explainer",
    "ExporterSpec",
    "ExtractorSpec",
    "Feature",
    "FidexError",
    "FidexWarning",
    "FileRows",
    "HyperplaneSource",
    "Hyperplanes",
    "Inputs",
    "Invariant",
    "LocalExtractor",
    "MadeUpRows",
    "Mark",
    "MatcherSpec",
    "MissingExtraError",
    "ModelError",
    "Monotone",
    "OptionError",
    "PlotSpec",
    "PluginError",
    "PostprocessorSpec",
    "Predictor",
    "Proof",
    "Proofs",
    "QuestionSpec",
    "ReaderSpec",
    "Reference",
    "Report",
    "Representation",
    "RepresentationSpec",
    "Rule",
    "RuleError",
    "RuleExtractor",
    "RuleSet",
    "Schema",
    "SolverSpec",
    "Table",
    "Wrapper",
    "adapt",
    "aligned",
    "as_model_error",
    "bisect_cuts",
    "check_size",
    "counted",
    "exact_interval",
    "float32_cuts",
    "hookimpl",
    "in_class_order",
    "list_files",
    "listing",
    "marked",
    "measure_texts",
    "number_text",
    "percent",
    "printable",
    "register",
    "represented",
    "require",
    "say",
    "waiting",
    "write_atomically",
]
