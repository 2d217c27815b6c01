from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from fidex_core import Condition, Explainer, Rule

iris = load_iris(as_frame=True)
species = iris.target_names[iris.target]
X, X_test, y, y_test = train_test_split(iris.data, species, random_state=0)
model = RandomForestClassifier(20, random_state=0).fit(X, y)
explainer = Explainer(model, X, y)
rules = explainer.score(
    [
        Rule([Condition("petal length (cm)", high=2.45)], "setosa"),
        Rule([Condition("petal width (cm)", low=0.8, high=1.75)], "versicolor"),
    ]
)

rules.to_html("rules.html", report=explainer.evaluate(rules, X_test, y_test))

from fidex_core.plots import plot_fidelity

plot_fidelity(explainer, X_test, sizes=(1, 2, 3, 5)).savefig("fidelity.png")

print(rules.to_markdown())

print(rules[:1].to_sql())

import sqlite3

database = sqlite3.connect(":memory:")
X_test.to_sql("flowers", database)
answers = [row[0] for row in database.execute(f"SELECT {rules.to_sql()} FROM flowers")]
database.close()
assert answers == list(rules.predict(X_test))

rules.to_dimlpfidex("rules.json", X)
assert explainer.load_dimlpfidex("rules.json") == rules
