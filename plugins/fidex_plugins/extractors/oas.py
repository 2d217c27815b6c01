"""The documented path to `fidex_plugins.oas.extractor`."""

from fidex_plugins.oas.extractor import OAS as OAS
