"""Any torch module that answers a batch, with or without a staircase in front."""

import itertools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fidex_core import DataError, Hyperplanes, ModelError, Table
from fidex_core.capabilities import DenseLayers, Layer, Retrainable, TreeEnsemble
from fidex_plugins.models._base import Floats, Index
from fidex_plugins.models._network.arithmetic import Step, apply
from fidex_plugins.models._network.chain import Stage
from fidex_plugins.models._network.feeding import arranged
from fidex_plugins.models._network.predictor import Cuts, NetworkPredictor
from fidex_plugins.models._network.reading import Outputs, are_close, in_batches
from fidex_plugins.models.torch._dense import rewritten, stages_of
from fidex_plugins.models.torch._evaluation_mode import MODULE_LOCK, evaluating
from fidex_plugins.models.torch._exported import exported_sizes
from fidex_plugins.models.torch._layer import StaircaseLayer

_RESHAPING = ("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "Select", "Slice", "Clone")
_WANTS_WHOLE_NUMBERS = re.compile(r"\bLong\b|must be long")


class TorchPredictor(NetworkPredictor, DenseLayers, Retrainable):
    """A module whose `forward` takes one tensor. docs/images.md lists the options.

    It runs in evaluation mode on its own device, and is left as it was found.
    """

    _takes_codes = False
    _stages: list[Stage]  # once it is offered as dense layers

    def _open(self, model: Any) -> None:
        if isinstance(model, torch.export.ExportedProgram):
            model = model.module()
        if not isinstance(model, torch.nn.Module):
            raise ModelError(f"Expected a torch.nn.Module, but got a {type(model).__name__}.")
        # What torch.compile wraps gives the same answers, and needs no compiling for each batch.
        self._module = getattr(model, "_orig_mod", model)
        self.name = getattr(self._module, "original_name", type(self._module).__name__)
        self._least, self._most, self._declared_shape = exported_sizes(self._module)
        self._trained_on = getattr(self._module, "pretrained_cfg", None) or {}  # as timm has it
        self._float = np.float64 if self._weight().dtype == torch.float64 else np.float32
        self.inputs = self._inputs_for(self._declared_shape or self._trained_on.get("input_size"))

    def _inside(self, kind: type) -> Any:
        if kind is TreeEnsemble:
            return None
        stages = stages_of(self._module)
        if (np.diff(self._order.ravel()) != 1).any():
            raise ModelError("It takes the channels in another order. Move them there first.")
        return self._with(_stages=stages)

    def layers(self) -> Sequence[Layer]:
        return [stage.layer() for stage in self._stages]

    def encode(self, rows: Table) -> NDArray[Any]:
        return self._prepare(self._numbers(rows)).reshape(len(rows), -1)

    def with_layers(self, layers: Sequence[Layer]) -> tuple[Any, "TorchPredictor"]:
        module = rewritten(self._module, self._stages, layers)
        return module, self._with(_module=module)

    def _lay_out(self, order: Index) -> None:
        self._order, self._takes_codes = order, False
        try:
            self._check_answers()
        except (RuntimeError, IndexError) as error:
            if not _WANTS_WHOLE_NUMBERS.search(str(error)):
                raise
            self._takes_codes = True
            self._check_answers()

    def _check_answers(self) -> None:
        with MODULE_LOCK, torch.random.fork_rng(devices=[]):
            # Two rows, because torch takes one gray image for a batch.
            batches = self._rows.take([0, -1]), self._sample(64), self._sample(64)
            outputs, once, again = (self._forward(batch, None) for batch in batches)
        if not are_close(once, again):
            raise ModelError(
                f"{self.name} answers the same rows differently each time, so no rule can hold. "
                "Switch off dropout and other random steps: give F.dropout training=self.training, "
                "and call eval() before you trace or export the module."
            )
        if not outputs:
            raise ValueError("it does not give one label or vector of scores a row")

    def _weight(self) -> torch.Tensor:
        """A tensor with the type and the device that the module's input should have."""
        tensors = itertools.chain(self._module.parameters(), self._module.buffers())
        return next((t for t in tensors if t.is_floating_point()), torch.empty(0))

    def _prepare(self, numbers: NDArray[Any]) -> NDArray[Any]:
        return arranged(apply([Step("Cast", self._float), *self._scaling], numbers), self._order)

    def _tensor(self, numbers: NDArray[Any]) -> torch.Tensor:
        weight = self._weight()
        if self._takes_codes:
            if self._scaling or (numbers % 1 != 0).any():
                raise DataError(f"{self.name} takes codes: whole numbers, unscaled, with no gaps.")
            return torch.tensor(arranged(numbers, self._order).astype(int), device=weight.device)
        return torch.tensor(self._prepare(numbers), dtype=weight.dtype, device=weight.device)

    def _call(self, numbers: NDArray[Any]) -> Outputs:
        def run(some: Any) -> Outputs:
            answer = _named(self._module(self._tensor(numbers[some])))
            return {name: _array(tensor) for name, tensor in answer.items()}

        with evaluating(self._module, self.name), torch.no_grad():
            return in_batches(run, len(numbers), self._least, self._most)

    def _forward(self, rows: Table, names: Sequence[str] | None) -> Outputs:
        outputs = self._call(self._numbers(rows))
        return outputs if names is None else {name: outputs[name] for name in names}

    def _ends_in_sigmoid(self, output: str) -> bool:
        batch = self._numbers(self._rows.take([0] * min(max(2, self._least), self._most)))
        fed, last = self._tensor(batch).requires_grad_(not self._takes_codes), None
        # A module that autograd cannot follow is judged by the values that it gives.
        with evaluating(self._module, self.name), torch.enable_grad(), suppress(RuntimeError):
            last = _named(self._module(fed.clone()))[output].grad_fn
        while last is not None and last.name().startswith(_RESHAPING):
            last = last.next_functions[0][0]
        return last is not None and last.name().startswith("Sigmoid")

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        if self._takes_codes:
            return Hyperplanes.from_splits(rows, {}, "a network that takes codes")
        return super().hyperplanes(rows)

    def _own_cuts(self) -> Cuts | None:
        layer = next((m for m in self._module.modules() if isinstance(m, StaircaseLayer)), None)
        if layer is None:
            return None
        numbers = self._numbers(self._sample(64)).astype(np.float64)
        places = self._places(layer, numbers[:1])
        if places is None:
            return None
        cuts = layer.stairs.cuts(lambda x: self._signal(layer, x)[:, places], len(places))
        return cuts if self._is_flat_between(cuts, numbers) else None

    def _signal(self, layer: StaircaseLayer, numbers: NDArray[Any]) -> NDArray[Any]:
        """What the module's own code brings to the stairs of `layer`. Nothing after is run."""
        seen = [np.empty(0)]

        def stop(_: Any, arguments: tuple[torch.Tensor, ...]) -> None:
            seen.append(_array(layer._normalise(arguments[0])))
            raise _Reached

        with MODULE_LOCK, layer.register_forward_pre_hook(stop), suppress(_Reached):
            self._call(numbers)
        return seen[-1].reshape(len(numbers), -1)

    def _places(self, layer: StaircaseLayer, row: NDArray[Any]) -> Index | None:
        """Where each feature arrives in the layer's input, which `forward` may have transposed."""
        width = row.shape[1]
        # Probe b moves the features whose position has bit b set, so each place spells its own.
        bits = (np.arange(width) >> np.arange(width.bit_length())[:, None]) & 1
        signal = self._signal(layer, np.vstack([row, row + bits * (1 + np.abs(row))]))
        sources = (1 << np.arange(len(bits))) @ (signal[1:] != signal[0])
        return np.argsort(sources) if np.array_equal(np.sort(sources), np.arange(width)) else None

    def _is_flat_between(self, cuts: Cuts, numbers: Floats) -> bool:
        """False when the input also reaches the output around the layer."""
        moved = numbers.copy()
        for j, edges in enumerate(cuts):
            stair = np.searchsorted(edges, numbers[:, j])
            moved[stair < len(edges), j] = edges[stair[stair < len(edges)]]
        before, after = self._call(numbers), self._call(moved)
        return all(np.allclose(before[n], after[n], atol=1e-6) for n in self._reading.outputs)


class _Reached(Exception):
    """Ends a forward pass at the staircase."""


def _named(answer: Any) -> dict[str, torch.Tensor]:
    """The tensors that `forward` returned, by key, field or position."""
    if hasattr(answer, "_asdict"):
        answer = answer._asdict()
    if not isinstance(answer, Mapping):
        answer = dict(enumerate(answer if isinstance(answer, tuple | list) else [answer]))
    return {str(key): value for key, value in answer.items() if torch.is_tensor(value)}


def _array(tensor: torch.Tensor) -> NDArray[Any]:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
