from fidex_core import (
    Audit as Audit,
    Check as Check,
    Checks as Checks,
    Condition as Condition,
    Contrast as Contrast,
    DataError as DataError,
    Explainer as Explainer,
    FidexError as FidexError,
    FidexWarning as FidexWarning,
    Invariant as Invariant,
    MissingExtraError as MissingExtraError,
    ModelError as ModelError,
    Monotone as Monotone,
    OptionError as OptionError,
    PluginError as PluginError,
    Proof as Proof,
    Proofs as Proofs,
    Report as Report,
    Rule as Rule,
    RuleError as RuleError,
    RuleSet as RuleSet,
)
from fidex_plugins.cross_validation import (
    CrossValidation as CrossValidation,
    cross_validate as cross_validate,
)
from fidex_plugins.models.dimlp import (
    DIMLPClassifier as DIMLPClassifier,
    DIMLPEnsemble as DIMLPEnsemble,
)
from fidex_plugins.models.onnx import ONNXPredictor as ONNXPredictor
from fidex_plugins.models.qsvm import QSVMClassifier as QSVMClassifier
from fidex_plugins.models.staircase import (
    Staircase as Staircase,
    mean_and_deviation as mean_and_deviation,
)
from fidex_plugins.models.torch import (
    StaircaseLayer as StaircaseLayer,
    TorchPredictor as TorchPredictor,
)
from fidex_plugins.oas.binned import BinnedMLPClassifier as BinnedMLPClassifier
from fidex_plugins.oas.cdrp import CDRP as CDRP
from fidex_plugins.oas.clarification import Clarification as Clarification
from fidex_plugins.oas.diagnosis import plot_hidden_outputs as plot_hidden_outputs
from fidex_plugins.oas.extractor import OAS as OAS
from fidex_plugins.plots.fidelity import plot_fidelity as plot_fidelity
from fidex_plugins.plots.images import (
    plot_pixel_heatmaps as plot_pixel_heatmaps,
    plot_rule_images as plot_rule_images,
)
from fidex_plugins.plots.reasons import (
    plot_importance as plot_importance,
    plot_reasons as plot_reasons,
)
from fidex_plugins.proofs.proved import Proved as Proved
from fidex_plugins.questions import (
    Bands as Bands,
    Disagreement as Disagreement,
    Output as Output,
    Prepared as Prepared,
    Recorded as Recorded,
    Threshold as Threshold,
)
from fidex_plugins.readers.images import read_images as read_images
from fidex_plugins.reasons.conversion import to_shap as to_shap
from fidex_plugins.representations.regions import Regions as Regions
from fidex_plugins.representations.words import Words as Words
from fidex_plugins.search.fidex import Fidex as Fidex
from fidex_plugins.search.fidexglo import FidexGlo as FidexGlo
from fidex_plugins.search.robust.default import RobustFidex as RobustFidex
from fidex_plugins.search.robust.extractor import Robust as Robust
from fidex_plugins.search.summary.extractor import Summary as Summary
from fidex_plugins.slices.finding import find_drift as find_drift, find_slices as find_slices
from fidex_plugins.surrogate import RuleSurrogate as RuleSurrogate
