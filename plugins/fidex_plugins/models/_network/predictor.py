"""A network as a predictor: its options, its answers, and the cuts of its staircase."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fidex_core import (
    DataError,
    FidexError,
    Hyperplanes,
    Inputs,
    ModelError,
    OptionError,
    Table,
    in_class_order,
    percent,
    warn,
)
from fidex_core.capabilities import DenseLayers, RawOutput, Retrainable, TreeEnsemble
from fidex_core.options import one_of, refusal, whole
from fidex_plugins.models._base import BasePredictor, Floats, Index, several_outputs
from fidex_plugins.models._network import feeding, reading
from fidex_plugins.models._network.arithmetic import apply, exact_cuts
from fidex_plugins.models._network.feeding import CHANNEL_AXES, Shape, View
from fidex_plugins.models._network.grid import Quantizer, is_8_bit
from fidex_plugins.models._network.reading import Outputs, Reading, in_batches
from fidex_plugins.models.staircase import Staircase

Cuts = list[Floats]

_BATCH_CELLS, _FEWEST_IN_A_BATCH = 1 << 17, 4
_SAMPLE_CELLS = 1 << 20
_LOW_AGREEMENT = 0.99
# A regressor keeps its answer if that moves by less than this share of its range.
_SAME_NUMBER = 0.01
# A staircase with no cut above this was made for scaled pixels.
_FAR_ABOVE_1 = 16


class NetworkPredictor(BasePredictor):
    """Labels and scores always come from the network as the user gave it."""

    _rows: Table  # these two once it is bound
    _reading: Reading
    _float: Any  # the type in which a grafted staircase computes
    _column: int | None = None
    _declared_shape: Shape | None = None
    # The `input_size`, `mean` and `std` of the images that a network says it was trained on.
    _trained_on: Mapping[str, Any] = MappingProxyType({})

    def __init__(
        self,
        model: Any,
        *,
        scale: Any = None,
        mean: Any = None,
        deviation: Any = None,
        layout: str | None = None,
        input_shape: Sequence[int] | None = None,
        output: str | int | None = None,
        output_kind: str | None = None,
        classes: Sequence[Any] | None = None,
        n_steps: int | None = None,
        batch_size: int | None = None,
        task: str | None = None,
    ) -> None:
        self._is_regressor = one_of("task", task, (None, "regression")) is not None
        self._units = (scale, mean, deviation)
        self._layout = one_of("layout", layout, (None, *CHANNEL_AXES))
        self._output_kind = one_of("output_kind", output_kind, (None, *reading.OUTPUT_KINDS))
        self._input_shape = None if input_shape is None else _shape(input_shape)
        self._batch_size = None if batch_size is None else whole("batch_size", batch_size)
        self._n_steps = None if n_steps is None else Staircase(n_steps).n_steps
        self._output = output
        self._classes = self._named_classes = () if classes is None else _distinct(classes)
        self._open(model)

    @abstractmethod
    def _open(self, model: Any) -> None:
        """Take the user's model, and tell its `name` and `inputs`."""

    @abstractmethod
    def _lay_out(self, order: Index) -> None:
        """From now on put a row's features in this `order`. Raise if the network refuses it."""

    @abstractmethod
    def _forward(self, rows: Table, names: Sequence[str] | None) -> Outputs:
        """These outputs, or all usable ones, for one batch."""

    @abstractmethod
    def _ends_in_sigmoid(self, output: str) -> bool: ...

    @abstractmethod
    def _own_cuts(self) -> Cuts | None:
        """The cuts of the staircase that the network has, if it has one."""

    @abstractmethod
    def _inside(self, kind: type) -> Any:
        """As `_offer`, for layers and trees."""

    def _offer(self, kind: type) -> Any:
        is_bound = hasattr(self, "_reading")
        if kind is RawOutput and is_bound and not self._reading.is_lone:
            raise ModelError("It gives a label, or a score for each class.")
        if kind not in (DenseLayers, Retrainable, TreeEnsemble):
            return super()._offer(kind)
        if self._index is not None:
            raise ModelError("It has several outputs.")
        return self._inside(kind) if is_bound else None

    def _stored_classes(self, outputs: Sequence[str]) -> Sequence[Any] | None:
        """The labels that the network itself lists for these outputs."""
        return None

    def _numbers(self, rows: Table) -> NDArray[Any]:
        return feeding.numbers_of(rows)

    def _inputs_for(self, declared: Shape | None) -> Inputs:
        shape = self._input_shape or declared
        count = shape[0] if shape and len(shape) == 1 else None
        axis = CHANNEL_AXES.get(self._layout or "")
        return Inputs(count=count, channel_axis=axis, image_size=feeding.image_size(shape))

    def bind(self, rows: Table) -> Self:
        bound = self._with(_rows=rows)
        bound._connect()
        if self._index is not None and not hasattr(self, "_reading"):
            bound._choose_output()
        bound._reading = bound._find_reading()
        bound._classes = bound._reading.classes
        return bound

    def _connect(self) -> None:
        """Find a layout that the network takes. Where it leaves sizes open, only running tells."""
        wanted = self._input_shape or self._declared_shape
        self._see(wanted)
        may_turn = bool(self._layout or self._rows.schema.sensors)
        orders, failures = self._view.arrangements(wanted, may_turn), {}
        for order in orders + [order.ravel() for order in orders if self._input_shape]:
            try:
                self._lay_out(order)
            except FidexError:
                raise
            except Exception as error:  # the libraries' errors share no other base
                failures[order.shape] = str(error).strip().partition("\n")[0]
            else:
                return self._check_channels(order)
        tried = "".join(f"\n  as {shape}: {reason}" for shape, reason in failures.items())
        raise DataError(
            f"{self.name} cannot take rows of shape {self._view.shape}. Pass rows like those "
            f"that it was trained on, or their shape as the adapter option `input_shape`.{tried}"
        )

    def _check_channels(self, order: Index) -> None:
        """Files give channels last, and a network that flattens images takes that in silence."""
        view, is_told = self._view, self._input_shape or self._layout
        is_last = view.channel_axis == 2 and order.shape == view.shape
        if is_told or not is_last or view.shape[2] == 1:
            return
        first = np.moveaxis(order, 2, 0)
        other, sample = self._with(), self._sample(16)
        try:
            other._lay_out(first)
            said = other._run(sample, None)
        except Exception:  # It takes the channels last only.
            return
        if not reading.are_close(said, self._run(sample, None)):
            raise DataError(
                f"{self.name} takes the channels first or last, and answers differently. Give the "
                f"shape that it was trained on, with the adapter option input_shape={first.shape} "
                f"or input_shape={view.shape}."
            )

    def _see(self, wanted: Shape | None) -> None:
        """Settle what a row is and how it is scaled, given the shape that the network takes."""
        self._view = View.of(self._rows.schema, wanted, self._layout)
        self._scaling = self._view.scaling(*self._units)
        mean, deviation = map(self._trained_on.get, ("mean", "std"))
        is_known = mean and deviation and len(mean) == self._view.channels.max() + 1
        if is_known and not self._scaling and self._has_8_bit_images:
            self._scaling = self._view.scaling(1 / 255, mean, deviation)
        scale = self._units[0]
        if scale is not None and self._scaling[0].operand.min() == 255 and self._has_8_bit_images:
            raise OptionError("scale multiplies the pixels. To divide by 255, give scale=1/255.")

    @property
    def _has_8_bit_images(self) -> bool:
        if not self._view.is_image:
            return False
        sample = self._numbers(self._sample(64))
        return is_8_bit(sample) and sample.max() > 1

    def _sample(self, count: int) -> Table:
        """Up to `count` reference rows. The same ones each time, drawn from all over."""
        rows = self._rows
        chosen = np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False)
        return rows.take(np.sort(chosen))

    def _run(self, rows: Table, names: Sequence[str] | None) -> Outputs:
        width, k = len(self._rows.schema), self._column
        size = max(1, _BATCH_CELLS // width, min(_FEWEST_IN_A_BATCH, _SAMPLE_CELLS // width))
        size = self._batch_size or size
        outputs = in_batches(lambda some: self._forward(rows.take(some), names), len(rows), 1, size)
        return outputs if k is None else {name: own[:, k : k + 1] for name, own in outputs.items()}

    def _choose_output(self) -> None:
        """One of several heads, or else a column of the only one."""
        outputs = self._run(self._sample(2), None if self._output is None else [str(self._output)])
        if sum(values.dtype.kind == "f" for values in outputs.values()) > 1:
            self._output = list(outputs)[self._position(list(outputs))]
        else:
            self._column = self._position(range(min(own.shape[1] for own in outputs.values())))

    def _find_reading(self) -> Reading:
        outputs = self._run(self._sample(64), None)
        labels, scores = reading.choose(outputs, self._output)
        classes = self._stored_classes([name for name in (labels, scores) if name])
        if named := self._named_classes:
            classes = in_class_order("classes", named, classes or named)
        if scores is not None:
            values = outputs[scores]
            is_lone, count = values.shape[1] == 1, max(2, values.shape[1])
            if self._is_regressor:
                if not is_lone:
                    raise several_outputs(self.name)
                return Reading(None, scores, None, (), is_lone)
            after_sigmoid = not self._output_kind and self._ends_in_sigmoid(scores)
            if labels is None and not is_lone and reading.are_separate(values, after_sigmoid):
                hint = " If the highest is its one class, pass output_kind='probabilities'."
                raise several_outputs(self.name, hint * after_sigmoid)
            kind = self._output_kind or reading.kind_of(values, after_sigmoid)
            if labels is None:
                if classes is not None and len(classes) != count:
                    raise OptionError(
                        f"{self.name} scores {count} classes, but {len(classes)} are named. Give "
                        "the adapter option `classes` one label for each, in the scores' order."
                    )
                return Reading(None, scores, kind, classes or range(count), is_lone)
            if classes is None and (outputs[labels][:, 0] == reading.winners(values, kind)).all():
                return Reading(labels, kind and scores, kind, range(count))
            # Beside a label, scores that are not probabilities are margins, as an SVM's are.
            if len(classes or ()) == count and (kind == "probabilities" or self._output_kind):
                return Reading(labels, scores, kind, classes or ())
        classes = classes or np.unique(self._run(self._rows, [str(labels)])[str(labels)]).tolist()
        return Reading(labels, None, None, classes)

    def predict_and_score(self, rows: Table) -> tuple[NDArray[Any], Floats | None]:
        if not hasattr(self, "_reading"):
            return self.bind(rows).predict_and_score(rows)
        if self._is_regressor:
            return self.raw_output(rows), None
        if not self._reading.gives_labels:
            raise ModelError(
                f"{self.name} gives one number a row, between 0 and 1 here, and not from a "
                "sigmoid. Say what it is with the adapter option output_kind='probabilities' "
                "(the second class above 0.5) or output_kind='logits' (above 0). If it is a "
                "regressor, say task='regression'."
            )
        return self._reading.read(self._run(rows, self._reading.outputs))

    def raw_output(self, rows: Table) -> Floats:
        if not hasattr(self, "_reading"):
            return self.bind(rows).raw_output(rows)
        if not self._reading.is_lone:
            raise ModelError(f"{self.name} does not give one number a row.")
        return self._reading.numbers(self._run(rows, self._reading.outputs))[:, 0]

    def hyperplanes(self, rows: Table) -> Hyperplanes:
        cuts, notes = self._own_cuts(), []
        is_own = cuts is not None
        details: dict[str, Any] = {"grafted": not is_own}
        if cuts is None:
            grid, agreement, count = self._graft(bool(self._n_steps))
            kept = f"keeps its answer on {percent(agreement)} of {count:,} reference rows tried"
            if agreement < _LOW_AGREEMENT and not self._n_steps:
                hider = f"{self.name}, which behind a staircase of {grid.steps:,} steps only {kept}"
                found = Hyperplanes.from_splits(rows, {}, hider)
                return replace(found, notes=[*found.notes, *self._assumptions([], False)])
            cuts = exact_cuts(grid.signal(self._float), grid.steps, len(rows.schema))
            details |= {"n_steps": grid.steps, "agreement": agreement, "agreement_rows": count}
            notes = [
                f"The cuts are those of a staircase of {grid.steps:,} steps grafted onto "
                f"{self.name}, which {kept}. All other figures are against the model without it."
            ]
        notes += self._assumptions(cuts, is_own)
        features = rows.schema.features
        cuts = [c if f.kind == "number" else c[:0] for c, f in zip(cuts, features, strict=True)]
        return Hyperplanes(cuts, own=is_own, notes=notes, details={"staircase": details})

    def _assumptions(self, cuts: Cuts, is_own: bool) -> list[str]:
        """What the network cannot tell us, and the user should check."""
        is_for_pixels = is_own and any((edges > _FAR_ABOVE_1).any() for edges in cuts)
        if self._scaling or is_for_pixels or not self._has_8_bit_images:
            return []
        return [
            "The model was given pixels from 0 to 255. If it was trained on other units, set the "
            "adapter options scale, mean and deviation."
        ]

    def _graft(self, is_wanted: bool) -> tuple[Quantizer, float, int]:
        """The grid to graft, the share of sampled rows that keep their label, and their count.

        Unless it `is_wanted` by the user, a coarse one is not used, and so needs no warning.
        """
        sample = self._sample(max(200, _SAMPLE_CELLS // len(self._rows.schema)))
        numbers, expected = self._numbers(self._rows), self._run(sample, self._reading.outputs)
        values, is_number = sample.values, [f.kind == "number" for f in sample.schema.features]
        # A table's columns may be skewed, so that most rows crowd into a few of 255 steps.
        ladder = [self._n_steps] if self._n_steps else [255] if self._view.is_image else [255, 4095]
        for steps in ladder:
            grid = Quantizer.fit(numbers, self._view, steps)
            moved = np.where(is_number, apply(grid.layer(self._float), values), values)
            said = self._run(sample.with_values(moved), self._reading.outputs)
            agreement = float(self._is_kept(said, expected).mean())
            if agreement == 1:
                break
        if agreement < _LOW_AGREEMENT and is_wanted:
            warn(
                f"Behind a staircase of {grid.steps:,} steps, {self.name} keeps its answer on only "
                f"{percent(agreement)} of {len(sample):,} rows, so the cuts may be too coarse for "
                "faithful rules. Raise the adapter option `n_steps`."
            )
        return grid, agreement, len(sample)

    def _is_kept(self, said: Outputs, expected: Outputs) -> NDArray[np.bool_]:
        found = self._reading
        if found.gives_labels:
            labels = found.read(expected)[0]
            # One number that never changes sign is likely a regressor's: any grid keeps its sign.
            if not found.is_lone or len(set(labels)) > 1:
                return found.read(said)[0] == labels
        numbers = found.numbers(expected)
        return np.abs(found.numbers(said) - numbers) <= _SAME_NUMBER * np.ptp(numbers)


def _shape(value: Any) -> tuple[int, ...]:
    sizes = np.atleast_1d(np.asarray(value, dtype=object))
    return tuple(whole("A size in input_shape", size) for size in sizes)


def _distinct(classes: Any) -> list[Any]:
    labels = np.asarray(classes, dtype=object)
    if labels.ndim != 1 or len(set(labels)) < max(2, len(labels)):
        raise refusal("classes", classes, "a list of different labels, such as ['cat', 'dog']")
    return labels.tolist()
