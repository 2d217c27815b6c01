"""From a model file, data files and flags to an `Explainer`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fidex_core._util.progress import waiting
from fidex_core._util.wording import listing
from fidex_core.cli._data_flags import reading_flags
from fidex_core.cli._reading import naming, read
from fidex_core.data.containers import is_partitioned
from fidex_core.data.files import FileRows
from fidex_core.data.schema import Inputs, Schema
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import DataError, ModelError, OptionError, warn
from fidex_core.explainer import Explainer
from fidex_core.model.adapting import CONSENT, adapt, adapter_for
from fidex_core.model.labelling import as_model_error
from fidex_core.model.predictor import Predictor
from fidex_core.rules.ruleset import RuleSet

_OF_RAW_COLUMNS = "ignore", "feature_names", "column_types", "reader", "reader_options"
_TYPE_NAMES = {**dict.fromkeys("iuf", "number"), "b": "boolean", "M": "date", "m": "duration"}


class Job:
    """The model, explained on the rows of one file. Further files are read like that one.

    `model` is a file, a ready predictor, or None if a column of the data stands in for it.
    `saved` rules name the columns and classes where the model does not. With `prefer_test`, an
    .npz file gives its test rows if it has any.
    """

    def __init__(
        self,
        model: Path | Predictor | None,
        data: Path,
        given: Mapping[str, Any],
        saved: RuleSet | None = None,
        prefer_test: bool = False,
    ) -> None:
        self._data = data
        self._flags = reading_flags(given)
        questions = dict(given.get("questions", {}))
        if model is None:
            specs = {name: registry().find("question", name).spec for name in questions}
            name = next(name for name in specs if getattr(specs[name], "takes_column", False))
            model = registry().find("question", name).call(self._column(questions.pop(name)))
            predictor = _asked(model, questions, given)
        else:
            predictor = model if isinstance(model, Predictor) else self.load(model, given, saved)
        self._inputs = inputs = predictor.inputs
        file = read(data, self._flags, inputs, _saved_schema(inputs, saved), False, prefer_test)
        self._has_test = file.has_test
        class_names = given["class_names"] or (None if saved is None else saved.basis.class_names)
        with naming(data), _telling_types(file, inputs):
            if class_names is None and file.class_names is not None:
                class_names = _fitting_class_names(file, predictor)
            self._labels_fit = class_names is not None or file.class_names is None
            explain: Any = partial(
                Explainer,
                predictor,
                feature_names=file.feature_names,
                class_names=class_names,
                **_representation(given, saved),
                **{name: given[name] for name in ("n_jobs", "random_state", "progress")},
            )
            # Labels in a file are read by the model's classes, which only rows make sure.
            self.explainer = explain(_first_rows(file.X) if is_partitioned(file.X) else file.X)
            if is_partitioned(file.X):
                self.explainer = explain(file.X, self._labels(file))
            else:
                self.explainer.reference._learn_truth(self._labels(file))
        self.rows = self.explainer.reference.rows

    @staticmethod
    def load(model: Path, given: Mapping[str, Any], saved: RuleSet | None = None) -> Predictor:
        """The model in a file, asked the questions that the flags put."""
        # The options that saved rules were made with. Consent is never taken from a file.
        stored = {} if saved is None else saved.basis.adapter_options
        options = given["adapter_options"] or {n: v for n, v in stored.items() if n not in CONSENT}
        with waiting(f"Loading {model}", given["progress"]):
            taken = adapter_for(model).option_names(1) if given["adapter"] is None else CONSENT
            consent = {name: given[name] for name in taken or () if name in CONSENT and given[name]}
            predictor = adapt(model, given["adapter"], options | consent)
        return _asked(predictor, given.get("questions", {}), given)

    def _column(self, name: str) -> Any:
        """A column of the data file, which is then no feature."""
        flags, ignored = self._flags, self._flags.get("ignore", [])
        self._flags = flags | {"ignore": [*ignored, name]}
        others = [*ignored, *filter(None, [flags.get("target")])]
        as_labels = flags | {"target": name, "ignore": others}
        found = read(self._data, as_labels, Inputs(in_any_order=True))
        if is_partitioned(found.X):
            raise DataError("Recorded predictions need a table in one file.")
        return self._match_labels(np.asarray(found.y))

    def held_out(self, path: Path | None) -> tuple[Any, Any]:
        """The rows and labels of `path`, or else the test rows of the first file, or else none.

        The rows are a `Table`, or a Dask frame.
        """
        if path is None and not self._has_test:
            return None, None
        path = path or self._data
        file = self._read_more(path)
        with naming(path):
            labels = self._labels(file)
            if is_partitioned(file.X):
                self.explainer.reference.predict(self.rows.conform(_first_rows(file.X)))
                return file.X, labels
            rows = self.rows.conform(file.X)
            self.explainer.reference.read_truth(labels, len(rows))  # fail before the search
        return rows, labels

    def unlabelled(self, path: Path) -> Table:
        """The rows of a file that need not have the label column."""
        file = self._read_more(path)
        with naming(path):
            return self.rows.conform(file.X)

    def chosen(self, path: Path | None, numbers: Sequence[int] = ()) -> Table:
        """The rows of these numbers, or all, from `path` or else from the first file."""
        rows = self.rows if path is None else self.unlabelled(path)
        count = len(rows) if path else self.explainer._data.n_rows
        if max(numbers, default=0) >= count:
            raise OptionError(
                f"There is no row {max(numbers)}: {path or self._data} has the rows 0 to "
                f"{count - 1}."
            )
        if numbers:
            return rows.take(list(numbers)) if path else self.explainer._data.rows_at(numbers)
        if len(rows) < count:
            raise OptionError("Of a table in several files, choose rows with --row or --from.")
        return rows.take(list(range(count)))

    def _read_more(self, path: Path) -> FileRows:
        schema = self.rows.schema.raw
        return read(path, self._flags, self._inputs, schema, is_further_file=True, prefer_test=True)

    def _match_labels(self, labels: Any, *classes: Any) -> Any:
        return registry().find("matcher", "labels").call(labels, self._flags, *classes)

    def _labels(self, file: FileRows) -> Any:
        if file.y is None or not self._labels_fit:
            return None
        predictor, basis = self.explainer.predictor, self.explainer.reference.basis
        # A question such as Bands makes its own labels from numbers, and others pass them on.
        is_number = not basis.classes or predictor.true_labels(zero := np.zeros(1)) is not zero
        known = () if is_number else (basis.classes, basis.class_names)
        if not is_partitioned(file.X):
            if (labels := np.asarray(file.y)).ndim != 1:
                raise DataError(f"The labels have shape {labels.shape}. Expected one label a row.")
            return self._match_labels(labels, *known)
        if is_number:
            return file.y
        found = file.y.drop_duplicates().compute().to_numpy(dtype=object)
        if (classes := self._match_labels(found, *known)) is None:
            return None
        return file.y.map(dict(zip(found, classes, strict=True)), meta=(file.y.name, object))


def _first_rows(frame: Any) -> Any:
    from fidex_core.partitioned.frames import Partitions  # which needs Dask

    return Partitions(frame, None, 1).first(10)


def _asked(predictor: Any, questions: Mapping[str, Any], given: Mapping[str, Any]) -> Predictor:
    # A file of rows is the model's own input, so its question comes first.
    for name, value in sorted(questions.items(), key=lambda pair: not isinstance(pair[1], Path)):
        if isinstance(value, Path):
            flags = {k: v for k, v in reading_flags(given).items() if k not in _OF_RAW_COLUMNS}
            value = read(value, flags, predictor.inputs, is_further_file=True).X
        predictor = registry().find("question", name).call(predictor, value)
    return adapt(predictor)


def _saved_schema(inputs: Inputs, saved: RuleSet | None) -> Schema | None:
    """Saved rules steer the reading too, unless they were made for a model of other columns."""
    if saved is None:
        return None
    schema = saved.schema.raw
    if inputs.names:
        return schema if list(map(inputs.spelling, schema.names)) == list(inputs.names) else None
    return schema if inputs.count in (None, len(schema)) else None


def _representation(given: Mapping[str, Any], saved: RuleSet | None) -> dict[str, Any]:
    """That of the flags, or else that of saved rules."""
    name, options = given.get("representation"), given.get("representation_options")
    if name is None and saved is not None and (used := saved.schema.representation):
        name, options = used.name, options or used.settings
    return {"representation": name, "representation_options": options}


def _fitting_class_names(file: FileRows, predictor: Predictor) -> Sequence[str] | None:
    """The file's class names, unless the model was trained on other classes than the file's."""
    classes = predictor.classes
    if not len(classes):  # a network or a function learns its classes from rows
        rows = Table.from_data(file.X, predictor.inputs, file.feature_names)
        with as_model_error(predictor.name, "take these rows"):
            classes = predictor.bind(rows).classes
    count = len(file.class_names or ())
    if count == len(classes):
        return file.class_names
    warn(
        f"The data file names {count} classes, but the model has {len(classes)}, so the file's "
        "labels and class names are left out."
    )
    return None


@contextmanager
def _telling_types(file: FileRows, inputs: Inputs) -> Iterator[None]:
    """When a model cannot take the rows, a column may have been read as the wrong type."""
    try:
        yield
    except ModelError as error:
        inferred = [
            f"{name}={_TYPE_NAMES.get(dtype.kind, 'text')}"
            for j, (name, dtype) in enumerate(file.X.dtypes.items() if file.is_text else ())
            if j not in inputs.numeric and j not in inputs.categories
        ]
        if not inferred:
            raise
        raise ModelError(
            f"{error}\nThe types of these columns were taken from their cells: "
            f"{listing(inferred, 20)}. If the model wants another, pass --column-type."
        ) from error
