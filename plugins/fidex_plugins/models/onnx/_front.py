"""The steps in front of a graph's trees or dense layers, traced back to the user's features."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from fidex_core import Column, ColumnMap, Table
from fidex_plugins.models._base import Floats, Index
from fidex_plugins.models.onnx._graph import RESHAPING, Graph, attributes
from fidex_plugins.models.onnx._session import Feeds, Session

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


class Tracer:
    """Follows a row's values through the nodes. `categories` gathers those that encoders know.

    `widths` holds how many values each tensor has for a row, where that is known.
    """

    def __init__(
        self,
        graph: Graph,
        inputs: Mapping[str, Sequence[int]],
        categorical: Collection[int] = (),
        widths: Mapping[str, int] | None = None,
    ) -> None:
        self.origins = {
            name: [Origin(frozenset([int(j)])) for j in features]
            for name, features in inputs.items()
        }
        self.categories: dict[int, list[Any]] = {}
        self._graph, self._categorical, self._widths = graph, categorical, widths

    def follow(self, nodes: Sequence[onnx.NodeProto]) -> "Tracer":
        for node in nodes:
            given = [self.origins[name] for name in node.input if name in self.origins]
            has_branches = any(attribute.HasField("g") for attribute in node.attribute)
            given = list(self.origins.values()) if has_branches else given
            if not given or node.op_type == "Shape":
                continue
            try:
                made = self._made(node, given)
            except (IndexError, ValueError):
                made = None
            for name in node.output:
                width = len(made or "?") if self._widths is None else self._widths.get(name, 1)
                is_traced = made is not None and len(made) == width and len(node.output) == 1
                everything = [origin for row in given for origin in row]
                self.origins[name] = (
                    made if made and is_traced else [_hidden(node.op_type, everything)] * width
                )
        return self

    def _made(self, node: onnx.NodeProto, given: list[list[Origin]]) -> list[Origin] | None:
        kind, settings, first = node.op_type, attributes(node), given[0]
        if kind == "Cast" and settings["to"] in _WHOLE and self._widths is not None:
            return [self._made_whole(origin, settings["to"]) for origin in first]
        if kind in RESHAPING or (kind == "Cast" and settings["to"] != onnx.TensorProto.BOOL):
            return first
        if kind in ("Concat", "FeatureVectorizer") and len(given) == len(node.input):
            return [origin for row in given for origin in row]
        if kind == "ArrayFeatureExtractor" or (kind == "Gather" and settings.get("axis")):
            places = self._graph.constant(node.input[1])
            return None if places is None else [first[k] for k in places.flat]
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
        return None

    def _made_whole(self, origin: Origin, to: int) -> Origin:
        """Such a cast keeps the order of numbers only within the range of its type."""
        if origin.is_clipped or origin.features <= set(self._categorical):
            return origin
        if not origin.is_raw or to != onnx.TensorProto.INT64:  # Narrower types wrap around.
            return _hidden("Cast", [origin])
        # Halfway from the largest float32 below it, numbers round to 2^63.
        edge = np.nextafter(2.0**63 - 2.0**38, 0)
        return origin._replace(breaks=(*origin.breaks, -edge, edge))

    def _imputed(self, origin: Origin, gap: float) -> Origin:
        if np.isnan(gap) or origin.features <= set(self._categorical):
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
        is_known = len(features) == 1 and features <= {*self._categorical, *self.categories}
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


class Front:
    """What a graph computes as far as the tensor `name`, for the reference `rows`.

    `feeds` gives the graph's inputs for rows, and `orders` the features that each input holds.
    """

    def __init__(
        self,
        graph: Graph,
        name: str,
        rows: Table,
        orders: Mapping[str, Index],
        feeds: Callable[[Table], Feeds],
        batch: int | None,
    ) -> None:
        self._rows, self._feeds, self._batch, self._name = rows, feeds, batch, name
        nodes, varying = graph.ancestors([name]), graph.varying()
        names = [output for node in nodes for output in node.output if output in varying]
        self._session = Session(graph.part(nodes, [name]), "the model's first steps")
        one = feeds(rows.take([0]))
        found = Session(graph.part(nodes, names), name).run(one, None, batch) if names else {}
        categorical = {j for j, f in enumerate(rows.schema.features) if f.kind == "category"}
        tracer = Tracer(
            graph,
            {port: order.ravel().tolist() for port, order in orders.items()},
            categorical,
            {tensor: values.shape[1] for tensor, values in found.items()},
        ).follow(nodes)
        origins, sample = tracer.origins[name], self._session.run(one, None, batch)[name]
        if len(origins) != sample.shape[1]:
            origins = [_hidden("its first steps", origins)] * sample.shape[1]
        self.is_double = sample.dtype == np.float64
        self._sources = [min(origin.features) for origin in origins]
        columns = [
            column.stepped() if j in categorical else column.mapped(self._compute, k, origin.breaks)
            for k, (j, origin) in enumerate(zip(self._sources, origins, strict=True))
            for column in [Column(tuple(sorted(origin.features)), origin.hidden_by)]
        ]
        self.columns = ColumnMap(columns, lambda r: np.nan_to_num(self._run(r), nan=np.nan), rows)

    def _run(self, rows: Table) -> Floats:
        values = self._session.run(self._feeds(rows), None, self._batch)[self._name]
        return values.astype(np.float64 if self.is_double else np.float32).astype(np.float64)

    def _compute(self, values: Floats, keys: Index) -> Floats:
        """In onnxruntime's own arithmetic. Columns of one feature need a run each."""
        made, waiting = np.empty(values.shape), list(enumerate(keys.tolist()))
        while waiting:
            turn = {self._sources[key]: (place, key) for place, key in waiting}
            places, columns = map(list, zip(*turn.values(), strict=True))
            matrix = np.repeat(self._rows.values_at([0]).astype(np.float64), len(values), axis=0)
            matrix[:, list(turn)] = values[:, places]
            made[:, places] = self._run(self._rows.with_values(matrix))[:, columns]
            waiting = sorted(set(waiting) - set(turn.values()))
        return made
