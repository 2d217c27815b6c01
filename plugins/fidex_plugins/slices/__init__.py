"""Slices: where a number is highest, where a model is wrong, and what drifted."""
