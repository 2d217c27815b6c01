import csv
import io
from dataclasses import replace

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from fidex_core import Condition, Explainer, FidexError, Rule
from tests.plugins.exporters.made import HOSTILE, Cycling, hostile, loans


def rules_labelled(labels):
    explainer = Explainer(Cycling(labels), pd.DataFrame({"=x": range(len(labels))}))
    return explainer.score(Rule([Condition("=x", -1, 9)], label) for label in labels)


def rendered_texts(markdown):
    """Each paragraph and cell as a reader sees it. None may hold any markup."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    pieces = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in pieces for child in children} == {"text"}
    return ["".join(child.content for child in children) for children in pieces]


def test_the_frame_has_one_row_a_rule():
    rules = loans()[1]
    frame = rules.to_frame()
    assert frame["rule"].tolist() == [rule.text for rule in rules]
    assert frame["label"].tolist() == ["refuse", "grant", "refuse"]
    assert frame["n_conditions"].tolist() == [1, 1, 2]
    assert frame["support"].tolist() == [2, 4, 3]
    assert frame["fidelity"].tolist() == [1, 0.5, 1]
    assert frame["confidence"].isna().all()
    assert list(rules[:0].to_frame()) == list(frame)


def test_the_frame_takes_rules_that_were_never_scored():
    rules = loans()[1]
    frame = replace(rules, rules=[rules[0], Rule([], "grant", missed=["a", "b"])]).to_frame()
    assert frame["support"].tolist() == [2, pd.NA]
    assert frame["missed"].tolist() == ["", "a; b"]


def test_csv_reads_back_as_the_frame(tmp_path):
    rules = hostile()[2]
    text = rules.to_csv(tmp_path / "rules.csv")
    assert (tmp_path / "rules.csv").read_text(encoding="utf-8") == text
    columns = ["rule", "n_conditions", "support", "fidelity"]
    assert pd.read_csv(tmp_path / "rules.csv")[columns].equals(rules.to_frame()[columns])


def test_no_text_in_the_csv_starts_a_formula():
    rules = rules_labelled(["=A1", "+1", "-1+2", "@SUM(1)", "  =A1", "\t=A1", "\r=A1", 'a",=A1'])
    rules = replace(rules, rules=[replace(r, status="=B1", missed=["-B1"]) for r in rules])
    rows = list(csv.DictReader(io.StringIO(rules.to_csv())))
    assert [row["label"] for row in rows] == [
        *("'=A1", "'+1", "'-1+2", "'@SUM(1)", "'  =A1"),
        *("\\t=A1", "\\r=A1", 'a",=A1'),
    ]
    assert not any(cell.strip().startswith(tuple("=+-@")) for row in rows for cell in row.values())


def test_negative_labels_stay_numbers_in_the_csv():
    assert pd.read_csv(io.StringIO(rules_labelled([-1, 1]).to_csv()))["label"].tolist() == [-1, 1]


def test_markdown_is_readable_as_it_is(tmp_path):
    loans()[1][:2].to_markdown(tmp_path / "rules.md")
    assert (tmp_path / "rules.md").read_text().splitlines() == [
        "2 rules for Lender, scored on 6 reference rows",
        "",
        "| # | If | Then | Support | Fidelity | Accuracy |",
        "| ---: | --- | --- | ---: | ---: | ---: |",
        "| 1 | age <= 30 | refuse | 2 | 100% | 50.0% |",
        "| 2 | age > 30 | grant | 4 | 50.0% | 50.0% |",
        "",
        "If no rule fires: refuse",
    ]


def test_markup_stays_text_in_markdown():
    labels = [*HOSTILE, "__a__ b_c", "~~a~~", "![a](b)", "<=a@b.c>", "<!-- a -->", "a\\|b"]
    rules = rules_labelled([*labels, "two\nlines"])
    marked = [replace(rule, status=rule.label) for rule in rules]
    texts = rendered_texts(replace(rules, rules=marked, notes=labels).to_markdown())
    for label in labels:
        assert texts.count(label) == 2
        assert f"Note: {label}" in texts
    assert "two\\nlines" in texts


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(FidexError, match=r"Cannot write .*absent"):
        loans()[1].to_csv(tmp_path / "absent" / "rules.csv")
