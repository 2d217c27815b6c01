"""A rule set as one SQL `CASE` expression, or a sum of them.

It holds no subquery: DuckDB would run that as a join, and return the rows in another order.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Annotated, Any

from fidex_core import OptionError, Rule, RuleError, RuleSet, printable
from fidex_plugins.exporters._sql_values import (
    ALWAYS,
    Dialect,
    as_distinct_texts,
    condition_sql,
    grouped,
    literal,
)

# Comparing classes in pairs repeats each rule once for every other class.
_MOST_CLASSES_PAIRED = 3
_GREATEST = {
    "sqlite": "MAX",
    "duckdb": "GREATEST",
    "postgresql": "GREATEST",
    # Comments nest in DuckDB and not in SQLite, so each sees only its own name here.
    None: "/* /* */ MAX -- */ GREATEST\n  ",
}


def to_sql(
    rules: RuleSet,
    dialect: Annotated[Dialect, "The engine. By default, SQLite and DuckDB both read it."] = None,
) -> str:
    if not isinstance(dialect, str | None) or dialect not in _GREATEST:
        raise OptionError(f"dialect is {dialect!r}. Expected 'sqlite', 'duckdb' or 'postgresql'.")
    if (used := rules.schema.representation) is not None:
        raise RuleError(f"Rules about {used.title or used.name} cite no columns of a database.")
    if dialect != "postgresql":
        _check_names(rules)
    values = _labels(rules)
    labels = {label: literal(value, dialect) for label, value in values.items()}
    tests = _tests(rules, dialect)
    if rules.vote == "sum":
        terms = (
            f"CASE WHEN {test} THEN {labels[rule.label]} ELSE 0 END"
            for test, rule in zip(tests, rules, strict=True)
        )
        return "(" + grouped([labels[rules.default], *terms], "\n  + ".join) + ")\n"
    ruled = {rule.label for rule in rules}
    contenders = [label for label in rules.classes if label in ruled]
    if rules.vote == "first" or len(contenders) <= 1:
        pairs = zip(tests, rules, strict=True)
        branches = [(test, labels[rule.label]) for test, rule in pairs]
    elif len(contenders) <= _MOST_CLASSES_PAIRED:
        branches = _paired(_votes(rules, tests, contenders), labels, rules.default)
    else:
        votes = _votes(rules, tests, contenders)
        branches = [(ALWAYS, _ranked(votes, values, rules.default, dialect))]
    default = labels[rules.default]
    lines = [f"WHEN {test} THEN {answer}" for test, answer in branches or [(ALWAYS, default)]]
    return "\n  ".join(["CASE", *lines, f"ELSE {default}"]) + "\nEND\n"


def _check_names(rules: RuleSet) -> None:
    # SQLite and DuckDB fold the case of ASCII letters only, as bytes do.
    folded = {name: name.encode(errors="surrogatepass").lower() for name in rules.schema.names}
    counts = Counter(folded.values())
    for name in sorted({condition.feature for rule in rules for condition in rule.conditions}):
        if counts[folded[name]] > 1:
            raise RuleError(
                f"Another column differs from {name!r} only in letter case, which SQL ignores. "
                "Rename one of them."
            )


def _labels(rules: RuleSet) -> dict[Any, Any]:
    if not rules.classes:
        return {x: float(x) for x in (rules.default, *(rule.label for rule in rules))}
    values = list(rules.classes)
    if any(isinstance(label, str) for label in values):
        values = as_distinct_texts(values, values, "The classes")
    return dict(zip(rules.classes, values, strict=True))


def _tests(rules: RuleSet, dialect: Dialect) -> list[str]:
    schema = rules.schema
    written = {
        condition: condition_sql(
            condition, schema.features[schema.position(condition.feature)], dialect
        )
        for condition in dict.fromkeys(c for rule in rules for c in rule.conditions)
    }
    return [
        _name_of(rule) + grouped([written[c] for c in rule.conditions] or [ALWAYS], " AND ".join)
        for rule in rules
    ]


def _name_of(rule: Rule) -> str:
    """A comment that nothing in the name can end, or nest another in."""
    return f"/* {printable(rule.name).replace('*', ' * ')} */ " if rule.name else ""


def _votes(rules: RuleSet, tests: Sequence[str], contenders: Sequence[Any]) -> dict[Any, str]:
    """For each class, the sum of the weights of its rules that fire."""
    highest_rank = (sum(rule.votes for rule in rules) + 1) * (len(contenders) + 1)
    zero = "0" if highest_rank < 2**31 else "CAST(0 AS BIGINT)"
    terms: dict[Any, list[str]] = {label: [] for label in contenders}
    for test, rule in zip(tests, rules, strict=True):
        terms[rule.label].append(f"CASE WHEN {test} THEN {rule.votes} ELSE {zero} END")
    return {label: "(\n    " + grouped(terms[label], "\n    + ".join) + "\n  )" for label in terms}


def _paired(
    votes: Mapping[Any, str], labels: Mapping[Any, Any], default: Any
) -> list[tuple[str, str]]:
    """A class wins if it beats all that are not yet ruled out. The default is left for ELSE."""
    order = list(votes)
    branches = []
    for k, label in enumerate(order):
        if label != default:
            floor = votes[default] if default in order[:k] else "0"
            tests = [f"> {floor}", *(f">= {votes[later]}" for later in order[k + 1 :])]
            beats_all = " AND ".join(f"{votes[label]} {test}" for test in tests)
            branches.append((beats_all, labels[label]))
    return branches


def _ranked(
    votes: Mapping[Any, str], labels: Mapping[Any, Any], default: Any, dialect: Dialect
) -> str:
    """Each class appends a digit to its votes, which breaks ties and names the winner.

    The default has no votes and the highest digit.
    """
    order = [*reversed(list(votes)), default]
    base = len(order)
    ranks = [f"{votes[label]} * {base} + {digit}" for digit, label in enumerate(order[:-1])]

    def greatest(group: Sequence[str]) -> str:
        return group[0] if len(group) == 1 else f"{_GREATEST[dialect]}({', '.join(group)})"

    winner = f"{grouped([*ranks, str(base - 1)], greatest)} % {base}"
    if dialect in ("sqlite", "postgresql"):
        answers = (f"WHEN {k} THEN {literal(labels[x], dialect)}" for k, x in enumerate(order))
        return f"CASE {winner} {' '.join(answers)} END"
    return _looked_up([labels[label] for label in order], winner)


def _looked_up(values: Sequence[Any], position: str) -> str:
    """`values[position]`. With `CASE position WHEN`, DuckDB would copy `position` for each."""
    kinds = set(map(type, values))
    texts = list(map(str, values))
    width = max(map(len, texts))
    endings = {text[-1:] for text in texts}
    pad = next(letter for letter in map(chr, count(ord(" "))) if letter not in endings)
    table = literal("".join(text.ljust(width, pad) for text in texts), None)
    text = f"RTRIM(SUBSTR({table}, {position} * {width} + 1, {width}), {literal(pad, None)})"
    if kinds == {str}:
        return text
    return f"CAST({text} AS {'DOUBLE PRECISION' if float in kinds else 'BIGINT'})"
