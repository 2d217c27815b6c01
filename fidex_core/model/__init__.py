"""A model as fidex sees it, its answers on the reference rows, and what works from those."""
