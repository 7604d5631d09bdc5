import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leafwise
from loss_problems import ROWS, case_id, problem, train

LINEAR = {"linear_tree": True, "min_sum_hessian_in_leaf": 10}


def assert_predicts_as_lightgbm(params, X, fields):
    ours, theirs = (train(each, LINEAR | params, X, fields) for each in (leafwise, lightgbm))
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("real", {"objective": "regression"}),
        ("real", {"objective": "regression", "linear_lambda": 30, "lambda_l2": 5}),
        ("binary", {"objective": "binary"}),
        ("classes", {"objective": "multiclass", "num_class": 4}),
    ],
    ids=case_id,
)
def test_linear_leaves_are_lightgbms(kind, params, weighted):
    assert_predicts_as_lightgbm(params, *problem(kind, weighted))


def test_rows_with_missing_values_are_left_out_as_in_lightgbm():
    X, fields = problem("real")
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    assert_predicts_as_lightgbm({}, X, fields)


def test_categories_are_left_out_as_in_lightgbm():
    X, fields = problem("real")
    X[:, 0] = np.digitize(X[:, 0], [-0.5, 0.5])
    assert_predicts_as_lightgbm({"lambda_l2": 5}, X, fields | {"categorical_feature": [0]})


def test_a_large_offset_in_a_feature_changes_nothing():
    seconds = np.arange(1.0, ROWS + 1)[:, None]
    fields = {"label": np.sin(seconds[:, 0] / 200)}
    near, far = (train(leafwise, LINEAR, X, fields).predict(X) for X in (seconds, seconds + 1.8e9))
    assert_allclose(far, near, atol=1e-8)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_collinear_infinite_and_extreme_features_give_finite_predictions(scale):
    X, fields = problem("real")
    X[:, 1] = 3 * X[:, 0] + 1
    X[:, 2] = X[:, 2] > 0
    X[::50, 0] = np.inf
    predictions = train(leafwise, LINEAR, X * scale, fields, 30).predict(X * scale)
    assert np.mean((predictions - fields["label"]) ** 2) < 0.7 * np.var(fields["label"])


def test_linear_trees_are_the_same_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90_000, 4))
    label = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    one, five = (
        leafwise.train(LINEAR | {"num_threads": threads}, leafwise.Dataset(X, label), 3).predict(X)
        for threads in (1, 5)
    )
    assert_array_equal(one, five)
