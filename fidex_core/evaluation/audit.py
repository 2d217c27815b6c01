"""Whether rules lean on the same features as the model, and how they fare by group."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import counted, percent, printable
from fidex_core.data.table import Table
from fidex_core.errors import DataError, OptionError
from fidex_core.model.matching import aligned
from fidex_core.model.reference import Reference
from fidex_core.rules.ruleset import RuleSet

if TYPE_CHECKING:
    import pandas as pd

Index = NDArray[np.intp]

_TRIALS, _MOST_CELLS, _MOST_CHOICES = 10_000, 1 << 26, 300
_MOST_GROUPS, _RANGES, _LEVELS = 20, 4, 16
_PRINTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Three frames, measured on `n_rows` rows. It gives no legal verdict.

    `features`: the share of answers that change when a feature is shuffled, for the `model` and
    for the `rules`, and `over_use`, the second less the first.
    `proxies`: how well each feature `stands_in_for` a named one. `strength` is the share of the
    uncertainty about that one which it removes: 0 for none, 1 for all.
    `groups`: for each group, its `rows`, the rules' `fidelity`, and the rate of each answer.
    """

    model: str
    n_rows: int
    features: pd.DataFrame
    proxies: pd.DataFrame
    groups: pd.DataFrame
    on_reference_rows: bool = False
    notes: Sequence[str] = ()
    _digest: str = field(default="")

    def is_of(self, rules: RuleSet) -> bool:
        """Whether these are the rules that were audited."""
        return self._digest == rules._digest

    def to_dict(self) -> dict[str, Any]:
        """The audit as JSON values."""
        frames = {name: getattr(self, name) for name in ("features", "proxies", "groups")}
        records = {name: frame.reset_index().to_dict("records") for name, frame in frames.items()}
        return {"model": self.model, "n_rows": self.n_rows, **records, "notes": list(self.notes)}

    def __str__(self) -> str:
        rows = counted(self.n_rows, "reference row" if self.on_reference_rows else "row")
        lines = [f"An audit against {printable(self.model)} on {rows}"]
        used = self.features[["model", "rules"]].max(axis=1).sort_values(ascending=False)
        for title, frame in (
            (
                "Answers that change when a feature is shuffled",
                self.features.loc[used.index[:_PRINTED]],
            ),
            (
                "Features that stand in for another",
                self.proxies.groupby("stands_in_for", sort=False).head(5),
            ),
            ("By group", self.groups.iloc[: 2 * _MOST_GROUPS, :_PRINTED]),
        ):
            if len(frame):
                shown = frame.reset_index().map(_cell).rename(columns=printable)
                lines += ["", title, shown.to_string(index=False)]
        return "\n".join([*lines, *(f"Note: {printable(note)}" for note in self.notes)])

    __repr__ = __str__


def _cell(value: Any) -> str:
    return percent(value) if isinstance(value, float) else printable(value)


def audit(reference: Reference, rules: RuleSet, rows: Table, groups: Any) -> Audit:
    import pandas as pd

    reference.need_live_model("An audit")
    named = dict(_groupings(reference, rows, groups))
    said, ours = reference.predict(rows), _answers(reference, rules, rows)
    choices, notes = _chosen(reference, rules, rows)
    use = _use(reference, rules, rows, choices, said, ours)
    names = reference.made_up.names
    features = pd.DataFrame(
        use, pd.Index([names[c] for c in choices], name="feature"), ["model", "rules"]
    )
    features["over_use"] = features["rules"] - features["model"]

    levels = {names[c]: _levels(reference, rows, c, _LEVELS)[0] for c in choices if named}
    strengths = [
        (other, name, _strength(codes, found))
        for name, (codes, _) in named.items()
        for other, found in levels.items()
        if other != name
    ]
    proxies = pd.DataFrame(strengths, columns=["feature", "stands_in_for", "strength"])
    proxies = proxies.set_index("feature").sort_values("strength", ascending=False, kind="stable")

    records = []
    for name, (codes, titles) in named.items():
        for code in np.unique(codes).tolist():
            inside = codes == code
            record = {"group": titles[code], "of": name, "rows": int(inside.sum())}
            record["fidelity"] = float((said == ours)[inside].mean())
            for k in np.union1d(said, ours).tolist():
                answer = reference.basis.class_name(reference.classes[k])
                record[f"model: {answer}"] = float((said[inside] == k).mean())
                record[f"rules: {answer}"] = float((ours[inside] == k).mean())
            records.append(record)
    by_group = pd.DataFrame(
        records, columns=None if records else ["group", "of", "rows", "fidelity"]
    )
    are_old = rows._same_rows(reference.rows)
    subject = reference.basis.subject
    return Audit(
        subject,
        len(rows),
        features,
        proxies,
        by_group.set_index("group"),
        are_old,
        notes,
        rules._digest,
    )


def _answers(reference: Reference, rules: RuleSet, rows: Table) -> Index:
    winners = rules._voters.winners(Table.for_schema(rules.schema, rows))
    return reference.class_positions(rules.classes)[winners]


def _chosen(reference: Reference, rules: RuleSet, rows: Table) -> tuple[list[int], list[str]]:
    source = reference.made_up
    if len(source.choices) <= _MOST_CHOICES:
        return list(range(len(source.choices))), []
    cited = [rows.schema.position(c.feature) for rule in rules for c in rule.conditions]
    uses = np.bincount(source.choice_of[cited], minlength=len(source.choices))
    chosen = np.argsort(-uses, kind="stable")[: min(_MOST_CHOICES, np.count_nonzero(uses))]
    note = (
        f"Of {len(uses):,} features, only the {len(chosen):,} that rules cite most were shuffled."
    )
    return sorted(chosen.tolist()), [note]


def _use(
    reference: Reference,
    rules: RuleSet,
    rows: Table,
    choices: Sequence[int],
    said: Index,
    ours: Index,
) -> list[tuple[float, float]]:
    """Every feature is shuffled alike, so that the shares can be compared."""
    source, rng = reference.made_up, np.random.default_rng(reference.random_state)
    width = len(rows.model_input.schema)
    size = min(_TRIALS, max(_MOST_CELLS // (width * max(len(choices), 1)), 50), source.most_rows)
    size = size if source.parts is None else min(size, _TRIALS // 5)
    places = np.resize(rng.permutation(len(rows)), size)
    start, donors = rows.take(places), rows.take(rng.permutation(places))
    found = []
    with reference.progress(len(choices), "Auditing") as advance:
        for choice in choices:
            made = source.swapped(start, donors, np.arange(len(source.choices)) == choice)
            of_model = reference.predict(made) != said[places]
            of_rules = _answers(reference, rules, made) != ours[places]
            found.append((float(of_model.mean()), float(of_rules.mean())))
            advance(1)
    return found


def _groupings(
    reference: Reference, rows: Table, groups: Any
) -> Iterator[tuple[str, tuple[Index, list[str]]]]:
    """By name: each row's group as a number, and what the groups are called."""
    import pandas as pd

    if groups is None:
        return
    source = reference.made_up
    known = {*source.names, *rows.schema.names}
    if isinstance(groups, list | tuple) and (len(groups) != len(rows) or known >= set(groups)):
        groups = groups if all(isinstance(name, str) for name in groups) else np.array(groups)
    elif isinstance(groups, str):
        groups = [groups]
    elif not isinstance(groups, Mapping | pd.DataFrame):
        groups = {getattr(groups, "name", None) or "group": groups}
    if isinstance(groups, list | tuple):
        for name in groups:
            is_choice = name in source.names
            choice = (
                source.names.index(name)
                if is_choice
                else source.choice_of[rows.schema.position(name)]
            )
            yield source.names[choice], _levels(reference, rows, int(choice), _RANGES)
        return
    for name, column in (
        {"group": groups}.items() if isinstance(groups, np.ndarray) else groups.items()
    ):
        if np.ndim(column) != 1:
            raise OptionError("Expected groups to be names of features, or one value for each row.")
        if len(column) != len(rows):
            raise DataError(f"groups has {len(column):,} values, but there are {len(rows):,} rows.")
        column = aligned("groups", column, rows.index)
        yield str(name), _binned(Table.from_data(pd.Series(column).to_frame("group")), 0, _RANGES)


def _levels(reference: Reference, rows: Table, choice: int, ranges: int) -> tuple[Index, list[str]]:
    members = reference.made_up.choices[choice]
    if members not in reference.made_up.dummies:
        return _binned(rows, members[0], ranges)
    is_on = rows.columns(members) == reference.made_up.switches(members)[1]
    codes = is_on @ np.arange(1, len(members) + 1)
    return codes.clip(0, len(members)), ["none", *(rows.schema.names[j] for j in members)]


def _binned(rows: Table, j: int, ranges: int) -> tuple[Index, list[str]]:
    """Categories and a few values stand alone. Other values fall in equally filled ranges."""
    feature, column, values = rows.schema.features[j], rows.columns([j])[:, 0], rows.distinct(j)
    if feature.kind == "category" or len(values) <= _MOST_GROUPS:
        tops, titles = values, [str(feature.decode(value)) for value in values]
    else:
        tops = np.unique(np.nanquantile(column, np.arange(1, ranges + 1) / ranges, method="lower"))
        lows = values[np.r_[0, values.searchsorted(tops[:-1], side="right")]]
        titles = [
            f"{feature.decode(a)} to {feature.decode(b)}" for a, b in zip(lows, tops, strict=True)
        ]
    return tops.searchsorted(column), [*titles, "missing"]


def _strength(target: Index, codes: Index) -> float:
    """Mutual information over entropy, less what chance gives, which is all for an id column."""

    def entropy(*columns: Index) -> float:
        keys = columns[0] if len(columns) == 1 else columns[0] * (codes.max() + 1) + columns[1]
        shares = np.unique(keys, return_counts=True)[1] / len(keys)
        return float(-(shares * np.log(shares)).sum())

    left = entropy(target, codes) - entropy(codes)
    by_chance = entropy(np.random.default_rng(0).permutation(target), codes) - entropy(codes)
    return max(0.0, 1 - left / by_chance) if by_chance > 1e-9 else 0.0
