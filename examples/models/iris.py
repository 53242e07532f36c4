"""Fisher's irises, beside scikit-learn, which also supplies the data."""

from sklearn import datasets, discriminant_analysis, linear_model

import fastmine as fm

X, species = datasets.load_iris(return_X_y=True)

print("Petal width from the other three measurements")
widths = {
    "closed form": fm.LinearRegression(),
    "batch descent": fm.LinearRegression(solver="gd"),
    "scikit-learn": linear_model.LinearRegression(),
}
for name, model in widths.items():
    model.fit(X[:, :3], X[:, 3])
    print(f"  {name:<14} {model.coef_.round(4)} {model.intercept_:.4f}")

binary = fm.LogisticRegression().fit(X, species == 2)
softmax = fm.LogisticRegression().fit(X, species)
print(f"Accuracy for virginica or not: {binary.score(X, species == 2):.3f}")
print(f"Accuracy for all three species: {softmax.score(X, species):.3f}")

lda = fm.LinearDiscriminantAnalysis(n_components=2)
ours = lda.fit_transform(X, species)
theirs = discriminant_analysis.LinearDiscriminantAnalysis(n_components=2).fit_transform(X, species)
print(f"The two discriminants explain {lda.explained_variance_ratio_.round(4)}")
print(f"Our projection over scikit-learn's: {(ours / theirs).mean(axis=0).round(4)}")
