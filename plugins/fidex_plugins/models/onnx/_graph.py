"""Opening an ONNX file, and what its graph says of its inputs, outputs and classes."""

from collections.abc import Collection, Iterator, Sequence
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from fidex_core import ModelError
from fidex_plugins.models._network.feeding import Shape

# Operators that keep every value and the order of the values.
RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_CLASS_LISTS = ("classlabels_strings", "classlabels_int64s", "classlabels_ints")


def load(path: Path) -> onnx.ModelProto:
    """The model in a file, with any external weights read in."""
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise ModelError(
            f"{path} is damaged, or is not an ONNX file: {error}. Export or copy it again."
        ) from error
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise ModelError(
            f"{path} keeps its weights in another file, which must lie beside it whole: {error}"
        ) from error
    return model


class Port(NamedTuple):
    """One input. `shape` leaves out the batch, and `batch` is its size where that is fixed."""

    name: str
    dtype: np.dtype[Any]
    batch: int | None
    shape: Shape | None

    @classmethod
    def of(cls, value: onnx.ValueInfoProto) -> "Port":
        if not value.type.HasField("tensor_type"):
            raise ModelError(
                f"The input {value.name!r} is a map or a sequence. Expected a tensor: export the "
                "model from the step that takes an array."
            )
        tensor = value.type.tensor_type
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        sizes = [dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim]
        if not sizes:
            return cls(value.name, dtype, None, None)
        return cls(value.name, dtype, sizes[0], tuple(sizes[1:]))

    @property
    def is_text(self) -> bool:
        return self.dtype == object

    @property
    def size(self) -> int:
        """How many values it takes for a row, or 0 if that is open."""
        return 0 if self.shape is None else prod(size or 0 for size in self.shape)


class Graph:
    """A model's graph, indexed for looking things up. It never changes the model."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model, graph = model, model.graph
        self.outputs = [output.name for output in graph.output]
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output}
        self._readers: dict[str, list[onnx.NodeProto]] = {}
        for node in (node for node in all_nodes(graph) if node.op_type != "Shape"):
            for name in node.input:
                self._readers.setdefault(name, []).append(node)
        # Old files list their weights among the inputs.
        self.ports = [Port.of(v) for v in graph.input if v.name not in self._initializers]

    def nodes_of(self, operators: Collection[str]) -> list[onnx.NodeProto]:
        return [node for node in self.model.graph.node if node.op_type in operators]

    def constant(self, name: str) -> NDArray[Any] | None:
        """The value called `name`, if it does not depend on the input."""
        if name in self._initializers:
            return numpy_helper.to_array(self._initializers[name])
        node: Any = self._producers.get(name)
        kind = node and node.op_type
        if kind == "Constant":
            value = helper.get_attribute_value(node.attribute[0])
            is_tensor = isinstance(value, onnx.TensorProto)
            return numpy_helper.to_array(value) if is_tensor else np.asarray(value)
        if kind == "Transpose" and (inner := self.constant(node.input[0])) is not None:
            return inner.transpose(attributes(node).get("perm"))
        return self.constant(node.input[0]) if kind in ("Identity", "Cast", "CastLike") else None

    def operand(self, node: onnx.NodeProto) -> NDArray[Any] | None:
        """The constant that this node adds, subtracts, multiplies or divides by."""
        left, right = map(self.constant, node.input)
        return left if right is None and node.op_type in ("Add", "Mul") else right

    def sole_readers(self, name: str) -> Iterator[onnx.NodeProto]:
        """The nodes that all of this tensor goes through, one after another."""
        while len(readers := self._readers.get(name, [])) == 1:
            yield readers[0]
            name = readers[0].output[0]

    def source(self, name: str) -> onnx.NodeProto | None:
        """The node that computes the values called `name`, before any reshaping or cast."""
        node = self._producers.get(name)
        while node is not None and node.op_type in (*RESHAPING, "Cast"):
            node = self._producers.get(node.input[0])
        return node

    def varying(self, cut: Collection[str] = ()) -> set[str]:
        """The tensors that depend on the values of the inputs, other than by way of `cut`."""
        given = {port.name for port in self.ports} - set(cut)
        return given.union(*(node.output for node in self.descendants(given, cut))) - set(cut)

    def is_cut_by(self, names: Collection[str]) -> bool:
        """Whether the outputs depend on the inputs through these tensors alone."""
        return self.varying(names).isdisjoint(self.outputs)

    def ancestors(self, names: Collection[str]) -> list[onnx.NodeProto]:
        """The nodes that these tensors are computed by, in order."""
        wanted, found = set(names), []
        for node in reversed(self.model.graph.node):
            if not wanted.isdisjoint(node.output):
                wanted.update(_read_by(node))
                found.append(node)
        return found[::-1]

    def descendants(self, names: Collection[str], cut: Collection[str] = ()) -> list[Any]:
        """The nodes that the values of these tensors reach, other than by way of `cut`."""
        reached, found = set(names), []
        for node in self.model.graph.node:
            if node.op_type != "Shape" and not reached.isdisjoint(_read_by(node)):
                reached |= set(node.output) - set(cut)
                found.append(node)
        return found

    def part(self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str]) -> onnx.ModelProto:
        """A model of these nodes alone."""
        model, read = self.model, {name for node in nodes for name in _read_by(node)}
        ports = {port.name for port in self.ports}
        graph = helper.make_graph(
            nodes,
            "part",
            [value for value in model.graph.input if value.name in ports],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            [tensor for tensor in model.graph.initializer if tensor.name in read],
        )
        return helper.make_model(
            graph,
            opset_imports=model.opset_import,
            functions=model.functions,
            ir_version=max(model.ir_version, 4),
        )

    def class_labels(self, output: str) -> Sequence[Any] | None:
        """The labels that the node behind this output lists, in the order of its scores."""
        node = self.source(output)
        if node is None:
            return None
        if node.op_type in ("ArrayFeatureExtractor", "Gather"):
            listed = self.constant(node.input[0])
            return None if listed is None or listed.ndim != 1 else listed.tolist()
        found = next((v for k, v in attributes(node).items() if k in _CLASS_LISTS and v), None)
        return found and [label.decode() if isinstance(label, bytes) else label for label in found]

    @property
    def is_regressor(self) -> bool:
        """Whether the file says so. A network with one output may as well give a margin."""
        # The converters call a regressor's output so, and give every classifier a label.
        if self.outputs == ["variable"] and self.model.producer_name in ("skl2onnx", "OnnxMLTools"):
            return True
        sources = [self.source(name) for name in self.outputs]
        sources = [self.source(n.input[0]) if n and n.op_type == "Exp" else n for n in sources]
        return all(node is not None and _predicts_a_number(node) for node in sources)

    @property
    def training_step(self) -> str | None:
        """An operator that was exported in training mode, if there is one."""
        for node in all_nodes(self.model.graph):
            if node.op_type == "BatchNormalization" and any(node.output[1:]):
                return node.op_type
            is_dropout = node.op_type == "Dropout" and len(node.input) > 2
            if is_dropout and self.constant(node.input[2]) and self.constant(node.input[1]) != 0:
                return node.op_type
        return None

    @property
    def missing_text(self) -> str:
        """How the model spells a missing category: skl2onnx writes NaN out as "nan"."""
        lists = (attribute for node in self.model.graph.node for attribute in node.attribute)
        known = {s for a in lists if a.name in ("cats_strings", "keys_strings") for s in a.strings}
        return next((text for text in ("nan", "None") if text.encode() in known), "")


def _predicts_a_number(node: onnx.NodeProto) -> bool:
    if node.op_type != "TreeEnsemble":
        return bool(node.op_type.endswith("Regressor"))
    settings = attributes(node)
    return settings.get("n_targets", 1) == 1 and not settings.get("post_transform")


def _read_by(node: onnx.NodeProto) -> list[str]:
    branches = (attribute.g for attribute in node.attribute if attribute.HasField("g"))
    return [*node.input, *(name for g in branches for n in all_nodes(g) for name in n.input)]


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """The nodes of a graph, and those of its branches and loops."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)
