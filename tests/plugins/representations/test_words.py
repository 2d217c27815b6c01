"""Words, against scikit-learn's own tokenisers and against functions whose logic is planted."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from fidex_core import DataError, Explainer, OptionError, RuleSet
from fidex_core.cli import main
from fidex_core.testing import RepresentationCase, parametrize_with_checks

FILLER = ["see", "you", "at", "noon", "Call", "me", "it's", "café", "İstanbul", "a", "e-mail", "42"]


def texts(count=300, seed=0):
    rng = np.random.default_rng(seed)
    extras = (
        ["FREE"] * (rng.random() < 0.4) + ["meeting"] * (rng.random() < 0.3) for _ in range(count)
    )
    return [" ".join(rng.permutation([*rng.choice(FILLER, 5), *extra])) + "!" for extra in extras]


def is_spam(batch):
    return np.array(["free" in text.lower() and "meeting" not in text for text in batch])


def pipeline(front=None):
    steps = front or TfidfVectorizer(), DecisionTreeClassifier(random_state=0)
    return make_pipeline(*steps).fit(texts(), is_spam(texts()))


def mixed(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"amount": rng.integers(0, 100, 300), "note": texts(seed=seed)})
    return frame.assign(shop=rng.choice(["north", "south"], 300))


def of_mixed():
    front = make_column_transformer(
        (CountVectorizer(), "note"), (OneHotEncoder(), ["shop"]), remainder="passthrough"
    )
    X = mixed()
    y = is_spam(X.note) & (X.amount > 30) & (X.shop == "north")
    return make_pipeline(front, DecisionTreeClassifier(random_state=0)).fit(X, y), X


@parametrize_with_checks(
    [
        RepresentationCase("words", lambda: (pipeline(), texts()), id="pipeline"),
        RepresentationCase("words", lambda: (is_spam, pd.Series(texts())), id="function"),
        RepresentationCase("words", of_mixed, id="mixed"),
    ]
)
def test_conforms(check):
    check()


@pytest.mark.parametrize(
    "front",
    [
        TfidfVectorizer(),
        CountVectorizer(lowercase=False, ngram_range=(1, 2)),
        CountVectorizer(strip_accents="unicode", stop_words=["you"]),
        CountVectorizer(strip_accents="ascii", token_pattern=r"(\w+)[ !]"),
        HashingVectorizer(token_pattern=r"[a-z-]+", n_features=64),
    ],
    ids=repr,
)
def test_words_are_the_pipelines_own(front):
    explainer = Explainer(pipeline(front), texts())
    rows, analyse = explainer.reference.rows.conform(texts(30, seed=1)), front.build_analyzer()
    used = rows.schema.representation
    for i, text in enumerate(texts(30, seed=1)):
        found = {rows.schema.names[j][10:-1] for j in np.flatnonzero(rows.values[i])}
        assert found == {word for word in analyse(text) if " " not in word}
        (spans,) = used.spans(rows.raw.take([i]), range(len(used.parts))).values()
        marked = (front.build_preprocessor()(text[start:end]) for start, end in spans)
        assert {word.removesuffix("\N{COMBINING DOT ABOVE}") for word in marked} == found


@pytest.mark.parametrize(
    "front",
    [
        None,
        "function",
        CountVectorizer(preprocessor=str.lower),
        make_union(CountVectorizer(), CountVectorizer(analyzer="char", vocabulary="!")),
    ],
)
@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_the_planted_rule_is_found_and_saved_without_the_texts(front, container, tmp_path):
    explainer = Explainer(is_spam if front == "function" else pipeline(front), container(texts()))
    rules = explainer.extract(classes=[True])
    assert [r.text for r in rules] == ['IF contains "free" AND NOT contains "meeting" THEN True']
    rules.save(tmp_path / "rules.json")
    loaded, new = RuleSet.load(tmp_path / "rules.json"), texts(seed=1)
    assert loaded[0].text == rules[0].text and (loaded.predict(new) == is_spam(new)).all()
    assert "noon" not in (tmp_path / "rules.json").read_text()


def test_local_answers_name_the_words_that_decide():
    explainer, text = Explainer(is_spam, texts()), "Totally <b>free</b>, and Free tonight"
    rule = explainer.explain(text, "robust")
    assert rule.text == 'IF contains "free" AND NOT contains "meeting" THEN True'
    assert rule.details["precision"] == 1
    assert str(rule).endswith("Totally <b>[free]</b>, and [Free] tonight")
    assert "&lt;b&gt;<mark>free</mark>&lt;/b&gt;" in rule._repr_html_()
    assert explainer.reasons([text]).condition.tolist() == ['contains "free"']
    contrast = explainer.contrast(text)
    assert len(contrast.changes) == 1 and not is_spam(contrast.row)[0]
    contrast = explainer.contrast("see you")
    assert (contrast.changes, contrast.row) == (
        {'contains "free"': (False, True)},
        ["see you FREE"],
    )
    summary = explainer.summarize(2, made_up_rows=1000)
    assert explainer.evaluate(summary, texts(seed=1)).fidelity == 1
    assert set(explainer.audit(summary).features.query("model > 0").index) == {
        '"free"',
        '"meeting"',
    }


def test_a_word_that_no_reference_text_has_can_decide():
    def is_urgent(batch):
        return is_spam(batch) | ["urgent" in text for text in batch]

    explainer = Explainer(is_urgent, texts())
    rule = explainer.explain("call me, it's urgent", "robust")
    assert explainer.check(rule, ["so urgent", "call me"]).precision == 1
    assert (rule.text, rule.support) == ('IF contains "urgent" THEN True', 0)
    assert rule.covers(["so urgent", "call me"]).tolist() == [True, False]


@pytest.mark.parametrize("word", ["अच्छी", "cafe\u0301", "جَيِّد"])
def test_a_word_keeps_its_marks(word):
    X = [f"{text} {word * (k % 3 == 0)}" for k, text in enumerate(texts())]
    rule = Explainer(lambda batch: [word in text for text in batch], X).explain(X[0], "robust")
    assert rule.text == f'IF contains "{word}" THEN True'


def test_a_rule_says_when_no_word_is_the_reason():
    X = [text + " ;" * (k % 10 == 0) for k, text in enumerate(texts())]
    explainer = Explainer(lambda batch: [";" in text for text in batch], X)
    assert "do not state" in explainer.explain("see you ;", "robust").notes[-1]


def test_text_beside_other_columns():
    model, X = of_mixed()
    explainer = Explainer(model, X)
    assert explainer.evaluate(explainer.extract(), mixed(seed=1)).fidelity > 0.97
    rule = explainer.explain(X[model.predict(X)].iloc[[0]], "robust")
    assert {"amount", "shop", 'note contains "free"'} <= {c.feature for c in rule.conditions}
    assert not rule.missed
    X.loc[::7, "note"] = None
    by_function = Explainer(lambda f: is_spam(f.note.fillna("")), X, representation="words")
    assert by_function.evaluate(by_function.summarize(2, made_up_rows=500)).fidelity == 1


def test_what_is_no_text_or_no_option_is_refused():
    X = mixed()
    for options, error, message in (
        ({"columns": ["amount"]}, DataError, "not text"),
        ({"columns": ["nothing"]}, DataError, "no feature"),
        ({"columns": {"note": {"pattern": "("}}}, OptionError, "regular expression"),
        ({"max_words": 0}, OptionError, "max_words"),
    ):
        with pytest.raises(error, match=message):
            Explainer(
                lambda f: f.amount > 5, X, representation="words", representation_options=options
            )
    with pytest.raises(DataError, match="No column holds free text"):
        Explainer(lambda f: f.amount > 5, X[["amount", "shop"]], representation="words")


def test_the_commands_take_a_file_of_texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(pipeline()))
    messages = [*texts(), "2024", "NA"]
    pd.DataFrame({"class": is_spam(messages), "message": messages}).to_csv("sms.csv", index=False)

    def run(line):
        flags = "model.pkl sms.csv --allow-pickle --target class"
        result = CliRunner().invoke(main, f"{line} {flags}".split())
        assert result.exit_code == 0, result.output
        return result.stdout

    assert 'contains "free"' in run(
        "summarize --made-up-rows 500 --test sms.csv -o r.json --html r.html"
    )
    assert re.search("fidelity +100%", run("evaluate --rules r.json"))
    assert "[FREE]" in run(f"explain --row {is_spam(messages).argmax()} --extractor robust")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_the_commands_mention_accents_that_are_separate_marks(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(pipeline()))
    pd.DataFrame({"text": texts()}).text.str.normalize(form).to_csv("texts.csv", index=False)
    result = CliRunner().invoke(main, ["rules", "model.pkl", "texts.csv", "--allow-pickle"])
    assert result.exit_code == 0 and ("separate marks" in result.output) == (form == "NFD")


@pytest.mark.parametrize(
    ("fronts", "pair"),
    [
        ([{"lowercase": False}, {"lowercase": False, "min_df": 5}], ("US", "us")),
        ([{}, {"lowercase": False}], ("US", "us")),
        ([{"analyzer": "char", "lowercase": False}], ("US", "us")),
        ([{}, {"token_pattern": r"\S+"}], ("$10", "#10")),
        ([{"token_pattern": r"#\w+"}, {}], ("#win", "win")),
        ([{"token_pattern": "[^;]+", "ngram_range": (2, 3)}], ("red wine", "red wire")),
    ],
)
def test_words_tell_apart_what_any_vectorizer_does(fronts, pair):
    X = [f"{a} ; {word} ; {b}" for a in FILLER[:3] for b in FILLER[:3] for word in pair]
    front = make_union(*(CountVectorizer(**settings) for settings in fronts))
    model = make_pipeline(front, DecisionTreeClassifier(random_state=0)).fit(X, [0, 1] * 9)
    rows = Explainer(model, X).reference.rows.values
    assert (rows[::2] != rows[1::2]).any(axis=1).all()


def planted(signs, filler, between):
    """Half of the texts hold the first of `signs`, and the others the second."""
    rng = np.random.default_rng(0)
    pieces = ([*rng.choice(filler, 3), signs[k % 2], *rng.choice(filler, 3)] for k in range(200))
    return list(map(between.join, pieces)), np.arange(200) % 2 == 0


@pytest.mark.parametrize(
    ("signs", "filler", "between", "words_too"),
    [
        (("$$", ""), FILLER, " ", False),
        (("$$", ""), FILLER, " ", True),
        (("不好", "好不"), list("这本书的故事人物结局"), "", False),
        (("GG", "TT"), ["AC", "CA", "AAC", "CCA", "ATA", "CGC"], "", False),
    ],
)
def test_a_model_of_characters_gets_marks_and_runs(signs, filler, between, words_too, tmp_path):
    X, y = planted(signs, filler, between)
    front = CountVectorizer(analyzer="char", ngram_range=(2, 2))
    front = make_union(front, CountVectorizer()) if words_too else front
    explainer = Explainer(make_pipeline(front, LogisticRegression()).fit(X, y), X)
    explainer.extract(max_rules=2).save(tmp_path / "rules.json")
    assert (RuleSet.load(tmp_path / "rules.json").predict(X) == y).all()
    assert explainer.reasons(X[:1], top=1).feature.item() == f'"{signs[0].lower()}"'


@pytest.mark.parametrize("between", [",", "; ", "|"])
def test_made_up_texts_keep_the_separator(between):
    X, _ = planted(("red", "Blue"), ["tea", "jam", "oil", "rye"], between)
    asked = set()

    def model(batch):
        asked.update(token for text in batch for token in text.split(between))
        return ["red" in text.split(between) for text in batch]

    rules = Explainer(model, X).summarize(1, made_up_rows=300)
    assert asked - {""} == {"red", "Blue", "tea", "jam", "oil", "rye"}
    assert [str(c) for c in rules[0].conditions] in (['contains "red"'], ['NOT contains "red"'])
