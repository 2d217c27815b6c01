"""Extractors that wrap another extractor."""
