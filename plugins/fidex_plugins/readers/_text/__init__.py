"""The steps before pandas reads a text file."""
