"""What someone who edits a kernel needs: plain Python on request, and never a stale cache."""

import errno
import importlib
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from fidex_plugins._kernels import cache
from tests.plugins.search.problems import mixed
from tests.user_code import ROOT


def rules_of_every_search():
    explainer, _, new = mixed(0, 30)
    found = [
        explainer.extract(passes=1),
        explainer.extract(passes=1, min_fidelity=0.8, hyperplane_dropout=0.3, selection="ranked"),
        explainer.extract(strategy="paper"),
        explainer.extract(max_rules=2, include_features=["gappy", "colour"]),
        explainer.explain_rows(new[:3], "fidex"),
        explainer.explain_rows(new[:3], "fidex", strategy="paper", feature_dropout=0.3),
    ]
    return [rule.text for rules in found for rule in rules]


def test_the_kernels_find_the_same_rules_as_plain_python():
    program = f"from {__name__} import *; print(rules_of_every_search())"
    run = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", program],
        cwd=ROOT,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert run.stdout.strip() == str(rules_of_every_search()), run.stderr


SOURCES = {
    "toy_settings": """
from collections import namedtuple
STEP = 1
Pair = namedtuple('Pair', 'a b')
""",
    "toy_part": """
from fidex_plugins._kernels import inner
from toy_settings import STEP
@inner
def part(x):
    return x + STEP
""",
    "toy_whole": """
from fidex_plugins._kernels import lean_kernel
import toy_part
@lean_kernel
def whole(pair):
    return toy_part.part(pair.a)
""",
}


@pytest.fixture
def run_toy(tmp_path, monkeypatch):
    """Imports a plugin of three files anew, and gives its answer and whether it was cached."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(old="", new=""):
        for name, source in SOURCES.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        whole = importlib.import_module("toy_whole").whole
        pair = sys.modules["toy_settings"].Pair(a=np.int64(10), b=np.int64(20))
        return whole(pair), bool(whole.stats.cache_hits), whole.stats.cache_path

    return run


def test_an_edit_of_another_file_is_compiled_in(run_toy):
    assert [run_toy()[:2] for _ in range(2)] == [(11, False), (11, True)]
    assert run_toy("x + STEP", "x - STEP")[:2] == (9, False)
    assert run_toy("STEP = 1", "STEP = 2")[:2] == (12, False)
    assert run_toy("'a b'", "'b a'")[:2] == (11, False)


def test_a_damaged_cache_or_a_full_disk_only_costs_a_compile(run_toy, monkeypatch):
    for entry in os.scandir(run_toy()[2]):
        os.truncate(entry, 5)
    assert [run_toy()[:2] for _ in range(2)] == [(11, False), (11, True)]

    def full(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert run_toy("STEP = 1", "STEP = 2")[:2] == (12, False)


def test_a_shipped_kernel_serves_only_the_source_and_the_numba_that_made_it(
    run_toy, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(cache, "SHIPPED", tmp_path / "shipped")
    shutil.move(run_toy()[2], cache.SHIPPED)
    monkeypatch.delenv("FIDEX_QUIET")
    cache._announce.cache_clear()
    assert run_toy()[:2] == (11, True)
    assert capsys.readouterr().err == ""
    assert run_toy("STEP = 1", "STEP = 2")[:2] == (12, False)
    monkeypatch.setattr("numba.__version__", "0.1")
    assert run_toy()[:2] == (11, False)
    assert capsys.readouterr().err.count("Compiling") == 1


def test_portable_code_needs_every_feature_of_its_level():
    haswell = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sahf,+sse3,+sse4.1"
    haswell += ",+sse4.2,+ssse3,+xsave,-avx512f"
    assert cache.runs_portable_code(haswell)
    assert not cache.runs_portable_code(haswell.replace("+avx2", "-avx2"))
    assert not cache.runs_portable_code("+neon,+crc")
    assert not cache.runs_portable_code("")
