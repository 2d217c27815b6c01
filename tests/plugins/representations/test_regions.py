"""Regions, against a slow oracle and against networks whose logic is planted."""

import io
import re
import warnings

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier

from fidex_core import DataError, Explainer, FidexWarning, OptionError, RuleError, RuleSet
from fidex_core.cli import main
from fidex_core.plots import plot_pixel_heatmaps, plot_rule_images
from fidex_core.testing import RepresentationCase, parametrize_with_checks
from fidex_plugins.readers.images import read_images

PATCHES = {"top left": (2, 3), "bottom right": (20, 21)}


class Planted(torch.nn.Module):
    """Says 1 where a patch of 5 × 5 is bright, or is so in one channel."""

    def __init__(self, place, channel=0):
        super().__init__()
        (self.top, self.left), self.channel = place, channel

    def forward(self, x):
        assert x.ndim == 4 and x.shape[1] in (1, 3)
        patch = x[:, self.channel, self.top : self.top + 5, self.left : self.left + 5]
        margin = (patch.mean(dim=(1, 2)) - 150) / 10
        return torch.stack([-margin, margin], dim=1)


def spotted(count=200, channels=None, seed=0):
    """Both patches are bright in the same images, so the rows alone cannot tell which is read."""
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 120, (count, 28, 28, channels or 1), dtype=np.uint8)
    for top, left in PATCHES.values():
        images[::4, top : top + 5, left : left + 5, 0] = 240
    return images if channels else images[..., 0]


def explainer_of(place, images):
    return Explainer(Planted(place), images, representation="regions", n_jobs=1)


def window(explainer, name):
    schema = explainer.reference.rows.schema
    return schema.representation.window(schema.representation.part_of[schema.position(name)])


def touches(box, place):
    return all(box[k] < place[k] + 5 and place[k] < box[k] + box[k + 2] for k in (0, 1))


@parametrize_with_checks(
    [
        RepresentationCase("regions", lambda: (Planted((2, 3)), spotted(60)), id="gray"),
        RepresentationCase(
            "regions", lambda: (Planted((2, 3)), spotted(60, 3).transpose(0, 3, 1, 2)), id="NCHW"
        ),
    ]
)
def test_conforms(check):
    check()


@pytest.mark.parametrize("shape", [(28, 28), (9, 31, 3), (112, 56, 3), (2, 5)])
def test_features_are_what_their_names_say(shape):
    images = np.random.default_rng(0).integers(0, 256, (3, *shape), dtype=np.uint8)
    rows = Explainer(
        lambda x: np.zeros(len(x), int), images, representation="regions"
    ).reference.rows
    pixels = images[1].astype(float) / 255
    if shape[0] > 64:
        pixels = (pixels[::2] + pixels[1::2]).repeat(2, axis=0) / 2
    gray = pixels @ [0.299, 0.587, 0.114] if len(shape) == 3 else pixels
    wide = np.pad(gray, ((2, 2) if shape[0] > 64 else (1, 1), (1, 1)), mode="edge")
    rise = (len(wide) - len(gray)) // 2
    maps = {
        "brightness": (gray, np.mean),
        "darkest level": (gray, np.min),
        "brightest level": (gray, np.max),
        "contrast": (gray, np.std),
        "vertical edges": (abs(wide[rise:-rise, 2:] - wide[rise:-rise, :-2]), np.mean),
        "rising edges": (abs(wide[2 * rise :, 2:] - wide[: -2 * rise, :-2]), np.mean),
    }
    if len(shape) == 3:
        maps["redness"] = (pixels[..., 0] - pixels[..., 1:].max(axis=2)).clip(0), np.mean
    strongest, checked = rows.schema.representation.settings["strongest"], 0
    for name, value in zip(rows.schema.names, rows.values[1], strict=True):
        measure, place = re.split(" at | of ", name)
        ends = list(map(int, re.findall(r"\d+", place))) or [0, shape[0] - 1, 0, shape[1] - 1]
        if measure in maps:
            part = maps[measure][0][ends[0] : ends[1] + 1, ends[2] : ends[3] + 1]
            scale = strongest.get(f"{measure} {len(part) // rise}x{part.shape[1]}", 1)
            assert abs(min(100 * maps[measure][1](part) / scale, 100) - value) < 0.51, name
            checked += 1
    assert checked >= 10


@pytest.mark.parametrize("channels", [None, 3])
@pytest.mark.parametrize("patch", PATCHES)
def test_local_answers_find_the_patch_that_the_network_reads(patch, channels):
    images, place = spotted(channels=channels), PATCHES[patch]
    explainer = explainer_of(place, images)
    rule = explainer.explain(images[0], "robust", max_model_calls=2000)
    boxes = [window(explainer, condition.feature) for condition in rule.conditions]
    assert boxes and all(touches(box, place) and box[2] * box[3] <= 100 for box in boxes)
    assert (rule.label, rule.fidelity, rule.missed) == (1, 1, ())
    assert rule.details["model_calls"] <= 2000

    pasted = spotted(channels=channels, seed=1)[1::4]
    for top, left, height, width in boxes:
        inside = slice(top, top + height), slice(left, left + width)
        pasted[:, *inside] = images[0][inside]
    assert explainer.reference.predict(explainer.reference.rows.conform(pasted)).mean() >= 0.95

    reasons = explainer.reasons(images[:1])
    assert 1 <= len(reasons) <= 4 and all(patch in name for name in reasons.feature[:1])
    contrast = explainer.contrast(images[0])
    (changed,) = contrast.changes
    assert touches(window(explainer, changed), place) and contrast.new_label == 0
    assert contrast.row.dtype == np.uint8


def test_a_summary_follows_the_network_and_is_shown_on_images():
    images = spotted()
    explainer = explainer_of(PATCHES["bottom right"], images)
    rules = explainer.summarize(2, made_up_rows=1500)
    assert explainer.evaluate(rules, spotted(seed=1)).fidelity == 1
    assert rules.attention()[22, 23] > 0 == rules.attention()[4, 5]
    assert "One covered image" not in rules.to_html()
    for page in rules.to_html(), rules._repr_html_(), rules[0]._repr_html_():
        assert "<image" in page and "<rect" in page
    (ax,) = plot_rule_images(rules[0], images).axes
    assert len(ax.patches) == 4 * len(
        {c.feature.split(" at ")[1] for c in rules[0].conditions}
    ) + len(rules[0].conditions)
    assert plot_rule_images(rules[0]).axes and plot_pixel_heatmaps(rules).axes
    with pytest.raises(RuleError, match="regions"):
        rules.to_sql()
    with pytest.warns(FidexWarning, match="those units"):
        rules.predict(images / 255)


def test_regions_do_no_worse_than_pixels_on_other_digits():
    digits = load_digits()
    images = digits.images.astype(np.uint8)
    model = KNeighborsClassifier().fit(digits.data[::2], digits.target[::2])
    explainers = (Explainer(model, images[::2], representation=r) for r in (None, "regions"))
    pixels, regions = (e.evaluate(e.extract(), images[1::2]) for e in explainers)
    assert regions.fidelity > pixels.fidelity and regions.n_rules < pixels.n_rules


def test_rules_keep_their_scales_under_another_explainer():
    def model(images):
        return images.reshape(-1, 28, 28)[:, :10, :10].std(axis=(1, 2)) > 34.5

    faint, strong = spotted(), spotted(seed=1) | 128 * (spotted(seed=2) > 118).astype(np.uint8)
    first, second = (Explainer(model, X, representation="regions") for X in (faint, strong))
    rules = first.summarize(3, made_up_rows=0)
    again = second.score(rules)
    assert [rule.support for rule in again] == [rule.covers(strong).sum() for rule in rules]
    assert (again.predict(strong) == rules.predict(strong)).all()
    with pytest.raises(RuleError, match="different settings"):
        second.score([*rules, *second.summarize(3, made_up_rows=0)])


def test_a_region_is_mostly_told_by_a_measure_that_goes_with_the_answer():
    images = np.random.default_rng(0).integers(0, 256, (200, 7, 7), dtype=np.uint8)
    images = images.repeat(4, axis=1).repeat(4, axis=2)
    explainer = explainer_of((8, 8), images)
    for texts in (
        explainer.contrast_rows(images[:20]).text,
        explainer.reasons(images[:20], top=1).condition,
    ):
        assert texts.str.contains("brightness|level").mean() >= 0.7


def test_a_module_that_takes_either_layout_is_not_fed_one_in_silence():
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(28 * 28 * 3, 2))
    with pytest.raises(DataError, match=r"input_shape=\(3, 28, 28\) or input_shape=\(28, 28, 3\)"):
        Explainer(network, spotted(20, 3))


@pytest.mark.parametrize(
    ("method", "broken"),
    [
        ("kept", lambda self, rows, donors, kept, rng: rows),
        ("swapped", lambda self, rows, donors, taken: donors if len(taken[0]) > 1 else rows),
    ],
)
def test_the_checks_notice_parts_that_do_not_change(method, broken, monkeypatch):
    monkeypatch.setattr(f"fidex_plugins.representations.regions.Regions.{method}", broken)
    case = RepresentationCase("regions", lambda: (Planted((2, 3)), spotted(60)))
    with pytest.raises(AssertionError, match=f"`{method}`"):
        case.check_one_part_is_swapped_or_kept_alone()


def test_what_is_no_image_or_no_option_is_refused():
    with pytest.raises(DataError, match="for images"):
        Explainer(lambda x: x[:, 0] > 0, np.eye(3), representation="regions")
    for options in {"levels": (5, 5)}, {"strongest": {"contrast 6x6": 0}}, {"size": 3}:
        with pytest.raises(OptionError, match=next(iter(options))):
            Explainer(
                Planted((2, 3)),
                spotted(8),
                representation="regions",
                representation_options=options,
            )
    with pytest.raises(OptionError, match="Name one"):
        Explainer(Planted((2, 3)), spotted(8), representation_options={"levels": (0, 1)})


@pytest.fixture
def folder(tmp_path):
    for i, image in enumerate(spotted(40, 3)):
        home = tmp_path / "photos" / ("dull" if i % 4 else "spotted")
        home.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(home / f"{i:02}.{'PNG' if i % 3 else 'bmp'}")
    (tmp_path / "photos" / "dull" / "._01.png").write_bytes(b"left by a file manager")
    (tmp_path / "photos" / "about.txt").write_text("Forty images.")
    return tmp_path / "photos"


def test_a_folder_stands_for_its_images(folder):
    explainer = explainer_of((2, 3), folder)
    images = spotted(40, 3)[np.argsort(np.arange(40) % 4 == 0, kind="stable")]
    assert explainer.reference.rows.native().dtype == np.uint8
    assert np.array_equal(explainer.reference.rows.native(), images)
    assert explainer.explain(str(folder / "spotted" / "04.PNG")).label == 1
    assert explainer.extract().predict(folder).tolist() == [0] * 30 + [1] * 10
    with pytest.raises(DataError, match="0 to 255"):
        explainer_of((2, 3), images.astype("float32")).explain(folder / "spotted" / "04.PNG")
    (folder / "dull" / "cut.png").write_bytes((folder / "dull" / "01.PNG").read_bytes()[:300])
    with pytest.raises(DataError, match=r"cut\.png cannot be read"):
        read_images(folder)


def test_images_are_turned_upright_scaled_and_cropped(tmp_path):
    wide = np.zeros((40, 80, 3), dtype=np.uint8)
    wide[:20] = 255, 255, 245
    exif = Image.Exif()
    exif[0x0112] = 3  # upside down
    Image.fromarray(wide).save(tmp_path / "a.jpg", exif=exif)
    Image.fromarray(wide[:, :50, 0]).save(tmp_path / "b.png")
    with pytest.warns(FidexWarning, match="several sizes"):
        assert read_images(tmp_path).X.shape == (2, 224, 224, 3)
    with warnings.catch_warnings(action="error"):
        turned, gray = read_images(tmp_path, size=10).X
    assert turned[0].max() < 20 < 235 < turned[-1].min() and gray[0].min() == 255
    Image.fromarray(np.zeros((4, 4), np.uint16)).save(tmp_path / "c.png")
    with pytest.raises(DataError, match="more than 8 bits"):
        read_images(tmp_path, size=10)


def test_a_sideways_image_keeps_its_upright_size(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (60, 30)).save(tmp_path / "a.jpg", exif=exif)
    assert read_images(tmp_path).X.shape == (1, 60, 30, 3)


def test_a_stray_or_damaged_image_is_named(tmp_path):
    (tmp_path / "cats").mkdir()
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8))
    for name in "cats/a.png", "b.png":
        noise.save(tmp_path / name)
    with pytest.warns(FidexWarning, match="b.png is in no subfolder"):
        assert read_images(tmp_path).y is None
    whole = (tmp_path / "b.png").read_bytes()
    (tmp_path / "b.png").write_bytes(whole[:1000].ljust(len(whole), b"\0"))
    with pytest.raises(DataError, match=r"b\.png cannot be read"):
        read_images(tmp_path)


def test_the_commands_take_folders_and_an_onnx_file(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Planted((2, 3)), (torch.zeros(1, 3, 28, 28),), file, dynamo=False)
    (folder.parent / "net.onnx").write_bytes(file.getvalue())
    Image.open(folder / "spotted" / "04.PNG").resize((56, 56), Image.NEAREST).save("large.png")

    def run(line):
        result = CliRunner().invoke(main, [*line.split(), "--class-names", "dull,spotted"])
        assert result.exit_code == 0, result.output
        return result.stdout

    said = run(
        "rules net.onnx photos --representation regions --test photos -o r.json --html r.html"
    )
    assert re.search(r"\baccuracy +100%", said)
    assert "One covered image" not in (folder.parent / "r.html").read_text()
    run("rules net.onnx photos --html real.html --real-images")
    assert "One covered image" in (folder.parent / "real.html").read_text()
    assert RuleSet.load("r.json").predict("large.png").tolist() == [1]
    assert re.search(r"fidelity +100%", run("evaluate net.onnx photos --rules r.json"))
    said = run(
        "explain net.onnx photos --representation regions --from large.png --extractor robust "
        "--max-model-calls 1000 --html why.html"
    )
    assert "top left" in said and "<image" in (folder.parent / "why.html").read_text()


def photographs(count, seed):
    cells = np.random.default_rng(seed).integers(0, 256, (count, 10, 10, 3), dtype=np.uint8)
    return cells.repeat(14, axis=1).repeat(14, axis=2)


def by_a_patch(images):
    """No measure of a window foretells it."""
    return images[:, 30:60:10, 70:100:10].sum(axis=(1, 2, 3), dtype=int) % 200


def test_a_photographs_robust_rule_holds_on_other_images_that_it_covers(tmp_path):
    own, others = photographs(2, 1), photographs(20, 2)
    options = {"adapter_options": {"classes": range(200)}, "representation": "regions"}
    explainer = Explainer(by_a_patch, photographs(90, 0), n_jobs=1, **options)
    explainer.explain_rows(own, "robust").save(tmp_path / "rules.json")
    rule, _ = RuleSet.load(tmp_path / "rules.json")
    assert not rule.missed and rule.details["model_calls"] < 250
    assert rule.covers(own).tolist() == rule.covers(own.astype(float)).tolist() == [True, False]
    top, bottom, left, right = map(int, re.findall(r"\d+", rule.premise)[:4])
    assert (bottom - top) * (right - left) < 50 * 50
    inside = np.s_[..., top : bottom + 1, left : right + 1, :]
    others[inside] = own[0][inside]
    assert rule.covers(others).all() and (by_a_patch(others) == rule.label).all()
    others[:, top, left, 0] ^= 1
    assert not rule.covers(others).any()
    assert explainer.score(rule).support == 0


@pytest.mark.parametrize("calls", [None, 10, 100])
def test_a_photograph_whose_answer_needs_all_of_it_misses_its_bound(calls):
    def model(images):
        return images[:, ::14, ::14].sum(axis=(1, 2, 3), dtype=int) % 5

    explainer = Explainer(model, photographs(40, 0), representation="regions", n_jobs=1)
    rule = explainer.explain(photographs(1, 1)[0], "robust", max_model_calls=calls)
    assert rule.missed and rule.details["model_calls"] <= (calls or 250)
