"""Rule sets made without a search, and text that could pass for markup."""

import numpy as np
import pandas as pd

from fidex_core import Condition, Explainer, Predictor, Rule

HOSTILE = (
    "<script>document.title='run'</script>",
    '"><img src=x onerror="document.title=1">',
    "'); DROP TABLE t; --",
    "=1+1",
    "a|b *c* _d_ `e` [f](g) &amp; \\",
    "{{ 7 * 7 }} </td> naïve 年齢",
)


class Cycling(Predictor):
    """Gives the reference rows its classes in turn, as a log of answers might."""

    is_live = False

    def __init__(self, classes, name="Cycling"):
        self._classes, self._name = classes, name

    @property
    def classes(self):
        return self._classes

    @property
    def name(self):
        return self._name

    def predict(self, rows):
        return [self._classes[i % len(self._classes)] for i in range(len(rows))]


class ByFirstColumn(Cycling):
    is_live = True

    def predict(self, rows):
        return [rows.cell(i, 0) for i in range(len(rows))]


class Lender(Predictor):
    """Grants a loan to those over 30 who earn more than 50."""

    classes = ("grant", "refuse")

    def predict(self, rows):
        age, income = rows.values[:, 0], rows.values[:, 1]
        return np.where((age > 30) & (income > 50), "grant", "refuse")


def loans():
    """An explainer, and three rules with supports 2, 4 and 3, of which the second is impure."""
    X = pd.DataFrame(
        {
            "age": [20, 25, 35, 40, 50, 60],
            "income": [10.5, 80.5, 20.5, 70.5, 90.5, 30.5],
            "home": ["rent", "rent", "own", "own", "rent", "own"],
        }
    )
    explainer = Explainer(Lender(), X, ["refuse", "grant", "refuse", "grant", "grant", "refuse"])
    rules = [
        Rule([Condition("age", high=30)], "refuse"),
        Rule([Condition("age", low=30)], "grant"),
        Rule(
            [Condition("income", high=50), Condition("home", categories={"own", "rent"})], "refuse"
        ),
    ]
    return explainer, explainer.score(rules)


def hostile():
    """An explainer, its rows, and rules with each hostile text as name, category and label."""
    X = pd.DataFrame({name: np.roll(HOSTILE, j) for j, name in enumerate(HOSTILE)})
    explainer = Explainer(ByFirstColumn(HOSTILE, name=HOSTILE[0]), X)
    rules = [Rule([Condition(text, categories={text})], text) for text in HOSTILE]
    return explainer, X, explainer.score(rules)


def mixed_rows(rng, count):
    """Every kind of column, each with missing values where its type allows."""
    moments = pd.Timestamp("2024-02-27") + pd.to_timedelta(rng.integers(0, 12, count) * 6, "h")
    frame = pd.DataFrame(
        {
            "real": rng.normal(size=count).round(1),
            "single": rng.normal(size=count).round(1).astype(np.float32),
            "text": rng.choice(["red", "Red", "it's", "", "07"], count),
            "grade": pd.Categorical(rng.choice([1, 2, 30], count)),
            "flag": pd.array(rng.random(count) < 0.5, dtype="boolean"),
            "moment": moments,
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.15)
    return frame.assign(whole=rng.integers(-5, 5, count))


def random_rules(rng, explainer, count, most_conditions=3):
    """Scored rules whose bounds lie exactly on values of the rows, or one float beside them."""
    rows, classes = explainer.reference.rows, explainer.reference.classes

    def condition(j):
        feature, missing = rows.schema.features[j], bool(rng.random() < 0.3)
        if feature.kind == "category":
            chosen = [value for value in feature.categories if rng.random() < 0.5]
            negated = bool(rng.random() < 0.4)
            return Condition(feature.name, categories=chosen, negated=negated, missing=missing)
        pair = np.sort(rng.choice(rows.distinct(j), 2, replace=False))
        low, high = np.nextafter(pair, pair + rng.integers(-1, 2, 2))
        low, high = (
            (-np.inf if rng.random() < 0.4 else low),
            (np.inf if rng.random() < 0.4 else high),
        )
        return Condition(feature.name, low, high, missing=missing)

    def rule():
        size = rng.integers(max(1, most_conditions - 2), most_conditions + 1)
        features = rng.choice(len(rows.schema), size, replace=False)
        return Rule(map(condition, features), classes[rng.integers(len(classes))])

    return explainer.score([rule() for _ in range(count)])
