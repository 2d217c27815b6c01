"""Features that a person can read, for images and for text."""
