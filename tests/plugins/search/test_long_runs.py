"""Checkpoints, interruptions, progress, and a real cluster of worker processes."""

import _thread
import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fidex_core import Explainer, FidexError, FidexWarning, OptionError
from fidex_plugins.search import fidexglo
from fidex_plugins.search.binning import binned
from fidex_plugins.search.running import checkpoints, scheduler as running, tasks
from tests.plugins.search.problems import Labelled, mixed
from tests.user_code import ROOT

SAMPLE = ROOT / "tests" / "samples" / "checkpoint-v1.npz"


def sample_problem():
    X = np.array([[i * 7 % 23, i * 5 % 19] for i in range(120)], dtype=float)
    return Explainer(Labelled(lambda v: v[:, 0] + v[:, 1] > 20), X, n_jobs=1)


@pytest.fixture
def short_slices(monkeypatch):
    """One rule a time slice, with a list of the slices run."""
    slices, advance = [], tasks.advance

    def listing(problem, task, *most):
        slices.append(task)
        return advance(problem, task, *most)

    # Named first, so that a first import does not keep the patched function.
    monkeypatch.setattr("fidex_plugins.search.fidexglo.advance", listing)
    monkeypatch.setattr(tasks, "_WORK_A_CALL", 1)
    monkeypatch.setattr(tasks, "advance", listing)
    monkeypatch.setattr(running, "_TIME_SLICE", 0)
    return slices


@pytest.fixture
def ctrl_c():
    """A job that a shell starts in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("strategy", ["compact", "paper"])
def test_an_interrupted_run_resumes_to_the_same_rules(
    strategy, short_slices, monkeypatch, tmp_path
):
    explainer, path = mixed(0, n_jobs=1)[0], tmp_path / "run.npz"
    expected, n_slices = explainer.extract(strategy=strategy), len(short_slices)
    save_if_due, calls = checkpoints.Checkpoint.save_if_due, iter(range(n_slices))

    def press_ctrl_c_halfway(self, tasks):
        if next(calls) == n_slices // 2:
            _thread.interrupt_main()
        save_if_due(self, tasks)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Checkpoint, "save_if_due", press_ctrl_c_halfway)
        explainer.extract(strategy=strategy, checkpoint=path)
    short_slices.clear()
    assert mixed(0, n_jobs=2)[0].extract(strategy=strategy, checkpoint=path) == expected
    assert len(short_slices) == n_slices - n_slices // 2 - 1


def test_ctrl_c_drops_the_waiting_work_of_selection(monkeypatch):
    is_dropped = threading.Event()

    def interrupted(*arguments):
        helpers = arguments[-1]
        helpers.submit(is_dropped.wait, 10)
        helpers.submit(int).add_done_callback(lambda work: work.cancelled() and is_dropped.set())
        raise KeyboardInterrupt

    monkeypatch.setattr(fidexglo, "select", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sample_problem().extract()
    assert is_dropped.is_set()


KILLED_RUN = """
import os, sys
from fidex_plugins.search.running import checkpoints
from fidex_plugins.search.running import tasks
from fidex_plugins.search.running import scheduler as running
from tests.plugins.search.problems import mixed

def save_and_die(self, found):
    if sum(len(task.boxes) for task in found) > 40:
        self.save(found)
        os._exit(9)

tasks._WORK_A_CALL, running._TIME_SLICE = 1, 0
checkpoints.Checkpoint.save_if_due = save_and_die
mixed(0)[0].extract(checkpoint=sys.argv[1])
"""


def test_a_killed_run_resumes_to_the_same_rules(tmp_path):
    expected, path = mixed(0)[0].extract(), tmp_path / "run.npz"
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, path], cwd=ROOT).returncode == 9
    with np.load(path) as stored:
        assert len(stored["left"]) and len(stored["boxes"])
    assert mixed(0)[0].extract(checkpoint=path) == expected


def test_a_checkpoint_of_the_first_format_resumes(tmp_path, short_slices):
    explainer = sample_problem()
    rules = explainer.extract(checkpoint=shutil.copy(SAMPLE, tmp_path))
    assert len(short_slices[0].boxes) and explainer.evaluate(rules).fidelity == 1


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
        (lambda: edited_sample("header", lambda _: np.frombuffer(b"[" * 200_000, "u1")), "damaged"),
        (lambda: edited_sample("sizes", lambda sizes: sizes[::-1]), "damaged"),
        (lambda: edited_sample("header", newer), "newer fidex"),
    ],
)
def test_a_file_that_cannot_be_resumed_is_refused_and_kept(content, cause, tmp_path):
    path = tmp_path / "run.npz"
    path.write_bytes(content())
    with pytest.raises(OptionError, match=cause):
        sample_problem().extract(checkpoint=path)
    assert path.read_bytes() == content()


def damaged_samples(rng):
    whole = SAMPLE.read_bytes()
    directory = whole.index(b"PK\x01\x02")
    for place in [
        *range(30),
        *range(directory, directory + 46),
        *rng.integers(len(whole), size=20),
    ]:
        yield whole[:place] + bytes([whole[place] ^ 0x81]) + whole[place + 1 :]

    def one_number(array):
        array.flat[rng.integers(array.size)] = rng.choice([-2, -1, 0, 3, 200, 2**40, -(2**63)])
        return array

    edits = [one_number] * 6 + [np.ravel, np.transpose, np.sum, np.float64, lambda a: a[..., :0]]
    for name in "sizes", "left", "boxes", "counts":
        yield from (edited_sample(name, edit) for edit in edits)


def test_a_damaged_checkpoint_is_refused_or_still_gives_sound_rules(tmp_path, monkeypatch):
    explainer, path = sample_problem(), tmp_path / "run.npz"
    monkeypatch.setattr(checkpoints.Checkpoint, "save", lambda self, tasks: None)
    for content in damaged_samples(np.random.default_rng(0)):
        path.write_bytes(content)
        try:
            rules = explainer.extract(checkpoint=path)
        except OptionError as error:
            assert "run.npz is damaged" in str(error)
        else:
            assert explainer.evaluate(rules).explained == 1
            assert all(rule.fidelity == 1 or rule.missed for rule in rules)


def test_a_disk_that_fills_up_costs_no_search(tmp_path, monkeypatch):
    explainer, path, fsync = sample_problem(), tmp_path / "run.npz", os.fsync

    def filling_up(descriptor):
        if path.exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", filling_up)
    with pytest.warns(FidexWarning, match="run.npz: No space left") as caught:
        assert explainer.extract(checkpoint=path) == explainer.extract()
    assert len(caught) == 1


def test_a_checkpoint_that_searched_an_ignored_feature_resumes(tmp_path, monkeypatch):
    X, path = np.random.default_rng(0).random((80, 3)), tmp_path / "run.npz"
    model = Labelled(lambda v: v[:, 0] + v[:, 1] > 1)
    with monkeypatch.context() as patch:
        patch.setattr(binned, "ignored_features", lambda reference: frozenset())
        earlier = Explainer(model, X).extract(checkpoint=path)
    assert Explainer(model, X).extract(checkpoint=path) == earlier


def test_an_unwritable_checkpoint_is_refused_before_the_search(tmp_path, short_slices):
    with pytest.raises(FidexError, match="Cannot write"):
        sample_problem().extract(checkpoint=tmp_path / "absent" / "run.npz")
    assert not short_slices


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

        def kill_at_the_second_result(self, tasks):
            results.append(tasks)
            if len(results) == 2:
                os.kill(victim, signal.SIGTERM)

        monkeypatch.setattr(checkpoints.Checkpoint, "save_if_due", kill_at_the_second_result)
        assert explainer.extract(scheduler=client, checkpoint=tmp_path / "run.npz") == compact
        assert len(results) > 2
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins), on_error="ignore")
        assert not [name for names in plugins.values() for name in names if "fidex" in name]


def test_an_empty_cluster_says_so_and_a_lost_scheduler_is_named(monkeypatch):
    import dask
    from distributed import Client, LocalCluster

    monkeypatch.setattr("fidex_plugins.search.running.cluster._PATIENCE", 0)
    settings = {"n_workers": 0, "processes": False, "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),  # else it waits for 30
        LocalCluster(host="127.0.0.1", protocol="tcp://", **settings) as cluster,
        Client(cluster, timeout=2) as client,
    ):
        said = []

        def close_the_scheduler(message, *where):
            if "no workers" in str(message):
                said.append(message)
                cluster.sync(cluster.scheduler.close)

        with warnings.catch_warnings(action="always"):
            warnings.showwarning = close_the_scheduler
            with pytest.raises(FidexError, match="scheduler was lost"):
                sample_problem().extract(scheduler=client)
    assert [type(message) for message in said] == [FidexWarning]


def test_a_scheduler_that_is_neither_client_nor_address_is_refused():
    with pytest.raises(OptionError, match="Expected a Dask client or an address"):
        sample_problem().extract(scheduler=8786)


def test_a_folder_is_not_called_a_damaged_checkpoint_to_delete(tmp_path):
    with pytest.raises(OptionError, match="is a folder"):
        sample_problem().extract(checkpoint=tmp_path)


def test_dropout_runs_in_smaller_jobs_to_the_same_rules(short_slices, monkeypatch):
    explainer = mixed(0)[0]

    def run(work, dropout):
        monkeypatch.setattr(tasks, "_WORK_A_CALL", work)
        short_slices.clear()
        return explainer.extract(strategy="paper", feature_dropout=dropout), len(short_slices)

    rules, n_jobs = run(8000, 0.5)
    assert n_jobs > run(8000, 0)[1] and rules == run(10**9, 0.5)[0]
