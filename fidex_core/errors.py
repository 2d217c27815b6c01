"""The errors and the warning that fidex raises."""

import sys
import traceback
import warnings


class FidexError(Exception):
    """The base of every error about what a user gave us."""


class DataError(FidexError, ValueError):
    """Rows, labels or a data file cannot be used as they are."""


class ModelError(FidexError, ValueError):
    """A model cannot be read, cannot predict, or lacks what an extractor needs."""


class OptionError(FidexError, ValueError):
    """An option is unknown or out of range."""


class RuleError(FidexError, ValueError):
    """A rule or a rule file is malformed, or cannot be written in the format asked for."""


class PluginError(FidexError):
    """A plugin is unknown, broken or in conflict with another."""


class MissingExtraError(FidexError, ImportError):
    """An optional package is not installed. The message has the command that installs it."""


class FidexWarning(UserWarning):
    """The work went on, but the result needs a second look."""


def warn(message: str) -> None:
    """A `FidexWarning` from the user's own line. Python shows one only once for each line."""
    callers = traceback.walk_stack(sys._getframe(1))
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in callers]
    # The user's line is the one that first entered the core, or the plugin that warns.
    depth = max(k for k, name in enumerate(packages, 1) if name in (__package__, packages[0]))
    warnings.warn(message, FidexWarning, stacklevel=min(depth + 1, len(packages)) + 1)
