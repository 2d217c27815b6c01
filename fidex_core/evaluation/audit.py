"""Whether rules lean on the same features as the model, and how they fare by group."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fidex_core._util.wording import counted, percent, printable
from fidex_core.data.table import Table
from fidex_core.errors import DataError, OptionError
from fidex_core.evaluation.intervals import exact_interval
from fidex_core.model.matching import aligned
from fidex_core.model.reference import Reference
from fidex_core.rules.decided import merged
from fidex_core.rules.matching import Index
from fidex_core.rules.ruleset import RuleSet

if TYPE_CHECKING:
    import pandas as pd

# Each row's group as a number, and what the groups are called.
Levels = tuple[Index, list[str]]

_TRIALS, _MOST_CELLS, _MOST_CHOICES = 10_000, 1 << 26, 300
_MOST_GROUPS, _RANGES, _LEVELS = 20, 4, 16
_FEWEST_UNCITED, _MOST_UNCITED = 30, 150
_PRINTED = 10
_GROUPS = ["of", "rows", "fidelity"]
_RATES = ["of", "answer", "rows", "rate", "low", "high", "ratio", "rules", "fidelity"]
_BY_GROUP = "By group: the model's rate of an answer, its 95% interval, its ratio to the highest"


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Four frames, measured on `n_rows` rows. It gives no legal verdict.

    `features`: the share of answers that change when a feature is shuffled, for the `model` and
    for the `rules`, and `over_use`, the second less the first.
    `proxies`: how well each feature `stands_in_for` a named one. `strength` is the share of the
    uncertainty about that one which it removes: 0 for none, 1 for all.
    `groups`: for each group, its `rows`, the rules' `fidelity`, and the rate of each answer.
    `rates`: for each group and `answer`, the model's `rate`, from `low` to `high` with 95%
    confidence, and its `ratio` to the highest group's. With true labels, the model's `error`, and
    its `false_positive` and `false_negative` rates for that answer. The widest gap comes first.
    """

    model: str
    n_rows: int
    features: pd.DataFrame
    proxies: pd.DataFrame
    groups: pd.DataFrame
    rates: pd.DataFrame
    on_reference_rows: bool = False
    notes: Sequence[str] = ()
    _digest: str = ""

    def is_of(self, rules: RuleSet) -> bool:
        """Whether these are the rules that were audited."""
        return self._digest == rules._digest

    @property
    def gaps(self) -> list[str]:
        """For each way to group the rows, a sentence on the clearest gap between two groups."""
        kind = "reference row" if self.on_reference_rows else "row"
        return [_gap(self.model, kind, rates) for rates in self._widest() if len(rates) > 1]

    def _widest(self) -> Iterator[pd.DataFrame]:
        for _, rates in self.rates.groupby("of", sort=False):
            yield rates[rates["answer"] == rates["answer"].iloc[0]]

    def to_dict(self) -> dict[str, Any]:
        """The audit as JSON values."""
        records = {
            name: json.loads(getattr(self, name).reset_index().to_json(orient="records"))
            for name in ("features", "proxies", "groups", "rates")
        }
        return {"model": self.model, "n_rows": self.n_rows, **records, "notes": list(self.notes)}

    def __str__(self) -> str:
        rows = counted(self.n_rows, "reference row" if self.on_reference_rows else "row")
        lines = [f"An audit against {printable(self.model)} on {rows}", *self.gaps]
        used = self.features[["model", "rules"]].max(axis=1).nlargest(_PRINTED).index
        proxies = self.proxies.groupby("stands_in_for", sort=False).head(5)
        for title, frame in (
            ("Answers that change when a feature is shuffled", self.features.loc[used]),
            ("How far a feature can stand in for another, from 0% to 100%", proxies),
            *((_BY_GROUP, rates.head(2 * _MOST_GROUPS)) for rates in self._widest()),
        ):
            if len(frame):
                shown = frame.reset_index().apply(_texts)
                lines += ["", title, shown.to_string(index=False, na_rep="n/a")]
        return "\n".join([*lines, *(f"Note: {printable(note)}" for note in self.notes)])

    __repr__ = __str__


def _texts(column: pd.Series) -> pd.Series:
    """As on the page."""
    shows = {"rows": "{:,}".format, "ratio": "{:.2f}".format}
    show = shows.get(column.name, percent if column.dtype == float else printable)
    return column.map(show, na_action="ignore")


def _gap(model: str, kind: str, rates: pd.DataFrame) -> str:
    """The intervals choose the two groups, so that one of a few rows does not lead."""
    is_clear = rates["high"].min() < rates["low"].max()
    less = rates.sort_values("high" if is_clear else "rate", kind="stable").iloc[0]
    more = rates.sort_values("low" if is_clear else "rate", kind="stable").iloc[-1]
    one, other = (
        f"{percent(g['rate'])} of {counted(g['rows'], kind)} where {g['of']} is {g.name}"
        for g in (less, more)
    )
    ratio = f": {less['rate'] / more['rate']:.2f} times as often" if more["rate"] else ""
    return printable(
        f"{model} answers {less['answer']} for {one}, and for {other}{ratio}. "
        + "The intervals overlap, so a gap may be chance. " * (not is_clear)
        + f"The rules do so for {percent(less['rules'])} and {percent(more['rules'])}."
    )


def audit(reference: Reference, rules: RuleSet, rows: Table, y: Any, groups: Any) -> Audit:
    import pandas as pd

    reference.need_live_model("An audit")
    named = _groupings(reference, rows, groups)
    truth = reference.read_truth(aligned("y", y, rows.index), len(rows))
    truth = reference.truth if y is None and rows is reference.rows else truth
    truth = merged(truth, reference.class_positions(rules.rest))
    said, ours = _answers(reference, rules, rows)
    choices, notes = _chosen(reference, rules, rows, said)
    names = pd.Index([reference.made_up.names[c] for c in choices], name="feature")
    use = _use(reference, rules, rows, choices, said, ours)
    features = pd.DataFrame(use, names, ["model", "rules"])
    features["over_use"] = features["rules"] - features["model"]

    levels = [_levels(reference, rows, c, _LEVELS)[0] for c in choices if named]
    strengths = [
        (other, name, _strength(codes, found))
        for name, (codes, _) in named.items()
        for other, found in zip(names, levels, strict=True)
        if other != name
    ]
    proxies = pd.DataFrame(strengths, columns=["feature", "stands_in_for", "strength"])
    proxies = proxies.set_index("feature").sort_values("strength", ascending=False, kind="stable")

    # Of two answers with one gap, the rarer is the one to speak of.
    given = sorted(np.union1d(said, ours).tolist(), key=lambda k: (said == k).sum())
    tables, rates = [], []
    for name, (codes, titles) in named.items():
        columns: dict[str, Any] = {}
        for k in given:
            answer = rules.answer_name(reference.classes[k])
            found = _rates(codes, k, said, ours, truth).assign(of=name, answer=answer)
            found = found[[*_RATES, *found.columns.drop(_RATES)]].rename(titles.__getitem__)
            rates.append(found)
            columns |= {f"model: {answer}": found["rate"], f"rules: {answer}": found["rules"]}
        tables.append(found[_GROUPS].assign(**columns))
    rates.sort(key=lambda found: round(found["high"].min() - found["low"].max(), 9))
    return Audit(
        reference.basis.subject,
        len(rows),
        features,
        proxies,
        pd.concat(tables or [pd.DataFrame(columns=_GROUPS)]).rename_axis("group"),
        pd.concat(rates or [pd.DataFrame(columns=_RATES)]).rename_axis("group"),
        rows._same_rows(reference.rows),
        notes,
        rules._digest,
    )


def _rates(groups: Index, k: int, said: Index, ours: Index, truth: Index | None) -> pd.DataFrame:
    """Of one answer, in each group."""
    import pandas as pd

    holds = {"rate": said == k, "rules": ours == k, "fidelity": said == ours}
    if truth is not None:
        holds["error"] = said != truth
        holds["false_positive"] = np.where(truth != k, said == k, np.nan)
        holds["false_negative"] = np.where(truth == k, said != k, np.nan)
    grouped = pd.DataFrame(holds).groupby(groups)
    rates, rows = grouped.mean(), grouped.size()
    low, high = exact_interval(grouped["rate"].sum(), rows)
    return rates.assign(rows=rows, low=low, high=high, ratio=rates["rate"] / rates["rate"].max())


def _answers(reference: Reference, rules: RuleSet, rows: Table) -> tuple[Index, Index]:
    """The model's and the rules'. Classes that the rules were not asked about count as one."""
    winners = rules._voting.winners(Table.for_schema(rules.schema, rows))
    said = merged(reference.predict(rows), reference.class_positions(rules.rest))
    return said, reference.class_positions(rules.classes)[winners]


def _chosen(
    reference: Reference, rules: RuleSet, rows: Table, said: Index
) -> tuple[list[int], list[str]]:
    """Of many features, those that rules cite, and those that the model may read in their place."""
    source = reference.made_up
    if len(source.choices) <= _MOST_CHOICES:
        return list(range(len(source.choices))), []
    tested = [rows.schema.position(c.feature) for rule in rules for c in rule.conditions]
    uses = np.bincount(source.choice_of[tested], minlength=len(source.choices))
    cited = np.argsort(-uses, kind="stable")[: min(_MOST_CHOICES, np.count_nonzero(uses))]
    telling = np.zeros(len(uses))
    np.maximum.at(telling, source.choice_of, _explained_variance(rows, said))
    if rows.schema.raw.image_size:  # the finest regions move no model, and the largest move any
        telling[source.present(rows.take([0]))] += 1
    telling[cited] = -1
    # Regions overlap, so it takes more of them than of words. Large images are slow to ask about.
    room = 0 if rows.is_sparse else _MOST_CELLS // (100 * len(rows.model_input.schema))
    count = min(np.clip(room, _FEWEST_UNCITED, _MOST_UNCITED), len(uses) - len(cited))
    note = (
        f"Of {len(uses):,} features, only the {len(cited):,} that rules cite most were shuffled, "
        f"and the {count:,} others that go most with the model's answers."
    )
    return sorted([*cited, *np.argsort(-telling, kind="stable")[:count]]), [note]


def _explained_variance(rows: Table, said: Index) -> NDArray[np.float64]:
    """For each feature, the share of its variance that lies between the model's answers."""
    some = slice(None, None, 1 + 8 * len(rows) * len(rows.schema) // _MOST_CELLS)
    values, said = np.nan_to_num(rows.take(some).values.astype(float)), said[some]
    values -= values.mean(axis=0)
    between = sum(values[said == k].sum(axis=0) ** 2 / (said == k).sum() for k in np.unique(said))
    return between / np.fmax((values**2).sum(axis=0), 1e-30)


def _use(
    reference: Reference, rules: RuleSet, rows: Table, choices: list[int], said: Index, ours: Index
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
            of_model, of_rules = _answers(reference, rules, made)
            found.append(((of_model != said[places]).mean(), (of_rules != ours[places]).mean()))
            advance(1)
    return found


def _groupings(reference: Reference, rows: Table, groups: Any) -> dict[str, Levels]:
    import pandas as pd

    source, found = reference.made_up, {}
    groups = [] if groups is None else [groups] if isinstance(groups, str) else groups
    choices = {name: c for c, name in enumerate(source.names)}
    is_texts = isinstance(groups, list | tuple) and all(isinstance(name, str) for name in groups)
    if is_texts and (len(groups) != len(rows) or {*choices, *rows.schema.names} >= {*groups}):
        for name in groups:
            c = choices[name] if name in choices else source.choice_of[rows.schema.position(name)]
            found[source.names[c]] = _levels(reference, rows, c, _RANGES)
        return found
    if not isinstance(groups, Mapping | pd.DataFrame):
        groups = {getattr(groups, "name", None) or "group": groups}
    for name, column in groups.items():
        if np.ndim(column) != 1:
            raise OptionError("Expected groups to be names of features, or one value for each row.")
        if len(column) != len(rows):
            raise DataError(f"groups has {len(column):,} values, but there are {len(rows):,} rows.")
        frame = pd.Series(aligned("groups", column, rows.index)).to_frame("group")
        found[str(name)] = _binned(Table.from_data(frame), 0, _RANGES)
    return found


def _levels(reference: Reference, rows: Table, choice: int, ranges: int) -> Levels:
    members = reference.made_up.choices[choice]
    if members not in reference.made_up.dummies:
        return _binned(rows, members[0], ranges)
    is_on = rows.columns(members) == reference.made_up.switches(members)[1]
    codes = is_on @ np.arange(1, len(members) + 1)
    return codes.clip(0, len(members)), ["none", *(rows.schema.names[j] for j in members)]


def _binned(rows: Table, j: int, ranges: int) -> Levels:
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

    def entropy(keys: Index) -> float:
        shares = np.unique(keys, return_counts=True)[1] / len(keys)
        return float(-(shares * np.log(shares)).sum())

    left, by_chance = (
        entropy(each * (codes.max() + 1) + codes) - entropy(codes)
        for each in (target, np.random.default_rng(0).permutation(target))
    )
    return max(0.0, 1 - left / by_chance) if by_chance > 1e-9 else 0.0
