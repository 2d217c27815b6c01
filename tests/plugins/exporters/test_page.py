"""The page, opened from a file in headless Chromium."""

import io
import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from fidex_core import Condition, Explainer, OptionError, Rule, RuleSet
from fidex_plugins.questions import Bands
from tests.plugins.exporters.made import HOSTILE, Cycling, hostile, loans


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def show(tab, tmp_path):
    """Opens the page of some rules. It may raise no error, and ask for nothing but itself."""
    path = tmp_path / "rules.html"
    seen = []
    listeners = {
        "pageerror": lambda error: seen.append(error),
        "console": lambda message: seen.append(message.text),
        "request": lambda request: seen.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_page(rules, width=1200, **options):
        rules.to_html(path, **options)
        tab.set_viewport_size({"width": width, "height": 700})
        tab.goto(path.as_uri())
        return tab

    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert set(seen) == {path.as_uri()}


def numbers(page):
    return [int(text) for text in page.locator("#rules tbody th").all_inner_texts()]


def sort(page, title):
    page.locator("thead button", has_text=title).press("Enter")
    return numbers(page)


def test_it_leads_with_held_out_fidelity(show):
    explainer, rules = loans()
    rules = replace(rules, vote="first")
    rows = pd.DataFrame({"age": [22, 45, 45, 33], "income": [90, 90, 10, 60], "home": "own"})
    page = show(rules, report=explainer.evaluate(rules, rows))
    title = "3 rules give the model's answer on 75.0% of 4 held-out rows"
    assert page.locator("h1").inner_text() == title
    assert "19.4% to 99.4%. Always" in page.locator("header").inner_text()
    assert "grant 2 rows\nprecision 66.7% recall 100%" in page.inner_text("#classes")
    assert page.locator(".caution").count() == 0
    assert "refuse 2 rows\nprecision 100% recall 50.0%" in page.inner_text("#classes")


def test_it_says_when_it_has_only_reference_rows(show):
    explainer, rules = loans()
    for report in (None, explainer.evaluate(rules)):
        page = show(replace(rules, notes=["Mind the gap."]), report=report)
        assert "Reference rows only" in page.locator(".caution").inner_text()
        assert "Mind the gap." in page.locator("header").inner_text()


def test_search_and_filters_combine(show):
    page = show(loans()[1])
    page.select_option("#class", label="refuse (2)")
    assert numbers(page) == [1, 3]
    page.select_option("#feature", label="age (2)")
    assert numbers(page) == [1]
    page.select_option("#class", "")
    assert numbers(page) == [1, 2]
    page.fill("#search", "AGE  > 30")
    assert (numbers(page), page.inner_text("#count")) == ([2], "1 of 3")
    page.fill("#search", "rent and income")
    assert numbers(page) == []
    assert page.is_visible("#nothing")
    page.select_option("#feature", "")
    assert numbers(page) == [3]


def test_sorting_is_by_value_and_puts_unknown_figures_last(show):
    rules = loans()[1]
    changed = [replace(rules[0], support=10, fidelity=None), *rules[1:]]
    page = show(replace(rules, rules=changed))
    assert sort(page, "Support") == [1, 2, 3]
    assert sort(page, "Support") == [3, 2, 1]
    assert page.locator("[aria-sort=ascending]").text_content() == "Support"
    assert sort(page, "Fidelity") == [3, 2, 1]
    assert sort(page, "Fidelity") == [2, 3, 1]
    assert sort(page, "Answer") == [2, 1, 3]
    page.select_option("#class", label="refuse (2)")
    assert sort(page, "Conditions") == [1, 3]


def test_the_keyboard_reaches_everything(show):
    page = show(loans()[1])
    for key in ["/", *"age", "Enter", "Tab", "ArrowDown"]:
        page.keyboard.press(key)
    assert numbers(page) == [2]
    page = show(loans()[1])
    button = page.locator("#features button", has_text="income")
    button.press("Space")
    assert (numbers(page), button.get_attribute("aria-pressed")) == ([3], "true")
    button.press("Space")
    assert numbers(page) == [1, 2, 3]


def test_hostile_text_stays_text_and_fits_a_phone(show):
    explainer, X, rules = hostile()
    marked = [replace(rule, status=rule.label, missed=[rule.label]) for rule in rules]
    rules = replace(rules, rules=marked, notes=HOSTILE, settings={t: t * 9 for t in HOSTILE})
    audit = explainer.audit(rules, groups=HOSTILE[1])
    page = show(rules, width=360, report=explainer.evaluate(rules, X[:4]), audit=audit)
    assert page.title() == f"6 rules for {HOSTILE[0]}"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.locator("tbody .class").all_inner_texts() == list(HOSTILE)
    assert page.locator("#rules tbody b").all_inner_texts() == list(HOSTILE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.fill("#search", HOSTILE[4])
    assert numbers(page) == [5]


def test_dark_mode_turns_the_colours_round(show):
    page = show(loans()[1])
    read = (
        "[getComputedStyle(document.body).color, getComputedStyle(document.body).backgroundColor]"
    )
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        ink, paper = (int(colour[4:].split(",")[0]) for colour in page.evaluate(read))
        assert (ink - paper if scheme == "dark" else paper - ink) > 150


def test_5000_rules_are_laid_out_100_at_a_time_but_all_searched(show):
    page = show(many_rules(5000))
    assert numbers(page) == list(range(1, 101))
    page.press("#more", "Enter")
    assert len(numbers(page)) == 200
    assert page.locator(":focus th").inner_text() == "101"
    assert sort(page, "Support")[:2] == [5000, 4999]
    page.fill("#search", "<= 2500")
    assert numbers(page) == [2501]
    assert page.is_hidden("#more")


def test_no_rules(show):
    page = show(loans()[1][:0])
    assert (page.inner_text("#count"), page.inner_text("#default")) == ("0 of 0", "refuse")


@pytest.mark.parametrize("layout", ["grey", "channels first", "channels last"])
def test_each_rule_is_drawn_on_the_images_that_it_covers(show, layout):
    images = np.zeros((2, 6, 8), dtype=np.uint8)
    images[0, :3], images[1, 3:] = 200, 200
    if layout != "grey":
        images = np.stack([images] * 3, axis=1 if layout == "channels first" else 3)
    name = "pixel[1, 6]" if layout == "grey" else "pixel[1, 6, 2]"
    rules = Explainer(Cycling([0, 1]), images).score(
        [Rule([Condition(name, low=9)], 0), Rule([Condition(name, high=9)], 1)]
    )
    drawn = []
    for picture in show(rules, images=images).query_selector_all("tbody svg"):
        shot = Image.open(io.BytesIO(picture.screenshot())).convert("RGB")
        places = ((x + 0.5, y + 0.5) for y, x in [(1, 6), (0, 0), (5, 0)])
        drawn.append([[*shot.getpixel(tuple(p * shot.width / 8 for p in at))] for at in places])
    orange, blue, white, black = [230, 97, 1], [31, 120, 209], [200] * 3, [0] * 3
    assert drawn == [[orange, white, black], [blue, black, white]]


def test_a_report_or_images_that_do_not_belong_are_refused():
    explainer, rules = loans()
    with pytest.raises(OptionError, match="other rules"):
        rules[:2].to_html(report=explainer.evaluate(rules))
    with pytest.raises(OptionError, match="audit is of other rules"):
        rules[:2].to_html(audit=explainer.audit(rules))
    with pytest.raises(OptionError, match="not a Report"):
        rules.to_html(report=0.9)
    with pytest.raises(OptionError, match="not images"):
        rules.to_html(images=np.zeros((1, 2, 2)))


def many_rules(count):
    basis = loans()[1].basis
    many = [Rule([Condition("age", high=i)], "grant", support=i, basis=basis) for i in range(count)]
    return RuleSet(many, basis, "refuse")


def test_print_has_every_rule_and_the_titles_on_each_sheet(show, tmp_path):
    page = show(many_rules(150))
    page.pdf(path=tmp_path / "rules.pdf")
    if shutil.which("pdftotext") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdftotext is not on PATH")
    command = ["pdftotext", "-layout", tmp_path / "rules.pdf", "-"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    sheets = [sheet for sheet in text.split("\f") if "age <=" in sheet]
    assert len(sheets) > 1
    assert all("Conditions" in sheet and "Support" in sheet for sheet in sheets)
    assert (text.count("age <="), text.count("If no rule fires")) == (150, 1)
    assert len(numbers(page)) == 100


def test_a_search_finds_whole_words_numbers_and_the_ends_of_ranges(show):
    X = pd.DataFrame({"age": [20, 43, 44, 60, 430, 431], "sex": ["Male", "Female"] * 3})
    rules = [
        Rule([Condition("sex", categories=["Female"]), Condition("age", low=430)], 0),
        Rule([Condition("sex", categories=["Male"]), Condition("age", low=43)], 0),
        Rule([Condition("age", 43, 60)], 0),
        Rule([Condition("age", high=43)], 0),
    ]
    page = show(Explainer(Cycling([0, 1]), X).score(rules))
    for query, expected in {
        "Male": [2],
        "fem": [1],
        "43": [2, 3, 4],
        "age > 43": [2, 3],
        "age>43": [2, 3],
        "age <= 60": [3],
        "age >": [1, 2, 3],
        "3": [3],
        "#4": [4],
        "rule 1": [1],
    }.items():
        page.fill("#search", query)
        assert numbers(page) == expected, query


def test_sorting_returns_to_the_top_and_a_reload_keeps_the_filters(show):
    page = show(many_rules(100))
    page.locator("#otherwise").scroll_into_view_if_needed()
    page.locator("thead button", has_text="Support").dispatch_event("click")
    assert 0 <= page.locator("#rules tbody tr").first.bounding_box()["y"] < 200
    page.fill("#search", "<= 7")
    page.select_option("#class", label="grant (100)")
    page.reload()
    assert (numbers(page), page.input_value("#class")) == ([8], "0")


def test_a_summary_shows_its_question_and_each_rule_on_all_that_it_covers(show):
    X = pd.DataFrame({"age": range(20, 60), "income": [1, 2] * 20})
    explainer = Explainer(Bands(lambda rows: rows.age * 1.5, [60]), X)
    low, high = explainer.predictor.classes
    written = [Rule([Condition("age", high=29)], low), Rule([Condition("age", high=44)], low)]
    rules = explainer.score(replace(explainer.score(written), vote="first", default=high))
    X_test = pd.DataFrame({"age": [25] * 3 + [42] * 9 + [50] * 2, "income": 1})
    audit = explainer.audit(rules, X_test)
    page = show(rules, report=explainer.evaluate(rules, X_test), audit=audit)
    assert "bands of the prediction" in page.inner_text("header .model")
    rows = page.locator("#rules :is(tbody, tfoot) tr").all()
    cells = [[" ".join(t.split()) for t in r.locator(".number").all_inner_texts()] for r in rows]
    assert cells == [
        ["10", "100%", "10", "3", "100% 29.2% to 100%"],
        ["25", "84.0%", "15", "12", "25.0% 5.5% to 57.2% in doubt"],
        ["15", "100%", "15", "2", "100% 15.8% to 100%"],
    ]
    assert "prediction 36.8 ± 4.3" in rows[0].inner_text()
    assert page.locator("#audit tbody th").all_inner_texts() == ["age"]
    assert page.locator("#default").bounding_box()["y"] < rows[0].bounding_box()["y"]


@pytest.mark.parametrize("vote", ["first", "support"])
def test_a_typed_case_gets_the_answer_of_predict(show, vote):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": rng.choice([0.1, 0.3, 2.5, 7, np.nan], 40),
            "job": rng.choice(["a", "b", "c", None], 40),
            "day": pd.Timestamp("2024-03-30") + pd.to_timedelta(rng.integers(72, size=40), "h"),
        }
    )
    noon = pd.Timestamp("2024-03-31 12:00").value / 1000
    written = [
        Rule([Condition("size", 0.1, 2.5), Condition("job", categories=["a", "c"])], "x"),
        Rule([Condition("job", categories=["a"], negated=True), Condition("day", high=noon)], "y"),
        Rule([Condition("size", low=0.3, missing=True), Condition("day", low=noon)], "z"),
        Rule([Condition.is_missing("job"), Condition("size", high=0.3)], "y"),
    ]
    rules = replace(Explainer(Cycling("xyz"), X).score(written), vote=vote)
    cases = X[:20].assign(job=X.job[:20].replace("c", "new"))
    page, answers = show(rules), []
    for size, job, day in cases.itertuples(index=False):
        page.get_by_label("size").fill("" if np.isnan(size) else repr(size))
        job = "" if pd.isna(job) else job if job in ("a", "c") else "(another value)"
        page.locator("#case select").select_option(label=job)
        page.get_by_label("day (UTC)").fill(day.strftime("%Y-%m-%dT%H:%M"))
        marked = page.locator(".decides th").all_inner_texts()
        answers.append((page.inner_text("#answer"), int(marked[0]) - 1 if marked else -1))
    assert answers == list(zip(rules.predict(cases), rules.deciding(cases), strict=True))
    assert len({rule for _, rule in answers}) > 3
    page.get_by_label("size").fill("1,5")
    assert page.inner_text("#case .result").strip() == "size is not a number such as 1234.5."
