"""Answers in the forms that libraries give them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from lightgbm import DaskLGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier
from xgboost.dask import DaskXGBClassifier

from fidex_core import Explainer, ModelError
from fidex_plugins.questions import Output, Threshold
from tests.plugins.networks.graphs import labels_of

X = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (150, 2)), columns=["a", "b"])
Y = np.where(X.a > 6, "yes", "no")
LINEAR = LogisticRegression().fit(X, Y)
TEXTS = ["a dull film", "a fine film", "dull cast", "so fine"] * 3


def yes_first(rows):
    return pd.DataFrame(LINEAR.predict_proba(rows)[:, ::-1], columns=["yes", "no"])


@pytest.mark.parametrize("options", [{}, {"classes": ["no", "yes"]}])
def test_a_frame_names_its_classes(options):
    explainer = Explainer(yes_first, X, adapter_options=options)
    assert (labels_of(explainer) == LINEAR.predict(X)).all()


@pytest.mark.parametrize(
    ("method", "serves"),
    [(yes_first, True), (LINEAR.predict_proba, True), (lambda r: yes_first(r).to_numpy(), False)],
)
def test_a_predictor_with_no_classes(method, serves):
    class Served:
        predict_proba = staticmethod(method)

        def predict(self, rows):
            return pd.Series(LINEAR.predict(rows))

    assert (labels_of(Explainer(Served(), X)) == LINEAR.predict(X)).all()
    if serves:
        explainer = Explainer(Threshold(Served(), 0.1), X)
        second = explainer.reference.classes[1]
        assert ((labels_of(explainer) == second) == (yes_first(X)[second] >= 0.1)).all()
    else:
        with pytest.raises(ModelError, match="has none"):
            Explainer(Threshold(Served(), 0.1), X)


def test_probabilities_give_a_regressor_no_classes():
    class Served:
        predict_proba = staticmethod(yes_first)

        def predict(self, rows):
            return rows.a.round()

    explainer = Explainer(Served(), X, adapter_options={"task": "regression"})
    assert not explainer.reference.classes
    assert (explainer.reference.scores[:, 0] == X.a.round()).all()


def ranked(texts):
    orders = (("bad", "good") if "dull" in text else ("good", "bad") for text in texts)
    return [[{"label": a, "score": 0.75}, {"label": b, "score": 0.25}] for a, b in orders]


@pytest.mark.parametrize("kept", [0, slice(1), slice(2)])
def test_records_of_label_and_score(kept):
    explainer = Explainer(lambda texts: [row[kept] for row in ranked(texts)], TEXTS)
    assert labels_of(explainer).tolist() == ["bad", "good"] * 6
    assert explainer.reference.scores.tolist() == [[0.75, 0.25], [0.25, 0.75]] * 6


def test_a_text_classifier_of_transformers(tmp_path):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(TEXTS).split()))]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    tokenizer = transformers.BertTokenizer.from_pretrained(tmp_path, model_max_length=8)
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "max_position_embeddings": 8}
    config = transformers.BertConfig(
        vocab_size=len(words), id2label={0: "pos", 1: "neg"}, initializer_range=1.0, **sizes
    )
    transformers.set_seed(0)
    model = transformers.BertForSequenceClassification(config).eval()
    classifier = transformers.pipeline("text-classification", model, tokenizer=tokenizer)
    texts = [*TEXTS, "so dull " * 9]
    explainer, said = Explainer(classifier, texts), classifier(texts, truncation=True)
    assert list(explainer.reference.classes) == ["pos", "neg"]
    assert labels_of(explainer).tolist() == [each["label"] for each in said]
    assert explainer.reference.scores.max(axis=1) == pytest.approx([e["score"] for e in said])


def test_one_label_of_records():
    assert labels_of(Explainer(Output(ranked, "bad"), TEXTS)).tolist() == [1, 0] * 6


@pytest.mark.parametrize("base", [DecisionTreeClassifier, XGBClassifier, LogisticRegression])
def test_a_subclass_that_encodes_its_input(base):
    class Encoding(base):
        def fit(self, rows, y):
            return super().fit(pd.get_dummies(rows), y)

        def predict(self, rows):
            return super().predict(pd.get_dummies(rows))

        def predict_proba(self, rows):
            return np.eye(2)[self.predict(rows)]

    rows = X.assign(kind=pd.Categorical(Y))
    explainer = Explainer(Encoding().fit(rows, (Y == "yes") * 1), rows)
    assert (labels_of(explainer) == (Y == "yes")).all()
    assert not explainer.reference.hyperplanes().own


@pytest.mark.filterwarnings("ignore")
def test_models_that_dask_trained_need_no_cluster():
    local = {"processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    frame = dd.from_pandas(X.assign(y=(Y == "yes") * 1), npartitions=1)
    with Client(n_workers=1, threads_per_worker=1, **local):
        models = DaskXGBClassifier(n_estimators=2), DaskLGBMClassifier(n_estimators=2, verbose=-1)
        said = [m.fit(frame[["a", "b"]], frame.y).predict(frame[["a", "b"]]) for m in models]
        said = [each.compute() for each in said]
    for model, expected in zip(models, said, strict=True):
        explainer = Explainer(model, X)
        assert (labels_of(explainer) == expected).all()
        assert explainer.reference.hyperplanes().own
