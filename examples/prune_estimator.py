"""Fit a network of at most ten connections, look inside it, save it, and write it as C."""

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from isl_envs import PrunedMLPClassifier

x, y = load_wine(return_X_y=True, as_frame=True)
x_train, x_test, y_train, y_test = train_test_split(x, y, stratify=y, random_state=0)

model = PrunedMLPClassifier(hidden=15, max_connections=10, random_state=0).fit(x_train, y_train)
print(model.network_, "reads", model.kept_features_)

# One fit holds a network of every size.
for size in (4, 6, 10, 20):
    print(f"At most {size} connections: {model.with_size(size).score(x_test, y_test):.1%}")

model.save("wine.npz")
print(f"Loaded again: {PrunedMLPClassifier.load('wine.npz').score(x_test, y_test):.1%}")

print(model.formula())
print(model.to_c("wine.c"))
