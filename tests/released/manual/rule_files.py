from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from fidex_core import Explainer, RuleSet

X, y = load_iris(return_X_y=True, as_frame=True)
rules = Explainer(DecisionTreeClassifier(random_state=0).fit(X, y), X).extract()
rules.save("rules.json")

loaded = RuleSet.load("rules.json")
assert (loaded.predict(X) == rules.predict(X)).all()
