"""The checks of a representation: its features, its settings, and the inputs that it makes."""

import json
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np

from fidex_core.data.representation import represent
from fidex_core.data.table import Table
from fidex_core.explainer import Explainer
from fidex_core.testing._cases import ModelCase, quiet, saved_and_loaded

_ROWS = 12


class RepresentationCase(ModelCase):
    """The representation of this registered name, built with `options`.

    `make()` returns a fitted model and a hundred or so raw inputs; it is called once.
    """

    def check_each_feature_has_a_part(self) -> None:
        used = self._used
        part_of, count = np.asarray(used.part_of), len(used.parts)
        assert part_of.shape == (len(used.features),) and set(part_of) == set(range(count)), (
            "part_of must give each feature a part, and each part a feature."
        )
        assert len(used.sizes) == len(set(used.parts)) == count, (
            "Each part needs a name of its own, and an entry in sizes."
        )

    def check_a_row_does_not_depend_on_its_batch(self) -> None:
        for i in range(min(_ROWS, len(self._raw))):
            assert _same(self._features(self._raw.take([i])), self._rows.values_at([i])), (
                f"Row {i} has other features alone than among the reference rows. Keep what you "
                "learn from those in the settings, and use no statistic of the batch in encode."
            )

    def check_settings_rebuild_the_features(self) -> None:
        used, raw = self._used, self._raw.take(slice(_ROWS))
        settings = json.loads(json.dumps(used.settings, allow_nan=False))
        again = represent(self.name, used.raw, settings)
        is_alike = _same(raw.represented(again).values, self._features(raw))
        assert is_alike and again.schema.names == used.schema.names, (
            "Built again from its settings as JSON, it gives other features."
        )

    def check_saved_rules_predict_from_raw_input(self) -> None:
        rules, X = self._explainer.extract(), self._example[1]
        assert np.array_equal(saved_and_loaded(rules).predict(X), rules.predict(self._rows)), (
            "Loaded rules answer otherwise. `narrow` must keep all that they test."
        )

    def check_made_inputs_keep_and_swap_parts(self) -> None:
        used, raw = self._used, self._raw
        rows, donors = raw.take(slice(_ROWS)), raw.take(slice(-1, -_ROWS - 1, -1))
        untouched = self._features(used.swapped(rows, donors, [()] * len(rows)))
        assert _same(untouched, self._features(rows)), "`swapped` changes parts that are not taken."
        every = [range(len(used.parts))] * len(rows)
        for what, made, wanted in (
            ("swapped", used.swapped(rows, donors, every), donors),
            ("kept", used.kept(rows, donors, every, np.random.default_rng(0)), rows),
        ):
            assert _same(self._features(made), self._features(wanted)), (
                f"With all parts {what}, `{what}` does not give their features."
            )
            self._explainer.reference.predict(made)

    def check_one_part_is_swapped_or_kept_alone(self) -> None:
        used, raw, rng = self._used, self._raw, np.random.default_rng(0)
        rows, donors = (raw.take(rng.integers(len(raw), size=4 * _ROWS)) for _ in range(2))
        own, theirs = self._features(rows), self._features(donors)
        present = (used.present(rows.take([i])).tolist() for i in range(len(rows)))
        parts = [[int(rng.choice(found))] if found else [] for found in present]
        is_chosen = np.array([np.isin(used.part_of, part) for part in parts])
        for what, made, wanted, other in (
            ("swapped", used.swapped(rows, donors, parts), theirs, own),
            ("kept", used.kept(rows, donors, parts, rng), own, theirs),
        ):
            # Not the very same: a feature may look a little past its part, as an edge does.
            found = self._features(made)
            near, far = (np.nansum(abs(found - values)[is_chosen]) for values in (wanted, other))
            assert near <= far / 2, (
                f"With one part {what}, `{what}` does not give that part's features."
            )
        assert not _same(self._features(used.kept(rows, donors, [()] * len(rows), rng)), own), (
            "`kept` must vary the parts that are not kept."
        )

    def check_a_robust_rule_fits_its_row(self) -> None:
        explainer, row = self._explainer, self._rows.take([0])
        first, second = (explainer.explain(row, "robust", max_model_calls=500) for _ in range(2))
        assert first.covers(self._raw.take([0]))[0] and first == second, (
            "A rule must cover its row, and one seed give one rule. Use only `rng`."
        )

    def _use_plugin(self) -> None:
        self.check_made_inputs_keep_and_swap_parts()

    def _features(self, raw: Table) -> np.ndarray:
        return raw.represented(self._used).values.astype(float)

    @cached_property
    def _explainer(self) -> Explainer:
        return quiet(*self._example, representation=self.name, representation_options=self.options)

    _rows: Any = property(attrgetter("_explainer.reference.rows"))
    _used: Any = property(attrgetter("_rows.representation"))
    _raw: Any = property(attrgetter("_rows.raw"))


def _same(one: Any, other: Any) -> bool:
    return np.array_equal(one, other, equal_nan=True)
