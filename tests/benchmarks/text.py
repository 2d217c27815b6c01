"""Rules on words for the SMS Spam Collection, and memory on wide sparse rows.

python tests/benchmarks/text.py FOLDER
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from fidex_core import Explainer


def wide_rows():
    """10,000 documents of 100 words each, drawn from 30,000 by Zipf's law."""
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(10, 30_010)
    words = rng.choice(30_000, 1_000_000, p=chances / chances.sum())
    counts = sparse.csr_matrix((np.ones(len(words)), (np.arange(len(words)) // 100, words)))
    X = TfidfTransformer().fit_transform(counts)
    y = X[:, rng.choice(1000, 20)].getnnz(axis=1) >= 2
    explainer = Explainer(LogisticRegression(C=10).fit(X, y), X)
    for name, work in {
        "explain": lambda: explainer.explain(X[0]),
        "robust": lambda: explainer.explain(X[0], "robust"),
        "reasons": lambda: explainer.reasons(X[:10]),
        "contrast": lambda: explainer.contrast(X[0]),
        "summarize": lambda: explainer.evaluate(explainer.summarize(20)),
        "extract": lambda: explainer.evaluate(explainer.extract()),
    }.items():
        start = time.perf_counter()
        work()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{X.shape} {name}: {time.perf_counter() - start:.1f} s, peak so far {peak:.2f} GB")


def messages(folder):
    table, records = pd.read_csv(min(folder.glob("text/sms_spam.csv*"))), []
    for seed in range(3):
        X, X_test, y, _ = train_test_split(
            table["text"], table["class"], random_state=seed, stratify=table["class"]
        )
        for model in (
            make_pipeline(TfidfVectorizer(), LogisticRegression()),
            make_pipeline(CountVectorizer(), MultinomialNB()),
        ):
            explainer = Explainer(model.fit(X, y), X)
            ham = np.mean(model.predict(X_test) == "ham")
            for name, rules in ("30", explainer.summarize(30)), ("all", explainer.extract()):
                report = explainer.evaluate(rules, X_test)
                figures = len(rules), report.mean_conditions, 100 * report.fidelity, 100 * ham
                records.append((report.model, name, *figures))
    columns = ["model", "search", "rules", "conditions", "fidelity", "always ham"]
    print(pd.DataFrame(records, columns=columns).groupby(columns[:2]).mean().round(1))


def local_rules(folder, count=8):
    """Beside its own test: held-out texts that a rule covers, and any with its words put in."""
    table, records = pd.read_csv(min(folder.glob("text/sms_spam.csv*"))), []
    X, X_test, y, _ = train_test_split(table["text"], table["class"], random_state=7)
    for model in (
        make_pipeline(TfidfVectorizer(), LogisticRegression()),
        make_pipeline(CountVectorizer(), MultinomialNB()),
    ):
        explainer, said = Explainer(model.fit(X, y), X), model.predict(X_test)
        explainer.explain(X.iloc[0], "fidex")
        hosts = list(map(model[0].build_analyzer(), X_test[:500]))
        for text in (text for label in model.classes_ for text in X_test[said == label][:count]):
            start, rule = time.perf_counter(), explainer.explain(text)
            seconds = time.perf_counter() - start
            words = {c.feature.split('"')[1]: c.side == "above" for c in rule.conditions}
            added = [word for word in words if words[word]]
            forced = [" ".join([w for w in host if w not in words] + added) for host in hosts]
            held = said[rule.covers(X_test) & (X_test != text)] == rule.label
            figures = (
                bool(rule.missed),
                len(words),
                rule.details["precision"],
                held.sum(),
                len(held),
            )
            anywhere = np.mean(model.predict(forced) == rule.label)
            records.append((type(model[1]).__name__, rule.label, *figures, anywhere, seconds))
    columns = ["model", "label", "missed", "words", "own test", "right", "of", "any", "seconds"]
    groups = pd.DataFrame(records, columns=columns).groupby(columns[:3])
    print(groups.mean().assign(rules=groups.size()).round(3).to_string())


if __name__ == "__main__":
    wide_rows()
    messages(Path(sys.argv[1]))
    local_rules(Path(sys.argv[1]))
