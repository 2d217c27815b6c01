"""Each check of a package fails on a package that is broken in its way."""

import re

import pytest

from fidex_core import FidexWarning
from fidex_core.testing import CheckFailed, PackageCase, run_checks
from tests.packages import entry_module, on_path, write_package


def test_each_fault_of_a_package_is_named(tmp_path):
    specs = "[ExtractorSpec('mine', 'careless:Mispelt'), ExtractorSpec('fidex', 'careless:Mine')]"
    write_package(tmp_path, "careless", entry_module(specs, before="import bulky"), bulky="")
    with on_path(tmp_path), pytest.warns(FidexWarning), pytest.raises(CheckFailed) as caught:
        run_checks(PackageCase("careless"))
    assert re.fullmatch(
        "check_registration_is_sound: .*'fidex' is taken.*\n"
        "check_targets_import: .*Mispelt.*\n"
        "check_discovery_is_light: .*imports 'bulky', which.*",
        str(caught.value),
    )


@pytest.mark.parametrize(
    ("name", "words"), [("no-such-package", "not installed"), ("numpy", "no entry point")]
)
def test_a_package_that_fidex_cannot_see_fails(name, words):
    with pytest.raises(CheckFailed, match=words):
        run_checks(PackageCase(name))
