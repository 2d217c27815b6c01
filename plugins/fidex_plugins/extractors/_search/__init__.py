"""The compiled search that Fidex and FidexGlo share. docs/algorithms.md describes it."""
