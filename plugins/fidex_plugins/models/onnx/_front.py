"""The steps in front of a graph's trees or dense layers, traced back to the user's features."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import onnx

from fidex_core import Column, ColumnMap, Table
from fidex_plugins.models._base import Floats, Index
from fidex_plugins.models._network.reading import Outputs
from fidex_plugins.models.onnx._graph import RESHAPING, Graph, attributes
from fidex_plugins.models.onnx._session import Session

# With constants for their other inputs, these only rise or only fall with each value.
_MONOTONE = {"Scaler", "Binarizer", "Add", "Sub", "Mul", "Div", "Clip", "Floor", "Min", "Max"}
_MONOTONE |= {"Round", "Sigmoid", "Tanh", "Relu", "Exp", "Neg", "BatchNormalization"}
_ELEMENTWISE = {*_MONOTONE, "LabelEncoder", "CategoryMapper", "Equal", "Where", "Not", "IsNaN"}
_WHOLE = {code for name, code in onnx.TensorProto.DataType.items() if "INT" in name}
# skl2onnx writes a gap as text. "None" may as well be a category's real name.
_GAPS = {"nan", ""}


class Origin(NamedTuple):
    """One value of a row. Unless hidden, it follows one feature, in order between the `breaks`."""

    features: frozenset[int]
    hidden_by: str | None = None
    is_raw: bool = True
    breaks: tuple[float, ...] = ()
    is_clipped: bool = False


@dataclass
class GraphTracer:
    """Follows a row's values through the nodes. `categories` gathers those that encoders know.

    `widths` holds how many values each tensor has for a row, where that is known.
    """

    graph: Graph
    categorical: Set[int] = frozenset()
    widths: Mapping[str, int] | None = None
    categories: dict[int, list[Any]] = field(default_factory=dict)

    def follow(self, orders: Mapping[str, Index], nodes: Sequence[onnx.NodeProto]) -> "GraphTracer":
        """Fill in the `origins` of each tensor, from the features that each input holds."""
        self.origins = {n: [Origin(frozenset([int(j)])) for j in orders[n].flat] for n in orders}
        for node in nodes:
            given = [self.origins[name] for name in node.input if name in self.origins]
            has_branches = any(attribute.HasField("g") for attribute in node.attribute)
            given = list(self.origins.values()) if has_branches else given
            if not given or node.op_type == "Shape":
                continue
            try:
                made = self._made(node, given) if len(node.output) == 1 else []
            except (IndexError, ValueError):
                made = []
            for name in node.output:
                width = (len(made) or 1) if self.widths is None else self.widths.get(name, 1)
                self.origins[name] = _of_width(made, width, node.op_type, given)
        return self

    def _made(self, node: onnx.NodeProto, given: list[list[Origin]]) -> list[Origin]:
        kind, settings, first = node.op_type, attributes(node), given[0]
        if kind == "Cast" and settings["to"] in _WHOLE and self.widths is not None:
            return [self._made_whole(origin, settings["to"]) for origin in first]
        if kind in RESHAPING or (kind == "Cast" and settings["to"] != onnx.TensorProto.BOOL):
            return first
        if kind in ("Concat", "FeatureVectorizer") and len(given) == len(node.input):
            return [origin for row in given for origin in row]
        if kind == "ArrayFeatureExtractor" or (kind == "Gather" and settings.get("axis")):
            places = self.graph.constant(node.input[1])
            return [] if places is None else [first[k] for k in places.flat]
        if kind == "OneHotEncoder":
            known = settings.get("cats_strings") or settings["cats_int64s"]
            self._learn(first, known)
            return [self._encoded(kind, [origin]) for origin in first for _ in known]
        if kind == "Imputer":
            gap = settings.get("replaced_value_float", settings.get("replaced_value_int64", 0))
            return [self._imputed(origin, gap) for origin in first]
        if kind == "LabelEncoder" and "values_strings" not in settings:
            self._learn(first, next((v for k, v in settings.items() if k.startswith("keys_")), ()))
        elif kind == "LabelEncoder" and len(given) == 1:  # an imputer of text
            return first
        is_inverse = kind == "Div" and node.input[0] not in self.origins
        if kind in _MONOTONE and len(given) == 1 and not is_inverse:
            clips = kind == "Clip" and len([*filter(None, node.input), *settings]) == 3
            return [o._replace(is_raw=False, is_clipped=o.is_clipped or clips) for o in first]
        if kind in _ELEMENTWISE:
            rows = [row * max(map(len, given)) if len(row) == 1 else row for row in given]
            return [self._encoded(kind, origins) for origins in zip(*rows, strict=True)]
        return []

    def _made_whole(self, origin: Origin, to: int) -> Origin:
        """Such a cast keeps the order of numbers only within the range of its type."""
        if origin.is_clipped or origin.features <= self.categorical:
            return origin
        if not origin.is_raw or to != onnx.TensorProto.INT64:  # Narrower types wrap around.
            return _hidden("Cast", [origin])
        # Halfway from the largest float32 below it, numbers round to 2^63.
        edge = np.nextafter(2.0**63 - 2.0**38, 0)
        return origin._replace(breaks=(*origin.breaks, -edge, edge))

    def _imputed(self, origin: Origin, gap: float) -> Origin:
        if np.isnan(gap) or origin.features <= self.categorical:
            return origin
        if not origin.is_raw:
            return _hidden("Imputer", [origin])
        # Halfway to the next float32 on either side, raw numbers stop counting as the gap.
        ends = np.nextafter(np.float32(gap), np.array([-np.inf, np.inf], np.float32)).astype(float)
        halves = ends / 2 + gap / 2
        return origin._replace(breaks=(*origin.breaks, *np.nextafter(halves, -np.inf), *halves))

    def _encoded(self, step: str, origins: Sequence[Origin]) -> Origin:
        """Any function of one categorical feature can be read off, category by category."""
        features = frozenset().union(*(origin.features for origin in origins))
        is_known = len(features) == 1 and features <= {*self.categorical, *self.categories}
        if is_known and not any(origin.hidden_by for origin in origins):
            return Origin(features, is_raw=False)
        return _hidden(step, origins)

    def _learn(self, origins: Sequence[Origin], known: Any) -> None:
        if not isinstance(known, list):
            return
        values = [value.decode() if isinstance(value, bytes) else value for value in known]
        for origin in origins:
            if origin.is_raw and not origin.hidden_by:
                listed = self.categories.setdefault(min(origin.features), [])
                listed += [v for v in values if v == v and v not in _GAPS and v not in listed]


def _hidden(step: str, origins: Sequence[Origin]) -> Origin:
    earlier = next((origin.hidden_by for origin in origins if origin.hidden_by), None)
    return Origin(frozenset().union(*(o.features for o in set(origins))), earlier or step, False)


def _of_width(made: list[Origin], width: int, step: str, given: list[list[Origin]]) -> list[Origin]:
    """What a step `made`, if that fills its output. Otherwise it hides all that it was `given`."""
    return made if len(made) == width else [_hidden(step, [*chain(*given)])] * width


@dataclass
class Front:
    """What a graph computes as far as the tensor `name`, for the reference `rows`.

    `run` gives rows to a session, and `orders` holds the features of each input.
    """

    graph: Graph
    name: str
    rows: Table
    orders: Mapping[str, Index]
    run: Callable[[Session, Table], Outputs]

    def __post_init__(self) -> None:
        graph, name, rows, one = self.graph, self.name, self.rows, self.rows.take([0])
        nodes, varying = graph.ancestors([name]), graph.varying()
        names = [output for node in nodes for output in node.output if output in varying]
        self._session = Session(graph.part(nodes, [name]), "the model's first steps")
        found = self.run(Session(graph.part(nodes, names), name), one) if names else {}
        widths = {tensor: values.shape[1] for tensor, values in found.items()}
        categorical = {j for j, f in enumerate(rows.schema.features) if f.kind == "category"}
        traced = GraphTracer(graph, categorical, widths).follow(self.orders, nodes).origins[name]
        sample = self.run(self._session, one)[name]
        origins = _of_width(traced, sample.shape[1], "its first steps", [traced])
        self.dtype = np.float64 if sample.dtype == np.float64 else np.float32
        self._sources = [min(origin.features) for origin in origins]
        columns = [
            column.stepped() if j in categorical else column.mapped(self._compute, k, origin.breaks)
            for k, (j, origin) in enumerate(zip(self._sources, origins, strict=True))
            for column in [Column(tuple(sorted(origin.features)), origin.hidden_by)]
        ]
        self.columns = ColumnMap(columns, lambda r: np.nan_to_num(self._run(r), nan=np.nan), rows)

    def _run(self, rows: Table) -> Floats:
        return self.run(self._session, rows)[self.name].astype(self.dtype).astype(np.float64)

    def _compute(self, values: Floats, keys: Index) -> Floats:
        """In onnxruntime's own arithmetic. Columns of one feature need a run each."""
        made, waiting = np.empty(values.shape), np.arange(len(keys))
        while len(waiting):
            features, firsts = np.unique(np.take(self._sources, keys[waiting]), return_index=True)
            places, waiting = waiting[firsts], np.delete(waiting, firsts)
            matrix = np.repeat(self.rows.values_at([0]).astype(np.float64), len(values), axis=0)
            matrix[:, features] = values[:, places]
            made[:, places] = self._run(self.rows.with_values(matrix))[:, keys[places]]
        return made
