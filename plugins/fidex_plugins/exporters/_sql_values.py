"""Names, values and single conditions, as an engine reads them."""

import datetime
import math
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from typing import Literal

from fidex_core import Condition, Feature, RuleError

Plain = bool | int | float | str
# With None, SQLite and DuckDB both read the text.
Dialect = Literal["sqlite", "duckdb", "postgresql"] | None

ALWAYS = "1 = 1"
NEVER = "1 = 0"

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


def literal(value: Plain, dialect: Dialect) -> str:
    if dialect == "postgresql" and isinstance(value, str) and "\\" in value:
        # What a backslash means in a plain string depends on a setting of the server.
        return "E" + _quoted(value.replace("\\", "\\\\"), "'")
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):
        # SQLite would read TRUE as a column, if one had that name.
        return f"CAST({value:d} AS BOOLEAN)"
    return str(value) if isinstance(value, int) else _double(value, dialect)


def grouped(parts: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    """Combine the parts in nested groups, so that depth grows with the logarithm of their count."""
    while len(parts) > _MOST_IN_A_GROUP:
        starts = range(0, len(parts), _MOST_IN_A_GROUP)
        parts = [f"({combine(parts[start : start + _MOST_IN_A_GROUP])})" for start in starts]
    return combine(parts)


def condition_sql(condition: Condition, feature: Feature, dialect: Dialect) -> str:
    """A test that is true for the rows that satisfy the condition, and false or NULL elsewhere."""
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
        compare = {"date": _on_dates, "time": _on_times, "duration": _on_durations}[feature.kind]
        test = " AND ".join(
            compare(column, value, operator, math.floor(bound) + 1, feature, dialect)
            for bound, operator in ((condition.low, ">="), (condition.high, "<"))
            if math.isfinite(bound)
        )
    if condition.categories is not None and not condition.categories and not condition.negated:
        return f"{value} IS NULL" if condition.missing else NEVER
    if not test:
        return ALWAYS if condition.missing else f"{value} IS NOT NULL"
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
        listed = [*as_distinct_texts(known, listed, f"The categories of {condition.feature!r}")]
    elif max(map(abs, numbers)) > _LARGEST_EXACT_INTEGER:
        value = column
    else:
        is_flag = dialect == "postgresql" and any(isinstance(item, bool) for item in numbers)
        value = f"CAST({column} AS INTEGER)" if is_flag else _as_number(column)
        listed = [int(item) if isinstance(item, bool) else item for item in listed]
    if not listed:
        return value, ""
    operator, joint = ("NOT IN", " AND ") if condition.negated else ("IN", " OR ")
    texts = [literal(item, dialect) for item in listed]
    tests = [
        f"{value} {operator} ({', '.join(texts[start : start + _MOST_IN_A_LIST])})"
        for start in range(0, len(listed), _MOST_IN_A_LIST)
    ]
    return value, tests[0] if len(tests) == 1 else f"({grouped(tests, joint.join)})"


def as_distinct_texts(known: Collection[Plain], values: list[Plain], owner: str) -> list[str]:
    """`values` as text, since a column has one type. No two of `known` may read the same."""
    if len(set(map(str, known))) < len(set(known)):
        raise RuleError(
            f"{owner} hold the same value as a number and as text, which SQL cannot tell apart. "
            "Convert them to one type."
        )
    return list(map(str, values))


def _on_dates(
    column: str, _: str, operator: str, micros: int, feature: Feature, dialect: Dialect
) -> str:
    """SQLite keeps dates as ISO text, compared here in UTC. The others have types for them."""
    if dialect == "postgresql":
        return f"EXTRACT(EPOCH FROM {column}) * 1000000 {operator} {micros}"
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


def _on_times(
    column: str, _: str, operator: str, micros: int, __: Feature, dialect: Dialect
) -> str:
    if dialect == "postgresql":
        return f"EXTRACT(EPOCH FROM {column}) * 1000000 {operator} {micros}"
    time = (_EPOCH + datetime.timedelta(microseconds=min(max(micros, 0), _DAY))).time()
    text = "24:00" if micros >= _DAY else _shortest(time.isoformat("microseconds"))
    return f"CAST({column} AS TEXT) {operator} '{text}'"


def _on_durations(
    column: str, text: str, operator: str, micros: int, feature: Feature, dialect: Dialect
) -> str:
    """An INTERVAL, or whole numbers in the unit of the pandas column, as `to_sql` stores them."""
    count = -(-micros * 1000 // _NANOSECONDS[feature.unit or "ns"])
    on_counts = f"CAST({text} AS BIGINT) {operator} {count}"
    if dialect == "sqlite":
        return on_counts
    kind = f"CAST(pg_typeof({column}) AS TEXT)" if dialect == "postgresql" else f"typeof({column})"
    typed = f"CAST({text} AS INTERVAL) {operator} CAST('{micros} microseconds' AS INTERVAL)"
    return f"CASE WHEN lower({kind}) = 'interval' THEN {typed} ELSE {on_counts} END"


def _shortest(moment: str) -> str:
    """Without its trailing zeros, a moment sorts before every other spelling of itself."""
    return moment.rstrip("0").removesuffix(".").removesuffix(":00")
