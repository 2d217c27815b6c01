"""The searches behind `fidex_plugins.oas.extractor`."""
