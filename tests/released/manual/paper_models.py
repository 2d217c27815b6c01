from sklearn.datasets import load_iris

from fidex_core import Explainer
from fidex_plugins.models.dimlp import DIMLPEnsemble

iris = load_iris(as_frame=True)
X, y = iris.data, iris.target_names[iris.target]
model = DIMLPEnsemble(random_state=0).fit(X, y)
print(Explainer(model, X, y).extract())

model.save("iris.fidexmodel")
same = DIMLPEnsemble.load("iris.fidexmodel")
rules = Explainer("iris.fidexmodel", X).extract()

from fidex_plugins.cross_validation import cross_validate
from fidex_plugins.models.qsvm import QSVMClassifier

result = cross_validate(QSVMClassifier("linear"), X, y, cv=10, strategy="paper")
print(result)
