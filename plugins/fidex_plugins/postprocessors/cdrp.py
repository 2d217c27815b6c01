"""The documented path to `fidex_plugins.oas.cdrp`."""

from fidex_plugins.oas.cdrp import CDRP as CDRP
