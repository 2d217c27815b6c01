"""The searches behind `Explainer.prove` and `Explainer.contrast`.

`prove(reference, rules, timeout, **options)` yields one `Proof` a rule, with any counterexample as
a `Table`. `contrast(reference, rows, *, target, fixed, limits, n, timeout, rules)` yields an
`Answer` of contrasts/solver.py for each row.
"""
