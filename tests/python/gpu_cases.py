"""Options that a GPU must train bit for bit as the CPU does.

Run as a script, it tries a few of them on few rows, which suits compute-sanitizer.
"""

import gc

import numpy as np

import leafwise
from training_data import CATEGORICAL, mixed

MONOTONE = [1, -1, 0, 1, 1] + [0] * 14 + [1, -1] + [0] * 17
CLASSES = {"objective": "multiclass", "num_class": 3}
GOSS = {"data_sample_strategy": "goss"}


def huber_by_hand(scores, data):
    errors = scores - data.get_label()
    return np.clip(errors, -1, 1), np.where(abs(errors) < 1, 1, 0.1)


def with_negative_hessians(scores, data):
    errors = scores - data.get_label()
    return errors, np.where(abs(errors) < 3, 1.1, -0.01)


# "weights" and "init_score" are for the Dataset.
CASES = {
    "l2": {"num_leaves": 255, "min_data_in_leaf": 3},
    "more leaves than shared memory holds": {"num_leaves": 1500, "min_data_in_leaf": 1},
    "weights": {"weights": "some zero", "init_score": True},
    "wide cells": {"weights": "one huge"},
    "three words": {"objective": with_negative_hessians},
    "roots": {"reg_sqrt": True},
    "l1": {"objective": "l1", "bagging_fraction": 0.7, "weights": "some zero"},
    "quantiles": {"objective": "quantile", "alpha": [0.2, 0.7]},
    **{name: {"objective": name} for name in ("huber", "fair", "mape", "poisson", "gamma")},
    "tweedie": {"objective": "tweedie", "weights": "some zero"},
    "binary": {"objective": "binary", "num_leaves": 63, "metric": ["auc", "binary_logloss"]},
    "cross entropy": {"objective": "xentropy"},
    "intensity": {"objective": "xentlambda", "weights": "some zero"},
    "softmax": CLASSES | {"weights": "some zero", "init_score": True},
    "one against all": CLASSES | {"objective": "multiclassova", "is_unbalance": True},
    "ranking": {"objective": "lambdarank", "bagging_fraction": 0.6, "bagging_by_query": True},
    "callable": {"objective": huber_by_hand, "metric": "l1"},
    "bagging": {"objective": "binary", "neg_bagging_fraction": 0.4, "bagging_freq": 2},
    "goss": GOSS,
    "goss of classes": GOSS | CLASSES | {"weights": "some zero"},
    "columns": {"feature_fraction": 0.7, "feature_fraction_bynode": 0.5},
    "interactions": {"interaction_constraints": [[0, 1, 4], [1, 2, 3, 35], [5, 6, 36, 37]]},
    "extra trees": {"extra_trees": True},
    "monotone": {"monotone_constraints": MONOTONE},
    "penalties": {"lambda_l1": 2, "lambda_l2": 5, "max_delta_step": 0.4, "path_smooth": 8},
    "limits": {"min_gain_to_split": 3, "min_sum_hessian_in_leaf": 40, "max_depth": 5},
    "limited residuals": {"split_residual_limit": 1.2, "weights": "some zero"},
    "contributions": {"feature_contri": np.arange(38) % 5 / 3, "min_gain_to_split": 1},
    "depthwise": {"grow_policy": "depthwise"},
    "zero as missing": {"zero_as_missing": True},
    "no bundles": {"enable_bundle": False, "use_missing": False},
    "many bins": {"max_bin": 700, "min_data_in_bin": 1, "cat_smooth": 0},
    "one category": {"max_cat_to_onehot": 50},
    "small pool": {"histogram_pool_size": 0.01},
    "dart": {"boosting": "dart", "drop_rate": 0.7, "skip_drop": 0},
    "forest": {"boosting": "rf", "bagging_fraction": 0.6},
}


def problem(rows, seed=0):
    """`mixed`, with more categories than a byte holds and two sparse categorical features."""
    X, y = mixed(rows, seed)
    rng, is_high, tenth = np.random.default_rng(seed), y > 2, np.arange(rows) % 10
    many = np.where(rng.random(rows) < 0.5, rng.integers(400, size=rows), tenth * 2 + is_high)
    few = (tenth == 0) * (1 + is_high)
    rare = (tenth > 7) * (1 + rng.integers(3, size=rows) + 3 * is_high)
    return np.column_stack([X, 3 * many, few, rare]), y


def run(case, rows, device, rounds=4, place=np.asarray):
    """The booster, its record of metrics, and the validation rows."""
    params = {"learning_rate": 0.5, "min_data_per_group": 10, "histogram_precision": "fixed"}
    params |= {"objective": "l2", "verbosity": -1, "device": device} | case
    weights, has_init_score = params.pop("weights", None), params.pop("init_score", False)
    sets = []
    for size, seed in ((rows, 0), (rows // 4, 1)):
        X, y = problem(size, seed)
        fields = {"label": np.exp(y / 8)}
        if params["objective"] in ("binary", "xentropy", "xentlambda"):
            fields["label"] = y > 2
        elif params["objective"] in ("multiclass", "multiclassova", "lambdarank"):
            fields["label"] = np.digitize(y, [1, 3])
        elif callable(params["objective"]) or params["objective"] == "l2":
            fields["label"] = y
        if weights == "some zero":
            fields["weight"] = np.arange(size) % 7 * 0.3
        elif weights == "one huge":
            fields["weight"] = np.where(np.arange(size) == 7, 1e6, 1.1)
        if has_init_score:
            fields["init_score"] = np.sin(np.arange(size * params.get("num_class", 1)))
        sets.append(
            leafwise.Dataset(
                place(X),
                **{name: place(values) for name, values in fields.items()},
                group=np.full(size // 25, 25),
                categorical_feature=[*CATEGORICAL, 35, 36, 37],
            )
        )
    record = {}
    callbacks = [leafwise.record_evaluation(record)]
    return leafwise.train(params, sets[0], rounds, sets, callbacks=callbacks), record, X


def trees_of(booster):
    """The model's text, less the parameters, which name the device."""
    return booster.model_to_string().partition("end of trees")[0]


def assert_same_on_both(case, rows, rounds=4):
    cpu, cpu_record, X = run(case, rows, "cpu", rounds)
    gpu, gpu_record, _ = run(case, rows, "cuda", rounds)
    assert cpu.current_iteration() == rounds
    # Line by line, since pytest takes minutes to show how two long texts differ.
    for ours, expected in zip(trees_of(gpu).splitlines(), trees_of(cpu).splitlines(), strict=True):
        is_same = ours == expected or ours.startswith("tree_sizes")
        assert is_same, f"GPU: {ours[:300]}\nCPU: {expected[:300]}"
    assert gpu_record == cpu_record
    for options in ({}, {"pred_leaf": True}):
        np.testing.assert_array_equal(
            cpu.predict(X, device="cuda", **options), cpu.predict(X, **options)
        )


if __name__ == "__main__":
    for name in ("bagging", "goss of classes", "wide cells", "three words", "many bins"):
        assert_same_on_both(CASES[name] | {"num_leaves": 6, "learning_rate": 0.9}, 3000, 2)
    # Enough rows for cells to be spilled. Without sparse features, the GPU bins them too.
    X = np.random.default_rng(0).normal(size=(140_000, 2)).astype(np.float32)
    params = {"objective": "binary", "num_leaves": 3, "verbosity": -1}
    models = [
        trees_of(leafwise.train(params | {"device": device}, leafwise.Dataset(X, X.sum(1) > 0), 1))
        for device in ("cpu", "cuda")
    ]
    assert models[0] == models[1]
    gc.collect()  # What the GPU still holds after this has leaked.
