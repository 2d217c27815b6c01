import copy
import io

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from fidex_core import DataError, Explainer, ModelError, OptionError, Table, adapt
from fidex_plugins.capabilities import RawOutput
from fidex_plugins.models.staircase import Staircase
from fidex_plugins.models.torch import StaircaseLayer
from tests.plugins.networks.graphs import assert_steps_at_cuts, labels_of, pixels, run

GRAY, COLOUR = pixels(5, 6), pixels(5, 6, 3)
ROWS = np.random.default_rng(0).normal(size=(21, 3)).astype(np.float32)
PLANES = COLOUR.transpose(0, 3, 1, 2)


class Then(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def cnn(*front, channels=1, classes=3):
    torch.manual_seed(0)
    body = nn.Conv2d(channels, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*front, *body, nn.Linear(48, classes))


def answer(module, X, dtype=torch.float32):
    with torch.no_grad():
        return copy.deepcopy(module).eval()(torch.tensor(X, dtype=dtype))


def test_the_layer_is_the_shared_staircase():
    X = np.concatenate([GRAY, np.zeros((60, 1, 6), np.uint8)], axis=1)
    layer = StaircaseLayer.from_data(X, n_steps=20)
    z = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    np.testing.assert_allclose(layer(torch.tensor(X)), Staircase(20)(z), atol=1e-6)
    assert not list(layer.parameters())


def test_gradients_pass_through_as_the_sigmoid_s():
    x = torch.linspace(-3, 3, 13, requires_grad=True)
    output = StaircaseLayer(1, 2)(x)
    output.sum().backward()
    smooth = torch.sigmoid((x.detach() - 1) / 2)
    torch.testing.assert_close(x.grad, smooth * (1 - smooth) / 2)
    assert torch.equal(output, StaircaseLayer(1, 2)(x.detach()))


def test_the_layer_refuses_bad_arguments():
    for arguments in ((0, 0), (np.nan, 1), (0, 1, 0)):
        with pytest.raises(OptionError):
            StaircaseLayer(*arguments)
    with pytest.raises(DataError, match="batch of images"):
        StaircaseLayer.from_data([1, 2])


@pytest.mark.parametrize(
    ("module", "given", "fed", "options"),
    [
        (cnn(), GRAY, GRAY[:, None], {}),
        (cnn(), GRAY[:1], GRAY[:1, None], {}),
        (cnn(), GRAY[..., None], GRAY[:, None], {}),
        (cnn(), GRAY.reshape(-1, 30), GRAY[:, None], {"input_shape": (1, 5, 6)}),
        (cnn(channels=3), COLOUR, PLANES, {}),
        (cnn(channels=3), torch.tensor(PLANES), PLANES / 255, {"scale": 1 / 255}),
        (cnn(channels=3), COLOUR, PLANES - [[[9]], [[0]], [[99]]], {"mean": (9, 0, 99)}),
        (nn.Linear(30, 3), GRAY, GRAY.reshape(-1, 30), {}),
        (cnn().double(), GRAY, GRAY[:, None], {}),
    ],
)
def test_any_module_answers_as_it_does_itself(module, given, fed, options):
    found = Explainer(module, given, adapter_options=options)
    expected = answer(module, fed, next(module.parameters()).dtype).softmax(1)
    np.testing.assert_allclose(found.reference.scores, expected, atol=1e-4)
    planes = found.reference.hyperplanes()
    assert not planes.own and planes.details["staircase"]["agreement"] == 1


def test_the_module_is_left_as_it_was():
    module = cnn(StaircaseLayer(128, 60))
    module[2].eval()
    modes, state = [part.training for part in module.modules()], copy.deepcopy(module.state_dict())
    found = Explainer(module, GRAY)
    rules = found.extract()
    with pytest.raises(DataError, match=r"(?s)`input_shape`.*as \(1, 5, 5\)"):
        Explainer(module, GRAY[:, :, :5])
    assert rules.cuts == "model" and found.evaluate(rules).explained == 1
    assert [part.training for part in module.modules()] == modes
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in module.parameters())
    assert not module[0]._forward_pre_hooks


def test_outputs_of_every_form():
    def labels(function, classes=3, **options):
        module = Then(lambda x, inner: function(inner(x / 99 - 1)), cnn(classes=classes))
        return labels_of(Explainer(module, GRAY, adapter_options=options))

    best = answer(cnn(), GRAY[:, None] / 99 - 1).argmax(1)
    positive = answer(cnn(classes=1), GRAY[:, None] / 99 - 1)[:, 0] > 0
    np.testing.assert_array_equal(labels(lambda z: {"logits": z, "loss": None}), best)
    np.testing.assert_array_equal(labels(lambda z: (-z, z), output=1), best)
    np.testing.assert_array_equal(labels(lambda z: z.argmax(1)), best)
    np.testing.assert_array_equal(labels(lambda z: z.sigmoid().squeeze(), 1), positive)
    np.testing.assert_array_equal(labels(lambda z: z, 1), positive)
    with pytest.raises(ModelError, match="`output`"):
        labels(lambda z: (-z, z))


@pytest.mark.parametrize(
    "before", [lambda x: x, lambda x: x / 255, lambda x: 1 - x.permute(0, 3, 1, 2)]
)
def test_cuts_are_where_the_module_steps(before):
    layer = StaircaseLayer.from_data(before(torch.tensor(COLOUR).float()), n_steps=9)
    module = Then(lambda x, *p: p[1](p[0](before(x)).flatten(1)), layer, nn.Linear(90, 3))
    planes = Explainer(module, COLOUR).reference.hyperplanes()
    assert planes.own and not planes.notes

    def levels(x):
        return (
            layer(before(torch.tensor(x.reshape(-1, 5, 6, 3)).float())).flatten(1).numpy().round(5)
        )

    assert_steps_at_cuts(levels, COLOUR[0], planes.cuts, [0, 1, 44, 89])


def test_a_staircase_made_for_scaled_pixels_is_pointed_out():
    planes = Explainer(cnn(StaircaseLayer(0.5, 0.3)), GRAY).reference.hyperplanes()
    assert planes.own and "from 0 to 255" in planes.notes[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_module():
    module = cnn(StaircaseLayer(128, 60))
    found = Explainer(torch.jit.script(module), GRAY)
    np.testing.assert_array_equal(labels_of(found), answer(module, GRAY[:, None]).argmax(1))
    assert found.predictor.name == "Sequential"


def frozen(how, module, x, **sizes):
    if how == "trace":
        return torch.jit.trace(module, x, check_trace=False)
    if how == "onnx":
        file, mode = io.BytesIO(), torch.onnx.TrainingMode.PRESERVE
        torch.onnx.export(module, (x,), file, dynamo=False, training=mode)
        return onnx.load_from_string(file.getvalue())
    batch = {0: torch.export.Dim("batch", **sizes)} if sizes else None
    return torch.export.export(module, (x,), dynamic_shapes=(batch,)).module()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize("how", ["trace", "export", "onnx"])
@pytest.mark.parametrize(
    ("layer", "cause"), [(nn.Dropout(), "(?i)dropout"), (nn.BatchNorm1d(8), "(?i)batch ?normali")]
)
def test_a_module_frozen_in_train_mode_is_refused_and_unchanged(how, layer, cause):
    module = nn.Sequential(nn.Linear(3, 8), layer, nn.Linear(8, 2))
    model = frozen(how, module, torch.tensor(ROWS[:8]))
    owner = module if how == "onnx" else model
    state, seed = copy.deepcopy(owner.state_dict()), torch.get_rng_state()
    with pytest.raises(ModelError, match=rf"{cause}.*eval\(\)"):
        Explainer(model, ROWS)
    torch.testing.assert_close(owner.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), seed)


def test_dropout_that_ignores_the_mode_is_refused():
    module = Then(lambda x, inner: inner(nn.functional.dropout(x)), nn.Linear(3, 2))
    with pytest.raises(ModelError, match=r"training=self\.training"):
        Explainer(module, ROWS)


def test_buffers_that_forward_writes_are_put_back():
    class Counting(nn.Linear):
        def forward(self, x):
            self.calls += 1
            self.last = x
            return super().forward(x)

    module = Counting(3, 2)
    for name in ("calls", "last"):
        module.register_buffer(name, torch.zeros(1))
    Explainer(module, ROWS)
    assert module.calls.tolist() == module.last.tolist() == [0]


@pytest.mark.parametrize(("size", "sizes"), [(1, {}), (8, {}), (8, {"min": 4, "max": 16})])
def test_an_exported_program_gets_the_batches_that_it_takes(size, sizes):
    module = nn.Linear(3, 1).eval()
    found = Explainer(frozen("export", module, torch.tensor(ROWS[:size]), **sizes), ROWS * 9)
    expected = answer(module, ROWS * 9).sigmoid()
    np.testing.assert_allclose(found.reference.scores[:, 1:], expected, atol=1e-5)


@pytest.mark.parametrize("shift", [0.5, 100])
def test_one_number_a_row_is_a_raw_output(shift):
    module, rows = Then(lambda x: x[:, 0] / 99 + shift), Table.from_data(ROWS)
    predictor = adapt(module).bind(rows)
    numbers = predictor.capability(RawOutput).raw_output(rows)
    np.testing.assert_array_equal(numbers, answer(module, ROWS))
    assert predictor.hyperplanes(rows).details["staircase"]["agreement"] == 1
    assert adapt(nn.Linear(3, 2)).bind(rows).capability(RawOutput) is None


def test_a_staircase_that_is_not_in_front_is_not_trusted():
    around = Then(lambda x, layer: layer(x) + x, StaircaseLayer(128, 60))
    for module in (cnn(around), cnn(nn.Conv2d(1, 1, 3, padding=1), StaircaseLayer())):
        assert (
            not Explainer(module, GRAY, adapter_options={"scale": 0.01}).reference.hyperplanes().own
        )


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.parametrize("per_pixel", [True, False])
def test_an_exported_staircase_is_recognised(dynamo, per_pixel, tmp_path):
    layer = StaircaseLayer.from_data(PLANES) if per_pixel else StaircaseLayer(n_steps=10)
    module = cnn(Then(lambda x: (x / 50).permute(0, 3, 1, 2)), layer, channels=3).eval()
    path = tmp_path / "model.onnx"
    torch.onnx.export(module, (torch.zeros(1, 5, 6, 3),), path, dynamo=dynamo, verbose=False)
    exported, original = Explainer(path, COLOUR).reference, Explainer(module, COLOUR).reference
    assert exported.hyperplanes().own
    np.testing.assert_array_equal(exported.hyperplanes().cuts, original.hyperplanes().cuts)
    np.testing.assert_allclose(run(path, COLOUR.astype("f")), answer(module, COLOUR), atol=1e-5)


def test_channels_first_or_last_is_asked_only_where_it_matters():
    flattening = nn.Sequential(nn.Flatten(), nn.Linear(90, 3))
    with pytest.raises(DataError, match="first or last"):
        Explainer(flattening, COLOUR)
    told = Explainer(flattening, COLOUR, adapter_options={"input_shape": (3, 5, 6)})
    expected = answer(flattening, COLOUR.transpose(0, 3, 1, 2)).argmax(1)
    np.testing.assert_array_equal(told.reference.labels, expected)
    assert Explainer(Then(lambda x: x.mean((1, 2, 3)) - 128), COLOUR).reference.labels.any()


def test_a_network_that_names_its_units_gets_8_bit_images_in_them():
    network, mean, deviation = cnn(channels=3), np.array([0.5, 0.4, 0.3]), 0.2
    network.pretrained_cfg = {"input_size": (3, 5, 6), "mean": tuple(mean), "std": (deviation,) * 3}
    scaled = (PLANES / 255 - mean[:, None, None]) / deviation
    assert adapt(network).inputs.image_size == (5, 6, 3)
    cases = (COLOUR, {}, scaled), (scaled, {}, scaled), (COLOUR, {"scale": 0.01}, PLANES / 100)
    for X, options, fed in cases:
        scores = Explainer(network, X, adapter_options=options).reference.scores
        np.testing.assert_allclose(scores, answer(network, fed).softmax(1), atol=1e-5)


def test_an_embedding_gets_whole_numbers():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Embedding(5, 3), nn.Flatten(), nn.Linear(6, 2)).eval()
    codes = np.random.default_rng(0).integers(0, 5, (60, 2))
    expected = module(torch.tensor(codes)).argmax(dim=1).numpy()
    rules = Explainer(module, codes.astype(float)).extract()
    np.testing.assert_array_equal(rules.predict(codes), expected)
    with pytest.raises(DataError, match="whole numbers"):
        Explainer(module, codes + 0.5)


def test_named_sensors_are_turned_for_a_convolution():
    module = nn.Sequential(nn.Conv1d(2, 3, 5), nn.Flatten()).eval()
    traces = np.random.default_rng(0).normal(size=(30, 5, 2)).astype(np.float32)
    expected = module(torch.tensor(traces).mT).argmax(dim=1).numpy()
    explainer = Explainer(module, traces, feature_names=["heat", "load"])
    np.testing.assert_array_equal(labels_of(explainer), expected)
