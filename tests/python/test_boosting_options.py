"""Sampling, DART, forests and constraints: what they promise, and LightGBM's quality."""

import json

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leafwise
from oracle import splits_of
from training_data import CATEGORICAL, fit, mixed, smooth, squared_error

RISING_IN_3 = [0, 0, 0, 1] + [0] * 31
QUIET = {"verbosity": -1, "num_threads": 1}
METHODS = pytest.mark.parametrize("method", ["basic", "intermediate", "advanced"])


@pytest.mark.parametrize(
    "params",
    [
        {"bagging_fraction": 0.5, "bagging_freq": 2},
        {"data_sample_strategy": "goss"},
        {"feature_fraction": 0.6},
        {"feature_fraction_bynode": 0.3},
        {"extra_trees": True},
        {"boosting": "dart"},
        {"boosting": "dart", "uniform_drop": True, "max_drop": 2},
        {"boosting": "dart", "xgboost_dart_mode": True, "drop_rate": 0.3},
        {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
        {"objective": "binary", "neg_bagging_fraction": 0.4, "bagging_freq": 1},
        {"monotone_constraints": RISING_IN_3, "mc_method": "intermediate"},
        {"monotone_constraints": RISING_IN_3, "mc_method": "advanced"},
    ],
    ids=str,
)
def test_as_good_as_lightgbm(params):
    (X, y), (X_test, y_test) = mixed(3000), mixed(5000, seed=1)
    if params.get("objective") == "binary":
        y, y_test = y > 2, y_test > 2

    def mean_error(library):
        data = library.Dataset(X, y, categorical_feature=CATEGORICAL, params=QUIET)
        settings = {**params, "learning_rate": 0.2, "num_leaves": 15, **QUIET}
        runs = [
            {
                **settings,
                "bagging_seed": s,
                "drop_seed": s,
                "extra_seed": s,
                "feature_fraction_seed": s,
            }
            for s in range(4)
        ]
        return np.mean([squared_error(library.train(p, data, 60), X_test, y_test) for p in runs])

    assert mean_error(leafwise) < 1.06 * mean_error(lightgbm)


def test_dart_that_always_drops_everything_is_lightgbms():
    X, y = smooth()
    for mode in (False, True):
        params = {
            "boosting": "dart",
            "drop_rate": 1,
            "skip_drop": 0,
            "uniform_drop": True,
            "xgboost_dart_mode": mode,
            "verbosity": -1,
        }
        theirs = lightgbm.train(params, lightgbm.Dataset(X, y), 6)
        assert_allclose(fit(X, y, 6, **params).predict(X), theirs.predict(X), atol=1e-5)


def test_a_forest_averages_trees_fitted_to_the_labels():
    X, y = smooth()
    forest = fit(X, y + 10, 8, boosting="rf", bagging_fraction=0.5)
    trees = [forest.predict(X, start_iteration=i, num_iteration=1) for i in range(8)]
    assert_allclose(forest.predict(X), np.mean(trees, axis=0))
    assert_allclose(np.mean(trees, axis=1), np.mean(y) + 10, atol=0.2)


def test_each_tree_uses_its_share_of_the_columns():
    X, y = smooth(columns=10)
    trees = fit(X, y, 20, feature_fraction=0.3).dump_model()["tree_info"]
    used = [frozenset(node["split_feature"] for node in splits_of(tree)) for tree in trees]
    assert max(map(len, used)) == 3
    assert len(frozenset().union(*used)) == 10


def test_a_sample_with_no_split_does_not_end_the_training():
    X = np.column_stack([np.repeat([0.0, 1], 200), np.tile([0.0, 1], 200)])
    model = fit(X, X[:, 0], 60, feature_fraction=0.5, learning_rate=0.5)
    assert_allclose(model.predict(X), X[:, 0], atol=1e-3)


def test_paths_stay_within_one_interaction_set():
    X, y = smooth()
    sets = [{0, 1}, {1, 2, 3}]
    params = {"interaction_constraints": [sorted(s) for s in sets], "colsample_bynode": 0.5}
    for tree in fit(X, y, **params).dump_model()["tree_info"]:
        pending = [(tree["tree_structure"], set())]
        while pending:
            node, path = pending.pop()
            assert any(path <= allowed for allowed in sets)
            if "split_feature" in node:
                path = path | {node["split_feature"]}
                pending += [(node["left_child"], path), (node["right_child"], path)]


def assert_monotone(model, X, directions):
    grid = np.linspace(-3, 3, 41)
    for feature, direction in directions.items():
        probe = np.repeat(X, len(grid), axis=0)
        probe[:, feature] = np.tile(grid, len(X))
        steps = np.diff(model.predict(probe).reshape(len(X), -1), axis=1) * direction
        assert steps.min() >= 0
        assert steps.max() > 0


def against_the_trend(seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 5))
    X[:, 4] = rng.integers(8, size=len(X))
    y = X[:, 0] - X[:, 1] + X[:, 2] + 2 * np.sin(3 * X[:, 0] * X[:, 3]) + X[:, 4] % 3 * X[:, 1] / 2
    X[:, :4][rng.random((len(X), 4)) < 0.15] = np.nan
    return X, 100 * y


@METHODS
@pytest.mark.parametrize("objective", ["regression", "l1", "quantile"])
def test_monotone_constraints_hold_and_survive_refit(method, objective):
    X, y = against_the_trend()
    params = {"mc": [1, -1, 1, 0, 0], "mc_method": method, "min_data_in_leaf": 5, "alpha": 0.6}
    model = fit(
        X,
        y,
        20,
        {"categorical_feature": [4]},
        objective=objective,
        num_leaves=50,
        learning_rate=0.2,
        **params,
    )
    assert squared_error(model, X, y) < 0.6 * np.var(y)
    assert_monotone(model, X[:200], {0: 1, 1: -1, 2: 1})
    assert_monotone(model.refit(*against_the_trend(1), decay_rate=0), X[:200], {0: 1, 1: -1, 2: 1})


def test_each_monotone_method_fits_better_than_the_one_before():
    X, y = against_the_trend()
    errors = [
        squared_error(fit(X, y, 30, mc=[1, -1, 1, 0, 0], mc_method=method, num_leaves=63), X, y)
        for method in ("basic", "intermediate", "advanced")
    ]
    assert errors == sorted(errors, reverse=True)


def test_a_coupled_cost_is_paid_by_the_first_split_on_a_feature_only():
    X, y = smooth()
    free = splits_of(fit(X[:, :1], y, 1).dump_model()["tree_info"][0])
    model = fit(X[:, :1], y, 1, cegb_penalty_feature_coupled=[100], cegb_tradeoff=0.5)
    paid = splits_of(model.dump_model()["tree_info"][0])
    costs = [a["split_gain"] - b["split_gain"] for a, b in zip(free, paid, strict=True)]
    assert_allclose(costs, [50] + [0] * 29, atol=1e-9)


def test_the_best_iteration_counts_trees_when_some_rounds_add_none():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=1200), np.tile([0.0, 1], 600)])
    useful_only = {"feature_contri": [1, 0]}
    y = X[:, 0] + rng.normal(size=1200)
    train = leafwise.Dataset(X[:600], y[:600])
    params = {"feature_fraction": 0.5, "min_data_in_leaf": 3, "learning_rate": 0.3, **useful_only}
    stop = leafwise.early_stopping(8, verbose=False)
    valid = train.create_valid(X[600:], y[600:])
    model = leafwise.train(
        params, train, 200, [valid], callbacks=[stop], keep_training_booster=True
    )
    assert model.best_iteration < model.current_iteration() < model.best_iteration + 8
    best = model.best_score["valid_0"]["l2"]
    assert squared_error(model, X[600:], y[600:]) == pytest.approx(best, rel=1e-12)


def test_a_forced_split_that_gains_nothing_ends_the_forcing(tmp_path):
    X, y = smooth()
    path = tmp_path / "forced.json"
    path.write_text(json.dumps({"feature": 4, "threshold": 0.1}))
    params = {"min_gain_to_split": 50}
    forced = fit(X, y, 3, forcedsplits_filename=str(path), **params)
    assert_array_equal(forced.predict(X), fit(X, y, 3, **params).predict(X))


@pytest.mark.parametrize(
    "params",
    [
        {"data_sample_strategy": "goss", "learning_rate": 0.3},
        {"bagging_fraction": 0.5, "bagging_freq": 3, "extra_trees": True},
        {"boosting": "rf", "feature_fraction": 0.5},
        {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
        {"cegb_penalty_feature_lazy": [0.1] * 6, "cegb_penalty_feature_coupled": [30] * 6},
        {"linear_tree": True},
    ],
    ids=str,
)
def test_five_rounds_and_five_more_are_ten(params):
    X, y = smooth()
    first = leafwise.Booster(model_str=fit(X, y, 5, **params).model_to_string())
    both = leafwise.train(params, leafwise.Dataset(X, y), 5, init_model=first)
    assert_allclose(both.predict(X), fit(X, y, 10, **params).predict(X), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "l1"},
        {"objective": "multiclass", "num_class": 3},
        {"objective": "poisson", "path_smooth": 5, "lambda_l1": 1},
        {"linear_tree": True},
    ],
    ids=str,
)
def test_refit_on_the_training_data_gives_the_model_back(params):
    X, y = mixed()
    y = np.digitize(y, [1, 3]) if "num_class" in params else np.abs(y)
    model = fit(X, y, 5, {"categorical_feature": CATEGORICAL}, **params)
    assert_allclose(model.refit(X, y, decay_rate=0.3).predict(X), model.predict(X), atol=1e-9)


def test_refit_on_other_data_is_lightgbms():
    (X, y), other = smooth(), smooth(3000, seed=1)
    params = {"boost_from_average": False, "lambda_l2": 2, "verbosity": -1}
    theirs = lightgbm.train(params, lightgbm.Dataset(X, y), 5)
    ours = leafwise.Booster(model_str=theirs.model_to_string())
    assert_allclose(
        ours.refit(*other, 0.4).predict(X), theirs.refit(*other, 0.4).predict(X), atol=1e-6
    )


@pytest.mark.parametrize(
    "params", [{}, {"objective": "l1"}, {"lambda_l2": 3, "max_bin": 20}], ids=str
)
def test_rows_of_weight_zero_might_as_well_be_absent(params):
    X, y = smooth()
    weight = np.random.default_rng(0).integers(3, size=len(y)).astype(float)
    kept = weight > 0
    with_zeros = fit(X, y, 10, {"weight": weight}, **params)
    without = fit(X[kept], y[kept], 10, {"weight": weight[kept]}, **params)
    assert_allclose(with_zeros.predict(X), without.predict(X), atol=1e-12)


@pytest.mark.parametrize(
    "name",
    [
        "monotone_constraints",
        "feature_contri",
        "cegb_penalty_feature_lazy",
        "cegb_penalty_feature_coupled",
    ],
)
def test_a_list_of_the_wrong_length_is_named(name):
    with pytest.raises(leafwise.LightGBMError, match=f"{name} has 2 values, but the data has 6"):
        fit(*smooth(100), **{name: [1, 1]})


@pytest.mark.parametrize("tree_method", ["hist", "approx", "exact"])
@pytest.mark.parametrize("precision", ["fixed", "double"])
@pytest.mark.parametrize("weighted", [False, True])
def test_limited_residuals_choose_the_splits_and_whole_ones_fill_the_leaves(
    tree_method, precision, weighted
):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 3))
    y = np.sign(X[:, 0]) + 0.5 * np.sign(X[:, 1]) + 0.3 * random.standard_cauchy(2000)
    weight = random.integers(1, 4, 2000) if weighted else np.ones(2000)
    params = {"tree_method": tree_method, "histogram_precision": precision, "num_leaves": 4}
    params |= {"learning_rate": 1, "boost_from_average": False, "verbosity": -1}

    def tree_of(label, **more):
        return leafwise.train(params | more, leafwise.Dataset(X, label, weight=weight), 1)

    limited, limit = tree_of(y, split_residual_limit=0.8), 0.8 * np.average(abs(y), weights=weight)
    leaves = limited.predict(X, pred_leaf=True).ravel()
    assert np.array_equal(leaves, tree_of(y.clip(-limit, limit)).predict(X, pred_leaf=True).ravel())
    assert not np.array_equal(leaves, tree_of(y).predict(X, pred_leaf=True).ravel())
    means = np.bincount(leaves, weight * y) / np.bincount(leaves, weight)
    np.testing.assert_allclose(limited.predict(X), means[leaves], rtol=1e-12)
