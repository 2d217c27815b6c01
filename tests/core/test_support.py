"""Extras, atomic files and progress bars."""

import os
import stat
import sys
import tomllib

import pytest

from fidex_core import FidexError, MissingExtraError, require, write_atomically
from fidex_core._util.progress import progress_bar
from fidex_core.discovery.extras import install_command
from tests.user_code import ROOT

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_require_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "costly.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    require("costly", "costly.part", purpose="This")
    assert "costly" not in sys.modules


def test_require_names_what_is_absent_and_the_extra():
    words = r"^Drawing needs one.part and two, which are not .*fidex\[plot\].*install \"matplotlib"
    with pytest.raises(MissingExtraError, match=words):
        require("one.part", "numpy", "two", install="fidex[plot]", purpose="Drawing")


def test_every_extra_is_installed_by_its_packages_and_not_by_our_name():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    del extras["dev"]
    for extra, wanted in extras.items():
        command = install_command(f"fidex[{extra}]").split()
        assert sorted(command[2:]) == sorted(f'"{name}"' for name in wanted)


@pytest.mark.parametrize("name", ["rules.json", "r" * 250])
def test_a_write_replaces_the_file_and_leaves_nothing_else(tmp_path, name):
    write_atomically(tmp_path / name, b"old")
    write_atomically(str(tmp_path / name), "é\n")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: b"\xc3\xa9\n"}


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(28, "No space left on device"), FidexError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_write_that_stops_halfway_keeps_the_old_file(tmp_path, monkeypatch, failure, raised):
    def fail(descriptor):
        raise failure

    (tmp_path / "rules.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        write_atomically(tmp_path / "rules.json", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent/a", "no folder"), ("file/a", "no folder"), (".", "not a regular"), ("r" * 300, "")],
    ids=["no folder", "under a file", "a folder", "too long"],
)
def test_a_bad_place_is_explained(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(FidexError, match=f"Cannot write .*{cause}"):
        write_atomically(tmp_path / name, "new")
    assert os.listdir(tmp_path) == ["file"]


@posix_only
def test_links_and_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_atomically(link, "new")
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)


@posix_only
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FidexError, match="not a regular file"):
        write_atomically(tmp_path / "pipe", "new")
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("show", "is_shown"), [(True, True), (False, False), (None, False)])
def test_off_a_terminal_a_bar_shows_only_when_asked_for(capsys, show, is_shown):
    with progress_bar(2, "Searching", show) as advance:
        advance(2)
    out, err = capsys.readouterr()
    assert (out, "Searching" in err) == ("", is_shown)
