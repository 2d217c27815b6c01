"""Time the training of 25 DIMLP networks against dimlpfidex's dimlpBT.

    python tests/benchmarks/dimlp_training.py DATA_FOLDER [--epochs 200]

Both get the same normalised rows, layers and epochs, and neither stops early. Start-up is left out
of both times: Python's for dimlpBT, and the loading of compiled code for ours. dimlpBT uses one
thread. It needs `pip install --no-deps dimlpfidex==1.0.1`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fidex_plugins.models.dimlp import DIMLPEnsemble
from fidex_plugins.models.staircase import mean_and_deviation

TABLES = ("iris", "breast_cancer_wisconsin", "divorce", "ionosphere")
PEER = """
import sys, time
from dimlpfidex import dimlp
start = time.{clock}()
status = dimlp.dimlpBT(sys.argv[1])
print(time.{clock}() - start)
sys.exit(status)
"""


def time_peer(X, labels, hidden, epochs, clock):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "x.txt"), X, fmt="%.7f")
        np.savetxt(Path(folder, "y.txt"), labels, fmt="%d")
        command = (
            f"--root_folder {folder} --train_data_file x.txt --train_class_file y.txt "
            f"--nb_attributes {X.shape[1]} --nb_classes {labels.max() + 1} --nb_epochs {epochs} "
            "--seed 1 --console_file log.txt" + "".join(f" --hidden_layers {n}" for n in hidden)
        )
        program = [sys.executable, "-c", PEER.format(clock=clock), command]
        output = subprocess.run(program, cwd=folder, check=True, capture_output=True, text=True)
        predicted = np.loadtxt(Path(folder, "dimlpBTTrain.out")).argmax(axis=1)
    return float(output.stdout.split()[-1]), np.mean(predicted == labels)


def time_ours(X, labels, hidden, epochs, clock, n_jobs):
    model = DIMLPEnsemble(hidden, max_epochs=epochs, patience=None, n_jobs=n_jobs, random_state=1)
    now = getattr(time, clock)
    start = now()
    accuracy = model.fit(X, labels).score(X, labels)
    return now() - start, accuracy


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="holds tabular/NAME.csv")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--clock", choices=["perf_counter", "process_time"], default="perf_counter")
    args = parser.parse_args()
    DIMLPEnsemble(n_estimators=1, max_epochs=1).fit(np.eye(40), np.arange(40) % 2)

    print("Seconds, and accuracy on the training rows\n")
    print("| Data | Second layer | dimlpBT | Ours, one thread | Ours, all cores |")
    print("| --- | --- | ---: | ---: | ---: |")
    for table in TABLES:
        frame = pd.read_csv(args.data / "tabular" / f"{table}.csv").dropna()
        labels = pd.factorize(frame.pop("class"))[0]
        mean, deviation = mean_and_deviation(frame)
        X = (frame.to_numpy() - mean) / deviation
        for hidden in ((), (10,)):
            task = (X, labels, hidden, args.epochs, args.clock)
            runs = (time_peer(*task), time_ours(*task, 1), time_ours(*task, -1))
            cells = " | ".join(f"{seconds:.2f} ({accuracy:.1%})" for seconds, accuracy in runs)
            print(f"| {table} | {hidden[0] if hidden else 'none'} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
