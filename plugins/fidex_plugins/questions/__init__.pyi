from ._disagreement import Disagreement
from ._numbers import Bands, Threshold
from ._prepared import Prepared
from ._recorded import Recorded

__all__ = ["Bands", "Disagreement", "Prepared", "Recorded", "Threshold"]
