"""The `fidex` command. docs/command-line.md is its manual."""

from fidex_core.cli._app import main

__all__ = ["main"]
