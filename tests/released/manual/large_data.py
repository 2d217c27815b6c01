from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

from fidex_core import Explainer

X, y = load_wine(return_X_y=True)
explainer = Explainer(RandomForestClassifier(20, random_state=0).fit(X, y), X)
rules = explainer.extract(checkpoint="run.npz")
