"""The searches behind `fidex_plugins.extractors.oas`."""
