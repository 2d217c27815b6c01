"""An ONNX model as a predictor. Its cuts are those of its trees, or of a staircase."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from fidex_core import DataError, Hyperplanes, Inputs, ModelError, Table, listing, write_atomically
from fidex_core.capabilities import DenseLayers, TreeEnsemble
from fidex_plugins.models._base import Floats, Index, decoded
from fidex_plugins.models._network import arithmetic, feeding
from fidex_plugins.models._network.arithmetic import Step, apply, for_features
from fidex_plugins.models._network.predictor import Cuts, NetworkPredictor
from fidex_plugins.models._network.reading import Outputs
from fidex_plugins.models._trees.nodes import cuts_of
from fidex_plugins.models.onnx._dense import read_layers
from fidex_plugins.models.onnx._front import Front, GraphTracer
from fidex_plugins.models.onnx._graft import graft
from fidex_plugins.models.onnx._graph import Port, attributes, load
from fidex_plugins.models.onnx._recognise import find_staircase
from fidex_plugins.models.onnx._session import Feeds, Session
from fidex_plugins.models.onnx._trees import OPERATORS, Operator, OperatorTrees, with_link

_LOGISTIC = 2  # as the post_transform of TreeEnsemble


class ONNXPredictor(NetworkPredictor):
    """An ONNX file or `ModelProto`, run in onnxruntime. docs/images.md lists the options."""

    def _open(self, model: Any) -> None:
        self.name = "ONNX model"
        if isinstance(model, str | os.PathLike):
            self.name, model = Path(model).name, load(Path(model))
        elif not isinstance(model, onnx.ModelProto):
            raise ModelError(f"Expected an ONNX file or model, but got a {type(model).__name__}.")
        self._session = Session(model, self.name)
        self._graph, self._ports = self._session.graph, self._session.graph.ports
        self._numeric_ports = [port for port in self._ports if not port.is_text]
        self._float = np.result_type(np.float32, *(port.dtype for port in self._numeric_ports))
        self._gap = self._graph.missing_text
        self._is_regressor |= self._graph.is_regressor and self._output_kind is None
        if step := self._graph.training_step:
            raise ModelError(
                f"{self.name} has {step} in training mode, so a row's answer is random or depends "
                "on its batch. Call eval() on the module, and export it again."
            )
        shapes, count = {p.name: p.shape for p in self._ports}, sum(p.size for p in self._ports)
        if len(shapes) > 1 and not all(port.size for port in self._ports):
            raise ModelError(
                f"{self.name} has several inputs, of these shapes: {shapes}. "
                "Expected one input, or inputs of fixed sizes that take a table's columns in order."
            )
        self._declared_shape = self._ports[0].shape if len(shapes) == 1 else (count,)
        self.inputs = self._inputs_for(self._declared_shape)
        if self._declared_shape == (count,):
            self.inputs = self._with_columns(count)

    def _with_columns(self, count: int) -> Inputs:
        """Its `inputs`, with what the graph says of a table's columns."""
        orders, names = self._split(np.arange(count)), [port.name for port in self._ports]
        text = {int(j): () for port in self._ports if port.is_text for j in orders[port.name].flat}
        known = GraphTracer(self._graph).follow(orders, self._graph.model.graph.node).categories
        categories: dict[int, Sequence[Any]] = {**text, **known}
        if len(names) == 1:
            return replace(self.inputs, categories=categories)
        numeric = [j for j in range(count) if j not in categories]
        named = names if count == len(names) else None
        return Inputs(named, count, categories, numeric, partial(_spelt, names))

    def _split(self, order: Index) -> dict[str, Index]:
        """The features of each input. One takes the whole row, and several its columns in order."""
        if len(self._ports) == 1:
            return {self._ports[0].name: order}
        blocks: Any = iter(np.split(order, np.cumsum([port.size for port in self._ports])))
        return {port.name: next(blocks).reshape(port.shape) for port in self._ports}

    def save_grafted(self, path: str | os.PathLike[str]) -> None:
        """Write the model with its staircase in front, as one ONNX file.

        It takes rows in your own units, because `scale`, `mean` and `deviation` are written into
        it. A model that came with a staircase does not get a second one.
        """
        grid, fronts = None if self._own_cuts() is not None else self._graft(True)[0], {}
        for port in self._numeric_ports:
            last = self._preparation(port) if self._scaling else [Step("Cast", port.dtype)]
            steps = [*(grid.layer(self._float) if grid else ()), *last]
            fronts[port.name] = last[0].operand, for_features(steps, self._orders[port.name])
        write_atomically(path, graft(self._graph.model, fronts).SerializeToString())

    def _connect(self) -> None:
        if len(self._ports) == 1:
            return super()._connect()
        self._see(None)
        names = list(map(self.inputs.spelling, self._rows.schema.names))
        order = np.arange(len(names))
        if any(n in names and names.index(n) not in own for n, own in self._split(order).items()):
            sizes = {port.name: port.size for port in self._ports}
            raise DataError(f"Put the columns in the order of the model's inputs: {sizes}.")
        self._lay_out(order)

    def _lay_out(self, order: Index) -> None:
        self._orders, self._offers = self._split(order), dict[type, object]()
        self._check_whole_numbers()
        self._batch = self._session.batch_for(self._feeds(self._rows.take([0, -1])))

    def _check_whole_numbers(self) -> None:
        """Rounding would turn images from 0 to 1 black, without a word."""
        for port in (port for port in self._ports if port.dtype.kind in "iu"):
            features = self._orders[port.name].ravel()
            steps = [Step("Cast", np.float64), *for_features(self._scaling, features)]
            values = apply(steps, self._numbers(self._sample(256))[:, features])
            fed = apply(arithmetic.conversion(port.dtype), np.nan_to_num(values))
            if (np.abs(fed - values) > (0.501 if self._scaling else 0)).any():
                raise DataError(
                    f"The input {port.name!r} takes {port.dtype} values, which cannot hold these, "
                    f"from {np.nanmin(values):g} to {np.nanmax(values):g}. Pass whole numbers, "
                    "or set the adapter option `scale`, such as scale=255 for pixels from 0 to 1."
                )

    def _numbers(self, rows: Table) -> NDArray[Any]:
        text = [int(j) for p in self._ports if p.is_text for j in self._orders[p.name].flat]
        return feeding.numbers_of(rows, text)

    def _feeds(self, rows: Table) -> Feeds:
        numbers, features, feeds = self._numbers(rows), rows.schema.features, {}
        for port in self._ports:
            order = self._orders[port.name]
            if port.is_text:
                texts = {j: [*map(str, features[int(j)].categories), self._gap] for j in order.flat}
                columns = [decoded(numbers[:, j], np.array(texts[j], object)) for j in texts]
                feeds[port.name] = np.stack(columns, axis=1).reshape(len(rows), *order.shape)
                continue
            values = feeding.arranged(numbers, order)
            if port.dtype.kind in "iub" and np.isnan(values).any():
                raise DataError(
                    f"The input {port.name!r} takes {port.dtype} values, so none can be missing. "
                    "Fill them in as they were for training."
                )
            feeds[port.name] = apply(for_features(self._preparation(port), order), values)
        return feeds

    def _preparation(self, port: Port) -> list[Step]:
        """From the user's numbers to those that this input takes."""
        floats = np.result_type(port.dtype, np.float32)
        return [Step("Cast", floats), *self._scaling, *arithmetic.conversion(port.dtype)]

    def _forward(self, rows: Table, names: Sequence[str] | None) -> Outputs:
        return self._session.run(self._feeds(rows), names, self._batch)

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        nodes = self._graph.nodes_of(OPERATORS)
        if not nodes or not self._graph.is_cut_by([name for n in nodes for name in n.output]):
            return super().hyperplanes(rows)
        cuts: dict[int, Floats] = {}
        hidden: dict[int, str] = {}
        for node in nodes:
            columns, splits = self._front(node.input[0]).columns, Operator(node).splits()
            found, hiders = columns.raw_cuts(cuts_of(splits.feature, splits.cut), {})
            cuts |= {j: np.union1d(cuts.get(j, ()), own) for j, own in found.items()}
            hidden |= hiders
        planes = Hyperplanes.from_splits(rows, cuts, hidden)
        return replace(planes, details={"staircase": {"grafted": False}})

    def _front(self, name: str) -> Front:
        return Front(self._graph, name, self._rows, self._orders, self._run_in)

    def _run_in(self, session: Session, rows: Table) -> Outputs:
        return session.run(self._feeds(rows), None, self._batch)

    def _inside(self, kind: type) -> Any:
        if kind is DenseLayers and kind not in self._offers:
            layers = read_layers(self._graph)
            self._offers[kind] = self._front(layers.start).columns.carry(layers, DenseLayers)
        elif kind is TreeEnsemble and kind not in self._offers:
            self._offers[kind] = self._trees()
        return self._offers.get(kind)

    def _trees(self) -> TreeEnsemble:
        nodes = self._graph.nodes_of(OPERATORS)
        if len(nodes) != 1 or not self._graph.is_cut_by(nodes[0].output):
            raise ModelError("Its answer does not come from one tree operator alone.")
        front, reading, rows = self._front(nodes[0].input[0]), self._reading, self._sample(200)
        is_margin = reading.kind == "logits" or self._ends_in_sigmoid(reading.scores or "")
        edge = 0.5 if reading.is_lone and not is_margin else 0.0
        trees = Operator(nodes[0]).trees(self._graph, self.classes, edge, front.dtype)
        answers, scores = self.predict_and_score(rows)
        number = answers if self._is_regressor else None if scores is None else scores[:, -1]
        trees = with_link(trees, front.columns.transform(rows), number)
        return front.columns.carry(OperatorTrees(trees), TreeEnsemble)

    def _ends_in_sigmoid(self, output: str) -> bool:
        node = self._graph.source(output)
        if node is not None and node.op_type in OPERATORS[1:]:
            return attributes(node).get("post_transform") in (b"LOGISTIC", _LOGISTIC)
        return node is not None and node.op_type == "Sigmoid"

    def _stored_classes(self, outputs: Sequence[str]) -> Sequence[Any] | None:
        return next(filter(None, map(self._graph.class_labels, outputs)), None)

    def _assumptions(self, cuts: Cuts, is_own: bool) -> list[str]:
        notes = super()._assumptions(cuts, is_own)
        if 1 < len(self._ports) < len(names := self._rows.schema.names):
            fed = (f"{n} gets {listing(names[j] for j in o.flat)}" for n, o in self._orders.items())
            notes.append(f"The model's inputs take the columns in order: {'; '.join(fed)}.")
        is_flat = self._orders[self._ports[0].name].ndim == 1
        if is_flat and self._view.channels.any() and not self._input_shape:
            notes.append(
                f"The model takes flat rows, so images were flattened from {self._view.shape} as "
                "they are. If it was trained on another shape, give that as `input_shape`."
            )
        return notes

    def _own_cuts(self) -> Cuts | None:
        found: dict[int, Floats] = {}
        for port in self._numeric_ports:
            order = self._orders[port.name]
            if (stairs := find_staircase(self._graph, port.name, order)) is None:
                return None
            signal = [*for_features(self._preparation(port), order.ravel()), *stairs[0]]
            cuts = arithmetic.exact_cuts(signal, stairs[1], order.size)
            found |= dict(zip(order.ravel().tolist(), cuts, strict=True))
        return [found.get(j, np.empty(0)) for j in range(len(self._rows.schema))]


def _spelt(inputs: Sequence[str], column: str) -> str:
    """skl2onnx names each input after its column, rewritten as an identifier."""
    return column if column in inputs else re.sub(r"^(?=[0-9])|[^\w+]", "_", column)
