"""Seeded mixes of shapes, parameters and calls, checked against what must always hold."""

import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import leafwise

OBJECTIVES = [
    "l2",
    "l1",
    "huber",
    "quantile",
    "poisson",
    "binary",
    "multiclass",
    "ovr",
    "lambdarank",
]
CHOICES = {
    "num_leaves": [2, 3, 200],
    "max_depth": [1, 4],
    "min_data_in_leaf": [0, 1, 7],
    "min_sum_hessian_in_leaf": [1e-6, 2],
    "max_bin": [2, 3, 16, 700],
    "min_data_in_bin": [1, 30],
    "bin_construct_sample_cnt": [5, 100],
    "lambda_l1": [0.5],
    "lambda_l2": [3],
    "max_delta_step": [0.2],
    "path_smooth": [2],
    "extra_trees": [True],
    "feature_fraction": [0.01, 0.6],
    "feature_fraction_bynode": [0.01, 0.6],
    "use_missing": [False],
    "zero_as_missing": [True],
    "enable_bundle": [False],
    "split_residual_limit": [1e-9, 1],
    "max_conflict_rate": [0.3],
    "histogram_precision": ["fixed", "double"],
    "histogram_pool_size": [0],
    "boost_from_average": [False],
    "min_data_per_group": [1],
    "cat_smooth": [0],
    "cegb_penalty_split": [1e-4],
    "monotone_constraints_method": ["intermediate", "advanced"],
    "num_threads": [3],
}
MODES = [
    {},
    {"bagging_fraction": 0.3, "bagging_freq": 2},
    {"data_sample_strategy": "goss", "learning_rate": 0.6},
    {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
    {"boosting": "rf", "bagging_fraction": 0.7},
    {"linear_tree": True, "linear_lambda": 0.1},
]
FINDERS = [
    {},
    {},
    {"grow_policy": "depthwise", "num_leaves": 12},
    {"tree_method": "exact"},
    {"tree_method": "exact", "max_bin": 4},
    {"tree_method": "approx", "sketch_eps": 0.2},
    {"tree_method": "approx", "sketch_scope": "node"},
]


def draw_problem(seed):
    """Features, the fields of a Dataset, and parameters."""
    pick, numbers = random.Random(seed), np.random.default_rng(seed)
    rows, columns = pick.choice([1, 2, 9, 65, 257, 700]), pick.choice([1, 2, 7, 40])
    X = numbers.normal(size=(rows, columns)).round(pick.choice([0, 6]))
    X[:, 0] = numbers.integers(0, 12, rows)
    signal = X[:, 0] % 3 + X[:, -1] + numbers.normal(size=rows)
    X[numbers.random(X.shape) < pick.choice([0, 0.9])] = 0
    X[numbers.random(X.shape) < pick.choice([0, 0.2])] = np.nan

    mode = pick.choice(MODES)
    params = {"verbosity": -1, "num_threads": 1, "seed": seed, **mode}
    params |= {name: pick.choice(CHOICES[name]) for name in pick.sample(list(CHOICES), 6)}
    objectives = [o for o in OBJECTIVES if o != "l1" or "linear_tree" not in mode]
    objective = params["objective"] = pick.choice(objectives)
    fields = {"label": signal, "categorical_feature": pick.choice([[], [0]])}
    if objective not in ("l2", "l1", "huber", "quantile"):
        top = 1 if objective == "binary" else 2
        fields["label"] = np.clip(signal.round(), int(objective == "poisson"), top)
    if objective in ("multiclass", "ovr"):
        params["num_class"] = 3
    if objective == "lambdarank":
        fields["group"] = [len(query) for query in np.array_split(signal, (rows + 9) // 10)]
    if pick.random() < 0.3:
        fields["weight"] = np.append(1, numbers.integers(0, 4, rows - 1))
    if pick.random() < 0.3 and "linear_tree" not in mode:
        params["monotone_constraints"] = [0, *pick.choices([-1, 0, 1], k=columns - 1)]
    X = pick.choice([X, X.astype(np.float32), sparse.csr_matrix(X)])
    if params.get("monotone_constraints_method") != "advanced":
        params |= random.Random(-seed - 1).choice(FINDERS)
    return X, fields, params


def assert_running_scores_are_predictions(model, X):
    def check(running, data):
        assert_allclose(running, model.predict(X), rtol=1e-8, atol=1e-9)
        return "checked", 0, False

    for data in (model.train_set, *model.valid_sets):
        model.eval(data, "name", check)


# Seed 907 has values on a side of zero that the sample for the bins missed.
@pytest.mark.parametrize("seed", [*range(120), 907])
def test_any_mix_trains_a_sound_model(seed):
    X, fields, params = draw_problem(seed)
    model = leafwise.Booster(params, leafwise.Dataset(X, **fields)).train(4)
    predictions = model.predict(X)
    assert np.isfinite(predictions).all()
    assert_running_scores_are_predictions(model, X)
    for twin in (
        leafwise.Booster(model_str=model.model_to_string()),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_array_equal(twin.predict(X), predictions)
    for leaves in model.predict(X, pred_leaf=True).T:
        sizes = np.bincount(leaves)
        assert len(sizes) <= min(params.get("num_leaves", 31), 2 ** params.get("max_depth", 99))
        assert len(sizes) == 1 or sizes.min() >= params.get("min_data_in_leaf", 20)


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_any_order_of_calls_keeps_the_running_scores_true(seed):
    X, fields, params = draw_problem(seed)
    model = leafwise.Booster(params, leafwise.Dataset(X, **fields)).train(2)
    calls = [
        model.update,
        lambda: model.train(2),
        lambda: model.rollback_one_iter().update(),
        lambda: model.shuffle_models(1),
        lambda: model.set_leaf_output(0, 0, 0.25),
        lambda: model.reset_parameter({"learning_rate": 0.7, "num_leaves": 4, "min_data": 2}),
        lambda: model.add_valid(leafwise.Dataset(X, **fields), "valid"),
        lambda: model.train_set.set_label(np.roll(fields["label"], 1)),
        lambda: model.update(leafwise.Dataset(X, **fields)),
    ]
    for call in random.Random(seed).choices(calls, k=8):
        call()
        assert_running_scores_are_predictions(model, X)
