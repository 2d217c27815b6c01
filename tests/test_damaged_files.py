"""A damaged file of ours is refused with our own error, or else it works."""

import json
import random

import numpy as np
import pytest

from fidex_core import Explainer, FidexError, RuleSet, adapt
from tests.user_code import ROOT

STRANGE = [
    None,
    True,
    -1,
    0,
    2**70,
    1e308,
    -0.5,
    "",
    "x0",
    "\ud800",
    [],
    [[]],
    [None],
    {},
    {"a": 1},
]
POLICY = {
    "rules": [{"if": {"x0": {">=": 0.5, "missing": True}, "x1": 1}, "then": True, "name": "a"}],
    "ranges": {"x0": [0, 1]},
    "first_rule_decides": True,
}


def places(value):
    keys = value if isinstance(value, dict) else range(min(len(value), 3))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damaged(text, rng):
    """One value replaced, removed or doubled, or else one byte changed."""
    document = json.loads(text)
    (parent, key), how = rng.choice(list(places(document))), rng.random()
    if how < 0.1:
        content = bytearray(text)
        content[rng.randrange(len(content))] = rng.randrange(256)
        return bytes(content)
    if how < 0.25:
        del parent[key]
    elif how < 0.35 and isinstance(parent, list):
        parent.append(parent[key])
    else:
        parent[key] = rng.choice(STRANGE)
    return json.dumps(document).encode()


def outcomes(text, path, use, count=150):
    rng, refused = random.Random(0), 0
    for _ in range(count):
        path.write_bytes(damaged(text, rng))
        try:
            use(path)
        except FidexError:
            refused += 1
    return refused


@pytest.mark.parametrize(
    "sample", sorted(ROOT.glob("tests/samples/*-v2.json")), ids=lambda p: p.name
)
def test_rule_files(sample, tmp_path):
    def use(path):
        rules = RuleSet.load(path)
        str(rules).encode()
        for name in "csv", "html":
            rules.export(name, tmp_path / "out")

    assert outcomes(sample.read_bytes(), tmp_path / "rules.json", use) > 50


@pytest.mark.parametrize("name", ["dimlp", "qsvm"])
def test_model_files(name, tmp_path):
    def use(path):
        model = adapt(path)
        Explainer(
            model, np.eye(model.inputs.count or len(model.inputs.names))
        ).reference.hyperplanes()

    sample = ROOT / "tests" / "plugins" / "quantized" / f"{name}-v1.fidexmodel"
    assert outcomes(sample.read_bytes(), tmp_path / "model.fidexmodel", use) > 50


def test_policies(tmp_path):
    explainer = Explainer(lambda rows: rows[:, 0] > 0, np.eye(2))

    def use(path):
        str(explainer.load_rules("policy", path)).encode()

    assert outcomes(json.dumps(POLICY).encode(), tmp_path / "policy.json", use, 300) > 100
