"""The searches behind `Explainer.prove` and `Explainer.contrast`.

`prove(reference, rules, timeout, **options)` yields one `Proof` a rule, with any counterexample as
a `Table`. `contrast(reference, rows, *, target, fixed, limits, n, timeout)` yields, for each row,
whether the answer is proved and a list of (a rule or None, the changed row).
"""
