import joblib
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

wine = load_wine(as_frame=True).frame
train, test = train_test_split(wine, stratify=wine["target"], random_state=0)
train.to_csv("train.csv", index=False)
test.to_csv("test.csv", index=False)
model = RandomForestClassifier(random_state=0).fit(train.drop(columns="target"), train["target"])
joblib.dump(model, "forest.joblib")
