"""Turn a trained model into IF-THEN rules that a person can read and check."""

from inspect import ismodule as _ismodule

from fidex_core._util.files import write_atomically as write_atomically
from fidex_core._util.progress import say as say, waiting as waiting
from fidex_core._util.wording import (
    counted as counted,
    listing as listing,
    number_text as number_text,
    percent as percent,
    printable as printable,
)
from fidex_core.data.files import FileRows as FileRows, list_files as list_files
from fidex_core.data.representation import Example as Example, represented as represented
from fidex_core.data.schema import (
    Feature as Feature,
    Inputs as Inputs,
    Schema as Schema,
    check_size as check_size,
)
from fidex_core.data.table import Representation as Representation, Table as Table
from fidex_core.discovery.extras import require as require
from fidex_core.discovery.registry import register as register
from fidex_core.discovery.specs import (
    PLUGIN_API_VERSION as PLUGIN_API_VERSION,
    AdapterSpec as AdapterSpec,
    CommandSpec as CommandSpec,
    ExporterSpec as ExporterSpec,
    ExtractorSpec as ExtractorSpec,
    MatcherSpec as MatcherSpec,
    PlotSpec as PlotSpec,
    PostprocessorSpec as PostprocessorSpec,
    QuestionSpec as QuestionSpec,
    ReaderSpec as ReaderSpec,
    RepresentationSpec as RepresentationSpec,
    SolverSpec as SolverSpec,
    hookimpl as hookimpl,
)
from fidex_core.errors import (
    DataError as DataError,
    FidexError as FidexError,
    FidexWarning as FidexWarning,
    MissingExtraError as MissingExtraError,
    ModelError as ModelError,
    OptionError as OptionError,
    PluginError as PluginError,
    RuleError as RuleError,
    warn as warn,
)
from fidex_core.evaluation.audit import Audit as Audit
from fidex_core.evaluation.check import Check as Check, Checks as Checks
from fidex_core.evaluation.claims import Invariant as Invariant, Monotone as Monotone
from fidex_core.evaluation.contrast import Contrast as Contrast
from fidex_core.evaluation.intervals import exact_interval as exact_interval
from fidex_core.evaluation.marking import marked as marked
from fidex_core.evaluation.proof import Proof as Proof, Proofs as Proofs
from fidex_core.evaluation.reasons import Effects as Effects
from fidex_core.evaluation.report import Report as Report
from fidex_core.explainer import Explainer as Explainer
from fidex_core.model.adapting import adapt as adapt
from fidex_core.model.column_map import Column as Column, ColumnMap as ColumnMap
from fidex_core.model.cuts import (
    Hyperplanes as Hyperplanes,
    bisect_cuts as bisect_cuts,
    float32_cuts as float32_cuts,
)
from fidex_core.model.extractors import (
    LocalExtractor as LocalExtractor,
    RuleExtractor as RuleExtractor,
)
from fidex_core.model.labelling import as_model_error as as_model_error
from fidex_core.model.matching import aligned as aligned, in_class_order as in_class_order
from fidex_core.model.predictor import HyperplaneSource as HyperplaneSource, Predictor as Predictor
from fidex_core.model.reference import Reference as Reference
from fidex_core.model.wrapper import Wrapper as Wrapper
from fidex_core.rules.condition import Condition as Condition
from fidex_core.rules.decided import Decided as Decided, measure_texts as measure_texts
from fidex_core.rules.mark import Mark as Mark
from fidex_core.rules.rule import Basis as Basis, Rule as Rule
from fidex_core.rules.ruleset import RuleSet as RuleSet
from fidex_core.sampling.domains import Domain as Domain
from fidex_core.sampling.source import MadeUpRows as MadeUpRows

__all__ = [name for name, value in globals().items() if name[0] != "_" and not _ismodule(value)]
