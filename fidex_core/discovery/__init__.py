"""Finding plugins, and choosing the one that fits."""
