"""Names, values and single conditions, written so that SQLite and DuckDB read them alike."""

import datetime
import math
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction

from fidex_core import Condition, Feature, RuleError

Plain = bool | int | float | str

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


def literal(value: Plain) -> str:
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):
        # SQLite would read TRUE as a column, if one had that name.
        return f"CAST({value:d} AS BOOLEAN)"
    return str(value) if isinstance(value, int) else _double(value)


def grouped(parts: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    """Combine the parts in nested groups, so that depth grows with the logarithm of their count."""
    while len(parts) > _MOST_IN_A_GROUP:
        starts = range(0, len(parts), _MOST_IN_A_GROUP)
        parts = [f"({combine(parts[start : start + _MOST_IN_A_GROUP])})" for start in starts]
    return combine(parts)


def condition_sql(condition: Condition, feature: Feature) -> str:
    """A test that is true for the rows that satisfy the condition, and false or NULL elsewhere."""
    if not feature.name:
        raise RuleError("A column has an empty name, which SQL does not allow. Give it a name.")
    column = _quoted(feature.name, '"')
    if feature.kind == "category":
        known = [*feature.categories, *(condition.categories or ())]
        value, test = _membership(condition, column, known)
    elif feature.kind == "date":
        value, test = column, _period(condition, column)
    else:
        value = _as_number(column)
        test = _interval(condition, value)
    if condition.categories is not None and not condition.categories and not condition.negated:
        return f"{value} IS NULL" if condition.missing else NEVER
    if not test:
        return ALWAYS if condition.missing else f"{value} IS NOT NULL"
    return f"({test} OR {value} IS NULL)" if condition.missing else test


def _quoted(text: str, quote: str) -> str:
    if any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in text):
        raise RuleError(f"{text!r} holds a character that SQL cannot. Remove it from the data.")
    return quote + text.replace(quote, quote * 2) + quote


def _double(number: float) -> str:
    """A literal that both engines read as this very float64."""
    if not math.isfinite(number):
        raise RuleError(f"SQL has no literal for {number}. Replace it in the data.")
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
    """The column as fidex reads it: in float64, with NaN missing. DuckDB ranks NaN highest."""
    return f"NULLIF(CAST({column} AS DOUBLE), 'NaN')"


def _interval(condition: Condition, value: str) -> str:
    tests = []
    for bound, operators in ((condition.low, (">", ">=")), (condition.high, ("<=", "<"))):
        if math.isfinite(bound):
            # `x < 30` is the same test as `x <= 29.999999999999996`.
            above = math.nextafter(bound, math.inf)
            is_shorter = math.isfinite(above) and len(repr(above)) < len(repr(bound))
            number = _double(above + 0.0 if is_shorter else bound)
            tests.append(f"{value} {operators[is_shorter]} {number}")
    return " AND ".join(tests)


def _membership(condition: Condition, column: str, known: Collection[Plain]) -> tuple[str, str]:
    """The column as it is compared, and the test."""
    listed = condition.listed
    numbers = [category for category in known if not isinstance(category, str)]
    if not numbers:
        value = column
    elif len(numbers) < len(known):
        value = f"CAST({column} AS TEXT)"
        listed = [*as_distinct_texts(known, listed, f"The categories of {condition.feature!r}")]
    elif max(map(abs, numbers)) > _LARGEST_EXACT_INTEGER:
        value = column
    else:
        value = _as_number(column)
        listed = [int(item) if isinstance(item, bool) else item for item in listed]
    if not listed:
        return value, ""
    operator, joint = ("NOT IN", " AND ") if condition.negated else ("IN", " OR ")
    tests = [
        f"{value} {operator} ({', '.join(map(literal, listed[start : start + _MOST_IN_A_LIST]))})"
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


def _period(condition: Condition, column: str) -> str:
    """SQLite keeps dates as ISO text, compared here in UTC. DuckDB has types for them."""
    text = f"strftime('%Y-%m-%d %H:%M', {column}) || rtrim(substr(CAST({column} AS TEXT), 17), 'Z')"
    # This widens a DATE, against which the time of day in a literal would be dropped.
    typed = f"COALESCE({column}, CAST(NULL AS TIMESTAMP))"
    on_text, on_typed = [], []
    for bound, operator in ((condition.low, ">="), (condition.high, "<")):
        if math.isfinite(bound):
            moment = _first_moment_after(bound, condition.feature)
            # Without its trailing zeros, a moment sorts before every other spelling of itself.
            shortest = moment.rstrip("0").removesuffix(".").removesuffix(":00")
            on_text.append(f"{text} {operator} '{shortest}'")
            on_typed.append(f"{typed} {operator} '{moment}+00:00'")
    if not on_text:
        return ""
    return (
        f"CASE WHEN typeof({column}) = 'text' THEN {' AND '.join(on_text)} "
        f"ELSE {' AND '.join(on_typed)} END"
    )


def _first_moment_after(bound: float, name: str) -> str:
    try:
        moment = _EPOCH + datetime.timedelta(microseconds=math.floor(bound) + 1)
    except OverflowError:
        raise RuleError(f"A bound on {name!r} lies outside SQL's years, 1 to 9999.") from None
    return moment.isoformat(" ", "microseconds")
