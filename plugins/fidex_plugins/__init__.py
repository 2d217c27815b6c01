"""The built-in plugins of fidex. They use only the public names of `fidex_core`."""
