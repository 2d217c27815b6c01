"""From a model file, data files and flags to an `Explainer`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fidex_core._util.wording import listing
from fidex_core.cli._files import read
from fidex_core.cli._files.labels import as_classes, as_values
from fidex_core.cli._files.request import Expected, Reading, Rows, naming, warn
from fidex_core.data.containers import is_partitioned
from fidex_core.data.schema import Inputs
from fidex_core.data.table import Table
from fidex_core.discovery.registry import registry
from fidex_core.errors import DataError, ModelError, OptionError
from fidex_core.explainer import Explainer
from fidex_core.model.adapting import CONSENT, adapt, adapter_for
from fidex_core.model.labelling import as_model_error
from fidex_core.model.predictor import Predictor
from fidex_core.partitioned.frames import Partitions
from fidex_core.rules.ruleset import RuleSet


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
        self._reading = Reading(**{field.name: given[field.name] for field in fields(Reading)})
        questions = dict(given.get("questions", {}))
        if model is None:
            name = next(iter(questions))
            model = registry().find("question", name).call(self._column(questions.pop(name)))
            predictor = _asked(model, questions)
        else:
            predictor = model if isinstance(model, Predictor) else self.load(model, given, saved)
        self._expected = _expected(predictor.inputs, saved)
        file = read(data, self._reading, self._expected, prefer_test)
        self._has_test = file.has_test
        class_names = given["class_names"] or (None if saved is None else saved.basis.class_names)
        with naming(data), _telling_types(file):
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
            if is_partitioned(file.X):
                self._reference = explain(_first_rows(file.X)).reference
                self.explainer = explain(file.X, self._labels(file))
            else:
                self.explainer = explain(file.X)
                self._reference = self.explainer.reference
                self._reference._learn_truth(self._labels(file))
        self._reference = self.explainer.reference
        self.rows = self._reference.rows

    @staticmethod
    def load(model: Path, given: Mapping[str, Any], saved: RuleSet | None = None) -> Predictor:
        """The model in a file, asked the questions that the flags put."""
        options = given["adapter_options"] or ({} if saved is None else _saved_options(saved))
        taken = adapter_for(model).option_names(1) if given["adapter"] is None else CONSENT
        consent = {name: given[name] for name in CONSENT if given[name] and name in (taken or ())}
        predictor = adapt(model, given["adapter"], dict(options) | consent)
        return _asked(predictor, given.get("questions", {}))

    def _column(self, name: str) -> Any:
        """A column of the data file, which is then no feature."""
        reading, ignored = self._reading, list(self._reading.ignore or ())
        self._reading = replace(reading, ignore=[*ignored, name])
        others = [*ignored, *filter(None, [reading.target])]
        found = read(self._data, replace(reading, target=name, ignore=others), Expected(Inputs()))
        if is_partitioned(found.X):
            raise DataError("Recorded predictions need a table in one file.")
        return as_values(np.asarray(found.y), reading)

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
                self._reference.predict(self.rows.conform(_first_rows(file.X)))
                return file.X, labels
            rows = self.rows.conform(file.X)
            self._reference.read_truth(labels, len(rows))  # fail before the search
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

    def _read_more(self, path: Path) -> Rows:
        expected = replace(self._expected, schema=self.rows.schema.raw, is_further_file=True)
        return read(path, self._reading, expected, prefer_test=True)

    def _labels(self, file: Rows) -> Any:
        if file.y is None or not self._labels_fit:
            return None
        is_number = type(self._reference.predictor).true_labels is not Predictor.true_labels
        if is_partitioned(file.X):
            if is_number:
                return file.y
            found = file.y.drop_duplicates().compute().to_numpy(dtype=object)
            classes = as_classes(found, self._reference.basis, self._reading)
            if classes is None:
                return None
            return file.y.map(dict(zip(found, classes, strict=True)), meta=(file.y.name, object))
        labels = np.asarray(file.y)
        if labels.ndim != 1:
            raise DataError(f"The labels have shape {labels.shape}. Expected one label a row.")
        if is_number:
            return as_values(labels, self._reading)
        return as_classes(labels, self._reference.basis, self._reading)


def _first_rows(frame: Any) -> Any:
    return Partitions(frame, None, 1).first(10)


def _asked(predictor: Any, questions: Mapping[str, Any]) -> Predictor:
    for name, value in questions.items():
        predictor = registry().find("question", name).call(predictor, value)
    return adapt(predictor)


def _saved_options(saved: RuleSet) -> Mapping[str, Any]:
    """The adapter options that the rules were made with. Consent is never taken from a file."""
    options = saved.basis.adapter_options
    return {name: value for name, value in options.items() if name not in CONSENT}


def _expected(inputs: Inputs, saved: RuleSet | None) -> Expected:
    """Saved rules steer the reading too, unless they were made for a model of other columns."""
    model = Expected(inputs)
    if saved is None or model.count not in (None, len(saved.schema.raw)):
        return model
    schema = saved.schema.raw
    fits = not inputs.names or list(map(inputs.spelling, schema.names)) == list(inputs.names)
    return Expected(inputs, schema) if fits else model


def _representation(given: Mapping[str, Any], saved: RuleSet | None) -> dict[str, Any]:
    """That of the flags, or else that of saved rules."""
    name, options = given.get("representation"), given.get("representation_options")
    if name is None and saved is not None and (used := saved.schema.representation):
        name, options = used.name, options or used.settings
    return {"representation": name, "representation_options": options}


def _fitting_class_names(file: Rows, predictor: Predictor) -> Sequence[str] | None:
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
def _telling_types(file: Rows) -> Iterator[None]:
    """When a model cannot take the rows, a column may have been read as the wrong type."""
    try:
        yield
    except ModelError as error:
        if not file.inferred:
            raise
        raise ModelError(
            f"{error}\nThe types of these columns were taken from their cells: "
            f"{listing(file.inferred, 20)}. If the model wants another, pass --column-type."
        ) from error
