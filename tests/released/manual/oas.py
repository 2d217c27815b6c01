from sklearn.datasets import load_iris

from fidex_core import Explainer
from fidex_plugins.extractors.oas import OAS
from fidex_plugins.models.binned import BinnedMLPClassifier
from fidex_plugins.postprocessors.cdrp import CDRP
from fidex_plugins.postprocessors.clarification import Clarification

iris = load_iris(as_frame=True)
X, y = iris.data, iris.target_names[iris.target]
cuts = [(5.4, 6.3), (2.8, 3.1), (2.7, 5.0), (0.7, 1.6)]
model = BinnedMLPClassifier(cuts=cuts).fit(X, y)  # the paper's 12-4-3 network

explainer = Explainer(model, X, y)
rules = explainer.extract(CDRP(Clarification(OAS())))
print(rules)

for form in ("set", "literal"):
    found = explainer.extract("oas", strategy="paper", form=form)
    print(form, len({rule.details["paper_rule"] for rule in found}))

from fidex_plugins.diagnosis import plot_hidden_outputs

plot_hidden_outputs(rules).savefig("hidden.png")  # takes an `ax`; needs the plot extra

retrained = rules.artifacts["model"]  # not saved with the rules
print(rules.details["clarification"])

versicolor = rules.details["cdrp"]["gates"][1]  # "label", "inputs" and "hidden"
print({name: round(gate, 2) for name, gate in versicolor["inputs"].items() if gate > 0.07})

import numpy as np

from fidex_core import Predictor
from fidex_plugins.capabilities import DenseLayers, Layer


class WidePetals(Predictor, DenseLayers):
    classes = ("narrow", "wide")

    def layers(self):
        return [Layer([[0], [0], [0], [1]], [-0.75], "sigmoid")]

    def predict(self, rows):
        return np.where(rows.values[:, 3] > 0.75, "wide", "narrow")


print(Explainer(WidePetals(), X).extract("oas")[0].text)
