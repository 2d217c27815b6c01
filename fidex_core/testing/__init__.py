"""Named checks that a plugin keeps its side of the contract, for pytest or a notebook.

@parametrize_with_checks([AdapterCase("mine", fit_a_model), PackageCase("my-package")])
def test_plugin(check):
    check()
"""

from fidex_core.testing._adapters import AdapterCase
from fidex_core.testing._cases import CheckFailed, parametrize_with_checks, run_checks
from fidex_core.testing._extractors import ExtractorCase, PostprocessorCase
from fidex_core.testing._packages import PackageCase
from fidex_core.testing._representations import RepresentationCase

__all__ = [
    "AdapterCase",
    "CheckFailed",
    "ExtractorCase",
    "PackageCase",
    "PostprocessorCase",
    "RepresentationCase",
    "parametrize_with_checks",
    "run_checks",
]
