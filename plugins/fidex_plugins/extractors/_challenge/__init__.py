"""The search behind `Explainer.contrast`."""
