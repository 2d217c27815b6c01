"""Made-up tables, and a check of cuts that asks only the model's own library."""

import numpy as np
import pandas as pd

from fidex_core import Explainer, Table, adapt
from fidex_plugins.capabilities import TreeEnsemble


def numbers(n_classes=2, gaps=False, rows=120, seed=0):
    """Columns of unlike scales, one of whole numbers, and labels that depend on all of them."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, 4))
    signal = z.sum(axis=1) + rng.normal(scale=0.5, size=rows)
    y = np.digitize(signal, np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1]))
    X = z * [1, 1e-3, 1e6, 3] + [0, 0.1, 1e7, 0]
    X[:, 3] = X[:, 3].round()
    if gaps:
        X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


def people(rows=240, seed=0):
    """Numbers, text, whole-number codes and booleans, with gaps and a useless column."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 70, rows),
            "job": rng.choice(["clerk", "nurse", "pilot", "smith"], rows),
            "pay rate": rng.lognormal(3, 0.5, rows),
            "zone": rng.choice([3, 10, 70], rows),
            "member": rng.random(rows) < 0.5,
            "noise": rng.normal(size=rows),
        }
    )
    score = (X.age > 41) * 1.0 + X.job.isin(["nurse", "smith"]) + (X["pay rate"] > 20)
    y = np.where(score + (X.zone == 10) + X.member > 2.5, "yes", "no")
    X["job"] = X["job"].mask(rng.random(rows) < 0.1)
    X["pay rate"] = X["pay rate"].mask(rng.random(rows) < 0.1)
    return X, y


def hyperplanes(model, X, **options):
    return Explainer(model, X, **options).reference.hyperplanes()


def assert_exact(model, X, answer=None, live=0.7, **options):
    """Between cuts the library's answer stays the same, to the last float; at most cuts it steps.

    Each numeric feature of every row is set to each cut and to the float above it. `live` is the
    least share of cuts at which some row's answer must change.
    """
    reference = Explainer(model, X, **options).reference
    found = reference.hyperplanes()
    assert found.own, found.notes
    answer = answer or model.predict_proba
    steps = []
    for j, (feature, cuts) in enumerate(
        zip(reference.rows.schema.features, found.cuts, strict=True)
    ):
        if feature.kind != "number":
            assert not len(cuts)
            continue
        known = np.concatenate([cuts, reference.rows.distinct(j)])
        if not len(known):
            continue
        edges = np.column_stack([cuts, np.nextafter(cuts, np.inf)]).ravel()
        values = np.array([known.min(), *edges, np.nextafter(known.max(), np.inf)])
        answers = answer(_with_column(X, j, values)).reshape(len(X), len(values), -1)
        low_ends, high_ends = answers[:, ::2], answers[:, 1::2]
        # Matrix products may round differently from one row of a batch to the next.
        np.testing.assert_allclose(low_ends, high_ends, rtol=0, atol=1e-12, err_msg=feature.name)
        steps.extend((abs(high_ends[:, :-1] - low_ends[:, 1:]) > 1e-12).any(axis=(0, 2)))
    assert steps, "no cuts"
    assert np.mean(steps) >= live, f"the answer changes at {sum(steps)} of {len(steps)} cuts"
    return found


def _with_column(X, j, values):
    index, column = np.repeat(np.arange(len(X)), len(values)), np.tile(values, len(X))
    if isinstance(X, np.ndarray):
        rows = X[index]
        rows[:, j] = column
        return rows
    return X.iloc[index].reset_index(drop=True).assign(**{X.columns[j]: column})


def labels(model, X, **options):
    reference = Explainer(model, X, **options).reference
    return [reference.classes[k] for k in reference.labels]


def bound_trees(model, X, **options):
    """The bound predictor, its rows and its trees."""
    predictor = adapt(model, options=options)
    rows = Table.from_data(X, predictor.inputs)
    predictor = predictor.bind(rows)
    return predictor, rows, predictor.capability(TreeEnsemble).trees(rows)


def probes(rows, trees):
    """Rows on and beside each cut, with each category, zero or a gap, and with mixed values."""
    rng = np.random.default_rng(0)
    values = rows.values.astype(float)
    choices = []
    for j, feature in enumerate(rows.schema.features):
        cuts = np.unique(trees.cut[trees.feature == j])
        cuts = cuts[abs(cuts) < 1e30]
        numbers = [*cuts, *np.nextafter(cuts, np.inf), 0]
        known = range(len(feature.categories)) if feature.kind == "category" else numbers
        takes_gaps = j not in trees.refuses_missing and set(feature.categories) != {False, True}
        choices.append([*known, *[np.nan] * takes_gaps])
    parts = [values, np.column_stack([rng.choice(choice, 200) for choice in choices])]
    for j, choice in enumerate(choices):
        parts.append(values[rng.integers(len(values), size=6 * len(choice))])
        parts[-1][:, j] = np.tile(choice, 6)
    return rows.with_values(np.concatenate(parts))


def assert_sums(model, X, margin=None, link=True, **options):
    """The trees give the library's labels, probabilities, predictions and, if given, margins."""
    predictor, rows, trees = bound_trees(model, X, **options)
    rows = probes(rows, trees)
    sums, off = trees.sums(rows), trees.rounding
    assert off < 1e-4
    if margin:
        assert abs(sums - margin(predictor.native(rows)).reshape(sums.shape)).max() <= off
    if len(predictor.classes):
        said = np.ravel(predictor.predict(rows))
        winners = 0
        for outcome in trees.outcomes:
            lead = sums @ outcome.weights.T - outcome.limits
            winners += np.where(outcome.strict, lead > 0, lead >= 0).all(axis=1)
            lead -= off * abs(outcome.weights).sum(axis=1)
            is_sure = np.where(outcome.strict, lead > 0, lead >= 0).all(axis=1)
            assert (said[is_sure] == outcome.label).all()
        assert (winners == 1).all()
    if link and (trees.link or not len(predictor.classes)):
        number = predictor.scores(rows)[:, 1] if trees.outcomes else predictor.raw_output(rows)
        low, high = trees.link(sums[:, 0] - off), trees.link(sums[:, 0] + off)
        assert ((low - 1e-15 <= number) & (number <= high + 1e-15)).all()
    return trees
