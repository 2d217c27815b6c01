"""Checkpoints, interruptions, progress, and a real cluster of worker processes."""

import _thread
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fidex_core import Explainer, FidexError, OptionError
from fidex_plugins.extractors._search.running import checkpoints, jobs
from fidex_plugins.extractors._search.running import legs as running
from tests.plugins.extractors.problems import Labelled, mixed
from tests.user_code import ROOT

SAMPLE = ROOT / "tests" / "samples" / "checkpoint-v1.npz"


def sample_problem():
    X = np.array([[i * 7 % 23, i * 5 % 19] for i in range(120)], dtype=float)
    return Explainer(Labelled(lambda v: v[:, 0] + v[:, 1] > 20), X, n_jobs=1)


@pytest.fixture
def short_legs(monkeypatch):
    """One rule a leg, with a list of the legs run."""
    legs = []

    def advance(search, job, seconds):
        legs.append(job)
        return jobs.advance(search, job, 0)

    monkeypatch.setattr(jobs, "_WORK_A_CALL", 1)
    monkeypatch.setattr(running, "advance", advance)
    return legs


@pytest.mark.parametrize("strategy", ["compact", "paper"])
def test_an_interrupted_run_resumes_to_the_same_rules(strategy, short_legs, monkeypatch, tmp_path):
    explainer, path = mixed(0, n_jobs=1)[0], tmp_path / "run.npz"
    expected, n_legs = explainer.extract(strategy=strategy), len(short_legs)
    save_if_due, calls = checkpoints.Checkpoint.save_if_due, iter(range(n_legs))

    def press_ctrl_c_halfway(self, jobs):
        if next(calls) == n_legs // 2:
            _thread.interrupt_main()
        save_if_due(self, jobs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Checkpoint, "save_if_due", press_ctrl_c_halfway)
        explainer.extract(strategy=strategy, checkpoint=path)
    short_legs.clear()
    assert mixed(0, n_jobs=2)[0].extract(strategy=strategy, checkpoint=path) == expected
    assert len(short_legs) == n_legs - n_legs // 2 - 1


KILLED_RUN = """
import os, sys
from fidex_plugins.extractors._search.running import checkpoints
from fidex_plugins.extractors._search.running import jobs
from fidex_plugins.extractors._search.running import legs as running
from tests.plugins.extractors.problems import mixed

def save_and_die(self, found):
    if sum(len(job.boxes) for job in found) > 40:
        self.save(found)
        os._exit(9)

jobs._WORK_A_CALL, running._LEG_SECONDS = 1, 0
checkpoints.Checkpoint.save_if_due = save_and_die
mixed(0)[0].extract(checkpoint=sys.argv[1])
"""


def test_a_killed_run_resumes_to_the_same_rules(tmp_path):
    expected, path = mixed(0)[0].extract(), tmp_path / "run.npz"
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, path], cwd=ROOT).returncode == 9
    with np.load(path) as stored:
        assert len(stored["left"]) and len(stored["boxes"])
    assert mixed(0)[0].extract(checkpoint=path) == expected


def test_a_checkpoint_of_the_first_format_resumes(tmp_path, short_legs):
    explainer = sample_problem()
    rules = explainer.extract(checkpoint=shutil.copy(SAMPLE, tmp_path))
    assert len(short_legs[0].boxes) and explainer.evaluate(rules).fidelity == 1


def test_a_checkpoint_from_another_run_is_refused_and_kept(tmp_path):
    explainer, path = sample_problem(), Path(shutil.copy(SAMPLE, tmp_path))
    X, model = explainer.reference.rows.values, explainer.predictor
    for other, options, cause in [
        (Explainer(model, X[::-1]), {}, "other data"),
        (Explainer(Labelled(lambda v: v[:, 0] > 9), X), {}, "another model"),
        (explainer, {"min_covering": 3}, r"other settings \(min_covering=2\)"),
        (Explainer(model, X, random_state=1), {}, "random_state=0"),
    ]:
        with pytest.raises(OptionError, match=cause):
            other.extract(checkpoint=path, **options)
    assert path.read_bytes() == SAMPLE.read_bytes()


def edited_sample(name, edit):
    with np.load(SAMPLE) as stored:
        arrays, content = dict(stored), io.BytesIO()
    np.savez(content, **arrays | {name: edit(arrays[name])})
    return content.getvalue()


def zipped_text(name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), "my own notes")
    return content.getvalue()


def newer(header):
    text = json.dumps(json.loads(header.tobytes()) | {"version": 2})
    return np.frombuffer(text.encode(), dtype=np.uint8)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "damaged"),
        (lambda: b"my,own,data\n", "damaged"),
        (lambda: SAMPLE.read_bytes()[:-200], "damaged"),
        (lambda: edited_sample("left", lambda rows: rows + 1000), "damaged"),
        (lambda: edited_sample("boxes", lambda boxes: boxes + 50), "damaged"),
        (lambda: zipped_text("header"), "damaged"),
        (lambda: edited_sample("header", newer), "newer fidex"),
    ],
)
def test_a_file_that_cannot_be_resumed_is_refused_and_kept(content, cause, tmp_path):
    path = tmp_path / "run.npz"
    path.write_bytes(content())
    with pytest.raises(OptionError, match=cause):
        sample_problem().extract(checkpoint=path)
    assert path.read_bytes() == content()


def test_an_unwritable_checkpoint_is_refused_before_the_search(tmp_path, short_legs):
    with pytest.raises(FidexError, match="Cannot write"):
        sample_problem().extract(checkpoint=tmp_path / "absent" / "run.npz")
    assert not short_legs


@pytest.mark.parametrize("progress", [True, False])
def test_a_progress_bar_is_shown_on_request(progress, capsys):
    mixed(0, progress=progress)[0].extract()
    assert ("Searching" in capsys.readouterr().err) == progress


def test_a_cluster_gives_the_local_rules_though_a_worker_dies(monkeypatch, tmp_path):
    from distributed import Client, LocalCluster

    explainer = mixed(1, 600)[0]
    compact, paper = explainer.extract(), explainer.extract(strategy="paper")
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        assert explainer.extract(strategy="paper", scheduler=cluster.scheduler_address) == paper

        victim, results = cluster.workers[0].pid, []

        def kill_at_the_second_result(self, jobs):
            results.append(jobs)
            if len(results) == 2:
                os.kill(victim, signal.SIGTERM)

        monkeypatch.setattr(checkpoints.Checkpoint, "save_if_due", kill_at_the_second_result)
        assert explainer.extract(scheduler=client, checkpoint=tmp_path / "run.npz") == compact
        assert len(results) > 2
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins), on_error="ignore")
        assert not [name for names in plugins.values() for name in names if "fidex" in name]


def test_a_scheduler_that_is_neither_client_nor_address_is_refused():
    with pytest.raises(OptionError, match="Expected a Dask client or an address"):
        sample_problem().extract(scheduler=8786)


def test_a_folder_is_not_called_a_damaged_checkpoint_to_delete(tmp_path):
    with pytest.raises(OptionError, match="is a folder"):
        sample_problem().extract(checkpoint=tmp_path)


def test_dropout_runs_in_smaller_jobs_to_the_same_rules(short_legs, monkeypatch):
    explainer = mixed(0)[0]

    def run(work, dropout):
        monkeypatch.setattr(jobs, "_WORK_A_CALL", work)
        short_legs.clear()
        return explainer.extract(strategy="paper", feature_dropout=dropout), len(short_legs)

    rules, n_jobs = run(8000, 0.5)
    assert n_jobs > run(8000, 0)[1] and rules == run(10**9, 0.5)[0]
