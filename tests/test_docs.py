"""The Python in the manual runs, and its links lead somewhere."""

import re
import textwrap
from urllib.parse import unquote, urlsplit

import pytest

from tests.user_code import FENCED, ROOT, run_script

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
NOT_RUN = "<!-- not run -->"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def python_of(page):
    """The blocks that should run, each on the lines that it has in the page."""
    text, program = page.read_text(encoding="utf-8"), ""
    for block in FENCED.finditer(text):
        before = text[: block.start()]
        if block["language"] == "python" and not before.rstrip().endswith(NOT_RUN):
            program += "\n" * (before.count("\n") + 1 - program.count("\n"))
            program += textwrap.dedent(block["code"])
    return program


def prose_of(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    target = page.parent / unquote(link.path) if link.path else page
    if not target.exists() or not target.resolve().is_relative_to(ROOT):
        return False
    return not link.fragment or target.suffix != ".md" or link.fragment in anchors_of(target)


@pytest.mark.parametrize("page", [page for page in PAGES if python_of(page)], ids=name_of)
def test_code_runs(page, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "plugin")  # the tutorial's own package
    script = tmp_path_factory.mktemp("page") / f"{page.name}.py"
    script.write_text(python_of(page), encoding="utf-8")
    run_script(script, [], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    links = map(urlsplit, re.findall(r'(?:\]\(|(?:src|href)=")([^\s)"]+)', prose))
    dead = [link.geturl() for link in links if not link.scheme and not leads_somewhere(link, page)]
    assert not dead
