from ._disagreement import Disagreement
from ._numbers import Bands, Threshold
from ._recorded import Recorded

__all__ = ["Bands", "Disagreement", "Recorded", "Threshold"]
