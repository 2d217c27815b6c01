"""Repeat the tabular experiments of the Fidex paper.

    python examples/paper_tables.py --data FOLDER --out paper-results

Writes tables.md, dropout.png, and every fold's figures under folds/. A run that is stopped goes on
from the models and figures that it finds in --out; empty that folder to start afresh.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from _tables import OPENML, load_table
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

from fidex import DIMLPEnsemble, QSVMClassifier, cross_validate
from fidex_core import require, write_atomically

TABLES = ("iris", "breast_cancer_wisconsin", "divorce", "ionosphere")
MODELS = {
    "DIMLP": DIMLPEnsemble(),
    "DIMLP-10": DIMLPEnsemble((10,)),
    "QSVM-linear": QSVMClassifier("linear"),
    "QSVM-RBF": QSVMClassifier("rbf"),
    "forest-10": RandomForestClassifier(max_depth=10),
    "forest": RandomForestClassifier(),
    "boosting-1": GradientBoostingClassifier(max_depth=1),
    "boosting-3": GradientBoostingClassifier(max_depth=3),
}
SEARCHES = {
    "paper": {"strategy": "paper", "selection": "ranked"},
    "paper-greedy": {"strategy": "paper", "selection": "greedy"},
    "compact": {"strategy": "compact"},
}
DROPOUTS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
COLUMNS = {
    "model_accuracy": "Model accuracy",
    "paper_fidelity": "Paper fidelity",
    "paper_accuracy": "Paper accuracy",
    "accuracy_when_agree": "When they agree",
    "n_rules": "Rules",
    "mean_conditions": "Conditions",
    "fidelity": "Fidelity",
    "accuracy": "Accuracy",
}
PLOTTED = ("n_rules", "mean_conditions", "paper_accuracy", "paper_fidelity", "fidelity", "coverage")
SIZES = ["n_rules", "mean_conditions"]


@dataclass
class Experiment:
    table: str
    X: np.ndarray
    y: np.ndarray
    models: dict[str, Any]
    cv: int
    out: Path

    def run(self, model: str, repeats: int, **options: Any) -> pd.DataFrame:
        """Every fold's figures, with shares in percent."""
        name = "_".join(map(str, [self.table, model, f"{repeats}x{self.cv}", *options.values()]))
        path = self.out / "folds" / f"{name}.csv"
        if not path.exists():
            print(name, flush=True)
            plan = {"cv": self.cv, "repeats": repeats, "memory": self.out / "models"}
            result = cross_validate(self.models[model], self.X, self.y, **plan, **options)
            write_atomically(path, result.folds.to_csv())
        folds = pd.read_csv(path, index_col="fold")
        return folds.apply(lambda column: column * (1 if column.name in SIZES else 100))


def markdown(experiment: Experiment, repeats: int, searches: list[str]) -> Iterator[str]:
    yield f"### {experiment.table}\n"
    yield "| Model | Search | " + " | ".join(COLUMNS.values()) + " |"
    yield "| --- | --- |" + " ---: |" * len(COLUMNS)
    for model in experiment.models:
        for search in searches:
            folds = experiment.run(model, repeats, **SEARCHES[search])
            cells = (f"{folds[name].mean():.1f} ({folds[name].std():.1f})" for name in COLUMNS)
            yield f"| {model} | {search} | " + " | ".join(cells) + " |"
    yield ""


def plot_dropout(experiment: Experiment, dropouts: tuple[float, ...]) -> None:
    """As in the paper, each point is one cross-validation, with both dropouts at that value."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True)
    for model, marker in (("DIMLP", "C0o"), ("forest", "C1s")):
        for search, line in (("paper", "-"), ("paper-greedy", ":")):
            options = SEARCHES[search]
            means = pd.DataFrame(
                experiment.run(model, 1, **options, feature_dropout=p, hyperplane_dropout=p).mean()
                for p in dropouts
            )
            label = f"{model}, {options['selection']}"
            for ax, name in zip(axes.flat, PLOTTED, strict=True):
                ax.plot(dropouts, means[name], marker + line, label=label, markersize=4)
    for ax, name in zip(axes.flat, PLOTTED, strict=True):
        ax.set_title(COLUMNS.get(name, name.capitalize()) + ("" if name in SIZES else " (%)"))
        ax.grid(alpha=0.3)
    figure.legend(handles=axes[0, 0].lines, loc="outside upper center", ncols=4)
    figure.supxlabel(f"Dropout of features and of hyperplanes, on {experiment.table}")
    figure.savefig(experiment.out / "dropout.png", dpi=100)


def full_experiment(table: str, data: Path | None, out: Path) -> Experiment:
    X, y = load_table(table, data)
    complete = X.notna().all(axis=1).to_numpy()  # drops 16 rows of the breast cancer table
    rows, labels = X.to_numpy(np.float64)[complete], y.to_numpy(str)[complete]
    return Experiment(table, rows, labels, MODELS, 10, out)


def quick_experiment(out: Path) -> Experiment:
    print("Quick run: the iris table bundled with scikit-learn, two folds and small models.")
    models = {
        "DIMLP": DIMLPEnsemble(n_estimators=2, max_epochs=50),
        "QSVM-RBF": QSVMClassifier(),
        "forest": RandomForestClassifier(5),
    }
    return Experiment("quick-iris", *load_iris(return_X_y=True), models, 2, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="holds tabular/NAME.csv; default: OpenML")
    parser.add_argument("--out", type=Path, default=Path("paper-results"))
    parser.add_argument("--tables", nargs="+", choices=TABLES, help="default: all that are at hand")
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=["paper", "compact"])
    parser.add_argument("--repeats", type=int, default=10, help="of the 10-fold cross-validation")
    parser.add_argument("--quick", action="store_true", help="a few seconds, on bundled data")
    args = parser.parse_args()
    require("matplotlib", install="fidex[plot]", purpose="The dropout plot")
    (args.out / "folds").mkdir(parents=True, exist_ok=True)

    if args.quick:
        experiments, repeats = [quick_experiment(args.out)], 1
        plot_dropout(experiments[0], (0.5,))
    else:
        tables = args.tables or [table for table in TABLES if args.data or table in OPENML]
        if not args.tables and not args.data:
            print("Leaving out divorce, which needs --data. --tables divorce says where to get it.")
        experiments = [full_experiment(table, args.data, args.out) for table in tables]
        repeats = args.repeats
        if "ionosphere" in tables:
            plot_dropout(experiments[tables.index("ionosphere")], DROPOUTS)
    text = "\n".join(line for one in experiments for line in markdown(one, repeats, args.searches))
    write_atomically(args.out / "tables.md", text)
    print(text, f"Written to {args.out}", sep="\n")


if __name__ == "__main__":
    main()
