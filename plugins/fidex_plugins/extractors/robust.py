"""The documented path to `fidex_plugins.search.robust.extractor`."""

from fidex_plugins.search.robust.extractor import Robust as Robust
