"""New rows to put to the model: for `augment`, `Explainer.check` and `Explainer.contrast`."""
