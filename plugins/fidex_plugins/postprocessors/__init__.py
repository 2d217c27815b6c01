"""Documented import paths. The post-processors live in `oas/`."""
