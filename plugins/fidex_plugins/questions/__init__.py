"""Questions other than a model's own decision. Each goes where a model goes."""

from fidex_plugins.questions._disagreement import Disagreement
from fidex_plugins.questions._numbers import Bands, Threshold
from fidex_plugins.questions._recorded import Recorded

__all__ = ["Bands", "Disagreement", "Recorded", "Threshold"]
