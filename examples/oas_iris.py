"""The Iris study of "Uncertainty of Rules Extracted from Artificial Neural Networks".

Trains the 12-4-3 network from 100 seeds, and sweeps the clarification weight c and the CDRP
threshold. Prints the means, and writes every run and three plots. Needs the plot extra.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from tqdm import tqdm

from fidex import CDRP, OAS, BinnedMLPClassifier, Clarification, Explainer, plot_hidden_outputs
from fidex_core import RuleExtractor

CUTS = [(5.4, 6.3), (2.8, 3.1), (2.7, 5.0), (0.7, 1.6)]
FORMS = ("literal", "set")
POOR_ACCURACY = 0.75


class Found(RuleExtractor):
    """Rules that were extracted already, so that one search serves every threshold."""

    def __init__(self, rules):
        self.rules = rules

    def extract(self, reference):
        return self.rules


def load(folder):
    if folder is None:
        iris = load_iris(as_frame=True)
        return iris.data, iris.target_names[iris.target]
    table = pd.read_csv(folder / "tabular" / "iris.csv")
    return table.drop(columns="class"), table["class"].to_numpy()


def measure(explainer, rules, X, y):
    """The paper's measures: a row that no rule covers counts as an error."""
    covered = rules.covers(X)
    figures = {
        "rules": len({rule.details["paper_rule"] for rule in rules}),
        "split_rules": len(rules),
        "accuracy": np.mean(covered & (rules.predict(X) == y)),
        "coverage": covered.mean(),
        "network_accuracy": np.mean(explainer.reference.labels == explainer.reference.truth),
        "undecided": rules.details["hidden_outputs"]["undecided"],
        "certified": np.mean([rule.status == "certified" for rule in rules] or np.nan),
        "by_bounds": np.mean([rule.details.get("proof") == "bounds" for rule in rules] or np.nan),
    }
    for kind, is_poor in (("poor", True), ("good", False)):
        chosen = [r for r in rules if r.support and (r.accuracy < POOR_ACCURACY) == is_poor]
        figures[f"{kind}_rules"] = len(chosen)
        if chosen:
            shares = [rule.details["undecided"] for rule in chosen]
            figures[f"{kind}_undecided"] = np.average(shares, weights=[r.support for r in chosen])
    return figures


def study(X, y, seeds, strengths, thresholds, steps):
    """Yield one record for each seed, setting and form."""
    for seed in tqdm(range(seeds), "Seeds", disable=None, leave=False):
        model = BinnedMLPClassifier(cuts=CUTS, steps=steps, random_state=seed).fit(X, y)
        explainer = Explainer(model, X, y, progress=False)
        for form in FORMS:
            rules = explainer.extract(OAS(strategy="paper", form=form))
            results = [("plain", 0.0, rules)] + [
                (name, t, explainer.extract(CDRP(Found(rules), threshold=t, repair=repair)))
                for name, repair in (("CDRP", False), ("CDRP with repair", True))
                for t in thresholds
            ]
            fewest = OAS(strategy="paper", form=form, selection="greedy")
            for setting, value, result in [*results, ("greedy", 0.0, explainer.extract(fewest))]:
                key = {"setting": setting, "value": value, "form": form, "seed": seed}
                yield key | measure(explainer, result, X, y)
        for c in strengths:
            clarify = Clarification(OAS(strategy="paper"), c=c, steps=steps, labels="true")
            clarified = Explainer(explainer.extract(clarify).artifacts["model"], X, y)
            for form in FORMS:
                rules = clarified.extract(OAS(strategy="paper", form=form))
                key = {"setting": "clarified", "value": c, "form": form, "seed": seed}
                yield key | measure(clarified, rules, X, y)


def plot_sweep(runs, settings, x_label, path):
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    literal = runs[runs["form"] == "literal"]
    titles = {"rules": "rules (literal form)", "accuracy": "accuracy", "coverage": "coverage"}
    for ax, (column, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        for setting in settings:
            sweep = literal[literal["setting"] == setting].groupby("value")[column]
            mean, error = sweep.mean(), sweep.sem()
            ax.plot(mean, marker=".", label=setting)
            ax.fill_between(mean.index, mean - error, mean + error, alpha=0.2)
        plain = literal.loc[literal["setting"] == "plain", column].mean()
        ax.axhline(plain, color="0.4", linestyle=":", label="plain OAS")
        ax.set(xlabel=x_label, title=title)
    figure.axes[0].set_ylim(bottom=0)
    figure.axes[0].legend()
    figure.suptitle(f"Iris: mean and standard error over {runs['seed'].nunique()} seeds")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a data folder; else scikit-learn's copy of Iris")
    parser.add_argument("--out", type=Path, default=Path("oas-iris"))
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--quick", action="store_true", help="a few seeds and settings")
    arguments = parser.parse_args()
    X, y = load(arguments.data)
    seeds, steps = arguments.seeds, 2000
    strengths, thresholds = np.arange(9) / 5, np.arange(16) / 100
    if arguments.quick:
        print("Quick run on the bundled Iris: 2 seeds and short training, so not the study.")
        seeds, steps, strengths, thresholds = 2, 600, [0.0, 1.6], [0.0, 0.07]

    runs = pd.DataFrame(study(X, y, seeds, strengths, thresholds, steps))
    means = runs.drop(columns="seed").groupby(["form", "setting", "value"], sort=False).mean()
    print(means.query("value in (0, 0.07, 0.15, 0.4, 1.6)").sort_index().round(3).to_string())

    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    runs.to_csv(out / "runs.csv", index=False)
    plot_sweep(runs, ["clarified"], "c", out / "oas-clarification.png")
    plot_sweep(runs, ["CDRP", "CDRP with repair"], "threshold", out / "oas-cdrp.png")
    explainer = Explainer(BinnedMLPClassifier(cuts=CUTS, steps=steps).fit(X, y), X, y)
    rules = explainer.extract(Clarification(OAS(), steps=steps, labels="true"))
    ax = Figure(figsize=(6, 3.2), layout="constrained").subplots()
    plot_hidden_outputs(rules, ax).savefig(out / "oas-hidden-outputs.png", dpi=100)
    print(f"Wrote runs.csv and three plots to {out}")


if __name__ == "__main__":
    main()
