"""Every example runs in its quick form, with no network and no data folder."""

import pytest

from tests.user_code import ROOT, run_script

EXAMPLES = sorted(ROOT.glob("examples/[!_]*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_quick_form_runs(example, tmp_path, capfd):
    run_script(example, ["--quick"], tmp_path)
    assert capfd.readouterr().out.strip(), "The example printed nothing."
