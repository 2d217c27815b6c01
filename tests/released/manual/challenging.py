from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from fidex_core import Explainer

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
forest = RandomForestClassifier(30, random_state=0).fit(X_train, y_train)
explainer = Explainer(forest, X_train, class_names=["malignant", "benign"])
rules = explainer.extract()

check = explainer.check(rules[0], X_test)
print(check)

contrast = explainer.contrast(X_test.iloc[1], rules, fixed=["mean texture", "worst texture"])
print(contrast)

print(explainer.contrast(X_test.iloc[1], rules, fixed=X.columns))

faithful = explainer.extract(augment=10)
