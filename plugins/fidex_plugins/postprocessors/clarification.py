"""The documented path to `fidex_plugins.oas.clarification`."""

from fidex_plugins.oas.clarification import Clarification as Clarification
