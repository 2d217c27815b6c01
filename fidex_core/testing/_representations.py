"""The checks of a representation: its features, its settings, and the inputs that it makes."""

import json
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from fidex_core._util.wording import listing
from fidex_core.data.representation import represent
from fidex_core.data.table import Representation, Table
from fidex_core.explainer import Explainer
from fidex_core.rules.ruleset import RuleSet
from fidex_core.testing._cases import Case, CheckFailed
from fidex_core.testing._snapshots import Snapshot

_ROWS = 12


def check_each_feature_has_a_part(case: "RepresentationCase") -> None:
    used = case._used
    part_of, count = np.asarray(used.part_of), len(used.parts)
    if part_of.shape != (len(used.features),) or set(part_of.tolist()) != set(range(count)):
        raise CheckFailed("part_of must give each feature a part, and each part a feature.")
    if len(used.sizes) != count or len(set(used.parts)) < count:
        raise CheckFailed("Each part needs a name of its own, and an entry in sizes.")


def check_a_row_does_not_depend_on_its_batch(case: "RepresentationCase") -> None:
    raw, together = case._raw, case._explainer.reference.rows
    for i in range(min(_ROWS, len(raw))):
        if not _same(raw.take([i]).represented(case._used).values, together.values_at([i])):
            raise CheckFailed(
                f"Row {i} has other features alone than among the reference rows. Keep what you "
                "learn from those in the settings, and use no statistic of the batch in encode."
            )


def check_settings_rebuild_the_features(case: "RepresentationCase") -> None:
    used, raw = case._used, case._raw.take(slice(_ROWS))
    again = represent(case.name, used.raw, json.loads(json.dumps(used.settings, allow_nan=False)))
    if again.schema.names != used.schema.names or not _same(
        raw.represented(again).values, raw.represented(used).values
    ):
        raise CheckFailed("Built again from its settings as JSON, it gives other features.")


def check_saved_rules_predict_from_raw_input(case: "RepresentationCase") -> None:
    rules, X = case._explainer.extract(), case._example[1]
    with tempfile.TemporaryDirectory() as folder:
        rules.save(Path(folder, "rules.json"))
        loaded = RuleSet.load(Path(folder, "rules.json"))
    if not np.array_equal(loaded.predict(X), rules.predict(case._explainer.reference.rows)):
        raise CheckFailed("Loaded rules answer otherwise. `narrow` must keep all that they test.")


def check_made_inputs_keep_and_swap_parts(case: "RepresentationCase") -> None:
    used, raw = case._used, case._raw
    rows, donors = raw.take(slice(_ROWS)), raw.take(slice(-1, -_ROWS - 1, -1))
    if not _same(
        *(t.represented(used).values for t in (rows, used.swapped(rows, donors, [()] * len(rows))))
    ):
        raise CheckFailed("`swapped` changes a row of which no part is taken.")
    every = [range(len(used.parts))] * len(rows)
    for what, made, wanted in (
        ("swapped", used.swapped(rows, donors, every), donors),
        ("kept", used.kept(rows, donors, every, np.random.default_rng(0)), rows),
    ):
        if not _same(made.represented(used).values, wanted.represented(used).values):
            raise CheckFailed(f"With all parts {what}, `{what}` does not give their features.")
        case._explainer.reference.predict(made)


def check_one_part_is_swapped_or_kept_alone(case: "RepresentationCase") -> None:
    used, rng = case._used, np.random.default_rng(0)
    rows, donors = (case._raw.take(rng.integers(len(case._raw), size=4 * _ROWS)) for _ in range(2))
    own, theirs = (table.represented(used).values.astype(float) for table in (rows, donors))
    present = (used.present(rows.take([i])).tolist() for i in range(len(rows)))
    parts = [[int(rng.choice(found))] if found else [] for found in present]
    is_chosen = np.array([np.isin(used.part_of, part) for part in parts])
    for what, made, wanted, other in (
        ("swapped", used.swapped(rows, donors, parts), theirs, own),
        ("kept", used.kept(rows, donors, parts, rng), own, theirs),
    ):
        # Not the very same: a feature may look a little past its part, as an edge does.
        found = made.represented(used).values
        near, far = (np.nansum(abs(found - values)[is_chosen]) for values in (wanted, other))
        if near > far / 2:
            raise CheckFailed(f"With one part {what}, `{what}` does not give that part's features.")
    if _same(used.kept(rows, donors, [()] * len(rows), rng).represented(used).values, own):
        raise CheckFailed("`kept` must vary the parts that are not kept.")


def check_a_robust_rule_fits_its_row(case: "RepresentationCase") -> None:
    explainer = case._explainer
    row = explainer.reference.rows.take([0])
    first, second = (explainer.explain(row, "robust", max_model_calls=500) for _ in range(2))
    if not first.covers(case._raw.take([0]))[0] or first != second:
        raise CheckFailed("A rule must cover its row, and one seed give one rule. Use only `rng`.")


def check_model_and_data_are_unchanged(case: "RepresentationCase") -> None:
    check_made_inputs_keep_and_swap_parts(case)
    if changes := case._example[2].changes():
        raise CheckFailed(f"{listing(changes)} changed. Work on copies.")


def _same(one: Any, other: Any) -> bool:
    return np.array_equal(one, other, equal_nan=True)


@dataclass(eq=False)
class RepresentationCase(Case):
    """The representation of this registered name, built with `options`.

    `make()` returns a fitted model and a hundred or so raw inputs; it is called once.
    """

    make: Callable[[], tuple[Any, Any]]
    _: KW_ONLY
    options: Mapping[str, Any] = field(default_factory=dict)

    _checks = (
        check_each_feature_has_a_part,
        check_a_row_does_not_depend_on_its_batch,
        check_settings_rebuild_the_features,
        check_saved_rules_predict_from_raw_input,
        check_made_inputs_keep_and_swap_parts,
        check_one_part_is_swapped_or_kept_alone,
        check_a_robust_rule_fits_its_row,
        check_model_and_data_are_unchanged,
    )

    @cached_property
    def _example(self) -> tuple[Any, Any, Snapshot]:
        model, X = self.make()
        return model, X, Snapshot(model=model, X=X)

    @cached_property
    def _explainer(self) -> Explainer:
        chosen: Any = {"representation": self.name, "representation_options": self.options}
        return Explainer(*self._example[:2], progress=False, n_jobs=1, **chosen)

    @property
    def _used(self) -> Representation:
        return cast(Representation, self._explainer.reference.rows.representation)

    @property
    def _raw(self) -> Table:
        return cast(Table, self._explainer.reference.rows.raw)
