"""The documented path to `fidex_plugins.search.fidex`."""

from fidex_plugins.search.fidex import Fidex as Fidex
