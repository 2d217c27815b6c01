"""Exact search over a sum of trees.

An *axis* is a feature, or a group of dummy columns. The trees' tests part each axis into *cells*:
ranges or categories, and one for a gap. A *box* allows some cells of each axis, and a *point* is
one cell of each. A *goal* is a few sums over the trees, each of which must pass its limit.
"""
