"""Linear models: least squares, ridge, lasso, logistic regression and discriminant analysis."""

from fastmine.linear.discriminant import LinearDiscriminantAnalysis
from fastmine.linear.logistic import LogisticRegression
from fastmine.linear.path import RegularizationPath, regularization_path
from fastmine.linear.regression import ElasticNet, Lasso, LinearRegression, Ridge
from fastmine.linear.storage import load_model

__all__ = [
    "ElasticNet",
    "Lasso",
    "LinearDiscriminantAnalysis",
    "LinearRegression",
    "LogisticRegression",
    "RegularizationPath",
    "Ridge",
    "load_model",
    "regularization_path",
]
