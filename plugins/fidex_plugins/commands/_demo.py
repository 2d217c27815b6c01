"""A first look at fidex that needs no files."""

import json

import click

from fidex_core import Explainer


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, for programs.")
def demo(as_json: bool) -> None:
    """Train a random forest on the Wine data that comes with scikit-learn, and explain it."""
    from sklearn.datasets import load_wine
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split

    X, cultivar = load_wine(return_X_y=True, as_frame=True)
    y = cultivar.map({0: "cultivar A", 1: "cultivar B", 2: "cultivar C"})
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = RandomForestClassifier(random_state=0).fit(X_train, y_train)

    explainer = Explainer(model, X_train, y_train)
    rules = explainer.summarize()
    row = X_test.iloc[0]
    rule = explainer.explain(row, "robust")
    report = explainer.evaluate(rules, X_test, y_test)

    values = {condition.feature: float(row[condition.feature]) for condition in rule.conditions}
    if as_json:
        result = {
            "version": 1,
            "rules": [{"text": each.text, "label": each.label} for each in rules],
            "explanation": {"text": rule.text, "label": rule.label, "values": values},
            "report": report.to_dict(),
        }
        click.echo(json.dumps(result, indent=1))
        return
    cells = ", ".join(f"{name} = {value:g}" for name, value in values.items())
    click.echo(
        f"A forest of {len(model.estimators_)} trees learnt the cultivar of {len(X_train)} wines.\n"
        f"\nWhat the whole model does, in short\n{rules}\n"
        f"\nWhy it calls one new wine {rule.label} ({cells})\n{rule}\n"
        f"\nHow the rules hold on wines that neither they nor the model saw\n{report}"
    )
