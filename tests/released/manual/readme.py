from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from fidex_core import Explainer

X, y = load_iris(return_X_y=True, as_frame=True)
model = RandomForestClassifier(max_depth=2, random_state=0).fit(X, y)

explainer = Explainer(model, X, class_names=["setosa", "versicolor", "virginica"])
print(explainer.explain(X.iloc[60]))  # why this prediction?
print(explainer.extract())  # what does the whole model do?
