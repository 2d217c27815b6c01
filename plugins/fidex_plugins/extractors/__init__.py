"""Rule extractors."""
