"""The documented path to `fidex_plugins.search.summary.extractor`."""

from fidex_plugins.search.summary.extractor import Summary as Summary
