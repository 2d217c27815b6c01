"""A long wait says what it is for."""

import itertools
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from fidex_core import Explainer, waiting
from fidex_core._util import progress

X = np.random.default_rng(0).random((40, 2))


class Lines(list):
    """Stands for stderr, where a test can wait for a word."""

    def __init__(self):
        self.written = threading.Condition()

    def write(self, text):
        with self.written:
            self.append(text)
            self.written.notify_all()

    def wait_for(self, words):
        with self.written:
            assert self.written.wait_for(lambda: words in "".join(self).lower(), 20)

    def isatty(self):
        return False

    def flush(self):
        pass


@pytest.fixture
def listen(monkeypatch):
    """From the call on, every wait is a long one."""

    def start():
        monkeypatch.delenv("FIDEX_QUIET")
        monkeypatch.setattr(progress, "_PATIENCE", 0)
        monkeypatch.setattr(progress, "_TICK", 0.001)
        monkeypatch.setattr("sys.stderr", lines := Lines())
        return lines

    return start


def test_a_slow_model_is_named_as_the_cause_of_the_wait(listen):
    lines, awaited = listen(), "labelling the reference rows"

    def slow(rows):
        lines.wait_for(awaited)
        return rows[:, 0] > 0.5

    explainer, awaited = Explainer(slow, X), "asking the model"
    explainer.reasons(X[:2] / 2)
    assert all(line.startswith("fidex: ") and line.endswith(" ...\n") for line in lines)
    assert "Computing reasons" in "".join(lines)


def test_each_step_is_said_once_and_no_thread_outlasts_the_job(listen):
    lines, before = listen(), threading.active_count()
    with pytest.raises(KeyError), waiting("Proving 3 rules"):
        lines.wait_for("proving 3 rules")
        for title in "Proving", "Reading a\x1b.csv", "Reading a\x1b.csv":
            with waiting(title):
                lines.wait_for(title[:7].lower())
        raise KeyError
    assert lines == ["fidex: Proving 3 rules ...\n", "fidex: Reading a\\x1b.csv ...\n"]
    assert threading.active_count() == before


def test_short_steps_add_up(listen, monkeypatch):
    lines, seconds = listen(), itertools.count()
    monkeypatch.setattr(progress, "_PATIENCE", 50)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    with waiting():
        while not lines:
            with waiting("Reading"):
                time.sleep(0.002)
    assert lines == ["fidex: Reading ...\n"]


def test_progress_false_and_the_variable_keep_it_quiet(listen, monkeypatch):
    lines = listen()
    explainer = Explainer(lambda rows: rows[:, 0] > 0.5, X, progress=False)
    explainer.reasons(X[:2])
    with waiting("Cross-validating", False), waiting("Training"):
        time.sleep(0.02)
    monkeypatch.setenv("FIDEX_QUIET", "1")
    progress.say("Anything")
    assert lines == []
