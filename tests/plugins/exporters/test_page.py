"""The page, opened from a file in headless Chromium."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from fidex_core import Condition, Explainer, OptionError, Rule, RuleSet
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
    return [int(text) for text in page.locator("tbody th").all_inner_texts()]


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
    assert page.locator(".caution").count() == 0
    assert page.locator("#classes li").last.inner_text().split() == ["refuse", "2", "rows", "50.0%"]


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
    page.fill("#search", "AGE  > 3")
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
    assert sort(page, "Class") == [2, 1, 3]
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
    page = show(rules, width=360, report=explainer.evaluate(rules, X[:4]))
    assert page.title() == f"6 rules for {HOSTILE[0]}"
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.locator("tbody .class").all_inner_texts() == list(HOSTILE)
    assert page.locator("tbody b").all_inner_texts() == list(HOSTILE)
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
    basis = loans()[1].basis
    many = [Rule([Condition("age", high=i)], "grant", support=i, basis=basis) for i in range(5000)]
    page = show(RuleSet(many, basis, "refuse"))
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
    read = """(canvases) => canvases.map((canvas) => {
        const { width, height } = canvas;
        const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
        return [[1, 6], [0, 0], [5, 0]].map((pixel) => {
            const [y, x] = pixel.map((place) => (place + 0.5) * width / 8);
            return [0, 1, 2].map((channel) => data[4 * (y * width + x) + channel]);
        });
    })"""
    orange, blue, white, black = [230, 97, 1], [31, 120, 209], [255] * 3, [0] * 3
    drawn = show(rules, images=images).eval_on_selector_all("tbody canvas", read)
    assert drawn == [[orange, white, black], [blue, black, white]]


def test_a_report_or_images_that_do_not_belong_are_refused():
    explainer, rules = loans()
    with pytest.raises(OptionError, match="other rules"):
        rules[:2].to_html(report=explainer.evaluate(rules))
    with pytest.raises(OptionError, match="not a Report"):
        rules.to_html(report=0.9)
    with pytest.raises(OptionError, match="not images"):
        rules.to_html(images=np.zeros((1, 2, 2)))
