"""The search for a short first-rule list."""
