"""The checks of an adapter."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fidex_core._util.wording import listing
from fidex_core.capabilities import TreeEnsemble, checked_trees
from fidex_core.data.schema import plain
from fidex_core.data.table import Table
from fidex_core.errors import ModelError
from fidex_core.explainer import Explainer
from fidex_core.model.adapting import adapter_for
from fidex_core.model.labelling import ask
from fidex_core.model.predictor import HyperplaneSource
from fidex_core.model.reference import Reference
from fidex_core.testing._cases import Case, CheckFailed
from fidex_core.testing._cuts import SCORE_NOISE, Pairs, find_step, pairs_between_cuts
from fidex_core.testing._snapshots import Snapshot


def check_adapter_is_chosen(case: "AdapterCase") -> None:
    model = case._example[0]
    chosen = adapter_for(model).spec.name
    if chosen != case.name:
        raise CheckFailed(
            f"Unless it is named, {case.name!r} loses this model to {chosen!r}. Add "
            f"'{type(model).__module__}.{type(model).__name__}' to model_classes (for a file, its "
            "ending to suffixes), or raise the priority."
        )


def check_labels_are_the_models(case: "AdapterCase") -> None:
    model, X, _ = case._example
    reference, pairs = case._reference, case._pairs
    if len(set(reference.labels.tolist())) < 2:
        raise CheckFailed(
            "Every row gets one label, which would hide most faults. Mend predict, or let `make` "
            "return a model that tells its rows apart."
        )
    batches = [("the rows", reference.rows, X)]
    if pairs is not None:
        moved = (pairs.at(pairs.low), pairs.at(pairs.high))
        batches += [("rows moved to a cut", rows, rows.native()) for rows in moved]
    for title, rows, native in batches:
        theirs = [plain(label) for label in np.asarray(case.predict(model, native)).ravel()]
        ours = [reference.classes[k] for k in reference.predict(rows)]
        wrong = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
        if wrong:
            raise CheckFailed(
                f"On {len(wrong)} of {title}, the adapter differs from the model: it says "
                f"{wrong[0][0]!r} for {wrong[0][1]!r}. Return what the model's own predict gives "
                "for rows.native(), not a position or the best score."
            )


def check_scores_are_probabilities(case: "AdapterCase") -> None:
    reference = case._reference
    scores, alone = reference.scores, reference.predictor.scores(reference.rows)
    if scores is None:
        return
    if scores.min() < -SCORE_NOISE or scores.max() > 1 + SCORE_NOISE:
        raise CheckFailed(
            f"Scores run from {scores.min():.3g} to {scores.max():.3g}. "
            "Return probabilities, or None if the model has none."
        )
    if alone is None or not np.allclose(scores, np.asarray(alone), rtol=0, atol=SCORE_NOISE):
        raise CheckFailed("scores and predict_and_score differ. Let both give the same scores.")
    for k, label in enumerate(reference.classes):
        given = reference.labels == k
        if 0 < given.sum() < len(given) and scores[given, k].mean() < scores[~given, k].mean():
            raise CheckFailed(
                f"Rows labelled {label!r} score lower in its column than other rows do. "
                "Put the columns of scores in the order of classes."
            )


def check_rows_are_independent(case: "AdapterCase") -> None:
    reference = case._reference
    backwards = np.arange(len(reference.rows))[::-1]
    firsts = np.unique(reference.labels, return_index=True)[1]
    for some in (backwards, *firsts[:5, None]):
        if not _answers_alike(reference, reference.rows.take(some), some):
            raise CheckFailed(
                "A row's answer changes with its batch, or from call to call. Switch off dropout "
                "and batch statistics, and learn from rows only in bind."
            )


def check_cuts_are_exact(case: "AdapterCase") -> None:
    reference = case._reference
    if hasattr(reference.predictor, "hyperplanes") and not _has_cuts(reference):
        raise CheckFailed("fidex cannot see the cuts. Inherit from HyperplaneSource too.")
    if case._pairs is None or not reference._declared_hyperplanes().own:
        return
    step = find_step(reference, case._pairs)
    if step is None:
        return
    j, place = step
    cuts = reference._declared_hyperplanes().cuts[j].tolist()
    nearest = min(cuts, key=lambda cut: abs(cut - place), default=None)
    raise CheckFailed(
        f"On {reference.rows.schema.names[j]!r} the model's answer changes just above {place!r}, "
        f"but {'there is no cut' if nearest is None else f'the nearest cut is {nearest!r}'}. "
        "Give every cut, each as the largest float64 that still goes left: np.nextafter(t, -inf) "
        "for `x < t`, float32_cuts for a model that rounds to float32, else bisect_cuts. "
        "If the cuts are not the model's own, say own=False."
    )


def check_ignored_features_are_unread(case: "AdapterCase") -> None:
    reference = case._reference
    ignored = sorted(reference._declared_hyperplanes().ignored) if _has_cuts(reference) else []
    if not ignored:
        return
    rows = reference.rows
    shuffled = rows.values.copy()
    shuffled[:, ignored] = np.random.default_rng(0).permutation(shuffled[:, ignored])
    if not _answers_alike(reference, rows.with_values(shuffled), np.arange(len(rows))):
        raise CheckFailed(
            f"Shuffling {listing(rows.schema.names[j] for j in ignored)} changes the model's "
            "answers. List in `ignored` only features that the model never reads."
        )


def check_trees_give_the_answers(case: "AdapterCase") -> None:
    if case._reference.predictor.capability(TreeEnsemble) is None:
        return
    try:
        checked_trees(case._reference)
    except ModelError as error:
        raise CheckFailed(
            f"{error} Each cut is the largest float64 that still goes left; see also "
            "missing_left, category_sets, the order of the outcomes, and rounding."
        ) from error


def check_model_and_data_are_unchanged(case: "AdapterCase") -> None:
    if _has_cuts(case._reference):
        case._reference._declared_hyperplanes()
    if changes := case._example[2].changes():
        raise CheckFailed(
            f"The adapter changed {listing(changes)}. Work on a copy, or put back what you set."
        )


def _own_predict(model: Any, X: Any) -> Any:
    if not hasattr(model, "predict"):
        raise CheckFailed(
            f"A {type(model).__name__} has no predict method. Tell the case how to get the "
            "library's own labels: AdapterCase(..., predict=lambda model, X: ...)."
        )
    return model.predict(X)


def _has_cuts(reference: Reference) -> bool:
    return reference.predictor.capability(HyperplaneSource) is not None


def _answers_alike(reference: Reference, rows: Table, originals: np.ndarray) -> bool:
    labels, scores = ask(reference.predictor, rows, True, False)
    known = reference.scores
    drift = 0 if scores is None or known is None else np.abs(scores - known[originals]).max()
    return drift <= SCORE_NOISE and np.array_equal(labels, reference.labels[originals])


@dataclass(eq=False)
class AdapterCase(Case):
    """The adapter of this registered name, on one model.

    `make()` returns a fitted model, or the path of its file, and a few hundred rows; it is called
    once, when a check first needs it. `predict(model, X)` gives the library's own labels.
    `options` go to the adapter.
    """

    make: Callable[[], tuple[Any, Any]]
    _: KW_ONLY
    predict: Callable[[Any, Any], Any] = _own_predict
    options: Mapping[str, Any] = field(default_factory=dict)

    _checks = (
        check_adapter_is_chosen,
        check_labels_are_the_models,
        check_scores_are_probabilities,
        check_rows_are_independent,
        check_cuts_are_exact,
        check_ignored_features_are_unread,
        check_trees_give_the_answers,
        check_model_and_data_are_unchanged,
    )

    @cached_property
    def _example(self) -> tuple[Any, Any, Snapshot]:
        model, X = self.make()
        self.predict(model, X)  # What the library itself caches on first use is no change of ours.
        return model, X, Snapshot(model=model, X=X)

    @cached_property
    def _reference(self) -> Reference:
        model, X, _ = self._example
        return Explainer(
            model, X, adapter=self.name, adapter_options=self.options, n_jobs=1, progress=False
        ).reference

    @cached_property
    def _pairs(self) -> Pairs | None:
        return pairs_between_cuts(self._reference) if _has_cuts(self._reference) else None
