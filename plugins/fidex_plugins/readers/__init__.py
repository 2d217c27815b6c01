"""Readers of data files. The core matches what they return to the model."""
