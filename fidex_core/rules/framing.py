"""The sentences above and below the rules of a set. Every output prints the same ones."""

from fidex_core._util.wording import counted, number_text, percent, printable
from fidex_core.rules.contents import Contents
from fidex_core.rules.fit import r2_text


def heading(rules: Contents) -> str:
    """The line above the printed rules: what they say of which model, on which rows."""
    model, rows = printable(rules.basis.subject), counted(rules.basis.n_rows, "reference row")
    if rules.vote == "sum":
        base = f"The prediction of {model} is roughly a base of {number_text(rules.default)}"
        return base + ", plus the amount of every rule that holds:" * bool(rules.rules)
    if not rules.classes:
        return model
    side = _one_side(rules)
    if side is None or rules.is_policy:
        return f"{counted(len(rules.rules), 'rule')} for {model}, scored on {rows}"
    name, given, found = side
    often = "nearly always" if found >= 0.9 else "mostly" if found > 0.5 else "sometimes"
    reasons = "this reason" if len(rules.rules) == 1 else "one of these reasons"
    return f"{model} answers {name} for {percent(given)} of {rows}, {often} for {reasons}:"


def closing_lines(rules: Contents) -> list[str]:
    """The lines below them: the default class, what all find together, and the notes."""
    default, decided = printable(rules.answer_name(rules.default)), rules.decided
    order = "The first rule that fires decides. " * any(rule.after for rule in rules.rules)
    notes = [f"Note: {printable(note)}" for note in rules.all_notes]
    counting = f"Counted on {counted(rules.basis.n_rows, 'reference row')}"
    if rules.fit:
        fit = f"R² {r2_text(rules.fit[0])} and a mean error of {number_text(rules.fit[1], 3)}"
        return [f"{counting}, the sum has {fit} against the model's prediction.", *notes]
    if not rules.classes:
        return notes
    if rules.is_policy:
        return [f"{order}Where no rule fires, nothing is claimed.", *notes]
    if not decided:
        return [f"{order}If no rule fires: {default}", *notes]
    if side := _one_side(rules):
        finds = "the rule finds" if len(rules.rules) == 1 else "the rules together find"
        total = f"{finds} {percent(side[2])} of those where the model answers {side[0]}"
    else:
        agreeing = sum(entry.agreeing for entry in decided) / rules.basis.n_rows
        total = f"the list gives the model's answer for {percent(agreeing)}"
        if isinstance(baseline := rules.details.get("baseline"), float):
            total += f", against {percent(baseline)} for always giving the commonest"
    return [
        f"Otherwise: {default} ({decided[-1]})",
        f"{counting}, {total}.",
        f"{order}Fidelity is the share of a line's rows on which the model agrees.",
        *notes,
    ]


def is_one_sided(rules: Contents) -> bool:
    """Whether the rules are for one class, and the default stands for all others."""
    labels = {rule.label for rule in rules.rules}
    return len(labels) == 1 and set(rules.classes) - set(rules.rest or [rules.default]) == labels


def _one_side(rules: Contents) -> tuple[str, float, float] | None:
    """For a list of one class against all others: its name, its share of the rows, its recall."""
    if not rules.decided or not is_one_sided(rules):
        return None
    *own, otherwise = rules.decided
    found = sum(entry.agreeing for entry in own)
    given = found + otherwise.rows - otherwise.agreeing
    name = printable(rules.basis.class_name(rules.rules[0].label))
    return (name, given / rules.basis.n_rows, found / given) if found else None
