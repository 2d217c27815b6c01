"""Every example that has a quick form runs in it, with no network and no data folder."""

import pytest

from tests.user_code import ROOT, run_script

# The others fetch a pretrained model.
EXAMPLES = [
    path for path in sorted(ROOT.glob("examples/[!_]*.py")) if "--quick" in path.read_text()
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_quick_form_runs(example, tmp_path, capfd):
    run_script(example, ["--quick"], tmp_path)
    assert capfd.readouterr().out.strip(), "The example printed nothing."
