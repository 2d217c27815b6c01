"""Sub-commands of `fidex` that need a model library."""
