"""Rows into bins, and boxes of bins back into rules."""
