"""The manual lists the public names, and built-in plugins use no others."""

import importlib
import re
import subprocess
import sys

import pytest

import fidex
from fidex_core import PlotSpec, register
from tests.user_code import ROOT, own_registry

MANUAL = (ROOT / "docs" / "api.md").read_text()
MODULES = ["fidex_core", *re.findall(r"^\| `(fidex_\w+\.[\w.]+)`", MANUAL, re.MULTILINE)]
# Paths that an earlier manual showed, with a name that each gave.
DOCUMENTED = [
    "fidex_core.plots:plot_fidelity",
    "fidex_core.plots:plot_rule_images",
    "fidex_core.plots:plot_pixel_heatmaps",
    "fidex_core.plots:plot_hidden_outputs",
    "fidex_plugins.diagnosis:plot_hidden_outputs",
    "fidex_plugins.extractors.fidex:Fidex",
    "fidex_plugins.extractors.fidexglo:FidexGlo",
    "fidex_plugins.extractors.summary:Summary",
    "fidex_plugins.extractors.robust:Robust",
    "fidex_plugins.extractors.proved:Proved",
    "fidex_plugins.extractors.oas:OAS",
    "fidex_plugins.postprocessors.cdrp:CDRP",
    "fidex_plugins.postprocessors.clarification:Clarification",
    "fidex_plugins.models.binned:BinnedMLPClassifier",
    "fidex_plugins.models.dimlp:DIMLPClassifier",
    "fidex_plugins.models.qsvm:QSVMClassifier",
    "fidex_plugins.models.staircase:Staircase",
    "fidex_plugins.models.onnx:ONNXPredictor",
    "fidex_plugins.models.torch:StaircaseLayer",
    "fidex_plugins.questions:Threshold",
    "fidex_plugins.cross_validation:cross_validate",
    "fidex_plugins.representations.regions:Regions",
    "fidex_plugins.representations.words:Words",
    "fidex_plugins.readers.images:read_images",
]


def test_the_manual_lists_every_public_name():
    modules = [fidex, *map(importlib.import_module, MODULES)]
    names = [name for module in modules for name in module.__all__]
    assert [name for name in names if not re.search(rf"`{name}\b", MANUAL)] == []


def test_plugins_import_only_the_public_modules_of_the_core():
    for path in (ROOT / "plugins").rglob("*.py"):
        modules = set(re.findall(r"(?:from|import) (fidex_core[\w.]*)", path.read_text()))
        assert modules <= set(MODULES), path


@pytest.mark.parametrize("path", DOCUMENTED)
def test_a_documented_path_gives_what_fidex_gives(path):
    module, name = path.split(":")
    assert getattr(importlib.import_module(module), name) is getattr(fidex, name)


def test_the_job_pages_import_from_fidex_alone():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        imports = re.findall(r"^(?:from|import) fidex_\w+", page.read_text(), re.MULTILINE)
        assert not imports or page.name == "plugins.md", page


def test_a_plugin_can_add_a_plot():
    with own_registry():
        register(PlotSpec("plot_mine", len))
        from fidex_core.plots import plot_mine

    assert plot_mine is len
    with pytest.raises(ImportError):
        from fidex_core.plots import plot_mine


def test_every_name_of_fidex_loads_and_no_other():
    assert all(callable(getattr(fidex, name)) for name in fidex.__all__)
    assert not hasattr(fidex, "Explaner")


def test_importing_the_explainer_loads_no_plugin_and_no_heavy_library():
    heavy = {"fidex_plugins", "numba", "pandas", "sklearn", "torch"}
    program = f"import sys; from fidex import Explainer; sys.exit(set(sys.modules) & {heavy} or 0)"
    subprocess.run([sys.executable, "-c", program], check=True)
