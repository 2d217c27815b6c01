"""Documented import paths. The extractors live in `search/`, `proofs/` and `oas/`."""
