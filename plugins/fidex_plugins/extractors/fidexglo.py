"""The documented path to `fidex_plugins.search.fidexglo`."""

from fidex_plugins.search.fidexglo import FidexGlo as FidexGlo
