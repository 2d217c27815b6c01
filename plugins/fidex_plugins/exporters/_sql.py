"""A rule set as one SQL `CASE` expression, or a sum of them.

It holds no subquery: DuckDB would run that as a join, and return the rows in another order.
"""

import datetime
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import starmap
from typing import Annotated, Any, Literal

from fidex_core import Condition, Feature, OptionError, Rule, RuleError, RuleSet, Schema, printable

Plain = bool | int | float | str
ByClass = Mapping[Plain, Any]
# With None, SQLite and DuckDB both read the text.
Dialect = Literal["sqlite", "duckdb", "postgresql"] | None

_ALWAYS = "1 = 1"

# Engines limit an expression to a depth of 1,000, and SQLite a function to 127 arguments.
_MOST_IN_A_GROUP = 32
# DuckDB turns each longer IN list into a join, and thousands of joins take it minutes.
_MOST_IN_A_LIST = 4
_LARGEST_EXACT_INTEGER = 2**53
_EPOCH = datetime.datetime(1970, 1, 1)
# SQLite's parser is a little off, so a literal keeps this close, in gaps between floats.
_SAFE_DISTANCE = Fraction(45, 100)
# And far off at the ends of the range, which are reached by exact steps of 2**62 instead.
_SAFE_MAGNITUDE = 1e60
_STEP = 2**62
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_DAY = 86_400_000_000
# Comparing classes in pairs repeats each rule once for every other class.
_MOST_CLASSES_PAIRED = 3
# Added to a count, it makes texts of one length, which sort as the counts do.
_TEN_DIGITS = 10**9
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
    labels = {label: _literal(value, dialect) for label, value in values.items()}
    sql_of = cache(partial(_condition_sql, rules.schema, dialect))
    tests = [_test(rule, sql_of) for rule in rules]
    branches = [(test, labels[rule.label]) for test, rule in zip(tests, rules, strict=True)]
    default = labels[rules.default]
    if rules.vote == "sum":
        return "(" + _grouped([default, *starmap(_term, branches)], "\n  + ".join) + ")\n"
    votes = _votes(rules, tests) if rules.vote == "support" else {}
    if len(votes) > _MOST_CLASSES_PAIRED:
        branches = [(_ALWAYS, _ranked(votes, values, rules.default, dialect))]
    elif len(votes) > 1:
        branches = list(_paired(votes, labels, rules.default))
    lines = [f"WHEN {test} THEN {answer}" for test, answer in branches or [(_ALWAYS, default)]]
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
        values = _as_distinct_texts(values, values, "The classes")
    return dict(zip(rules.classes, values, strict=True))


def _test(rule: Rule, sql_of: Callable[[Condition], str]) -> str:
    # A comment that nothing in the name can end, or nest another in.
    name = f"/* {printable(rule.name).replace('*', ' * ')} */ " if rule.name else ""
    return name + _grouped([*map(sql_of, rule.conditions)] or [_ALWAYS], " AND ".join)


def _term(test: str, amount: str | int) -> str:
    return f"CASE WHEN {test} THEN {amount} ELSE 0 END"


def _votes(rules: RuleSet, tests: Sequence[str]) -> dict[Any, str]:
    """For each class that has rules, the sum of the weights of those that fire."""
    terms: dict[Any, list[str]] = {label: [] for label in rules.classes}
    for test, rule in zip(tests, rules, strict=True):
        terms[rule.label].append(_term(test, rule.votes))
    sums = {label: _grouped(own, "\n    + ".join) for label, own in terms.items() if own}
    return {label: f"(\n    {text}\n  )" for label, text in sums.items()}


def _paired(votes: ByClass, labels: ByClass, default: Any) -> Iterator[tuple[str, str]]:
    """A class wins if it beats all that are not yet ruled out. The default is left for ELSE."""
    order = list(votes)
    for k, label in enumerate(order):
        if label != default:
            floor = votes[default] if default in order[:k] else "0"
            tests = [f"> {floor}", *(f">= {votes[later]}" for later in order[k + 1 :])]
            yield " AND ".join(f"{votes[label]} {test}" for test in tests), labels[label]


def _ranked(votes: ByClass, labels: ByClass, default: Any, dialect: Dialect) -> str:
    """The greatest of texts that hold a class's votes, a rank that breaks ties, and its label.

    The default has no votes and the highest rank. With `CASE greatest WHEN`, DuckDB would copy all
    the rules for each class.
    """
    texts = [
        f"CAST({_TEN_DIGITS} + {count} AS TEXT) || "
        + _literal(f"{_TEN_DIGITS + rank}:{labels[label] * 1}", dialect)
        for rank, (label, count) in enumerate([*reversed([*votes.items()]), (default, "0")])
    ]

    def greatest(group: Sequence[str]) -> str:
        return group[0] if len(group) == 1 else f"{_GREATEST[dialect]}({', '.join(group)})"

    winner, kinds = f"SUBSTR({_grouped(texts, greatest)}, 22)", set(map(type, labels.values()))
    if kinds == {str}:
        return winner
    return f"CAST({winner} AS {'DOUBLE PRECISION' if float in kinds else 'BIGINT'})"


def _literal(value: Plain, dialect: Dialect) -> str:
    if dialect == "postgresql" and isinstance(value, str) and "\\" in value:
        # What a backslash means in a plain string depends on a setting of the server.
        return "E" + _quoted(value.replace("\\", "\\\\"), "'")
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):
        # SQLite would read TRUE as a column, if one had that name.
        return f"CAST({value:d} AS BOOLEAN)"
    return str(value) if isinstance(value, int) else _double(value, dialect)


def _grouped(parts: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    """Combine the parts in nested groups, so that depth grows with the logarithm of their count."""
    while len(parts) > _MOST_IN_A_GROUP:
        starts = range(0, len(parts), _MOST_IN_A_GROUP)
        parts = [f"({combine(parts[start : start + _MOST_IN_A_GROUP])})" for start in starts]
    return combine(parts)


def _condition_sql(schema: Schema, dialect: Dialect, condition: Condition) -> str:
    """A test that is true for the rows that satisfy the condition, and false or NULL elsewhere."""
    feature = schema.features[schema.position(condition.feature)]
    if not feature.name:
        raise RuleError("A column has an empty name, which SQL does not allow. Give it a name.")
    column = _quoted(feature.name, '"')
    if feature.kind == "category":
        known = [*feature.categories, *(condition.categories or ())]
        value, test = _membership(condition, column, known, dialect)
    elif feature.kind == "number":
        value = _as_number(column)
        bounds = condition.comparisons().items()
        test = " AND ".join(f"{value} {sign} {_double(float(b), dialect)}" for sign, b in bounds)
    else:
        # pandas stores a missing duration as the lowest integer.
        is_duration = feature.kind == "duration"
        value = f"NULLIF(CAST({column} AS TEXT), '{-(2**63)}')" if is_duration else column
        compare = _on_durations if is_duration else _on_moments
        test = " AND ".join(
            compare(value, operator, math.floor(bound) + 1, feature, dialect)
            for bound, operator in ((condition.low, ">="), (condition.high, "<"))
            if math.isfinite(bound)
        )
    if condition.categories is not None and not condition.categories and not condition.negated:
        return f"{value} IS NULL" if condition.missing else "1 = 0"
    if not test:
        return _ALWAYS if condition.missing else f"{value} IS NOT NULL"
    return f"({test} OR {value} IS NULL)" if condition.missing else test


def _quoted(text: str, quote: str) -> str:
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
        raise RuleError(f"{text!r} holds a character that SQL cannot. Remove it from the data.")
    return quote + text.replace(quote, quote * 2) + quote


def _double(number: float, dialect: Dialect = None) -> str:
    """A literal that the engine reads as this very float64."""
    if not math.isfinite(number):
        raise RuleError(f"SQL has no literal for {number}. Replace it in the data.")
    if dialect == "postgresql":
        return f"CAST('{number!r}' AS DOUBLE PRECISION)"
    if abs(number) > _SAFE_MAGNITUDE:
        return f"({_double(number / _STEP)} * {_STEP})"
    if 0 < abs(number) < 1 / _SAFE_MAGNITUDE:
        return f"({_double(number * _STEP)} / {_STEP})"
    gap = Fraction(math.ulp(math.nextafter(number, 0)))
    forms = (repr(number).removesuffix(".0"), f"{number:.17g}", f"{number:.18g}")
    text = next(t for t in forms if abs(Fraction(t) - Fraction(number)) <= gap * _SAFE_DISTANCE)
    # Without an exponent DuckDB reads a DECIMAL, and rounds it its own way.
    return text if "e" in text else f"{text}e0"


def _as_number(column: str) -> str:
    """The column as fidex reads it: in float64, with NaN missing. Engines rank NaN highest."""
    return f"NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN')"


def _membership(
    condition: Condition, column: str, known: Collection[Plain], dialect: Dialect
) -> tuple[str, str]:
    """The column as it is compared, and the test."""
    listed = condition.listed
    numbers = [category for category in known if not isinstance(category, str)]
    if not numbers:
        # PostgreSQL refuses a value that an ENUM lacks.
        value = f"CAST({column} AS TEXT)" if dialect == "postgresql" else column
    elif len(numbers) < len(known):
        value = f"CAST({column} AS TEXT)"
        listed = [*_as_distinct_texts(known, listed, f"The categories of {condition.feature!r}")]
    elif max(map(abs, numbers)) > _LARGEST_EXACT_INTEGER:
        value = column
    else:
        is_flag = dialect == "postgresql" and any(isinstance(item, bool) for item in numbers)
        value = f"CAST({column} AS INTEGER)" if is_flag else _as_number(column)
        listed = [int(item) if isinstance(item, bool) else item for item in listed]
    if not listed:
        return value, ""
    operator, joint = ("NOT IN", " AND ") if condition.negated else ("IN", " OR ")
    texts = [_literal(item, dialect) for item in listed]
    tests = [
        f"{value} {operator} ({', '.join(texts[start : start + _MOST_IN_A_LIST])})"
        for start in range(0, len(listed), _MOST_IN_A_LIST)
    ]
    return value, tests[0] if len(tests) == 1 else f"({_grouped(tests, joint.join)})"


def _as_distinct_texts(known: Collection[Plain], values: list[Plain], owner: str) -> list[str]:
    """`values` as text, since a column has one type. No two of `known` may read the same."""
    if len(set(map(str, known))) < len(set(known)):
        raise RuleError(
            f"{owner} hold the same value as a number and as text, which SQL cannot tell apart. "
            "Convert them to one type."
        )
    return list(map(str, values))


def _on_moments(column: str, operator: str, micros: int, feature: Feature, dialect: Dialect) -> str:
    """SQLite keeps dates as ISO text, compared here in UTC. The others have types for them."""
    if dialect == "postgresql":
        return f"EXTRACT(EPOCH FROM {column}) * 1000000 {operator} {micros}"
    if feature.kind == "time":
        time = (_EPOCH + datetime.timedelta(microseconds=min(max(micros, 0), _DAY))).time()
        text = "24:00" if micros >= _DAY else _shortest(time.isoformat("microseconds"))
        return f"CAST({column} AS TEXT) {operator} '{text}'"
    try:
        moment = (_EPOCH + datetime.timedelta(microseconds=micros)).isoformat(" ", "microseconds")
    except OverflowError:
        raise RuleError(
            f"A bound on {feature.name!r} lies outside SQL's years, 1 to 9999."
        ) from None
    text = f"CAST({column} AS TEXT)"
    # strftime rounds the last moments of the year 9999 up, to NULL.
    minute = (
        f"COALESCE(strftime('%Y-%m-%d %H:%M', {column}), replace(substr({text}, 1, 16), 'T', ' '))"
    )
    on_text = f"{minute} || rtrim(substr({text}, 17), 'Z') {operator} '{_shortest(moment)}'"
    # This widens a DATE, against which the time of day in a literal would be dropped.
    typed = f"COALESCE({column}, CAST(NULL AS TIMESTAMP)) {operator} '{moment}+00:00'"
    either = f"CASE WHEN typeof({column}) = 'text' THEN {on_text} ELSE {typed} END"
    return {"sqlite": on_text, "duckdb": typed, None: either}[dialect]


def _on_durations(text: str, operator: str, micros: int, feature: Feature, dialect: Dialect) -> str:
    """An INTERVAL, or whole numbers in the unit of the pandas column, as `to_sql` stores them."""
    count = -(-micros * 1000 // _NANOSECONDS[feature.unit or "ns"])
    on_counts = f"CAST({text} AS BIGINT) {operator} {count}"
    if dialect == "sqlite":
        return on_counts
    column = _quoted(feature.name, '"')
    kind = f"CAST(pg_typeof({column}) AS TEXT)" if dialect == "postgresql" else f"typeof({column})"
    typed = f"CAST({text} AS INTERVAL) {operator} CAST('{micros} microseconds' AS INTERVAL)"
    return f"CASE WHEN lower({kind}) = 'interval' THEN {typed} ELSE {on_counts} END"


def _shortest(moment: str) -> str:
    """Without its trailing zeros, a moment sorts before every other spelling of itself."""
    return moment.rstrip("0").removesuffix(".").removesuffix(":00")
