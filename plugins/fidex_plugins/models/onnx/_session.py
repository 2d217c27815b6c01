"""Running a model in onnxruntime on any number of rows, whatever its own batch size."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray

from fidex_core import ModelError
from fidex_plugins.models._network.reading import Outputs, are_close, in_batches
from fidex_plugins.models.onnx._graph import Graph

Feeds = Mapping[str, NDArray[Any]]


class Session:
    def __init__(self, model: onnx.ModelProto, name: str) -> None:
        self.graph, self._name = Graph(model), name
        if not self.graph.outputs or not self.graph.ports:
            raise ModelError(f"{name} has no graph with inputs and outputs. Export it again.")
        options = onnxruntime.SessionOptions()
        # Failures still raise. Idle threads that spin would slow the search that follows.
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._runtime = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no other base
            raise ModelError(
                f"onnxruntime {onnxruntime.__version__} cannot load {name}, which is damaged, over "
                f"2 GB, or needs another version: {error}"
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, (self.graph.model, self._name)

    def batch_for(self, pair: Feeds) -> int | None:
        """How many rows to run at once, or None for any number. `pair` holds two rows.

        An exporter may declare a free batch size and still fix it at 1 inside the graph.
        """
        declared = self.graph.ports[0].batch
        expected = self.run(pair, None, declared or 1)
        if declared:
            return declared
        try:
            return None if are_close(expected, self.run(pair, None, None)) else 1
        except Exception:
            return 1

    def run(self, feeds: Feeds, names: Sequence[str] | None, batch: int | None) -> Outputs:
        """These outputs, or all, as rows × columns. Those that have no such form are left out."""
        wanted, count = names or self.graph.outputs, len(next(iter(feeds.values())))

        def run(some: Any) -> Outputs:
            answers = self._runtime.run(wanted, {name: rows[some] for name, rows in feeds.items()})
            return dict(zip(wanted, map(self._unzipped, wanted, answers), strict=True))

        return in_batches(run, count, batch or 1, batch or count)

    def _unzipped(self, name: str, output: Any) -> Any:
        """ZipMap gives a dict for each row, in an order of its own."""
        if not isinstance(output, list) or not isinstance(output[0], dict):
            return output
        labels = self.graph.class_labels(name) or list(output[0])
        return [[scores[label] for label in labels] for scores in output]
