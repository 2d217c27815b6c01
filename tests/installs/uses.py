"""The README's examples and a real use of an extra, where it is the only one: `uses.py EXTRA`."""

import re
import shlex
import subprocess
import sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

from fidex import Explainer, MissingExtraError

frame, y = load_iris(return_X_y=True, as_frame=True)
X, y = frame.to_numpy(np.float32), y.to_numpy()
forest = RandomForestClassifier(5, random_state=0).fit(frame, y)
# One layer that finds the nearest class mean.
weights = np.array([X[y == k].mean(axis=0) for k in range(3)])
biases = (weights**2).sum(axis=1) / -2


def explain(model, rows, **options):
    explainer = Explainer(model, rows)
    rules = explainer.extract(**options)
    assert len(rules) >= 3 and explainer.evaluate(rules).explained == 1
    print(rules[:1])
    return rules


def program(name, *arguments):
    subprocess.run([Path(sys.executable).with_name(name), *arguments], check=True)


def readme():
    text = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    for code in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        exec(code, {})
    for name, rows in ("train.csv", frame[::2]), ("test.csv", frame[1::2]):
        rows.to_csv(name, index=False)
    if find_spec("xgboost"):
        from xgboost import XGBClassifier

        XGBClassifier(n_estimators=5).fit(frame, y).save_model(model := "model.json")
    else:
        joblib.dump(forest, "model.joblib")
        model = "model.joblib --allow-pickle"
    shell = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    commands = re.findall(r"^fidex .*", shell, re.MULTILINE)
    Path("report.html").unlink(missing_ok=True)
    for command in commands:
        program(*shlex.split(command.replace("model.json", model), comments=True))
    assert "<html" in Path("report.html").read_text(encoding="utf-8")


def base():
    assert all(
        (files(package) / "py.typed").is_file() for package in ("fidex_core", "fidex_plugins")
    )
    rules = explain(forest, frame)
    assert "<html" in rules.to_html() and "<table" in rules._repr_html_()
    program("fidex", "plugins", "--check")
    Path("absent.onnx").touch()
    try:
        Explainer("absent.onnx", X)
    except MissingExtraError as error:
        print(error)
    else:
        raise AssertionError("The base install should lack onnx.")


def catboost():
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(iterations=5, verbose=False, allow_writing_files=False)
    model.fit(X, y).save_model("model.cbm")
    explain("model.cbm", X)


def dask():
    import dask.dataframe as dd
    from distributed import Client

    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        assert explain(forest, frame, scheduler=client).rules == explain(forest, frame).rules
        explain(forest, dd.from_pandas(frame, npartitions=2))


def excel():
    joblib.dump(forest, "model.joblib")
    frame.to_excel("rows.xlsx", index=False)
    program("fidex", "rules", "model.joblib", "rows.xlsx", "--allow-pickle", "--limit", "1")


def lightgbm():
    from lightgbm import LGBMClassifier

    LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y).booster_.save_model("model.txt")
    explain("model.txt", X)


def onnx():
    import onnx
    import onnx.parser

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13]>
        iris (float[N, 4] x) => (float[N, 3] y) { y = Gemm<transB = 1>(x, w, b) }""")
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, (weights, biases), "wb"))
    onnx.save(model, "model.onnx")
    explain("model.onnx", X)


def plot():
    from fidex import plot_fidelity

    plot_fidelity(Explainer(forest, frame), frame).figure.savefig("fidelity.png")
    assert Path("fidelity.png").stat().st_size


def skops():
    import skops.io

    skops.io.dump(forest, "model.skops")
    frame.to_csv("rows.csv", index=False)
    program("fidex", "rules", "model.skops", "rows.csv", "--trust", "sklearn.tree._tree.Tree")


def testing():
    Path("test_mine.py").write_text(
        "from fidex_core.testing import ExtractorCase, PackageCase, parametrize_with_checks\n"
        "@parametrize_with_checks([ExtractorCase('fidexglo'), PackageCase('fidex')])\n"
        "def test_plugin(check): check()\n"
    )
    program("pytest", "-q", "test_mine.py")


def torch():
    import torch

    from fidex import CDRP, OAS, BinnedMLPClassifier, Clarification

    layer = torch.nn.Linear(4, 3)
    layer.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases)})
    explain(layer, X)
    torch.onnx.export(layer.eval(), (torch.tensor(X),), "layer.onnx", verbose=False)
    network = BinnedMLPClassifier().fit(X, y)
    assert Explainer(network, X).extract(CDRP(Clarification(OAS())))


def xgboost():
    from xgboost import XGBClassifier

    XGBClassifier(n_estimators=5).fit(X, y).save_model("model.ubj")
    explain("model.ubj", X)


if __name__ == "__main__":
    readme()
    globals()[sys.argv[1]]()
