"""The errors and the warning that fidex raises."""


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
