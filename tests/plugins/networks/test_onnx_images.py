import pickle

import numpy as np
import onnx
import pytest
from scipy.special import expit, softmax

from fidex_core import DataError, Explainer, ModelError, OptionError
from tests.plugins.networks.graphs import (
    assert_steps_at_cuts,
    labels_of,
    linear,
    logits,
    parse,
    pixels,
    run,
    weights,
)

GRAY, COLOUR = pixels(5, 6), pixels(5, 6, 3)
PLANES = COLOUR.transpose(0, 3, 1, 2)
IMAGENET = {"scale": 1 / 255, "mean": (0.485, 0.456, 0.406), "deviation": (0.229, 0.224, 0.225)}


def explainer(model, X, **options):
    return Explainer(model, X, adapter_options=options)


def grafted(found, folder):
    path = folder / "grafted.onnx"
    found.predictor.save_grafted(path)
    onnx.checker.check_model(path, full_check=True)
    return path


@pytest.mark.parametrize(
    ("given", "fed", "options"),
    [
        (GRAY, GRAY, {}),
        (GRAY, GRAY[:, None], {}),
        (GRAY, GRAY[..., None], {}),
        (GRAY, GRAY.reshape(-1, 30), {}),
        (GRAY[..., None], GRAY[:, None], {}),
        (GRAY[:, None], GRAY, {}),
        (GRAY.reshape(-1, 30), GRAY[:, None], {}),
        (COLOUR, COLOUR, {}),
        (COLOUR, PLANES, {}),
        (PLANES, COLOUR, {}),
        (COLOUR, COLOUR.reshape(-1, 90), {}),
        (COLOUR.reshape(-1, 90), PLANES, {"layout": "nhwc"}),
        (COLOUR.reshape(-1, 90), COLOUR, {"layout": "NHWC"}),
        (PLANES.reshape(-1, 90), COLOUR, {"layout": "NCHW"}),
        (COLOUR[:, :4], PLANES[:, :, :4], {"layout": "NHWC"}),
    ],
)
def test_images_reach_the_network_in_its_own_layout(given, fed, options):
    found = explainer(linear(fed.shape[1:]), given, **options)
    np.testing.assert_allclose(found.reference.scores, softmax(logits(fed), axis=1), atol=1e-5)
    assert found.reference.hyperplanes().details["staircase"]["agreement"] == 1


@pytest.mark.parametrize("opset", [7, 10, 11, 21])
@pytest.mark.parametrize("dtype", ["float", "double", "uint8", "float16"])
def test_the_saved_graft_loses_nothing_and_is_recognised(opset, dtype, tmp_path):
    model = linear((1, 5, 6), batch=1, opset=opset, dtype=dtype)
    before = model.SerializeToString()
    found = explainer(model, GRAY)
    path = grafted(found, tmp_path)
    fed = GRAY[:, None].astype("float32" if dtype == "float" else dtype)
    np.testing.assert_array_equal(run(path, fed), run(model, fed))
    assert model.SerializeToString() == before

    again = explainer(path, GRAY)
    first, second = found.reference.hyperplanes(), again.reference.hyperplanes()
    assert (first.own, second.own) == (False, True)
    for planes in (first, second):
        np.testing.assert_allclose(planes.cuts[7], np.arange(255) + 0.5, atol=0.07)
    floors = sum(node.op_type == "Floor" for node in onnx.load(grafted(again, tmp_path)).graph.node)
    assert floors == 1


def test_the_graft_steps_exactly_at_the_cuts(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 5, 6)).astype(np.float32)
    with pytest.warns(UserWarning, match=r"keeps its answer on only .* `n_steps`"):
        found = explainer(linear((1, 5, 6)), X, n_steps=7)
        planes = found.reference.hyperplanes()
        path = grafted(found, tmp_path)
    kept = (run(path, X[:, None]).argmax(1) == labels_of(found)).mean()
    assert planes.details["staircase"]["agreement"] == kept < 0.99
    np.testing.assert_array_equal(labels_of(found), logits(X).argmax(1))
    for cuts in (planes.cuts, explainer(path, X).reference.hyperplanes().cuts):
        assert_steps_at_cuts(
            lambda x: run(path, x.astype(np.float32).reshape(-1, 1, 5, 6)), X[0], cuts, [0, 17]
        )


@pytest.mark.parametrize(
    "X", [COLOUR / 255, (COLOUR // 2 / 255).astype(np.float32), COLOUR / [50, 60, 70] - [2, 1, 3]]
)
def test_8_bit_images_in_other_units_lose_nothing(X, tmp_path):
    model = linear((5, 6, 3))
    fed = X.astype(np.float32)
    path = grafted(explainer(model, X), tmp_path)
    np.testing.assert_allclose(run(path, fed), run(model, fed), atol=1e-6)


def test_rules_speak_in_pixels_while_the_network_gets_its_own_units(tmp_path):
    found = explainer(linear((3, 5, 6)), COLOUR, **IMAGENET)
    fed = ((COLOUR / 255 - IMAGENET["mean"]) / IMAGENET["deviation"]).transpose(0, 3, 1, 2)
    np.testing.assert_allclose(found.reference.scores, softmax(logits(fed), axis=1), atol=1e-6)
    saved = run(grafted(found, tmp_path), PLANES.astype(np.float32))
    np.testing.assert_allclose(saved, logits(fed), atol=1e-5)

    rules = found.extract()
    assert found.evaluate(rules).explained == 1
    assert "keeps its answer on 100% of 60 reference rows" in str(rules)
    for condition in (condition for rule in rules for condition in rule.conditions):
        assert condition.feature.count(",") == 2
        assert all(0 < bound < 255 for bound in (condition.low, condition.high) if abs(bound) < 1e9)


def test_a_note_says_when_pixels_went_in_unscaled():
    def notes(**options):
        return " ".join(explainer(linear((5, 6)), GRAY, **options).reference.hyperplanes().notes)

    assert "from 0 to 255" in notes()
    assert "from 0 to 255" not in notes(scale="1/255")


def test_colour_images_are_flattened_as_they_are_or_as_told():
    notes = explainer(linear((90,)), COLOUR).reference.hyperplanes().notes
    assert "flattened from (5, 6, 3)" in notes[-1]
    for shape, fed in ((5, 6, 3), COLOUR), ((3, 5, 6), COLOUR.transpose(0, 3, 1, 2)):
        found = explainer(linear((90,)), COLOUR, input_shape=shape)
        np.testing.assert_array_equal(labels_of(found), logits(fed).argmax(1))


def test_a_uint8_network_takes_scaled_floats_rounded(tmp_path):
    X = (GRAY / 255).astype(np.float32)
    found = explainer(linear((5, 6), dtype="uint8"), X, scale=255)
    np.testing.assert_allclose(found.reference.scores, softmax(logits(GRAY), axis=1), atol=1e-5)
    np.testing.assert_allclose(run(grafted(found, tmp_path), X), logits(GRAY), atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        linear((5, 6), batch=1),
        linear((5, 6), batch=8),
        *(
            parse(
                "(float[N, 5, 6] x) => (float[N, 3] z)",
                "flat = Reshape(x, to) z = MatMul(flat, w)",
                to=to,
                w=weights(30),
            )
            for to in ([1, 30], [1, -1], [30])
        ),
    ],
)
def test_fixed_batch_sizes_declared_or_hidden(model):
    found = explainer(model, GRAY, batch_size=25)
    np.testing.assert_allclose(found.reference.scores, softmax(logits(GRAY), axis=1), atol=1e-5)


def test_free_image_sizes_stay_free(tmp_path):
    model = parse(
        "(float[N, C, H, W] x) => (float[N, 3, 1, 1] z)",
        "mixed = Conv(x, w) z = GlobalAveragePool(mixed)",
        w=weights(3).reshape(3, 3, 1, 1),
    )
    found = explainer(model, COLOUR, **IMAGENET)
    fed = ((COLOUR / 255 - IMAGENET["mean"]) / IMAGENET["deviation"]).mean(axis=(1, 2))
    np.testing.assert_allclose(found.reference.scores, softmax(fed @ weights(3).T, 1), atol=1e-6)
    path = grafted(found, tmp_path)
    assert run(path, np.zeros((1, 3, 9, 9), np.float32)).shape == (1, 3, 1, 1)


Z3, Z1 = logits(GRAY), logits(GRAY, 1)
BOTH = np.hstack([expit(-Z1), expit(Z1)])


@pytest.mark.parametrize(
    ("classes", "head", "outputs", "scores"),
    [
        (3, "y = Softmax(z)", "float[N, 3] y", softmax(Z3, axis=1)),
        (3, "y = LogSoftmax(z)", "float[N, 3] y", softmax(Z3, axis=1)),
        (3, "y = ArgMax<axis = 1>(z)", "int64[N, 1] y, float[N, 3] z", softmax(Z3, axis=1)),
        (1, "p = Sigmoid(z) y = Squeeze(p)", "float[N] y", BOTH),
        (1, "", "float[N, 1] z", BOTH),
    ],
)
def test_kinds_of_output(classes, head, outputs, scores):
    found = explainer(linear((5, 6), classes=classes, head=head, outputs=outputs), GRAY)
    np.testing.assert_allclose(found.reference.scores, scores, atol=1e-5)
    np.testing.assert_array_equal(labels_of(found), scores.argmax(1))


def test_a_label_alone():
    head = "y = ArgMax<axis = 1, keepdims = 0>(z)"
    found = explainer(linear((5, 6), head=head, outputs="int64[N] y"), GRAY)
    assert found.reference.scores is None
    np.testing.assert_array_equal(labels_of(found), Z3.argmax(1))


def test_classes_name_the_scores():
    found = explainer(linear((5, 6)), GRAY, classes=("z", "a", "m"))
    np.testing.assert_array_equal(labels_of(found), np.array(["z", "a", "m"])[Z3.argmax(1)])


def test_an_ambiguous_output_names_the_option_that_settles_it():
    two = linear((5, 6), head="y = Neg(z)", outputs="float[N, 3] y, float[N, 3] z")
    with pytest.raises(ModelError, match=r"several outputs.*`output`"):
        explainer(two, GRAY)
    np.testing.assert_array_equal(labels_of(explainer(two, GRAY, output="y")), Z3.argmin(1))

    sigmoids = linear((5, 6), head="y = Sigmoid(z)", outputs="float[N, 3] y")
    with pytest.raises(ModelError, match="output_kind='probabilities'"):
        explainer(sigmoids, GRAY)
    scores = explainer(sigmoids, GRAY, output_kind="probabilities").reference.scores
    np.testing.assert_allclose(scores, expit(Z3) / expit(Z3).sum(1, keepdims=True), atol=1e-5)

    one = linear((5, 6), classes=1, head="y = HardSigmoid(z)", outputs="float[N, 1] y")
    with pytest.raises(ModelError, match="output_kind='probabilities'"):
        explainer(one, GRAY)
    found = explainer(one, GRAY, output_kind="probabilities")
    np.testing.assert_array_equal(labels_of(found), Z1[:, 0] > 0)


@pytest.mark.parametrize(
    ("model", "X", "options", "error", "message"),
    [
        (linear((1, 6, 5)), GRAY, {}, DataError, r"shape \(5, 6\).*takes \(1, 6, 5\)"),
        (linear((3, 5, 6)), GRAY, {}, DataError, "channels"),
        (linear((5, 7), dims="HW"), GRAY[:, :, :4], {}, DataError, "cannot take rows"),
        (linear((3, 5, 6)), COLOUR.reshape(-1, 90), {}, DataError, "layout='NCHW'"),
        (linear((3, 4, 6)), COLOUR[:, :4], {}, DataError, "`layout`"),
        (linear((5, 6), dtype="uint8"), GRAY / 255, {}, DataError, "scale=255"),
        (linear((5, 6), dtype="uint8"), GRAY + 100.0, {}, DataError, "cannot hold"),
        (linear((5, 6)), np.where(GRAY > 9, GRAY, np.nan), {}, DataError, "missing values"),
        (linear((5, 6), head="y = Neg(x)", outputs="float y"), GRAY, {}, ModelError, "classifier"),
        (linear((5, 6)), GRAY, {"output_kind": "probabilities"}, ModelError, "'logits'"),
        (linear((5, 6)), GRAY, {"scale": 255}, OptionError, "scale=1/255"),
        (linear((5, 6)), GRAY, {"mean": (1, 2, 3)}, OptionError, "one for each channel"),
        (linear((5, 6)), GRAY, {"deviation": 0}, OptionError, "above 0"),
        (linear((5, 6)), GRAY, {"mean": "middle"}, OptionError, "finite"),
        (linear((5, 6)), GRAY, {"layout": "HW"}, OptionError, "'NCHW' or 'NHWC'"),
        (linear((5, 6)), GRAY, {"output": "q"}, OptionError, r"\['z'\]"),
        (linear((5, 6)), GRAY, {"classes": (1, 2)}, OptionError, "scores 3 classes"),
        (linear((5, 6)), GRAY, {"classes": (1, 1, 2)}, OptionError, "different"),
        (linear((5, 6)), GRAY, {"n_steps": 0}, OptionError, "n_steps"),
        (linear((5, 6)), GRAY, {"batch_size": 0.5}, OptionError, "batch_size"),
        (linear((5, 6)), GRAY, {"classes": "a,b,c"}, OptionError, r"such as \['cat'"),
    ],
)
def test_bad_input_names_its_cause(model, X, options, error, message):
    with pytest.raises(error, match=message):
        explainer(model, X, **options)


def test_external_data(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(linear((5, 6)), path, save_as_external_data=True, location="w", size_threshold=100)
    found = explainer(path, GRAY)
    saved = grafted(found, tmp_path)
    (tmp_path / "w").unlink()
    np.testing.assert_array_equal(labels_of(explainer(saved, GRAY)), Z3.argmax(1))
    with pytest.raises(ModelError, match="keeps its weights in another file"):
        explainer(path, GRAY)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no graph"),
        (b"version https://git-lfs", "not an ONNX file"),
        (linear((5, 6)).SerializeToString()[:200], "damaged"),
        (linear((5, 6), opset=999).SerializeToString(), "cannot load"),
    ],
    ids=["empty", "text", "cut short", "too new"],
)
def test_damaged_files(content, message, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        explainer(tmp_path / "model.onnx", GRAY)


def test_a_staircase_with_a_way_round_it_is_not_the_model_s_own():
    model = parse(
        "(float[N, 30] x) => (float[N, 3] z)",
        "f = Floor(x) c = Clip(f, low, high) both = Add(c, x) z = MatMul(both, w)",
        low=np.float32(0),
        high=np.float32(9),
        w=weights(30),
    )
    assert not explainer(model, GRAY).reference.hyperplanes().own


def test_a_predictor_can_be_pickled():
    found = explainer(linear((5, 6)), GRAY)
    twin = pickle.loads(pickle.dumps(found.predictor))
    np.testing.assert_array_equal(twin.predict(found.reference.rows), Z3.argmax(1))
