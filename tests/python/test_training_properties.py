"""Seeded mixes of odd shapes and parameters: what must hold for every model."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import leafwise
from oracle import splits_of

CHOICES = {
    "num_leaves": [2, 3, 200],
    "max_depth": [1, 4],
    "min_data_in_leaf": [0, 1, 7, 100],
    "min_sum_hessian_in_leaf": [0, 0.5, 10],
    "min_gain_to_split": [1e-3, 2],
    "lambda_l1": [0.5, 50],
    "lambda_l2": [1e-9, 5],
    "path_smooth": [0.5, 50],
    "max_bin": [2, 3, 17, 700],
    "min_data_in_bin": [1, 50],
    "zero_as_missing": [True],
    "use_missing": [False],
    "feature_pre_filter": [False],
    "extra_trees": [True],
    "feature_fraction": [0.01, 0.6],
    "feature_fraction_bynode": [0.01, 0.6],
    "max_cat_to_onehot": [1, 100],
    "min_data_per_group": [1],
    "cat_smooth": [0],
    "cat_l2": [0],
    "histogram_pool_size": [0, 0.05],
    "histogram_precision": ["double"],
    "split_residual_limit": [0.3, 2],
    "max_conflict_rate": [0.3, 1],
    "boost_from_average": [False],
    "cegb_penalty_split": [1e-3],
}
MODES = [
    {},
    {"bagging_fraction": 0.3},
    {"data_sample_strategy": "goss", "learning_rate": 0.6},
    {"boosting": "dart", "skip_drop": 0, "drop_rate": 0.6},
    {"boosting": "rf", "bagging_fraction": 0.7},
]
OBJECTIVES = ["regression", "l1", "huber", "quantile", "poisson", "binary", "multiclass"]


def odd_column(rng, rows):
    kinds = [
        rng.normal(size=rows),
        rng.normal(size=rows) * 10.0 ** rng.integers(-60, 60),
        rng.integers(2, size=rows),
        rng.integers(40, size=rows),
        rng.integers(-3, 4, size=rows) * (rng.random(rows) < 0.1),
        rng.choice([-np.inf, -1, 0, 1e308, np.inf], rows),
        np.full(rows, rng.choice([0, 7, np.nan])),
    ]
    column = kinds[rng.integers(len(kinds))].astype(float)
    column[rng.random(rows) < rng.choice([0, 0, 0.1, 0.9])] = np.nan
    return column


def odd_problem(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([1, 2, 3, 30, 257, 1000, 9000]), rng.choice([1, 2, 9, 40])
    X = np.column_stack([odd_column(rng, rows) for _ in range(columns)])
    params = {name: v[rng.integers(len(v))] for name, v in CHOICES.items() if rng.random() < 0.25}
    params |= MODES[rng.integers(len(MODES))]
    params |= {"objective": str(rng.choice(OBJECTIVES)), "verbosity": -1}

    score = np.nan_to_num(np.sign(X[:, :3])).sum(axis=1) + rng.normal(size=rows)
    y = {
        "binary": score > 0,
        "multiclass": np.digitize(score, [0, 1]),
        "poisson": np.abs(score),
    }.get(params["objective"], score)
    if params["objective"] in ("binary", "multiclass", "poisson"):
        params["max_delta_step"] = 3  # Without it, a leaf with next to no hessian diverges.
    if params["objective"] == "multiclass":
        params["num_class"] = 3

    is_code = ((X >= 0) & (X < 40) & (np.floor(X) == X) | np.isnan(X)).all(axis=0)
    categorical = np.flatnonzero(is_code & (rng.random(columns) < 0.5))
    # Constant columns, since data with few values would start on one thread.
    X = np.pad(X, [(0, 0), (0, (rows > 100) * 200_000 // rows)])
    if rng.random() < 0.3:
        directions = rng.integers(-1, 2, size=X.shape[1])
        directions[categorical] = 0
        params["monotone_constraints"] = directions.tolist()
        params["mc_method"] = str(rng.choice(["basic", "intermediate", "advanced"]))
    weight = None
    if rng.random() < 0.4:
        weight = rng.lognormal(0, 3, rows) * (rng.random(rows) < 0.9)
        weight[0] = 1
    X = scipy.sparse.csr_matrix(X) if rng.random() < 0.3 else X
    return X, y, params, {"weight": weight, "categorical_feature": categorical.tolist()}


@pytest.mark.parametrize("seed", range(200))
def test_any_mix_gives_a_sound_model(seed):
    X, y, params, extras = odd_problem(seed)
    data = leafwise.Dataset(X, y, **extras, free_raw_data=False)
    seen = []

    def remember_scores(predictions, _):
        seen.append(predictions.copy())
        return "none", 0.0, False

    model = leafwise.train({**params, "num_threads": 1}, data, 4, [data], feval=remember_scores)
    predictions = model.predict(X)
    assert np.isfinite(predictions).all()
    assert_allclose(seen[-1], predictions, rtol=1e-9, atol=1e-12)
    assert_array_equal(leafwise.Booster(model_str=model.model_to_string()).predict(X), predictions)
    assert_array_equal(
        leafwise.train({**params, "num_threads": 3}, data, 4).predict(X), predictions
    )

    for tree in model.dump_model()["tree_info"]:
        assert tree["num_leaves"] <= params.get("num_leaves", 31)
        assert tree["num_leaves"] <= 2 ** params.get("max_depth", 10)
        for node in splits_of(tree):
            assert node["split_gain"] > params.get("min_gain_to_split", 0)
            for leaf in (node["left_child"], node["right_child"]):
                if "leaf_index" in leaf:
                    assert leaf["leaf_count"] >= max(1, params.get("min_data_in_leaf", 20))
                    least = params.get("min_sum_hessian_in_leaf", 1e-3)
                    assert leaf["leaf_weight"] >= least * (1 - 1e-9)
