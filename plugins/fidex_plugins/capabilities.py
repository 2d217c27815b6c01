"""The documented path to `fidex_core.capabilities`."""

from fidex_core.capabilities import *  # noqa: F403
from fidex_core.capabilities import __all__ as __all__
