from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from fidex_core import Condition, Explainer, Rule

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
forest = RandomForestClassifier(30, random_state=0).fit(X_train, y_train)
explainer = Explainer(forest, X_train, y_train, class_names=["malignant", "benign"])

rules = explainer.score(
    [
        Rule([Condition("worst perimeter", high=100)], "benign"),
        Rule([Condition("worst concave points", low=0.15)], "malignant"),
        Rule([Condition("worst area", low=950)], "malignant"),
    ]
)
print(rules[0])

print(explainer.evaluate(rules, X_test, y_test))
