"""Throwaway installed packages, for tests of what fidex finds through entry points."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from fidex_core.discovery.registry import registry


def installed(project, folder):
    """The folder, with a real project installed into it by pip."""
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline]
    subprocess.run([*pip, "--target", folder, project], check=True)
    return folder


def run_its_tests(project, site):
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", project / "tests"],
        env={**os.environ, "PYTHONPATH": str(site)},
        cwd=site,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


@contextmanager
def on_path(folder):
    """Make the packages in a folder count as installed, and forget them afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        registry.cache_clear()
        try:
            yield
        finally:
            registry.cache_clear()
            for name, module in list(sys.modules.items()):
                if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(folder)):
                    del sys.modules[name]


def write_package(folder, name, source, **other_modules):
    """What pip would leave for version 1.0 of a package whose entry module has this source."""
    record = folder / f"{name}-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(f"[fidex]\n{name} = {name}\n")
    for module, text in {name: source, **other_modules}.items():
        (folder / f"{module}.py").write_text(text)


def entry_module(returned, hook="fidex_extractors", before=""):
    return f"from fidex_core import *\n{before}\n@hookimpl\ndef {hook}():\n    return {returned}\n"
