"""A first look at fidex that needs no files."""

import click

from fidex_core import Explainer, cli, waiting


@click.command()
@cli.json_flag
def demo(as_json: bool) -> None:
    """Train a random forest on scikit-learn's breast cancer data, and explain it."""
    with waiting("Training a forest"):
        from sklearn.datasets import load_breast_cancer
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import train_test_split

        X, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
        y = is_benign.map({0: "malignant", 1: "benign"})
        X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
        model = RandomForestClassifier(random_state=0).fit(X_train, y_train)

    explainer = Explainer(model, X_train, y_train)
    rules = explainer.summarize()
    row = X_test.iloc[0]
    rule = explainer.explain(row)
    report = explainer.evaluate(rules, X_test, y_test)

    values = {condition.feature: float(row[condition.feature]) for condition in rule.conditions}
    if as_json:
        listed = [{"text": each.text, "label": each.label} for each in rules]
        explanation = {"text": rule.text, "label": rule.label, "values": values}
        cli.echo_json({"rules": listed, "explanation": explanation, "report": report.to_dict()})
        return
    cells = ", ".join(f"{name} = {value:g}" for name, value in values.items())
    click.echo(
        f"A forest of {len(model.estimators_)} trees learnt to diagnose {len(X_train)} tumours.\n"
        f"\nWhat the whole model does, in short\n{rules}\n"
        f"\nWhy it calls one new tumour {rule.label} ({cells})\n{rule}\n"
        f"\nHow the rules hold on tumours that neither they nor the model saw\n{report}"
    )
