import ctypes
import json
import runpy
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import leafwise
from leafwise import Dataset, LightGBMError, _core
from leafwise.parameters import PARAMETERS
from small_problems import BINARY, CLASSES, GROUP, QUIET, X, Y, fit

DOCS = Path(__file__).parents[2] / "docs"

SPLIT_FINDER_NAMES = {"tree_method", "sketch_eps", "sketch_scope", "grow_policy"}


def names_with_role(*roles):
    return {name for name, parameter in PARAMETERS.items() if parameter.role in roles}


def test_the_reference_page_is_current():
    page = runpy.run_path(str(DOCS / "make_parameters.py"))["page"]()
    assert (DOCS / "parameters.md").read_text("utf-8") == page, "run docs/make_parameters.py"


def test_names_and_aliases_are_lightgbms():
    (library,) = (Path(lightgbm.__file__).parent / "lib").glob("*lightgbm*")
    text, size = ctypes.create_string_buffer(1 << 16), ctypes.c_int64(1 << 16)
    ctypes.CDLL(str(library)).LGBM_DumpParamAliases(size, ctypes.byref(ctypes.c_int64()), text)
    theirs = {name: set(aliases) for name, aliases in json.loads(text.value).items()}
    ours = {name: set(parameter.aliases) for name, parameter in PARAMETERS.items()}
    added = ["preferred_splits", "histogram_precision", "max_conflict_rate", *SPLIT_FINDER_NAMES]
    added += ["preset", "time_limit", "validation_fraction", "split_residual_limit"]
    assert ours == theirs | {name: set() for name in added}


def test_defaults_are_lightgbms():
    saved = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, Y), 1).model_to_string()
    theirs, ours = lightgbm.Booster(model_str=saved).params, _core.Config()
    differing = {name for name, value in theirs.items() if getattr(ours, name) != value}
    assert differing == {"metric", "num_iterations", "verbosity"}  # That run set them.


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"lerning_rate": 0.5}, "lerning_rate. Did you mean learning_rate"),
        ({"metric": "rmsee"}, "rmsee"),
        ({"objective": "no_such_loss"}, "no_such_loss"),
        ({"num_leaves": 1}, "num_leaves"),
        ({"max_bin": 65536}, "max_bin"),
        ({"subsample": 1.5}, "subsample"),
        ({"boosting": "rf"}, "bagging_fraction"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(LightGBMError, match=message):
        fit(**params)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"experiment": object()}, "Unknown parameter: experiment"),
        ({"metric": "f1"}, "Unknown metric: f1"),
        ({"eta": 0.5, "learning_rate": 0.01}, "eta is ignored"),
        ({"num_trees": 1, "n_estimators": 2}, "n_estimators is ignored"),
    ],
)
@pytest.mark.parametrize("function", [leafwise.train, leafwise.cv, leafwise.Booster])
def test_a_doubtful_parameter_draws_one_warning_at_the_callers_line(function, params, message):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        function(QUIET | {"num_trees": 1} | params, Dataset(X, Y))
    assert [(message in str(w.message), w.filename) for w in seen] == [(True, __file__)]


def test_values_come_in_any_usual_form_and_are_left_as_given():
    plain = {"max_depth": 3, "eta": 0.5, "mc": "1,0,0,0", "interaction_constraints": "[0,1],[2,3]"}
    odd = {
        "max_depth": np.float64(3),
        "eta": "0.5",
        "mc": np.array([1, 0, 0, 0]),
        "interaction_constraints": ({0, 1}, range(2, 4)),
        "extra_trees": np.False_,
        "max_bin": None,
    }
    given = dict(odd)
    assert_array_equal(leafwise.train(given, Dataset(X, Y), 5).predict(X), fit(**plain).predict(X))
    assert given.keys() == odd.keys()


DART = {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0.1}
GOSS = {"data_sample_strategy": "goss", "learning_rate": 0.5}
BAGGED = {"bagging_fraction": 0.5}
RANKING = {"objective": "lambdarank"}
MONOTONE = {"monotone_constraints": [1, 1, 1, 0, 0]}
GROUPED = {"categorical_feature": [4], "min_data_per_group": 5}

# For each parameter: a value, and the settings under which it must change the model.
EFFECTS = {
    "objective": ("l1", {}),
    "boosting": ("dart", {"drop_rate": 0.9, "skip_drop": 0}),
    "learning_rate": (0.3, {}),
    "num_leaves": (3, {}),
    "seed": (7, BAGGED),
    "max_depth": (2, {"num_leaves": 31}),
    "min_data_in_leaf": (90, {}),
    "min_sum_hessian_in_leaf": (90, {}),
    "min_gain_to_split": (50, {}),
    "lambda_l1": (5, {}),
    "lambda_l2": (5, {}),
    "max_delta_step": (0.1, {}),
    "path_smooth": (5, {}),
    "split_residual_limit": (0.5, {}),
    "extra_trees": (True, {}),
    "extra_seed": (7, {"extra_trees": True}),
    "linear_tree": (True, {}),
    "linear_lambda": (5, {"linear_tree": True}),
    "max_cat_to_onehot": (50, GROUPED),
    "max_cat_threshold": (1, GROUPED),
    "min_data_per_group": (300, GROUPED),
    "cat_l2": (100, GROUPED),
    "cat_smooth": (100, GROUPED),
    "data_sample_strategy": ("goss", {"learning_rate": 0.5}),
    "bagging_fraction": (0.5, {}),
    "pos_bagging_fraction": (0.5, {"objective": "binary"}),
    "neg_bagging_fraction": (0.5, {"objective": "binary"}),
    "bagging_freq": (3, BAGGED),
    "bagging_by_query": (True, BAGGED | RANKING),
    "bagging_seed": (7, BAGGED),
    "top_rate": (0.5, GOSS),
    "other_rate": (0.5, GOSS),
    "feature_fraction": (0.5, {}),
    "feature_fraction_bynode": (0.5, {}),
    "feature_fraction_seed": (7, {"feature_fraction": 0.5}),
    "drop_rate": (0.9, DART),
    "max_drop": (1, DART),
    "skip_drop": (0.9, DART),
    "uniform_drop": (True, DART | {"drop_rate": 0.8}),
    "xgboost_dart_mode": (True, DART),
    "drop_seed": (7, DART),
    "monotone_constraints": ([-1, 0, 0, 0, 0], {}),
    "monotone_constraints_method": ("advanced", MONOTONE),
    "monotone_penalty": (2, MONOTONE),
    "interaction_constraints": ([[0], [1, 2]], {}),
    "feature_contri": ([0.01, 1, 1, 1, 1], {}),
    "forcedsplits_filename": ({"feature": 1, "threshold": 0}, {}),
    "preferred_splits": ([{"feature": 1, "threshold": 0.1, "weight": 99}], {}),
    "cegb_tradeoff": (9, {"cegb_penalty_split": 0.1}),
    "cegb_penalty_split": (0.5, {}),
    "cegb_penalty_feature_lazy": ([9, 0, 0, 0, 0], {}),
    "cegb_penalty_feature_coupled": ([9999, 0, 0, 0, 0], {}),
    "num_class": (4, {"objective": "multiclass", "num_class": 3}),
    "boost_from_average": (False, {}),
    "is_unbalance": (True, {"objective": "binary"}),
    "scale_pos_weight": (3, {"objective": "binary"}),
    "sigmoid": (3, {"objective": "binary"}),
    "reg_sqrt": (True, {}),
    "alpha": (0.3, {"objective": "quantile"}),
    "fair_c": (3, {"objective": "fair"}),
    "poisson_max_delta_step": (0.1, {"objective": "poisson"}),
    "tweedie_variance_power": (1.1, {"objective": "tweedie"}),
    "lambdarank_truncation_level": (2, RANKING),
    "lambdarank_norm": (False, RANKING),
    "lambdarank_position_bias_regularization": (5, RANKING),
    "label_gain": ([0, 1, 50], RANKING),
    "objective_seed": (7, {"objective": "rank_xendcg"}),
    "max_bin": (5, {}),
    "max_bin_by_feature": ([5] * 5, {}),
    "min_data_in_bin": (50, {}),
    "bin_construct_sample_cnt": (100, {}),
    "data_random_seed": (7, {"bin_construct_sample_cnt": 100}),
    "use_missing": (False, {}),
    "zero_as_missing": (True, {}),
    "categorical_feature": ([4], {"min_data_per_group": 5}),
    "forcedbins_filename": ([{"feature": 0, "bin_upper_bound": [0.123]}], {"max_bin": 5}),
}


def model_under(params):
    kind = np.arange(len(X)) % 12
    features = np.column_stack([X, kind])
    features[np.argsort(Y)[:40], 1] = np.nan
    features[np.argsort(Y)[-40:], 1] = 0
    objective = params.get("objective", "l1")
    label = (
        Y + 3 * np.sin(kind * 2)
        if objective in ("l1", "quantile")
        else BINARY
        if objective == "binary"
        else CLASSES
    )
    ranks = {"group": GROUP, "position": kind} if objective == "lambdarank" else {"group": GROUP}
    return leafwise.train(QUIET | params, Dataset(features, label, **ranks), 8).predict(features)


def test_the_table_of_effects_is_whole():
    tested_elsewhere = {
        "refit_decay_rate",
        "feature_pre_filter",
        "histogram_precision",
        "gpu_use_dp",
    }
    tested_elsewhere |= SPLIT_FINDER_NAMES
    assert EFFECTS.keys() | tested_elsewhere == names_with_role("training", "bins")


@pytest.mark.parametrize("name", EFFECTS)
def test_a_parameter_changes_the_model(name, tmp_path):
    value, settings = EFFECTS[name]
    if name.endswith("filename"):
        (path := tmp_path / "forced.json").write_text(json.dumps(value))
        value = path
    assert not np.array_equal(model_under(settings), model_under(settings | {name: value}))


@pytest.mark.parametrize("params", [{"histogram_precision": "double"}, {"gpu_use_dp": True}])
def test_double_precision_tells_nearly_equal_gains_apart(params):
    features = np.tile([[0, 0], [1, 0], [0, 1], [1, 1]], (10, 1))
    data = Dataset(features, features @ [1, 1 + 1e-13])
    model = leafwise.train(QUIET | params | {"num_leaves": 2}, data, 1)
    assert list(model.feature_importance()) == [0, 1]


def test_the_pre_filter_leaves_out_features_that_cannot_split():
    rare = np.column_stack([X[:, 0], np.arange(len(X)) < 5])
    for setting, bins in ((True, 0), (False, 2)):
        data = Dataset(rare, Y)
        leafwise.train(QUIET | {"feature_pre_filter": setting}, data, 1)
        assert data.feature_num_bin(1) == bins


def test_refit_takes_its_decay_rate_from_the_parameters():
    by_argument = fit().refit(X, -Y, decay_rate=0.2)
    assert_array_equal(fit(refit_decay_rate=0.2).refit(X, -Y).predict(X), by_argument.predict(X))


def another_value(name):
    parameter, default = PARAMETERS[name], getattr(_core.Config(), name)
    if parameter.type == "bool":
        return not default
    return default + 1 if parameter.type == "int" else parameter.domain.split("|")[-1] or "other"


def test_hints_change_nothing():
    assert_array_equal(
        model_under({name: another_value(name) for name in names_with_role("hint")}),
        model_under({}),
    )


@pytest.mark.parametrize("name", sorted(names_with_role("refused")))
def test_a_refusal_gives_the_reason(name):
    with pytest.raises(LightGBMError, match=name) as refusal:
        fit(**{name: another_value(name)})
    assert PARAMETERS[name].help in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "value", "settings"),
    [
        ("start_iteration_predict", 1, {}),
        ("num_iteration_predict", 1, {}),
        ("predict_raw_score", True, {}),
        ("predict_leaf_index", True, {}),
        ("predict_contrib", True, {}),
        ("pred_early_stop", True, {"pred_early_stop_freq": 1, "pred_early_stop_margin": 0.3}),
        ("pred_early_stop_freq", 1, {"pred_early_stop": True, "pred_early_stop_margin": 0.3}),
        ("pred_early_stop_margin", 0.3, {"pred_early_stop": True, "pred_early_stop_freq": 1}),
    ],
)
def test_a_prediction_parameter_counts_in_the_call_or_in_training(name, value, settings):
    model = fit(label=BINARY, objective="binary", **settings)
    changed = model.predict(X, **{name: value})
    assert not np.array_equal(changed, model.predict(X))
    assert_array_equal(
        fit(label=BINARY, objective="binary", **settings, **{name: value}).predict(X), changed
    )
