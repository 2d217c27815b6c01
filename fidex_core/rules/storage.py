"""The JSON format of rule sets. docs/rule-files.md describes it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
import numpy as np

from fidex_core._util.files import FilePath, digest, file_path, write_atomically
from fidex_core.data.representation import represent
from fidex_core.data.schema import MAX_CELLS, Feature, Kind, Plain, Schema, image_schema, sort_key
from fidex_core.errors import FidexError, MissingExtraError, PluginError, RuleError
from fidex_core.rules.bounds import Printed, read_printed
from fidex_core.rules.condition import Condition
from fidex_core.rules.contents import Contents
from fidex_core.rules.decided import After, Decided, Measures
from fidex_core.rules.mark import GUARANTEES, Mark, list_digests
from fidex_core.rules.matching import check_fit
from fidex_core.rules.rule import Basis, Rule

FORMAT = "fidex-rules"
VERSION = 3
MAX_FILE_BYTES = 256 * 2**20

Made = TypeVar("Made")
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Numeral = Annotated[str, msgspec.Meta(pattern=r"\A([-+.:e 0-9]+(days?|h|min|[mu]?s)?)?\Z")]


class _RuleFileHeader(msgspec.Struct):
    format: str = ""
    version: int = 0


class _Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class _StoredFeature(_Record):
    name: str
    kind: Kind
    categories: tuple[Plain, ...] = ()
    unit: Literal["s", "ms", "us", "ns"] | None = None


class _StoredRepresentation(_Record):
    name: str
    settings: dict[str, Any]


class _StoredBound(_Record):
    exact: float
    printed: Numeral | None = None
    printed_goes_left: bool = True


class _StoredCondition(_Record):
    feature: str
    low: _StoredBound | None = None
    high: _StoredBound | None = None
    categories: list[Plain] | None = None
    negated: bool = False
    missing: bool = False


class _StoredMark(_Record):
    model: str
    domain: str = ""
    ranges: dict[str, list[Any]] = {}
    earlier: str | None = None
    whole: list[str] = []
    dummies: list[list[str]] = []
    gaps: list[str] | None = None


class _StoredRule(_Record):
    conditions: list[_StoredCondition]
    label: Plain
    support: Count | None
    fidelity: Share | None
    accuracy: Share | None
    confidence: float | None
    missed: tuple[str, ...] = ()
    status: str | None = None
    details: dict[str, Any] = {}
    notes: tuple[str, ...] = ()
    measures: Measures = {}
    name: str = ""
    finding: str = ""
    mark: _StoredMark | None = None
    seal: str = ""
    after: tuple[Count, Decided | None] | None = None


class _RuleFile(_Record):
    format: str
    version: int
    model: str
    n_rows: Count
    classes: tuple[Plain, ...]
    class_names: tuple[str, ...] | None
    default: Plain
    vote: Literal["support", "first", "sum"]
    cuts: Literal["model", "data"] | None
    settings: dict[str, Any]
    notes: tuple[str, ...]
    details: dict[str, Any]
    named: bool
    image_shape: Annotated[tuple[Count, ...], msgspec.Meta(min_length=2, max_length=3)] | None
    channel_axis: Literal[0, 2] | None
    features: list[_StoredFeature]
    rules: list[_StoredRule]
    question: str | None = None
    adapter_options: dict[str, Any] = {}
    digests: tuple[str, ...] | None = None
    decided: tuple[Decided, ...] | None = None
    decided_of: str | None = None
    mean: float | None = None
    fit: tuple[str, float, float] | None = None
    absent_is_missing: bool = False
    # With one, `named`, `image_shape` and `features` are about the raw input.
    representation: _StoredRepresentation | None = None


def _as(kind: type[Made], *sources: Any, **given: Any) -> Made:
    """A record from objects, or the reverse. A field that is not `given` goes by its name."""
    names = getattr(kind, "__struct_fields__", None) or cast(Any, kind).__dataclass_fields__
    alike = {name: getattr(s, name) for s in sources for name in names if hasattr(s, name)}
    return kind(**alike | given)


def to_json(rules: Contents) -> bytes:
    cited: dict[str, set[Plain]] = {}
    for condition in (condition for rule in rules.rules for condition in rule.conditions):
        cited.setdefault(condition.feature, set()).update(condition.categories or ())
    raw, used = rules.schema.raw, rules.schema.representation
    features = () if used and raw.image_shape else raw.features
    document = _as(
        _RuleFile,
        rules,
        rules.basis,
        raw,
        format=FORMAT,
        version=VERSION,
        features=[_feature_record(feature, cited.get(feature.name, set())) for feature in features],
        rules=list(map(_rule_record, rules.rules)),
        decided_of=rules._digest if rules.decided else None,
        fit=rules._fit,
        representation=used and _StoredRepresentation(used.name, dict(used.narrow(set(cited)))),
    )
    try:
        for record, seal in zip(document.rules, _seals(document), strict=True):
            record.seal = seal
        content = msgspec.json.encode(document, enc_hook=_as_builtin)
        # Never write what would not load, such as an infinite category.
        _ruleset(msgspec.json.decode(content, type=_RuleFile), Contents)
    except (TypeError, ValueError, msgspec.DecodeError) as error:
        raise RuleError(f"These rules cannot be saved as JSON: {error}") from error
    return msgspec.json.format(content, indent=1)


def save(rules: Contents, path: FilePath) -> None:
    write_atomically(path, _within_limit(to_json(rules) + b"\n", path))


def read_bytes(path: FilePath) -> bytes:
    """The content of a rule file, unless it is past the limit."""
    try:
        with file_path(path).open("rb") as stream:
            return _within_limit(stream.read(MAX_FILE_BYTES + 1), path).decode("utf-8-sig").encode()
    except OSError as error:
        raise RuleError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise RuleError(f"{path} is not a rule file: it is not UTF-8 text.") from error


def load(path: FilePath, make: type[Made]) -> Made:
    content = read_bytes(path)
    try:
        header = msgspec.json.decode(content, type=_RuleFileHeader)
        if header.format == FORMAT and 1 <= header.version <= VERSION:
            return _ruleset(msgspec.json.decode(content, type=_RuleFile), make)
    except (PluginError, MissingExtraError):
        raise  # the file is sound, but its representation is not installed
    except (msgspec.DecodeError, RecursionError, FidexError) as error:
        raise RuleError(f"{path} is damaged, or is not a rule file: {error}") from error
    if header.format == FORMAT and header.version > VERSION:
        raise RuleError(
            f"{path} has format version {header.version}, which is newer than this fidex reads "
            f"(up to {VERSION}). Upgrade fidex."
        )
    raise RuleError(f"{path} is not a fidex rule file. Expected one written by RuleSet.save.")


def _within_limit(content: bytes, path: FilePath) -> bytes:
    if len(content) > MAX_FILE_BYTES:
        raise RuleError(
            f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB for a rule file. "
            "Extract fewer rules with max_rules."
        )
    return content


def _as_builtin(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} is not a JSON value")


def _feature_record(feature: Feature, listed: set[Plain]) -> _StoredFeature:
    """With the categories that rules list, and a blank of each other type, to read rows by."""
    blanks = {kind() for kind in set(map(type, feature.categories)) - set(map(type, listed))}
    categories = tuple(sorted(listed | blanks, key=sort_key))
    return _StoredFeature(feature.name, feature.kind, categories, cast(Any, feature.unit))


def _rule_record(rule: Rule) -> _StoredRule:
    conditions = list(map(_condition_record, rule.conditions))
    mark, after = rule.mark and _as(_StoredMark, rule.mark), rule.after and rule.after[:2]
    return _as(_StoredRule, rule, conditions=conditions, mark=mark, after=after)


def _seals(document: _RuleFile) -> Iterator[str]:
    """For each rule with a mark, a digest of all that the mark speaks of, to show any edit."""

    def sealed(*parts: Any) -> str:
        return digest(msgspec.json.encode(parts, enc_hook=_as_builtin, order="sorted"))

    columns = [(feature.name, feature.kind) for feature in document.features]
    about = sealed(
        document.model, document.question, document.classes, document.class_names, columns
    )
    earlier = ""
    for record in document.rules:
        claim = record.conditions, record.label, record.status, record.mark
        is_behind = record.mark and record.mark.earlier
        yield sealed(about, claim, earlier if is_behind else "") if record.mark else ""
        earlier = sealed(earlier, record.conditions) if document.vote == "first" else ""


def _condition_record(condition: Condition) -> _StoredCondition:
    low, high = (
        _StoredBound(bound, *(printed or ())) if math.isfinite(bound) else None
        for bound, printed in zip((condition.low, condition.high), condition._printed, strict=True)
    )
    listed = None if condition.categories is None else condition.listed
    return _StoredCondition(
        condition.feature, low, high, listed, condition.negated, condition.missing
    )


def _schema(document: _RuleFile) -> Schema:
    features = tuple(Feature(f.name, f.kind, f.categories, unit=f.unit) for f in document.features)
    shape, axis, stored = document.image_shape, document.channel_axis, document.representation
    if shape and ((len(shape) == 2) != (axis is None) or not 0 < math.prod(shape) <= MAX_CELLS):
        raise RuleError("image_shape and channel_axis are not those of an image.")
    if shape and stored:
        schema = image_schema(shape, axis)
    elif not features or (shape and math.prod(shape) != len(features)):
        raise RuleError("there are no features, or image_shape does not fit them.")
    else:
        schema = Schema(features, document.named, shape, axis, document.absent_is_missing)
    return represent(stored.name, schema, stored.settings).schema if stored else schema


def _ruleset(document: _RuleFile, make: type[Made]) -> Made:
    classes, names, decided = document.classes, document.class_names, document.decided or ()
    if len(set(classes)) < len(classes) or (names is not None and len(names) != len(classes)):
        raise RuleError("classes repeat, or differ in number from class_names.")
    if classes and (document.mean, document.fit) != (None, None):
        raise RuleError("rules with classes have no mean or fit.")
    basis = _as(Basis, document, schema=_schema(document))
    is_whole = len(decided) == len(document.rules) + 1 and all(map(_adds_up, decided))
    is_whole &= sum(entry.rows for entry in decided) == document.n_rows > 0
    counts = (document.decided_of or "", decided) if is_whole and classes else None
    rules = _rules(document, basis)
    return _as(make, document, rules=rules, basis=basis, _decided=counts, _fit=document.fit)


def _adds_up(entry: Decided | None) -> bool:
    return entry is not None and all(0 <= (n or 0) <= entry.rows <= 2**53 for n in entry[1:3])


def _rules(document: _RuleFile, basis: Basis) -> list[Rule]:
    rules = [_rule(record, basis) for record in document.rules]
    if not any(record.mark for record in document.rules):
        return rules
    places = list_digests(rule.conditions for rule in rules)
    for k, (record, seal) in enumerate(zip(document.rules, _seals(document), strict=True)):
        if record.mark and record.status and record.seal == seal:
            claim, place = (rules[k].conditions, record.label), record.mark.earlier and places[k]
            mark = _as(Mark, record.mark, status=record.status, _claim=claim, _place=place or "")
            rules[k] = replace(rules[k], status=mark.status, mark=mark)
        elif record.mark:
            note = "An edit of its file ended its verdict."
            rules[k] = replace(rules[k].unmarked(), notes=[note])
    return rules


def _rule(record: _StoredRule, basis: Basis) -> Rule:
    """The rule, as yet without its mark."""
    if (record.support or 0) > basis.n_rows:
        raise RuleError(f"a rule has support {record.support} among {basis.n_rows} rows.")
    fields: dict[str, Any] = msgspec.structs.asdict(record)
    del fields["mark"], fields["seal"]
    fields["conditions"] = [_condition(condition, basis.schema) for condition in record.conditions]
    if record.after:
        n_earlier, decided = record.after
        fields["after"] = After(n_earlier, decided if _adds_up(decided) else None)
    if record.status in GUARANTEES:
        fields["status"] = f"{record.status} (unverified)"
    return Rule(**fields, basis=basis)._as_counted()


def _condition(record: _StoredCondition, schema: Schema) -> Condition:
    condition = Condition(
        record.feature,
        record.low.exact if record.low else -math.inf,
        record.high.exact if record.high else math.inf,
        categories=record.categories,
        negated=record.negated,
        missing=record.missing,
    )
    feature = schema.features[check_fit(condition, schema)]
    return condition._with_printed(_printed(record.low, feature), _printed(record.high, feature))


def _printed(bound: _StoredBound | None, feature: Feature) -> Printed | None:
    """The short form of a bound, unless someone has edited the exact one away from it."""
    if bound is None or bound.printed is None:
        return None
    if feature.statement:
        return Printed("") if 0 <= bound.exact < 1 else None
    try:
        short, slack = read_printed(feature.kind, bound.printed)
    except (ValueError, OverflowError):
        return None
    if abs(short - bound.exact) <= slack and bound.printed_goes_left == (short <= bound.exact):
        return Printed(bound.printed, bound.printed_goes_left)
    return None
