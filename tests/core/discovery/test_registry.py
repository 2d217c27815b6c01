"""Finding plugins through entry points, and surviving the broken ones."""

import subprocess
import sys

import pytest

from fidex_core import (
    PLUGIN_API_VERSION,
    AdapterSpec,
    Explainer,
    ExtractorSpec,
    FidexWarning,
    MissingExtraError,
    PluginError,
    SolverSpec,
    register,
)
from fidex_core.discovery.registry import registry
from tests.packages import entry_module, on_path, write_package
from tests.user_code import own_registry

SPEC = "ExtractorSpec('mine', 'heavy:Mine')"

BROKEN = {
    "fails on import": ("raise RuntimeError('no licence')", "RuntimeError: no licence"),
    "exits on import": ("import sys; sys.exit('no GPU')", "SystemExit: no GPU"),
    "bad syntax": ("def", "SyntaxError"),
    "newer API": (
        entry_module(f"[{SPEC}]", "fidex_future", f"FIDEX_API_VERSION = {PLUGIN_API_VERSION + 1}"),
        f"needs plugin API version {PLUGIN_API_VERSION + 1}.*Upgrade fidex",
    ),
    "newer name": ("from fidex_core import FutureSpec", "FutureSpec.*newer fidex"),
    "version as text": (entry_module("[]", before="FIDEX_API_VERSION = '1'"), "whole number"),
    "misspelt hook": (entry_module("[]", "fidex_adaptors"), "'fidex_adaptors'.*'fidex_adapters'"),
    "unmarked hook": (
        entry_module("[]", before="def fidex_adapters(): return []"),
        "Mark 'fidex_adapters'",
    ),
    "no hook": ("", "none of the hooks"),
    "hook with arguments": (entry_module("[]").replace("():", "(extra):"), "extra"),
    "hook that raises": (entry_module("1 / 0"), "ZeroDivisionError"),
    "no return": (entry_module("None"), "returned NoneType. Expected a list"),
    "no list": (entry_module(SPEC), "returned ExtractorSpec. Expected a list"),
    "no spec": (entry_module("['mine']"), "Got a str"),
    "bad spec": (entry_module("[AdapterSpec('mine', 'a:B', priority='high')]"), "priority='high'"),
    "our name": (entry_module("[ExtractorSpec('fidexglo', 'a:B')]"), "is taken by fidex "),
}


@pytest.mark.parametrize(("source", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_plugin_is_reported_once_and_the_rest_work(tmp_path, source, reason):
    ours = dict(registry().entries)
    write_package(tmp_path, "a_broken", source)
    write_package(tmp_path, "sound", entry_module("[ExtractorSpec('fine', 'a:B')]"))
    with on_path(tmp_path):
        with pytest.warns(FidexWarning, match=f"(?s)from a_broken 1.0 .*{reason}") as warned:
            registry(), registry()
        assert len(warned) == 1
        assert [problem.origin for problem in registry().problems] == ["a_broken 1.0"]
        assert registry().find("extractor", "fine").origin == "sound 1.0"
        assert all(registry().entries[key] == entry for key, entry in ours.items())
        with pytest.raises(PluginError, match=f"(?s)no extractor 'mine'.*{reason}"):
            registry().find("extractor", "mine")


def test_a_taken_name_costs_a_plugin_only_that_name(tmp_path):
    write_package(tmp_path, "second", entry_module(f"[{SPEC}, ExtractorSpec('other', 'a:B')]"))
    write_package(tmp_path, "first", entry_module(f"[{SPEC}]"))
    with on_path(tmp_path), pytest.warns(FidexWarning, match="second 1.0.*taken by first 1.0"):
        assert registry().find("extractor", "mine").origin == "first 1.0"
        assert registry().find("extractor", "other").origin == "second 1.0"


def test_a_target_is_imported_at_first_use(tmp_path):
    write_package(tmp_path, "lazy", entry_module(f"[{SPEC}]"), heavy="class Mine: pass")
    with on_path(tmp_path):
        entry = registry().find("extractor", "mine")
        assert "heavy" not in sys.modules
        assert entry.load() is sys.modules["heavy"].Mine


@pytest.mark.parametrize("source", ["import absent_library", "raise SystemExit", ""])
def test_a_target_that_fails_to_import_is_named_with_its_origin(tmp_path, source):
    write_package(tmp_path, "lazy", entry_module(f"[{SPEC}]"), heavy=source)
    with on_path(tmp_path), pytest.raises(PluginError, match=r"from lazy 1\.0 failed to import"):
        registry().find("extractor", "mine").load()


def test_a_missing_package_gives_the_command_that_installs_it():
    with own_registry() as found:
        register(ExtractorSpec("mine", "a:B", requires=["numpy", "absent"], install="absent>=2"))
        entry = found.find("extractor", "mine")
    assert entry.missing() == ["absent"]
    with pytest.raises(MissingExtraError, match=r'needs absent, .*pip install "absent>=2"'):
        entry.load()


def test_help_survives_a_plugin_that_fails_to_import():
    with own_registry():
        register(SolverSpec("prove", "absent_module:prove"))
        assert "holds on every input" in Explainer.prove.__doc__


def test_a_notebook_may_register_a_name_again_but_not_take_an_installed_one():
    with own_registry() as found:
        register(ExtractorSpec("mine", int))
        register(ExtractorSpec("mine", float))
        assert found.find("extractor", "mine").load() is float
        with pytest.raises(PluginError, match="taken by fidex"):
            register(ExtractorSpec("fidexglo", int))


def test_a_spec_takes_one_value_for_a_list_and_a_class_for_its_name():
    spec = AdapterSpec("mine", "a:B", requires="numpy", model_classes=dict, suffixes=".Tar.GZ")
    assert spec.requires == ("numpy",)
    assert spec.model_classes == ("builtins.dict",)
    assert spec.suffixes == (".tar.gz",)


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "two words"},
        {"target": "package.Name"},
        {"summary": None},
        {"requires": ["scikit-learn"]},
        {"model_classes": ["Classifier"]},
        {"model_classes": None},
        {"suffixes": ["onnx"]},
    ],
    ids=str,
)
def test_a_malformed_spec_names_its_field(fields):
    with pytest.raises(PluginError, match=f"has {next(iter(fields))}=.*Expected"):
        AdapterSpec(**{"name": "mine", "target": "a:B", **fields})


def test_explaining_a_forest_imports_no_other_model_library():
    program = """
import sys
import fidex_core
assert "fidex_plugins" not in sys.modules and "sklearn" not in sys.modules
from sklearn.ensemble import RandomForestClassifier
X = [[0.0], [1.0], [2.0], [3.0]]
fidex_core.Explainer(RandomForestClassifier(2, random_state=0).fit(X, list("aabb")), X).extract()
print(*{"xgboost", "lightgbm", "torch", "onnx", "onnxruntime", "distributed"} & set(sys.modules))
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stdout.strip()) == (0, ""), run.stderr
