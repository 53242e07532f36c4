"""Credit risk over many splits into 900 rows to train and 100 to test, beside scikit-learn.

Run it with the path of `german.data-numeric` (H. Hofmann, UCI Machine Learning Repository).
"""

import sys

import numpy as np
from sklearn import linear_model

import fastmine as fm

N_SPLITS = 100

data = np.loadtxt(sys.argv[1])
X, y = data[:, :-1], data[:, -1]
models = {
    "adam": fm.LogisticRegression(solver="adam"),
    "auto": fm.LogisticRegression(),
    "scikit-learn": linear_model.LogisticRegression(),
}
scores = {name: [] for name in models}
for seed in range(N_SPLITS):
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [900])
    standard = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
    for name, model in models.items():
        scores[name].append(model.fit(standard[train], y[train]).score(standard[test], y[test]))

for name, values in scores.items():
    print(f"{name:<13} accuracy {np.mean(values):.3f}, standard deviation {np.std(values):.3f}")
