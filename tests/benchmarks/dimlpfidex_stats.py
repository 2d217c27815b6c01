"""Check that dimlpfidex's fidexGloStats, given our exported rules, reports our figures.

    python tests/benchmarks/dimlpfidex_stats.py DATA_FOLDER

A default random forest is fitted on three quarters of each table, and both programs measure its
rules on the rest. Exits with 1 if any figure differs. It needs
`pip install --no-deps dimlpfidex==1.0.1`.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from fidex_core import Explainer

sys.path.insert(0, str(Path(__file__).parents[2]))
from examples._tables import load_table

TABLES = ("iris", "divorce", "ionosphere", "spambase", "letter")
PEER = "import sys; from dimlpfidex import fidex; sys.exit(fidex.fidexGloStats(sys.argv[1]))"
# How each of its lines starts, and the same figure from our report.
FIGURES = {
    "The global rule fidelity rate": lambda report: report.paper_fidelity,
    "The global rule accuracy": lambda report: report.paper_accuracy,
    "The default rule rate": lambda report: 1 - report.coverage,
    "The model test accuracy is": lambda report: report.model_accuracy,
    "The model test accuracy when rules": lambda report: report.accuracy_when_agree,
}
# It prints six decimals of a float32.
TOLERANCE = 1e-6


def peer_figures(rules, model, X, y):
    with tempfile.TemporaryDirectory() as folder:
        rules.to_dimlpfidex(Path(folder, "rules.json"))
        np.savetxt(Path(folder, "x.txt"), X, fmt="%.17g")
        np.savetxt(Path(folder, "y.txt"), model.classes_.searchsorted(y), fmt="%d")
        np.savetxt(Path(folder, "said.txt"), model.predict(X)[:, None] == model.classes_, fmt="%d")
        command = (
            f"--root_folder {folder} --global_rules_file rules.json --test_data_file x.txt "
            f"--test_class_file y.txt --test_pred_file said.txt --nb_attributes {X.shape[1]} "
            f"--nb_classes {len(model.classes_)} --stats_file stats.txt --console_file log.txt"
        )
        subprocess.run([sys.executable, "-c", PEER, command], check=True)
        printed = Path(folder, "stats.txt").read_text()
    return [float(re.search(rf"^{start}.*: (\S+)$", printed, re.M)[1]) for start in FIGURES]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    arguments = parser.parse_args()
    print("| Table | Rules | Held-out rows | `paper_fidelity` | `fidexGloStats` | Others agree |")
    print("| --- | ---: | ---: | ---: | ---: | --- |")
    agreements = []
    for name in arguments.tables:
        X, X_test, y, y_test = train_test_split(*load_table(name, arguments.data), random_state=0)
        model = RandomForestClassifier(random_state=0).fit(X, y)
        explainer = Explainer(model, X, y)
        rules = explainer.extract()
        report = explainer.evaluate(rules, X_test, y_test)
        ours = [figure(report) for figure in FIGURES.values()]
        theirs = peer_figures(rules, model, X_test, y_test)
        agree = np.abs(np.subtract(ours, theirs)) <= TOLERANCE
        agreements.append(agree.all())
        print(
            f"| {name} | {len(rules):,} | {len(X_test):,} | {ours[0]:.6f} | {theirs[0]:.6f} "
            f"| {'yes' if agree[1:].all() else 'no'} |",
            flush=True,
        )
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
