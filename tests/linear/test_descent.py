import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer

import fastmine as fm
from tests.linear.problems import (
    assert_same_fit,
    classification,
    logistic_objective,
    net_objective,
    regression,
)

each_solver = pytest.mark.parametrize("solver", ["gd", "sgd", "minibatch", "adam"])
dense_and_sparse = pytest.mark.parametrize("form", [np.array, sparse.csr_array])


@pytest.mark.parametrize("solver", ["gd", "minibatch"])
def test_a_number_means_the_textbook_update(solver):
    X, y = regression()
    rows, w, losses = np.c_[X, np.ones(200)], np.zeros(12), []
    for _ in range(7):
        w -= 0.05 * rows.T @ (rows @ w - y) / 200
        losses.append(((rows @ w - y) ** 2).mean() / 2)
    options = {"learning_rate": 0.05, "batch_size": 200, "max_iter": 7, "tol": 0}
    model = fm.LinearRegression(solver=solver, **options).fit(X, y)
    np.testing.assert_allclose([*model.coef_, model.intercept_], w, rtol=1e-12)
    np.testing.assert_allclose(model.loss_history_, losses, rtol=1e-12)
    assert (model.n_iter_, model.converged_) == (7, False)


def test_sgd_steps_once_for_each_row():
    options = {"solver": "sgd", "learning_rate": 0.1, "max_iter": 2, "tol": 0}
    model = fm.LinearRegression(fit_intercept=False, **options).fit(np.ones((5, 1)), np.ones(5))
    assert model.coef_[0] == pytest.approx(1 - 0.9**10)


def test_adam_is_kingma_and_bas():
    X, y = classification()
    rows, (w, first, second) = np.c_[X, np.ones(300)], np.zeros((3, 12))
    for step in range(1, 21):
        gradient = rows.T @ (1 / (1 + np.exp(-rows @ w)) - y) / 300
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        w -= 0.01 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    options = {"learning_rate": 0.01, "batch_size": 300, "max_iter": 20, "tol": 0}
    model = fm.LogisticRegression(C=np.inf, solver="adam", **options).fit(X, y)
    np.testing.assert_allclose(np.append(model.coef_, model.intercept_), w, rtol=1e-9)


@each_solver
@pytest.mark.parametrize("C", [0.05, 50])
@pytest.mark.parametrize("l1_ratio", [0, 0.03, 1])
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_array])
def test_every_layout_takes_the_same_steps(solver, C, l1_ratio, form):
    X, y = classification(p=30, n_classes=3, density=0.1)
    options = {"solver": solver, "learning_rate": 0.05, "batch_size": 11, "max_iter": 3, "tol": 0}
    model = fm.LogisticRegression(C=C, l1_ratio=l1_ratio, **options)
    other = fm.LogisticRegression(**model.get_params())
    assert_same_fit(model.fit(form(X), y, 1 + y), other.fit(X, y, 1 + y), 1e-11)


def test_sparse_steps_survive_a_penalty_that_shrinks_past_the_smallest_float():
    X, y = regression(2_000, density=0.3)
    options = {"l1_ratio": 0.01, "solver": "sgd", "learning_rate": 0.02, "max_iter": 2, "tol": 0}
    fits = [fm.ElasticNet(30, **options).fit(form(X), y) for form in (np.array, sparse.csr_array)]
    assert fits[0].coef_.any()
    assert_same_fit(*fits, 1e-11)


@pytest.mark.parametrize("solver", ["sgd", "minibatch"])
@pytest.mark.parametrize(("C", "l1_ratio"), [(1e-3, 0), (1, 0), (1, 0.5)])
def test_the_automatic_rate_converges_on_rare_and_empty_columns(solver, C, l1_ratio):
    X, y = classification(400, 200, n_classes=3, density=np.geomspace(0.4, 1e-3, 200))
    fits = [
        fm.LogisticRegression(C, l1_ratio=l1_ratio, solver=s, tol=tol).fit(sparse.csr_array(X), y)
        for s, tol in ((solver, 5e-3), ("auto", None))
    ]
    ours, best = (logistic_objective(fit, X, y, C, l1_ratio) for fit in fits)
    assert (fits[0].converged_, ours) == (True, pytest.approx(best, rel=5e-3))


def test_a_column_that_a_sparse_chunk_lacks_is_still_penalised():
    X, y = regression()
    model = fm.Ridge(100, solver="sgd").partial_fit(sparse.csr_array(X), y)
    before = model.coef_[1]
    model.partial_fit(sparse.csr_array(X * (np.arange(11) != 1)), y)
    assert 0 < model.coef_[1] / before < 0.99


@dense_and_sparse
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_an_epoch_run_early_changes_neither_the_answer_nor_its_loss(form, solver):
    X, y = classification(30_000)
    options = {"solver": solver, "target_loss": 1.0, "tol": 0}
    first = fm.LogisticRegression(**options).fit(form(X), y)
    assert first.loss_history_ == pytest.approx([logistic_objective(first, X, y, 1)], rel=1e-12)
    options |= {"target_loss": None, "max_iter": 8}
    one, two = (fm.LogisticRegression(n_threads=n, **options).fit(form(X), y) for n in (1, 2))
    assert_same_fit(one, two)
    assert two.loss_history_[-1] == pytest.approx(logistic_objective(two, X, y, 1), rel=1e-12)


@each_solver
@dense_and_sparse
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (0.1, 0), (0.1, 1)])
def test_the_automatic_rate_converges_on_raw_features(solver, form, alpha, l1_ratio):
    X, y = regression(500)
    X = X * 10.0 ** np.arange(-4, 7) + 1e6 * (np.arange(11) == 5)
    model = fm.ElasticNet(alpha, l1_ratio=l1_ratio, solver=solver).fit(form(X), y)
    best = net_objective(fm.ElasticNet(alpha, l1_ratio=l1_ratio).fit(X, y), X, y, alpha, l1_ratio)
    assert model.converged_
    assert net_objective(model, X, y, alpha, l1_ratio) == pytest.approx(best, rel=1e-4)
    assert model.loss_history_[-1] == pytest.approx(best, rel=1e-4)


@each_solver
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_every_solver_fits_the_log_loss(solver, n_classes, l1_ratio):
    X, y = classification(n_classes=n_classes)
    fits = [
        fm.LogisticRegression(l1_ratio=l1_ratio, solver=s).fit(X * 40, y) for s in (solver, "auto")
    ]
    ours, best = (logistic_objective(fit, X * 40, y, 1, l1_ratio) for fit in fits)
    assert (fits[0].converged_, ours) == (True, pytest.approx(best, rel=1e-4))


@dense_and_sparse
@pytest.mark.parametrize("solver", ["minibatch", "adam"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_a_short_last_batch_does_not_strengthen_the_penalty(form, solver, l1_ratio):
    X, y = regression(40, 3)
    model = fm.ElasticNet(0.3, l1_ratio=l1_ratio, solver=solver, tol=1e-3).fit(form(X), y)
    assert model.converged_
    assert_same_fit(model, fm.ElasticNet(0.3, l1_ratio=l1_ratio).fit(X, y), 0.05)


@pytest.mark.parametrize("seed", range(6))
def test_a_shift_common_to_all_classes_is_not_convergence(seed):
    X, y = classification(33, 17, n_classes=3, seed=seed)
    X, options = X * np.geomspace(1e-3, 1e3, 17), {"C": 0.03, "fit_intercept": False}
    with warnings.catch_warnings(action="ignore"):
        fits = [fm.LogisticRegression(solver=s, **options).fit(X, y) for s in ("adam", "auto")]
    ours, best = (logistic_objective(fit, X, y, 0.03) for fit in fits)
    assert fits[0].converged_ == (ours - best <= 1e-4 * ours)


@each_solver
def test_large_inputs_do_not_blow_up(solver):
    x = np.array([[100.0], [200], [300], [400]])
    assert fm.LinearRegression(solver=solver).fit(x, 2 * x[:, 0]).coef_ == pytest.approx([2], 1e-3)


@pytest.mark.parametrize("solver", ["gd", "sgd", "minibatch"])
@pytest.mark.parametrize("rate", [1.5, 1e200])
def test_too_large_a_rate_is_an_error(solver, rate):
    with pytest.raises(fm.InputError, match="too large"):
        fm.LinearRegression(solver=solver, learning_rate=rate).fit(*regression())


@each_solver
def test_a_crawl_is_not_convergence(solver):
    with pytest.warns(fm.ConvergenceWarning):
        model = fm.Ridge(solver=solver, learning_rate=1e-12, max_iter=20).fit(*regression())
    assert not model.converged_


def test_a_shallow_valley_is_not_convergence():
    x, hidden = np.random.default_rng(0).normal(size=(2, 200))
    with pytest.warns(fm.ConvergenceWarning):
        model = fm.Lasso(1e-9, solver="sgd").fit(np.c_[x, x + 1e-4 * hidden], x + hidden)
    assert not model.converged_


@pytest.mark.parametrize("solver", ["sgd", "minibatch", "adam"])
@pytest.mark.parametrize("alpha", [0, 1e-3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_automatic_rate_converges_on_correlated_features(solver, alpha, fit_intercept):
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (200, 1)) ** np.arange(1, 4)
    y = X @ [5, 1, -0.2] + 7 + random.normal(size=200)
    model, exact = (
        fm.ElasticNet(alpha, l1_ratio=0, fit_intercept=fit_intercept, solver=s).fit(X, y)
        for s in (solver, "auto")
    )
    ours, best = (net_objective(fit, X, y, alpha, 0) for fit in (model, exact))
    assert (model.converged_, ours) == (True, pytest.approx(best, rel=1e-4))
    assert model.loss_history_[-1] == pytest.approx(ours, rel=1e-10)


@pytest.mark.parametrize("solver", ["sgd", "minibatch"])
def test_the_automatic_rate_takes_back_an_epoch_that_blows_up(solver):
    X, y = regression(2_000, 3)
    X[1::4] *= np.where(np.arange(500) < 2, 300, 1)[:, None]  # Rows that the rate's probe misses.
    model = fm.Lasso(0.01, solver=solver, tol=0, max_iter=60).fit(X, y)
    assert (model.loss_history_[1:] <= 2 * model.loss_history_[:-1]).all()
    assert model.loss_history_[-1] == pytest.approx(net_objective(model, X, y, 0.01, 1))
    assert model.loss_history_[-1] == pytest.approx(
        fm.Lasso(0.01).fit(X, y).loss_history_[-1], 0.01
    )


@each_solver
@dense_and_sparse
@pytest.mark.parametrize("coef", [[1e-7, 5], [0, 0]])
def test_a_perfect_fit_is_convergence(solver, form, coef):
    X = np.c_[1e7 * np.arange(1, 7), [0, 1, 0, 1, 1, 0]]
    model = fm.LinearRegression(solver=solver).fit(form(X), X @ coef + 0.1)
    assert model.converged_
    assert model.coef_ == pytest.approx(coef, rel=1e-4, abs=1e-12)


@each_solver
def test_stops_at_the_target_loss(solver):
    model = fm.LinearRegression(solver=solver, learning_rate=0.01, target_loss=0.6)
    history = model.fit(*regression()).loss_history_
    assert history[-1] <= 0.6 < history[:-1].min(initial=1)
    assert not model.converged_


def test_the_seed_decides_the_order():
    X, y = regression()
    first, again, other = (
        fm.Ridge(solver="sgd", random_state=s).fit(X, y).coef_ for s in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize("solver", ["auto", "gd", "sgd", "adam"])
def test_partial_fit_approaches_the_optimum(solver):
    X, y = classification(4_000, n_classes=3)
    model = fm.LogisticRegression(solver=solver)
    for rows in np.array_split(np.arange(4_000), 10) * 5:
        model.partial_fit(X[rows] * 100, y[rows], classes=[0, 1, 2])
    best = logistic_objective(fm.LogisticRegression().fit(X * 100, y), X * 100, y, 1)
    assert logistic_objective(model, X * 100, y, 1) < best * 1.03
    assert model.n_iter_ == 50


@each_solver
@dense_and_sparse
def test_partial_fit_learns_from_one_row_at_a_time(solver, form):
    X, y = regression(400, 3)
    model = fm.LinearRegression(solver=solver)
    for row in range(400):
        model.partial_fit(form(X[row : row + 1] * 100), y[row : row + 1])
    assert model.score(X * 100, y) > 0.85 * fm.LinearRegression().fit(X, y).score(X, y)


def test_partial_fit_takes_a_change_of_solver():
    X, y = regression()
    model = fm.Ridge()
    for solver in ("adam", "sgd", "gd", "adam"):
        model.set_params(solver=solver).partial_fit(X, y)
    assert model.loss_history_[-1] < model.loss_history_[0]


def test_partial_fit_goes_on_from_a_fit():
    X, y = regression()
    options = {"solver": "gd", "learning_rate": 0.05, "tol": 0}
    model = fm.LinearRegression(max_iter=3, **options).fit(X, y).partial_fit(X, y)
    assert_same_fit(model, fm.LinearRegression(max_iter=4, **options).fit(X, y))


@pytest.mark.parametrize("solver", ["sgd", "minibatch", "adam"])
@pytest.mark.parametrize("start", [None, 1])
def test_the_automatic_rate_converges_on_classes_that_lie_well_apart(solver, start):
    X, y = load_breast_cancer(return_X_y=True)
    model = fm.LogisticRegression(solver=solver).fit(X, y, coef_init=start)
    best = logistic_objective(fm.LogisticRegression().fit(X, y), X, y, 1)
    assert model.converged_
    assert logistic_objective(model, X, y, 1) == pytest.approx(best, 1e-4)


@each_solver
@pytest.mark.parametrize(("start", "offset", "rate"), [(1e7, 0, "auto"), (None, 1e7, 0.02)])
def test_a_poor_start_does_not_loosen_the_tolerance(solver, start, offset, rate):
    X, y = regression()
    with warnings.catch_warnings(action="ignore"):
        model = fm.LinearRegression(solver=solver, learning_rate=rate).fit(
            X, y + offset, coef_init=start
        )
    ours, best = (
        net_objective(fit, X, y + offset, 0, 0)
        for fit in (model, fm.LinearRegression().fit(X, y + offset))
    )
    assert ours <= best * (1 + 1e-4) or not model.converged_
    assert ours < 2 * best or (solver, rate) == ("adam", 0.02)  # It moves by its rate at most.


@each_solver
@pytest.mark.filterwarnings("ignore::fastmine.ConvergenceWarning")
@pytest.mark.parametrize("fault", ["sentinel", "timestamps"])
def test_a_plateau_is_not_taken_for_the_optimum(solver, fault):
    random = np.random.default_rng(0)
    x, starts = random.normal(size=500), random.uniform(1.6e9, 1.7e9, 500)
    y = 2 * x > random.logistic(size=500)
    X = sparse.csr_array(np.c_[starts, starts + 60 + 10 * x])
    if fault == "sentinel":
        X = np.where(np.arange(500) == y.argmax(), 9999999999, x)[:, None]
    model = fm.LogisticRegression(solver=solver, max_iter=100).fit(X, y)
    assert model.score(X, y) > 0.7 or not model.converged_


def test_the_textbook_update_starts_where_it_is_told_and_shows_each_epoch():
    X, y = classification(p=3)
    rows, w, expected, seen = np.c_[X, np.ones(300)], np.array([1.0, 2, 3, -1]), [], []
    for _ in range(4):
        w = w - 0.1 * rows.T @ (1 / (1 + np.exp(-rows @ w)) - y) / 300
        expected.append(rows @ w)

    def watch(model, epoch):
        seen.append(model.decision_function(X))
        assert epoch == len(model.loss_history_) == len(seen)
        return epoch == 4

    frame, start = pd.DataFrame(X, columns=[*"abc"]), pd.Series({"c": 3, "a": 1, "b": 2})
    model = fm.LogisticRegression(np.inf, solver="gd", learning_rate=0.1)
    with warnings.catch_warnings(action="error"):
        model.fit(frame, y, coef_init=start, intercept_init=-1, callback=watch)
    np.testing.assert_allclose(seen, expected, atol=1e-12)
    assert (model.n_iter_, model.converged_) == (4, False)
    assert model.decision_function(X) == pytest.approx(seen[-1])


@each_solver
@dense_and_sparse
def test_a_callback_changes_nothing_and_sees_every_target(solver, form):
    X, y = regression()
    X, y, seen = form(X + 9), np.c_[y, y**2], []
    model = fm.Ridge(solver=solver, tol=1e-2).fit(X, y, callback=lambda m, _: seen.append(m.coef_))
    assert_same_fit(model, fm.Ridge(solver=solver, tol=1e-2).fit(X, y), 0)
    assert (len(seen), seen[-1].tolist()) == (model.n_iter_, model.coef_.tolist())


def test_a_start_at_the_optimum_stays_there():
    X, y = classification(n_classes=3)
    best = fm.LogisticRegression().fit(X + 9, y)
    start = {"coef_init": best.coef_, "intercept_init": best.intercept_}
    assert fm.LogisticRegression(solver="gd", tol=1e-9).fit(X + 9, y, **start).n_iter_ == 1


def test_a_callback_that_fails_leaves_the_model_as_it_was():
    X, y = regression()
    model = fm.Ridge(solver="sgd").fit(X[:, :2], y)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, y, callback=lambda _, epoch: 1 / (2 - epoch) < 0)
    assert_same_fit(model, fm.Ridge(solver="sgd").fit(X[:, :2], y), 0)


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"solver": "auto"}, {"callback": print}, "need a solver"),
        ({}, {"callback": 1}, "must be a function"),
        ({}, {"coef_init": [1, 2]}, "shape"),
        ({}, {"intercept_init": np.nan}, "finite"),
        ({"fit_intercept": False}, {"intercept_init": 1}, "fit_intercept"),
    ],
)
def test_a_wrong_start_is_refused(options, given, message):
    with pytest.raises(fm.InputError, match=message):
        fm.Ridge(**{"solver": "sgd"} | options).fit(*regression(), **given)
