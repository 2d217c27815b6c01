"""The checks of an adapter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fidex_core._util.wording import listing
from fidex_core.capabilities import TreeEnsemble, checked_trees
from fidex_core.data.schema import plain
from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.model.adapting import adapter_for
from fidex_core.model.cuts import Hyperplanes
from fidex_core.model.predictor import HyperplaneSource
from fidex_core.model.reference import Reference
from fidex_core.testing._cases import ModelCase, quiet
from fidex_core.testing._cuts import SCORE_NOISE, find_step, moved_to_ends


def _own_predict(model: Any, X: Any) -> Any:
    assert hasattr(model, "predict"), (
        f"A {type(model).__name__} has no predict method. Tell the case how to get the "
        "library's own labels: AdapterCase(..., predict=lambda model, X: ...)."
    )
    return model.predict(X)


@dataclass(eq=False, kw_only=True)
class AdapterCase(ModelCase):
    """The adapter of this registered name, on one model.

    `make()` returns a fitted model, or the path of its file, and a few hundred rows; it is called
    once, when a check first needs it. `predict(model, X)` gives the library's own labels.
    `options` go to the adapter.
    """

    predict: Callable[[Any, Any], Any] = _own_predict

    def check_adapter_is_chosen(self) -> None:
        model = self._example[0]
        chosen = adapter_for(model).spec.name
        assert chosen == self.name, (
            f"Unless it is named, {self.name!r} loses this model to {chosen!r}. Add "
            f"'{type(model).__module__}.{type(model).__name__}' to model_classes (for a file, its "
            "ending to suffixes), or raise the priority."
        )

    def check_labels_are_the_models(self) -> None:
        model, X = self._example
        reference = self._reference
        assert len(set(reference.labels.tolist())) >= 2, (
            "Every row gets one label, which would hide most faults. Mend predict, or let `make` "
            "return a model that tells its rows apart."
        )
        moved = [("rows moved to a cut", rows, rows.native()) for rows in self._ends]
        for title, rows, native in ("the rows", reference.rows, X), *moved:
            theirs = [plain(label) for label in np.asarray(self.predict(model, native)).ravel()]
            ours = [reference.classes[k] for k in reference.predict(rows)]
            wrong = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
            assert not wrong, (
                f"On {len(wrong)} of {title}, the adapter differs from the model: it says "
                f"{wrong[0][0]!r} for {wrong[0][1]!r}. Return what the model's own predict gives "
                "for rows.native(), not a position or the best score."
            )

    def check_scores_are_probabilities(self) -> None:
        reference = self._reference
        scores, alone = reference.scores, reference.predictor.scores(reference.rows)
        if scores is None:
            return
        assert scores.min() >= -SCORE_NOISE and scores.max() <= 1 + SCORE_NOISE, (
            f"Scores run from {scores.min():.3g} to {scores.max():.3g}. "
            "Return probabilities, or None if the model has none."
        )
        is_alike = alone is not None and np.abs(scores - np.asarray(alone)).max() <= SCORE_NOISE
        assert is_alike, "scores and predict_and_score differ. Let both give the same scores."
        for k, label in enumerate(reference.classes):
            given = reference.labels == k
            is_swapped = 0 < given.mean() < 1 and scores[given, k].mean() < scores[~given, k].mean()
            assert not is_swapped, (
                f"Rows labelled {label!r} score lower in its column than other rows do. "
                "Put the columns of scores in the order of classes."
            )

    def check_rows_are_independent(self) -> None:
        reference = self._reference
        backwards = np.arange(len(reference.rows))[::-1]
        firsts = np.unique(reference.labels, return_index=True)[1]
        for some in (backwards, *firsts[:5, None]):
            assert _answers_alike(reference, reference.rows.take(some), some), (
                "A row's answer changes with its batch, or from call to call. Switch off dropout "
                "and batch statistics, and learn from rows only in bind."
            )

    def check_cuts_are_exact(self) -> None:
        reference, cuts, ends = self._reference, self._cuts, self._ends
        assert cuts is not None or not hasattr(reference.predictor, "hyperplanes"), (
            "fidex cannot see the cuts. Inherit from HyperplaneSource too."
        )
        if cuts is None or not cuts.own or not ends:
            return
        steps = (find_step(reference, ends, k) for k in range(1 + (reference.scores is not None)))
        for j, place in filter(None, steps):
            near = min(cuts.cuts[j].tolist(), key=lambda cut: abs(cut - place), default=None)
            found = "there is no cut" if near is None else f"the nearest cut is {near}"
            raise AssertionError(
                f"On {reference.rows.schema.names[j]!r} the model's answer changes just above "
                f"{place!r}, but {found}. Give every cut, each as the largest float64 that still "
                "goes left: np.nextafter(t, -inf) for `x < t`, float32_cuts for a model that "
                "rounds to float32, else bisect_cuts. If they are not the model's, say own=False."
            )

    def check_ignored_features_are_unread(self) -> None:
        if self._cuts is None or not (ignored := sorted(self._cuts.ignored)):
            return
        reference, rows = self._reference, self._reference.rows
        shuffled = rows.values.copy()
        shuffled[:, ignored] = np.random.default_rng(0).permutation(shuffled[:, ignored])
        assert _answers_alike(reference, rows.with_values(shuffled), np.arange(len(rows))), (
            f"Shuffling {listing(rows.schema.names[j] for j in ignored)} changes the model's "
            "answers. List in `ignored` only features that the model never reads."
        )

    def check_trees_give_the_answers(self) -> None:
        try:
            if self._reference.predictor.capability(TreeEnsemble) is not None:
                checked_trees(self._reference)
        except ModelError as error:
            raise AssertionError(
                f"{error} Each cut is the largest float64 that still goes left; see also "
                "missing_left, category_sets, the order of the outcomes, and rounding."
            ) from error

    def _use_plugin(self) -> None:
        _ = self._cuts

    def _make(self) -> tuple[Any, Any]:
        model, X = self.make()
        self.predict(model, X)  # What the library itself caches on first use is no change of ours.
        return model, X

    @cached_property
    def _reference(self) -> Reference:
        return quiet(*self._example, adapter=self.name, adapter_options=self.options).reference

    @cached_property
    def _cuts(self) -> Hyperplanes | None:
        has_cuts = self._reference.predictor.capability(HyperplaneSource) is not None
        return self._reference._declared_hyperplanes() if has_cuts else None

    @cached_property
    def _ends(self) -> list[Table]:
        return [] if self._cuts is None else moved_to_ends(self._reference.rows, self._cuts)


def _answers_alike(reference: Reference, rows: Table, originals: np.ndarray) -> bool:
    (labels, scores), known = reference.ask(rows), reference.scores
    drift = 0 if scores is None or known is None else np.abs(scores - known[originals]).max()
    return drift <= SCORE_NOISE and np.array_equal(labels, reference.labels[originals])
