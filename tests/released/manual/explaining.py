from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from fidex_core import Explainer, RuleSet

X, y = load_wine(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
forest = RandomForestClassifier(random_state=0).fit(X_train, y_train)

explainer = Explainer(forest, X_train, y_train, class_names=["barolo", "grignolino", "barbera"])

print(explainer.explain(X_test.iloc[0]))

rules = explainer.extract()
print(rules)

report = explainer.evaluate(rules, X_test, y_test)
print(f"{report.fidelity:.1%}")

rules.save("rules.json")
loaded = RuleSet.load("rules.json")
labels = loaded.predict(X_test)
reasons = explainer.explain_with(loaded, X_test.iloc[0])

print(explainer.extract(max_rules=2))
