"""Plots. Each takes an optional matplotlib `ax` and returns the figure. They need fidex[plot]."""
