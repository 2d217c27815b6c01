"""The page, opened from a file in headless Chromium, and once in Firefox."""

import io
import json
import os
import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from fidex_core import Condition, Explainer, OptionError, Rule, RuleSet
from fidex_plugins.questions import Bands
from tests.plugins.exporters.made import HOSTILE, Cycling, hostile, loans


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {names[0]} on PATH")


@pytest.fixture(scope="module")
def tab():
    path = program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path).new_page(offline=True)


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
    for number, text in enumerate(HOSTILE, 1):
        page.fill("#search", f"{text} = {text}")
        assert numbers(page) == [number]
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


def test_many_rules_are_laid_out_100_at_a_time_but_all_searched(show):
    page = show(many_rules(1500))
    assert numbers(page) == list(range(1, 101))
    page.press("#more", "Enter")
    assert len(numbers(page)) == 200
    assert page.locator(":focus th").inner_text() == "101"
    assert sort(page, "Support")[:2] == [1500, 1499]
    page.fill("#search", "1,200 and age = 1,200")
    assert numbers(page) == [1201]
    assert page.is_hidden("#more")


def test_no_rules(show):
    page = show(loans()[1][:0])
    assert (page.inner_text("#count"), page.inner_text("#default")) == ("0 of 0", "refuse")


def test_a_page_shows_the_mean_of_many_images_and_a_real_one_only_on_request(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(60, 4, 4), dtype=np.uint8)
    images[:, 0, 0] = np.arange(60)
    images[30:] = images[-1]  # the mean of copies would be that image
    spans = [(-1, 4), (-1, 24), (29, 99)]
    written = [Rule([Condition("pixel[0, 0]", *span)], k % 2) for k, span in enumerate(spans)]
    explainer = Explainer(Cycling([0, 1]), images)
    rules = explainer.score(written)

    def shown(page):
        found = re.findall('<image href="data:image/png;base64,(.*?)"', page)
        return [np.asarray(Image.open(io.BytesIO(b64decode(text)))).tolist() for text in found]

    mean = images[:25].mean(axis=0).round().tolist()
    assert shown(rules.to_html()) == shown(rules.export("html", rows=images)) == [mean]
    assert rules.to_html().count("Too few images for a mean") == 2
    rules.save(tmp_path / "rules.json")
    loaded = RuleSet.load(tmp_path / "rules.json")
    assert loaded.to_html().count("No image is at hand") == 3
    assert shown(loaded.export("html", rows=images)) == [mean]
    alike = explainer.score(replace(rule, label=0) for rule in written).to_html()
    assert shown(alike) == [mean] * 3 and alike.count("This is of wider rules") == 2
    first, last = images[[0, -1]].tolist()
    assert shown(rules.to_html(images=images)) == [first, mean, first, last]
    ordered = explainer.score(replace(rules, vote="first"))
    assert shown(ordered.to_html()) == [images[5:25].mean(axis=0).round().tolist()]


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


def printed(page, path):
    page.pdf(path=path)
    return sheets_of(path)


def sheets_of(path):
    command = [program("pdftotext"), "-layout", path, "-"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [" ".join(sheet.split()) for sheet in text.split("\f")]


def test_print_has_every_rule_found_and_names_the_search_on_each_sheet(show, tmp_path):
    page = show(many_rules(150))
    page.fill("#search", "age < 120")
    sheets = [sheet for sheet in printed(page, tmp_path / "rules.pdf") if "age <=" in sheet]
    assert len(sheets) > 1
    for words in "Conditions", "Support", "Only 120 of 150 rules are shown: search “age < 120”":
        assert all(words in sheet for sheet in sheets)
    text = " ".join(sheets)
    assert (text.count("age <="), text.count("No rule of the whole set")) == (120, 1)
    assert len(numbers(page)) == 100


@pytest.fixture(scope="module")
def staff():
    """Rules with words that lie within one another, and what was measured of them."""
    rng = np.random.default_rng(0)
    jobs = ["Other", "Other-service", "Sales", "Arts, crafts", "Food and drink"]
    X = pd.DataFrame({"age": np.arange(400) % 80, "job": rng.choice(jobs, 400)})
    X = X.assign(sex=rng.choice(["Male", "Female"], 400), net_gain=np.arange(400) * 25)
    explainer = Explainer(lambda r: np.where((r.age > 43) | (r.net_gain > 9900), ">5K", "<=5K"), X)
    female, male = (Condition("sex", categories=[sex]) for sex in ("Female", "Male"))
    rules = [
        Rule([female, Condition("age", low=70), Condition("job", categories=jobs[1:3])], ">5K"),
        Rule([male, Condition("age", low=43), Condition("job", categories=jobs[::3])], ">5K"),
        Rule(
            [Condition("age", 30, 60), Condition("job", categories=jobs[2::2], negated=True)],
            "<=5K",
        ),
        Rule([Condition("age", high=43, missing=True)], "<=5K"),
    ]
    rules, X_test = replace(explainer.score(rules), vote="first"), X.query("43 < age < 70")
    rules = explainer.score(rules)
    audit = explainer.audit(rules, X, np.where(X.age > 40, ">5K", "<=5K"), groups="sex")
    return rules, {"report": explainer.evaluate(rules, X_test), "audit": audit}


def test_a_search_finds_conditions_and_marks_them(show, staff):
    page = show(staff[0], **staff[1])
    for query, expected in {
        "Male": [2],
        "fem": [1],
        "sex = Male": [2],
        "sex != Male": [1],
        "Other": [2],
        "oth": [1, 2],
        "job in {Sales}": [1],
        "job not in {Sales}": [2, 3],
        'job in {Sales, "Arts, crafts"}': [1, 2],
        "job != Food and drink": [1, 2, 3],
        "43": [2, 4],
        "age > 40": [1, 2],
        "age>43": [1, 2],
        "age >= 44": [1],
        "sex in {Male}": [2],
        "age <= 60": [3, 4],
        "20 < age < 61": [3],
        "age = 43": [3, 4],
        "age >": [1, 2, 3],
        "age is missing": [4],
        "IF sex in {Male} AND age > 43 THEN >5K": [2],
        "<=5K": [3, 4],
        "3": [3],
        "then <=5K": [3, 4],
        "age > 40 then 43": [],
        "#4": [4],
        "untested": [1, 4],
    }.items():
        page.fill("#search", query)
        assert numbers(page) == expected, query
    for example in page.locator("#hint code").all_inner_texts():
        page.fill("#search", example)
        assert numbers(page) or example in ("=", "and"), example
    page.fill("#search", "sales and age > 40")
    assert ["".join(page.locator("mark").all_inner_texts())] == ["age > 70Sales"]
    page.get_by_role("link", name="1 rule").click()
    assert (numbers(page), page.locator("mark").count()) == ([3], 0)
    assert "Only if none of rules 1 to 2 fires" in page.inner_text("#rules tbody")
    sort(page, "Covers")
    assert "verdict “in doubt”" in page.inner_text("#active")
    assert "Sorted by covers. The rules still apply in the order" in page.inner_text("#active")


def test_a_search_knows_where_no_number_lies_between_two_bounds(show):
    X = pd.DataFrame({"age": [17, 40, 41, 90], "size": [0.5, 40, 41, 90]})
    tests = [Condition(name, **{side: 40.0}) for name in X for side in ("low", "high")]
    page = show(Explainer(Cycling([0, 1]), X).reference.ruleset(Rule([c], 0) for c in tests))
    for query, expected in {"age >= 41": [1], "age >= 42": [], "size >= 41": []}.items():
        page.fill("#search", query)
        assert numbers(page) == expected, query


def test_a_search_finds_a_word_and_no_longer_one(show):
    explainer = Explainer(Cycling([0, 1]), ["000 and", "00000 free", "free and 000 00000"] * 3)
    has = {word: Condition(f'contains "{word}"', low=0.5) for word in ("000", "00000", "and")}
    lacks = Condition('contains "and"', high=0.5)
    written = [[has["000"], lacks], [has["00000"], has["and"]], [has["00000"]]]
    page = show(explainer.score(Rule(conditions, 0) for conditions in written))
    for query, expected in {
        'contains "000"': [1],
        "000": [1],
        'contains "00"': [],
        '"and"': [1, 2],
        'contains "and" and "00000"': [2],
        'not contains "and"': [1],
    }.items():
        page.fill("#search", query)
        assert numbers(page) == expected, query


def test_groups_are_said_at_the_top_and_printed_unfolded(show, staff, tmp_path):
    page, audit = show(staff[0], **staff[1]), staff[1]["audit"]
    assert audit.gaps[0] in page.inner_text("header")
    assert page.locator("#audit tr", has_text="net_gain").inner_text().endswith("not at all")
    text = " ".join(printed(page, tmp_path / "rules.pdf"))
    for line in audit.rates.itertuples():
        assert f"{line.Index} {line.rows} {line.rate:.1%} {line.ratio:.2f}" in text
        assert f"{line.low:.1%} to {line.high:.1%}" in text
    assert page.locator("#groups details[open]").count() == 1


# What runs out of the window or of its cell, and any heading or rule that is squeezed.
MISFITS = """() => [...document.querySelectorAll("html, th, td, .card, .if p")].filter((e) =>
    e.checkVisibility() && (e.scrollWidth > e.clientWidth + 1
    || (e.matches("tbody th") && e.clientWidth < 50 && e.textContent.length > 4)
    || (e.matches("tbody .if p") && e.clientWidth < Math.min(innerWidth - 100, 290)))
    ).map((e) => e.textContent.slice(0, 40))"""


def test_it_fits_every_width(show, staff):
    page = show(staff[0], **staff[1])
    for width in range(320, 1281, 64):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(MISFITS) == [], width


def test_a_case_names_its_gaps_links_to_its_rule_and_leaves_the_focus_in_view(show, staff):
    page = show(staff[0], 320, **staff[1])
    page.set_viewport_size({"width": 320, "height": 300})
    page.fill("#search", "Male")
    page.get_by_role("link", name="Try a case").click()
    page.locator("#case input").fill("1,043")
    assert page.inner_text("#empty") == "Empty, so taken as missing: job, sex."
    page.locator("#case input").fill("20")
    page.locator("#case select").last.focus()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Shift+Tab")
    answer = page.locator(".result").bounding_box()
    assert answer["y"] + answer["height"] <= page.locator("#case :focus").bounding_box()["y"] < 300
    page.get_by_role("link", name="rule 4").click()
    assert page.inner_text(".decides:focus th") == "4"


@pytest.fixture
def firefox(tmp_path):
    """Sends it a command of WebDriver BiDi. Playwright drives only a Firefox of its own."""
    # Or else it would call its makers' services as it starts.
    settings = 'user_pref("network.dns.disabled", true); user_pref("network.proxy.type", 0);'
    (tmp_path / "user.js").write_text(settings)
    flags = ["--headless", "--offline", "--profile", tmp_path, "--remote-debugging-port=0"]
    command = [program("firefox-esr", "firefox"), *flags]

    def send(method, **params):
        socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        return json.loads(socket.recv(timeout=120))["result"]

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "ws://" in line)
            with connect(f"{address}/session", proxy=None, open_timeout=120) as socket:
                send("session.new", capabilities={})
                yield send
        finally:
            process.terminate()


def test_firefox_searches_answers_fits_and_prints(firefox, staff, tmp_path):
    staff[0].to_html(tmp_path / "rules.html", **staff[1])
    tab = {"context": firefox("browsingContext.getTree")["contexts"][0]["context"]}
    firefox(
        "browsingContext.navigate", url=(tmp_path / "rules.html").as_uri(), wait="complete", **tab
    )

    def run(script):
        found = firefox("script.evaluate", expression=script, target=tab, awaitPromise=False)
        return found["result"].get("value")

    for field, text in {"#search": "age > 40 and sex = Male", "#case input": "20"}.items():
        run(f"document.querySelector('{field}').focus()")
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        firefox(
            "input.performActions", actions=[{"type": "key", "id": "k", "actions": keys}], **tab
        )
    assert run("document.querySelector('#rules tbody').innerText").startswith("2")
    assert run("byId('count').innerText") == "1 of 4"
    assert run("byId('because').innerText").startswith("Decided by rule 4")
    for width in 320, 768, 1280:
        firefox("browsingContext.setViewport", viewport={"width": width, "height": 700}, **tab)
        assert run(f"({MISFITS})()") == [], width
    (tmp_path / "rules.pdf").write_bytes(b64decode(firefox("browsingContext.print", **tab)["data"]))
    text = " ".join(sheets_of(tmp_path / "rules.pdf"))
    assert "Only 1 of 4 rules are shown: search “age > 40 and sex = Male”" in text
    assert text.count("Female") == 3  # in the sentence at the top, and in both tables of groups


def test_sorting_returns_to_the_top_and_a_reload_keeps_the_filters(show):
    page = show(many_rules(100))
    page.locator("#otherwise").scroll_into_view_if_needed()
    page.locator("thead button", has_text="Support").dispatch_event("click")
    assert 0 <= page.locator("#rules tbody tr").first.bounding_box()["y"] < 200
    page.fill("#search", "#8")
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
        ["10", "100%", "10", "3", "100% 29.2% to 100% inconclusive"],
        ["25", "84.0%", "15", "12", "25.0% 5.5% to 57.2% in doubt"],
        ["15", "100%", "", "2", "100% 15.8% to 100% inconclusive"],
    ]
    assert "prediction 36.8 ± 4.3" in rows[0].inner_text()
    assert page.locator("#audit tbody th").all_inner_texts() == ["age"]
    assert page.locator("#default").bounding_box()["y"] < rows[0].bounding_box()["y"]


ENTER_A_CASE = """(texts) => {
    document.querySelectorAll("#case [data-kind]").forEach((field, k) => (field.value = texts[k]));
    byId("case").dispatchEvent(new Event("input"));
    return [byId("answer").innerText, document.querySelector(".decides th")?.innerText];
}"""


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
        job = "" if pd.isna(job) else {"a": "0", "c": "1"}.get(job, "-1")
        texts = ["" if np.isnan(size) else repr(size), job, day.strftime("%Y-%m-%dT%H:%M")]
        answer, marked = page.evaluate(ENTER_A_CASE, texts)
        answers.append((answer, int(marked or 0) - 1))
    assert answers == list(zip(rules.predict(cases), rules.deciding(cases), strict=True))
    assert len({rule for _, rule in answers}) > 3
    assert page.locator("#case option").all_inner_texts() == ["", "a", "c", "(another value)"]
    page.get_by_label("size").fill("1,5")
    assert page.inner_text("#case .result").strip() == "size is not a number such as 1234.5."
