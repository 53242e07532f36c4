"""Recover y = 5x + 7 from noisy points with every solver, then fit a cubic."""

import numpy as np

import fastmine as fm

random = np.random.default_rng(0)
x = random.uniform(0, 10, (500, 1))
y = 5 * x[:, 0] + 7 + random.normal(size=500)

lines = {}
for solver in ("direct", "gd", "sgd", "minibatch", "adam"):
    line = lines[solver] = fm.LinearRegression(solver=solver).fit(x, y)
    print(f"{solver:<10} y = {line.coef_[0]:.3f} x + {line.intercept_:.3f}  ({line.n_iter_} steps)")

powers = x ** [1, 2, 3]
cubic = fm.LinearRegression().fit(powers, 2 + powers @ [3, -4, 0.5] + random.normal(0, 0.1, 500))
print(f"\ny = 2 + 3 x - 4 x^2 + 0.5 x^3, with noise:\n{cubic.summary()}")
