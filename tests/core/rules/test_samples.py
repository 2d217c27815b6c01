"""Files that earlier releases wrote still load and give the same answers.

Never write a sample again. A new version of the format adds its own.
"""

import json
from pathlib import Path

import pytest

from fidex_core import RuleSet
from fidex_core.rules.storage import VERSION

SAMPLES = Path(__file__).parents[2] / "samples"
# What makes each sample one of its kind.
KINDS = {
    "numeric": lambda rules: rules.schema.all_numbers and rules.cuts == "model",
    "mixed": lambda rules: (
        {f.kind for f in rules.schema.features} == {"number", "category", "date"}
    ),
    "images": lambda rules: rules.schema.image_shape == (2, 4, 3),
    "first-rule": lambda rules: rules.vote == "first",
    "oas": lambda rules: all(rule.status for rule in rules),
    "proved": lambda rules: rules[1].mark.earlier and rules.ranges and rules[0].name,
    "derived": lambda rules: "dti" in rules.schema.representation.settings["formulas"],
    "amounts": lambda rules: rules.vote == "sum" and rules.fit,
    "slices": lambda rules: rules[0].finding and not rules.classes,
    "regions": lambda rules: rules.schema.representation.name == "regions",
    "sensors": lambda rules: rules.schema.raw.sensors == ("heat", "load"),
    "characters": lambda rules: rules.schema.representation.settings["columns"]["text"]["marks"],
    "words": lambda rules: rules.schema.representation.name == "words",
}


@pytest.mark.parametrize(
    ("kind", "version"), sorted(path.stem.rsplit("-v") for path in SAMPLES.glob("*-v?.json"))
)
def test_a_sample_loads_and_answers_as_it_did(kind, version, tmp_path):
    rules = RuleSet.load(SAMPLES / f"{kind}-v{version}.json")
    lines = (SAMPLES / f"{kind}-v{version}.answers.jsonl").read_text().splitlines()
    answers = [json.loads(line) for line in lines]
    rows = [answer["row"] for answer in answers]
    assert KINDS[kind](rules)
    assert rules.predict(rows).tolist() == [answer["label"] for answer in answers]
    assert rules.covers(rows).tolist() == [answer["covered"] for answer in answers]
    assert all(rule.text in rules.to_text() for rule in rules)
    rules.save(tmp_path / "again.json")
    assert RuleSet.load(tmp_path / "again.json") == rules


def test_each_kind_has_a_sample_of_the_present_version():
    assert all((SAMPLES / f"{kind}-v{VERSION}.json").exists() for kind in KINDS)


def test_an_older_file_opens_with_its_certificates_unverified(tmp_path):
    document = json.loads((SAMPLES / "oas-v2.json").read_text())
    document["rules"][0]["status"] = "certified"
    (tmp_path / "rules.json").write_text(json.dumps(document))
    assert RuleSet.load(tmp_path / "rules.json")[0].status == "certified (unverified)"
    assert RuleSet.load(SAMPLES / "oas-v3.json")[0].status == "certified"
