"""Count the rules of an ionosphere forest under dropout, ours and dimlpfidex's, by selection.

    python tests/benchmarks/dropout_rule_counts.py DATA_FOLDER

Each cell is a mean over the folds of the dropout sweep in examples/paper_tables.py. Both programs
get the same cuts and predictions. It needs `pip install --no-deps dimlpfidex==1.0.1`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold

from fidex_core import Explainer

sys.path.insert(0, str(Path(__file__).parents[2]))
from examples._tables import load_table

DROPOUTS = (0, 0.5, 0.8)
HEURISTICS = {"ranked": 2, "greedy": 1}
PEER = "import sys; from dimlpfidex import fidex; sys.exit(fidex.fidexGloRules(sys.argv[1]))"


def peer_count(reference, selection, dropout):
    # It tests x >= t where we test x > cut.
    cuts = (
        f"Rule 1: X{j}>={cut + 1e-9:.10f} -> class 0 Covering: [1, 1]\n"
        for j, found in enumerate(reference.hyperplanes().cuts)
        for cut in found
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cuts.rls").write_text("".join(cuts))
        np.savetxt(Path(folder, "x.txt"), reference.rows.values, fmt="%.6f")
        np.savetxt(Path(folder, "y.txt"), reference.truth, fmt="%d")
        np.savetxt(Path(folder, "said.txt"), np.eye(2)[reference.labels], fmt="%d")
        command = (
            f"--root_folder {folder} --train_data_file x.txt --train_pred_file said.txt "
            "--train_class_file y.txt --rules_file cuts.rls --global_rules_outfile rules.json "
            f"--nb_attributes {len(reference.rows.schema)} --nb_classes 2 --max_iterations 20 "
            f"--heuristic {HEURISTICS[selection]} --dropout_dim {dropout} --dropout_hyp {dropout} "
            "--nb_threads 1 --seed 1 --console_file log.txt"
        )
        subprocess.run([sys.executable, "-c", PEER, command], check=True)
        return len(json.loads(Path(folder, "rules.json").read_text())["rules"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    X, y = (part.to_numpy() for part in load_table("ionosphere", parser.parse_args().data))
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=1, random_state=0).split(X, y)
    counts = []
    for fold, (train, _) in enumerate(folds):
        model = RandomForestClassifier(random_state=fold).fit(X[train], y[train])
        explainer = Explainer(model, X[train], y[train], random_state=fold)
        for selection in HEURISTICS:
            for p in DROPOUTS:
                ours = explainer.extract(
                    strategy="paper", selection=selection, feature_dropout=p, hyperplane_dropout=p
                )
                theirs = peer_count(explainer.reference, selection, p)
                counts.append((selection, p, len(ours), theirs))
    table = pd.DataFrame(counts, columns=["selection", "dropout", "fidex", "dimlpfidex"])
    print(table.groupby(["selection", "dropout"], sort=False).mean())


if __name__ == "__main__":
    main()
