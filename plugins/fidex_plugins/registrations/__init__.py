"""Entry-point modules. They hold strings only, so discovery imports no model library."""
