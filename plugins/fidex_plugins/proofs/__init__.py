"""The searches behind `Explainer.prove` and `Explainer.contrast`.

`prove(reference, rules, timeout, **options)` yields a `Proof` for each rule, and then for each of
the option `claims`, with any counterexample as a `Table`.
`contrast(reference, rows, *, target, fixed, limits, n, timeout, rules)` yields an `Answer` of
contrasts/solver.py for each row.
"""
