"""OAS, the ordered-attribute search: rules read from the weights of a dense network."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import fidex_core as core
from fidex_core import OptionError, Reference, Rule, RuleSet, options
from fidex_core.capabilities import DenseLayers
from fidex_plugins.oas.cover import fewest, gap_fillers
from fidex_plugins.oas.diagnosis import diagnosed
from fidex_plugins.oas.guided import GuidedSearch
from fidex_plugins.oas.rewriting import Rewriter
from fidex_plugins.oas.space import BinSpace, Budget, Draft, OverBudget
from fidex_plugins.oas.verdicts import judged

_PAPER_BINS, _ROWS_BINS = 3, 32
# A set of up to this many rules is short enough to read.
_SHORT = 40
# What "auto" spends on the paper's search, and the share of rows that the result must explain.
_AUTO_NODES, _AUTO_SHARE = 100_000, 0.9
_STATUSES = ("certified", "refuted", "uncertain", "empirical")


class _Attempt(NamedTuple):
    strategy: str
    drafts: list[Draft]
    limit: str | None  # the option whose budget ran out


@dataclass(eq=False, kw_only=True)
class OAS(core.RuleExtractor):
    """Rules from a network's weights, each marked certified, refuted, uncertain or empirical.

    `strategy="paper"` finds all rules of every unit and substitutes the hidden units away.
    `"rows"` grows a rule from each reference row and keeps few. `"auto"` takes the paper's where it
    gives a short set that explains most rows. `form` and `selection` apply to the paper's search;
    `relax`, `min_fidelity` and `min_covering` to the row-guided one. Features that the model does
    not bin get `n_bins` bins. `max_nodes` and `max_rules` bound each search. See docs/oas.md.
    """

    needs = (DenseLayers,)

    strategy: Annotated[
        Literal["auto", "paper", "rows"], "The paper's search, or one guided by the rows."
    ] = "auto"
    form: Annotated[
        Literal["set", "literal"], "Conditions as sets of bins, or as the paper's literals."
    ] = "set"
    selection: Annotated[
        Literal["all", "greedy"], "Keep all of the paper's rules, or few that explain as much."
    ] = "all"
    n_bins: Annotated[int | None, "Bins for each feature that the model does not bin."] = None
    relax: Annotated[bool, "Widen rules as far as the rows allow, beyond what is proved."] = True
    min_fidelity: Annotated[float, "The share of its rows on which a rule should hold."] = 1.0
    min_covering: Annotated[int, "The fewest rows that a rule should cover."] = 2
    max_rules: Annotated[int, "Stop a search that holds this many rules."] = 2000
    max_nodes: Annotated[int, "Stop a search after this many steps."] = 3_000_000

    def __post_init__(self) -> None:
        self.strategy = options.one_of("strategy", self.strategy, ("auto", "paper", "rows"))
        self.form = options.one_of("form", self.form, ("set", "literal"))
        self.selection = options.one_of("selection", self.selection, ("all", "greedy"))
        if self.n_bins is not None:
            self.n_bins = options.whole("n_bins", self.n_bins, 2, 256)
        self.relax = options.one_of("relax", self.relax, (True, False))
        self.min_fidelity = options.number("min_fidelity", self.min_fidelity, 1)
        self.min_covering = options.whole("min_covering", self.min_covering, 1)
        self.max_rules = options.whole("max_rules", self.max_rules, 1)
        self.max_nodes = options.whole("max_nodes", self.max_nodes, 1)
        if self.form == "literal" and (self.strategy == "rows" or not self.relax):
            raise OptionError("form='literal' belongs to the paper's search. Use strategy='paper'.")
        if self.strategy == "paper" and not self.relax:
            raise OptionError("relax=False belongs to the row-guided search. Use strategy='rows'.")

    def extract(self, reference: Reference) -> RuleSet:
        is_paper = self.strategy == "paper" or self.form == "literal"
        space = BinSpace.of(reference, self.n_bins or (_PAPER_BINS if is_paper else _ROWS_BINS))
        found = self._by_paper(space, self.max_nodes) if is_paper else self._tried(space)
        if found.limit or found.strategy == "rows":
            found = self._by_rows(reference, space, found)
        rules = reference.score(judged(reference, space, found.drafts))
        rules = sorted(map(self._with_misses, rules, found.drafts), key=lambda r: -(r.support or 0))
        rules, outputs = diagnosed(reference, rules)
        notes = self._notes(space, found, rules)
        if found.limit:
            core.warn(notes[0])
        details = {"strategy": found.strategy, "budget_hit": found.limit, "hidden_outputs": outputs}
        return reference.ruleset(
            rules,
            hyperplanes=core.Hyperplanes([g.cuts for g in space.groups], own=space.is_exact),
            settings={"extractor": "oas", **vars(self), "random_state": reference.random_state},
            notes=notes,
            details=details,
        )

    def _tried(self, space: BinSpace) -> _Attempt:
        """The paper's rules where "auto" takes them, and else none."""
        if self.strategy == "auto" and self.relax and _suits_paper(space):
            found = self._by_paper(space, min(self.max_nodes, _AUTO_NODES))
            is_enough = space.explained(found.drafts).bit_count() >= _AUTO_SHARE * len(space.rows)
            if not found.limit and is_enough and len(found.drafts) <= _SHORT:
                return found
        return _Attempt("rows", [], None)

    def _by_paper(self, space: BinSpace, max_nodes: int) -> _Attempt:
        budget = Budget(max_nodes, self.max_rules)
        drafts, limit = _collected(Rewriter(space, self.form == "literal", budget).drafts())
        is_greedy = self.selection == "greedy" and not limit
        return _Attempt("paper", fewest(space, drafts) if is_greedy else drafts, limit)

    def _by_rows(self, reference: Reference, space: BinSpace, start: _Attempt) -> _Attempt:
        """Rules for the rows that those of `start` leave out."""
        if not self.relax and not space.is_exact:
            raise OptionError(
                "relax=False keeps only rules that bounds can prove, which takes a network whose "
                f"inputs are all binned or categorical. {reference.predictor.name} has others."
            )
        budget, explained = Budget(self.max_nodes, self.max_rules), space.explained(start.drafts)
        search = GuidedSearch(space, self.relax, self.min_fidelity, budget)
        with reference.progress(len(space.rows), "Searching") as advance:
            drafts, limit = _collected(search.drafts(explained, reference.random_state, advance))
        large = [d for d in drafts if space.covered(d.region).bit_count() >= self.min_covering]
        drafts = fewest(space, start.drafts + large)
        limit = limit or ("max_rules" if len(drafts) > self.max_rules else None)
        if (room := _SHORT - len(drafts)) > 0:
            drafts += gap_fillers(reference, space, drafts, large)[:room]
        return _Attempt(start.strategy, drafts[: self.max_rules], start.limit or limit)

    def _with_misses(self, rule: Rule, draft: Draft) -> Rule:
        if not draft.is_empirical or (rule.fidelity or 0) >= self.min_fidelity:
            return rule
        miss = f"min_fidelity={self.min_fidelity:g}: rows of another class share these bins"
        return replace(rule, missed=[miss])

    def _notes(self, space: BinSpace, found: _Attempt, rules: list[Rule]) -> list[str]:
        notes = []
        if found.limit:
            limit = f"{found.limit}={getattr(self, found.limit):,}"
            notes.append(f"The search reached {limit}, so the rules are incomplete. Raise it.")
        counts = Counter(rule.status for rule in rules)
        verdicts = ", ".join(f"{counts[status]} {status}" for status in _STATUSES if counts[status])
        name = "the paper's search" if found.strategy == "paper" else "the row-guided search"
        if found.strategy == "paper" and found.limit:
            name += " and, where that fell short, the row-guided one"
        notes.append(f"OAS found these by {name}: {verdicts or 'no rules'}.")
        if counts["certified"] and not all(group.is_ordered for group in space.groups):
            notes.append("A certificate covers only the categories that the reference rows have.")
        if self.form == "literal":
            count = len({draft.details.get("paper_rule") for draft in found.drafts} - {None})
            notes.append(f"In the paper's literal form, they count as {count:,}.")
        if left := len(space.rows) - space.explained(found.drafts).bit_count():
            notes.append(f"Reference rows with no rule of the model's class: {left:,}.")
        return notes


def _suits_paper(space: BinSpace) -> bool:
    """Whether units are on or off by nature, and the rows vary little within their bins."""
    return all(layer.activation in ("sigmoid", "tanh") for layer in space.layers[:-1]) and all(
        group.is_exact or len(space.rows.distinct(j)) <= 2 for j, group in enumerate(space.groups)
    )


def _collected(search: Iterable[Draft]) -> tuple[list[Draft], str | None]:
    drafts = []
    try:
        for draft in search:
            drafts.append(draft)
    except OverBudget as reached:
        return drafts, reached.args[0]
    return drafts, None
