from ._disagreement import Disagreement
from ._numbers import Bands, Threshold
from ._output import Output
from ._prepared import Prepared
from ._recorded import Recorded

__all__ = ["Bands", "Disagreement", "Output", "Prepared", "Recorded", "Threshold"]
