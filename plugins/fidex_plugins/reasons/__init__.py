"""Reasons: interventional Shapley values of raw features, and the cuts at which they turn."""
