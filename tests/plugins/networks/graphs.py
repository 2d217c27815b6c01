"""Small ONNX classifiers in the forms that exporters write, and the same models in numpy."""

from math import prod

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper


def pixels(*shape, n=60):
    return np.random.default_rng(0).integers(0, 256, (n, *shape), dtype=np.uint8)


def weights(size, classes=3):
    """Each column adds up to 0, so that random images fall in every class."""
    w = np.random.default_rng(size).normal(size=(size, classes))
    return ((w - w.mean(axis=0)) / 100).astype(np.float32)


def logits(fed, classes=3):
    flat = fed.reshape(len(fed), -1).astype(np.float64)
    return flat @ weights(flat.shape[1], classes)


def parse(signature, body, opset=13, **constants):
    header = (
        f'<ir_version: {3 if opset < 9 else 8}, opset_import: ["" : {opset}, "ai.onnx.ml" : 1]>'
    )
    model = onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}")
    for name, value in constants.items():
        tensor = numpy_helper.from_array(np.asarray(value), name)
        model.graph.initializer.append(tensor)
        if model.ir_version == 3:
            listed = onnx.helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
            model.graph.input.insert(0, listed)
    return model


def linear(
    shape, *, batch="N", dtype="float", opset=13, classes=3, head="", outputs=None, dims=None
):
    """Logits `z` from the flattened input `x`, and then `head`."""
    dims = ", ".join(map(str, (batch, *(dims or shape))))
    return parse(
        f"({dtype}[{dims}] x) => ({outputs or f'float[{batch}, {classes}] z'})",
        f"real = Cast<to = 1>(x) flat = Reshape(real, to) z = MatMul(flat, w) {head}",
        opset,
        to=[-1 if batch == "N" else batch, prod(shape)],
        w=weights(prod(shape), classes),
    )


def run(model, feeds):
    """The first output, a row at a time, from onnxruntime alone."""
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source)
    feeds = feeds if isinstance(feeds, dict) else {session.get_inputs()[0].name: feeds}
    count = len(next(iter(feeds.values())))
    rows = ({name: x[i : i + 1] for name, x in feeds.items()} for i in range(count))
    return np.concatenate([session.run(None, row)[0] for row in rows])


def labels_of(explainer):
    return np.array(explainer.reference.classes)[explainer.reference.labels]


def assert_steps_at_cuts(answer, row, cuts, features):
    """`answer`, a function of flat float64 rows, changes across each cut and nowhere between."""
    for j in features:
        assert len(cuts[j]) > 1
        left, right = np.tile(row.astype(np.float64).ravel(), (2, len(cuts[j]), 1))
        left[:, j], right[:, j] = cuts[j], np.nextafter(cuts[j], np.inf)
        at, after = answer(left), answer(right)
        assert (at != after).any(axis=1).all()
        np.testing.assert_array_equal(after[:-1], at[1:])
