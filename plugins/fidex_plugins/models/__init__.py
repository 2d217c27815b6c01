"""Models, and the adapters that present a model as a `Predictor`."""
