import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from fidex_core import Condition, DataError, Explainer, OptionError, Rule
from fidex_core.plots import plot_pixel_heatmaps, plot_rule_images

GRAY = np.random.default_rng(0).integers(0, 256, (80, 5, 7), dtype=np.uint8)
COLOUR = np.random.default_rng(0).integers(0, 256, (80, 5, 7, 3), dtype=np.uint8)


def scored(X, *rules, names=("dark", "$bright^")):
    def model(images):
        return (images.reshape(len(images), -1)[:, 0] > 127).astype(int)

    return Explainer(model, X, class_names=names).score(rules)


def axes():
    return Figure().subplots()


@pytest.mark.parametrize(
    ("X", "channel"),
    [(GRAY, ""), (GRAY[:, None], ""), (COLOUR, ", 2"), (COLOUR.transpose(0, 3, 1, 2), ", 2")],
)
def test_a_rule_is_marked_on_its_centroid_and_examples(X, channel):
    conditions = [
        Condition(f"pixel[1, 6{channel}]", low=100),
        Condition(f"pixel[4, 2{channel}]", high=200),
        Condition(f"pixel[0, 3{channel}]", 20, 250),
    ]
    ax = axes()
    figure = plot_rule_images(scored(X, Rule(conditions, 1))[0], X, examples=2, ax=ax)
    assert figure is ax.figure

    shown, tested = (COLOUR, COLOUR[..., 2]) if channel else (GRAY, GRAY)
    a, b, c = tested[:, 1, 6], tested[:, 4, 2], tested[:, 0, 3]
    inside = shown[(a > 100) & (b <= 200) & (c > 20) & (c <= 250)] / 255
    for image, expected in zip(ax.images, [inside.mean(axis=0), *inside[:2]], strict=True):
        np.testing.assert_allclose(image.get_array(), expected)
    corners = np.array([image.get_extent() for image in ax.images])[:, [0, 3]] + 0.5
    for marks, place in zip(ax.collections, [(6, 1), (2, 4), (3, 0)], strict=True):
        np.testing.assert_allclose(marks.get_offsets(), corners + place)
    assert len({marks.get_paths()[0].vertices.tobytes() for marks in ax.collections}) == 3


def test_a_picture_has_the_figures_of_the_printed_line():
    written = [Rule([Condition("pixel[0, 0]", low=bound)], k) for k, bound in enumerate([200, 99])]
    rules = Explainer(lambda images: images[:, 0, 0] % 2, GRAY).reference.ruleset(
        written, vote="first"
    )
    (ax,) = plot_rule_images(rules[1], GRAY, ax=axes()).axes
    heading, figures = ax.get_title("left").splitlines()
    assert heading == "ELSE IF 1 condition THEN 1" and f"   {figures}\n" in str(rules)
    assert ax.texts[0].get_text() == f"mean of {rules.decided[1].rows} images"


def test_heat_is_the_share_of_support():
    a, b = Condition("pixel[1, 6]", low=100), Condition("pixel[4, 2]", high=99)
    rules = scored(GRAY, Rule([a], 1), Rule([a, b], 1), Rule([b], 0))
    expected = np.zeros((2, 5, 7))
    expected[0, 4, 2] = expected[1, 1, 6] = 1
    expected[1, 4, 2] = rules[1].support / (rules[0].support + rules[1].support)

    def heat(**options):
        ax = axes()
        plot_pixel_heatmaps(rules, ax=ax, **options)
        return [image.get_array() for image in ax.images]

    np.testing.assert_allclose(heat(), expected)
    expected[1, 1, 6] = 0
    np.testing.assert_allclose(heat(classes=["$bright^"], side="below"), expected[1:])


def test_figures_of_their_own_can_be_saved(tmp_path):
    rules = scored(GRAY, Rule([], 1))
    for figure in (plot_rule_images(rules[0], GRAY), plot_pixel_heatmaps(rules)):
        figure.savefig(tmp_path / "picture.png", dpi=30)
        pyplot.close(figure)
        assert pyplot.imread(tmp_path / "picture.png").std() > 0


def test_what_cannot_be_pictured_says_why():
    rules = scored(GRAY, Rule([Condition("pixel[1, 6]", low=100)], 1))
    table = scored(GRAY[:, 0], Rule([], 1))
    with pytest.raises(DataError, match="same units"):
        plot_rule_images(rules[0], GRAY / 255)
    with pytest.raises(DataError, match="not images"):
        plot_pixel_heatmaps(table)
    with pytest.raises(OptionError, match=r"rules\[0\]"):
        plot_rule_images(rules, GRAY)
    with pytest.raises(OptionError, match="some of 0, 1"):
        plot_pixel_heatmaps(rules, classes=[7])


def test_no_pixel_of_a_large_image_is_lost_in_a_heat_map():
    explainer = Explainer(lambda batch: batch[:, 0, 0] > 0, np.eye(320, dtype=np.uint8)[None])

    def drawn(*places):
        rule = Rule([Condition(f"pixel[{k}, {k}]", high=1) for k in places], True)
        figure = plot_pixel_heatmaps(explainer.score([rule]))
        figure.canvas.draw()
        picture = np.array(figure.canvas.buffer_rgba())
        pyplot.close(figure)
        return picture

    before = drawn(10)
    assert all((drawn(10, k) != before).any() for k in range(150, 154))


@pytest.mark.parametrize("width", [7, 300])
def test_a_local_rule_on_pixels_is_drawn_on_its_own_image(width):
    X = np.random.default_rng(0).integers(0, 256, (30, 2, 1), dtype=np.uint8).repeat(width, axis=2)
    explainer = Explainer(lambda images: (images[:, 1, -1] > 127).astype(int), X[1:], n_jobs=1)
    rule = explainer.explain(X[0], "fidex", include_features=[f"pixel[1, {width - 1}]"])
    (ax,) = plot_rule_images(rule).axes
    np.testing.assert_allclose(ax.images[0].get_array()[1], X[0, 1] / 255)
    assert ax.collections[0].get_offsets().tolist() == [[width - 1, 1]]
    assert "data:image/" in rule._repr_html_()
