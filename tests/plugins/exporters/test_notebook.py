from dataclasses import replace
from html.parser import HTMLParser

from fidex_core import Condition, Explainer, Rule
from tests.plugins.exporters.made import HOSTILE, Cycling, hostile, loans

OWN_TAGS = {
    "div",
    "p",
    "span",
    "small",
    "b",
    "i",
    "br",
    "pre",
    "table",
    "thead",
    "tbody",
    "tr",
    "th",
    "td",
}


class Shown(HTMLParser):
    """The tags and the text of what a notebook is given."""

    def __init__(self, value):
        super().__init__()
        self.tags, pieces = [], []
        self.handle_data = pieces.append
        self.feed(value._repr_html_())
        self.text = " ".join("".join(pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)


def test_a_rule_shows_what_it_prints():
    for rule in [*loans()[1], *hostile()[2], Rule([], 1), Rule([Condition("", 0)], "a")]:
        assert Shown(rule).text == " ".join(str(rule).split())


def test_a_rule_set_shows_each_rule_and_the_default():
    shown = Shown(replace(loans()[1], vote="first"))
    assert shown.tags.count("tr") == 4
    assert "IF income <= 50 AND home in {own, rent} refuse" in shown.text
    assert "The first rule that fires decides. If no rule fires: refuse" in shown.text


def test_a_report_shows_the_figures_that_it_has():
    explainer, rules = loans()
    text = Shown(explainer.evaluate(replace(rules, vote="first"))).text
    assert "on 6 reference rows" in text
    assert "fidelity 66.7%" in text
    assert "stand_in_fidelity" not in text


def test_long_displays_are_abridged():
    explainer = Explainer(Cycling(range(100)), [[0.0], [1.0]])
    rules = explainer.score(Rule([], label) for label in range(100))
    assert "and 70 more" in Shown(rules).text and Shown(rules).tags.count("tr") < 45
    assert "and 80 rarer ones" in Shown(explainer.evaluate(rules)).text


def test_hostile_text_stays_text():
    explainer, _, rules = hostile()
    for shown in (Shown(rules), Shown(explainer.evaluate(rules))):
        assert set(shown.tags) <= OWN_TAGS
        assert all(text in shown.text for text in HOSTILE)
