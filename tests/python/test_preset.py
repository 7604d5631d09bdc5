import json
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import leafwise
from leafwise import Booster, Dataset, LightGBMError, _core
from leafwise._preset import ensemble, rules
from leafwise._preset.encoding import MAX_CATEGORIES, Encoding
from leafwise._rounds import DEFAULT_ROUNDS

PRESET = {"preset": "accurate", "num_threads": 1}
QUICK = PRESET | {"learning_rate": 0.3}
SHOP_EFFECTS = np.random.default_rng(0).normal(size=60)


def shops(num_rows, seed):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(num_rows, 3)), random.integers(60, size=num_rows)])
    y = X[:, 0] + np.sin(2 * X[:, 1]) + SHOP_EFFECTS[X[:, 3].astype(int)]
    return X, y + random.normal(size=num_rows)


X, Y = shops(600, 1)
X_TEST, Y_TEST = shops(1000, 2)
X_TEST[:30, 3] = [np.nan, 999, -1] * 10
CLASSES = np.digitize(Y, [-1, 1])


def data(label=Y, features=X, **fields):
    return Dataset(features, label, categorical_feature=[3], **fields)


def fit(params=None, train_set=None, rounds=DEFAULT_ROUNDS, **arguments):
    return leafwise.train(QUICK | (params or {}), train_set or data(), rounds, **arguments)


def error(model, **options):
    return np.mean((model.predict(X_TEST, **options) - Y_TEST) ** 2)


@pytest.fixture(scope="module")
def model():
    return leafwise.train(PRESET, data())


@pytest.fixture
def splits(monkeypatch):
    """The rows that each member trains on and holds out, and its parameters."""
    seen, make = [], ensemble.Member.__init__

    def spy(self, problem, split, params, focuses):
        seen.append((*split, params))
        make(self, problem, split, params, focuses)

    monkeypatch.setattr(ensemble.Member, "__init__", spy)
    return seen


def test_it_beats_the_defaults(model):
    assert error(model) < 0.8 * error(leafwise.train({"num_threads": 1}, data()))
    assert model.best_iteration == model.num_trees() > 100


def test_the_result_is_an_ordinary_model(model):
    expected, text = model.predict(X_TEST), model.model_to_string()
    assert_allclose(lightgbm.Booster(model_str=text).predict(X_TEST), expected, atol=1e-12)
    for source in (text, json.dumps(model.dump_model())):
        assert_array_equal(Booster(model_str=source).predict(X_TEST), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X_TEST), expected)
    shares = model.predict(X_TEST[:40], pred_contrib=True)
    assert_allclose(shares.sum(axis=1), expected[:40], atol=1e-9)
    theirs = lightgbm.Booster(model_str=text).predict(X_TEST[:40], pred_contrib=True)
    assert_allclose(shares, theirs, atol=1e-9)


def test_the_members_take_turns_so_that_a_prefix_is_a_model_too(model):
    errors = [error(model, num_iteration=count) for count in (1, 20, 100, None)]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] < 1.05 * Y_TEST.var()


@pytest.mark.parametrize("classes", [False, True])
def test_sets_of_categories_predict_what_the_members_did_from_encodings(classes):
    labels = np.digitize(Y_TEST, [-1, 1]) if classes else Y_TEST
    params = {"objective": "multiclass", "num_class": 3} if classes else {}
    seen = []

    def keep(predictions, rows):
        if rows is valid:
            seen.append(predictions)
        return "kept", 0, False

    valid = data(labels, X_TEST)
    params |= {"early_stopping_round": 0}
    model = fit(params, data(CLASSES if classes else Y), 6, valid_sets=valid, feval=keep)
    assert model.feature_importance()[3] > 0
    assert_allclose(seen[-1], model.predict(X_TEST), atol=1e-12)


@pytest.mark.parametrize("rows_per_identifier", [1, 4, 20])
def test_an_identifier_of_pure_noise_gains_nothing_on_the_held_out_rows(rows_per_identifier):
    def held_out_loss(features, labels):
        # Sampling would treat three columns and four differently, whatever the fourth holds.
        params = {"feature_fraction": 1, "learning_rate": 0.1}
        return fit(params, data(labels, features)).best_score["held-out"]["l2"]

    ratios = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        features = random.normal(size=(2000, 4))
        labels = 0.5 * features[:, 0] + random.normal(size=2000)
        features[:, 3] = 0
        without = held_out_loss(features, labels)
        features[:, 3] = random.permutation(2000) // rows_per_identifier
        ratios.append(held_out_loss(features, labels) / without)
    # A plain mean of the target by identifier would bring this to 1 - 1 / rows_per_identifier.
    assert 0.997 < np.mean(ratios) < 1.02


def test_identifiers_explain_nothing_of_labels_that_are_noise():
    losses = []
    for seed in range(12):  # One draw is off by 0.0006 or so, by chance alone.
        random = np.random.default_rng(seed)
        identifiers, labels = random.integers(400, size=(2000, 4)), random.integers(2, size=2000)
        rows = Dataset(identifiers, labels, categorical_feature=range(4))
        model = leafwise.train(PRESET | {"objective": "binary"}, rows)
        losses.append(model.best_score["held-out"]["binary_logloss"])
    assert np.mean(losses) == pytest.approx(np.log(2), abs=0.001)


def test_a_row_is_encoded_without_its_own_block():
    binned = data().construct()._binned.data
    blocks, weights = np.arange(600) % 3, np.ones(600)
    # With nothing but the first block's targets to tell, that block's rows must all look alike.
    target = np.where(blocks == 0, np.sign(Y - np.median(Y[blocks == 0])), 0)
    encoded = Encoding(binned, [3], target[:, None], weights, blocks, _core.Config()).training_data
    bins = _core.read_bins(encoded, 3)
    assert len(set(bins[blocks == 0])) == 1 < len(set(bins[blocks == 1]))


def test_the_rarest_of_very_many_categories_count_as_one():
    codes = np.repeat(np.arange(MAX_CATEGORIES + 500), 4)
    rows = Dataset(codes[:, None], codes % 2, categorical_feature=[0])
    predictions = fit(None, rows, 3).predict(np.unique(codes)[:, None])
    assert len(set(predictions[MAX_CATEGORIES:])) == 1
    assert predictions[1:MAX_CATEGORIES:2].min() > predictions[:MAX_CATEGORIES:2].max()


def test_threads_do_not_change_the_model_but_the_seed_does():
    features, labels = shops(9000, 3)  # Enough for a thread each.
    rounds = rules.FOCUS_ROUNDS[0] + 5
    texts = [
        fit({"early_stopping_round": 0} | params, data(labels, features), rounds)
        .model_to_string()
        .partition("parameters:")[0]
        for params in ({}, {"num_threads": 3}, {"num_threads": 16}, {"seed": 1})
    ]
    assert texts[0] == texts[1] == texts[2] != texts[3]


def test_only_squared_error_limits_residuals(splits):
    def limits(params):
        splits.clear()
        fit(params, data(abs(Y)), 1)
        return {_core.Config(params).split_residual_limit for *_, params in splits}

    assert limits({}) == {0, 0.5}
    assert limits({"objective": "poisson"}) == limits({"min_split_gain": 1}) == {0}


def test_features_that_gain_little_are_held_back_unless_the_user_weighs_them():
    random = np.random.default_rng(0)
    features = random.normal(size=(6000, 10))
    labels = np.sin(3 * features[:, :4]).sum(axis=1) + random.normal(size=6000)

    def share_of_noise(params=None, **arguments):
        params = {"early_stopping_round": 0, "learning_rate": 0.05} | (params or {})
        counts = fit(params, Dataset(features, labels), 60, **arguments).feature_importance()
        return counts[4:].sum() / counts.sum()

    even = share_of_noise({"feature_contri": [1] * 10})
    assert share_of_noise() < 0.9 * even
    schedule = leafwise.reset_parameter(feature_contri=lambda _: [1] * 10)
    assert share_of_noise(callbacks=[schedule]) == even


def test_a_member_that_has_stopped_splitting_holds_no_feature_back():
    assert rules.contributions(np.array([0, 1, 8, 7.0])) == [0.1, 0.25, 1, 1]
    features, labels = shops(6000, 3)
    params = {"min_gain_to_split": 1e9, "early_stopping_round": 0}
    model = fit(params, data(labels, features), rules.FOCUS_ROUNDS[1] + 1)
    assert_allclose(model.predict(X), labels.mean(), atol=0.01)


def test_the_users_parameters_beat_the_presets(splits):
    model = fit(
        {"max_leaves": 3, "colsample_bytree": 0.9, "reg_lambda": 0, "boosting": "goss"}, None, 4
    )
    assert {tree["num_leaves"] for tree in model.dump_model()["tree_info"]} == {3}
    assert model.num_trees() == 4 * len(splits)
    for *_, params in splits:
        config = _core.Config(params)
        assert (config.learning_rate, config.lambda_l2) == (0.3, 0)
        assert (config.feature_fraction, config.feature_fraction_bynode) == (0.9, 1)


def test_an_estimators_argument_beats_the_preset_even_at_its_default(splits):
    def rates(estimator):
        splits.clear()
        estimator.fit(X, Y)
        return {_core.Config(params).learning_rate for *_, params in splits}

    plain = leafwise.LGBMRegressor(preset="accurate", n_estimators=2)
    named = leafwise.LGBMRegressor(preset="accurate", n_estimators=2, learning_rate=0.1)
    for chosen in (plain, clone(plain), leafwise.LGBMRegressor(**plain.get_params())):
        assert 0.1 not in rates(chosen)
    for chosen in (named, clone(named), pickle.loads(pickle.dumps(named))):
        assert rates(chosen) == {0.1}
    assert rates(clone(plain).set_params(learning_rate=0.1)) == {0.1}


def test_a_classifier_takes_frames_labels_and_folds(splits):
    frame = pd.DataFrame({"x": X[:, 2], "shop": [f"shop {code}" for code in X[:, 3]]})
    labels = np.array(["low", "middle", "high"])[np.digitize(SHOP_EFFECTS, [-0.5, 0.5])]
    labels = labels[X[:, 3].astype(int)]
    estimator = leafwise.LGBMClassifier(**QUICK).fit(frame, labels, folds=2)
    assert estimator.score(frame, labels) > 0.95
    assert estimator.best_score_["held-out"]["multi_logloss"] < 0.3
    assert [len(held_out) for _, held_out, _ in splits[:3]] == [300, 300, 0]
    assert len(estimator.evals_result_["held-out"]["multi_logloss"]) > 30


def test_rows_of_no_weight_and_the_scale_of_weights_change_nothing():
    weight = np.where(np.arange(600) % 4, 1 + np.arange(600) % 3, 0)
    kept = weight > 0
    expected = fit(None, data(Y[kept], X[kept], weight=weight[kept]), 8).predict(X_TEST)
    labels = np.where(kept, Y, 1e6)
    assert_array_equal(fit(None, data(labels, weight=weight), 8).predict(X_TEST), expected)
    assert_allclose(fit(None, data(labels, weight=weight * 1024), 8).predict(X_TEST), expected)
    assert not np.allclose(fit(None, data(Y[kept], X[kept]), 8).predict(X_TEST), expected)


def test_it_learns_what_init_score_or_init_model_leaves():
    offset = 100 * X[:, 2] + 50 * (X[:, 3] % 2)
    assert error(fit(None, data(Y + offset, init_score=offset))) < 1.6

    first = leafwise.train({"num_threads": 1, "max_bin": 7}, data(), 3)
    valid = data(Y_TEST, X_TEST)
    model = fit(init_model=first, valid_sets=valid)
    assert_array_equal(model.predict(X_TEST, num_iteration=3), first.predict(X_TEST))
    assert model.best_score["valid_0"]["l2"] == pytest.approx(error(model))
    assert error(model) < 1.6


def test_plain_training_goes_on_from_its_model():
    booster = Booster(QUICK, data()).train(5)
    with pytest.raises(LightGBMError, match="set preset=none"):
        booster.update()
    before = booster.num_trees()
    booster.reset_parameter({"preset": "none"}).train(2)
    assert booster.num_trees() == before + 2
    assert booster.eval_train()[0][2] == pytest.approx(np.mean((booster.predict(X) - Y) ** 2))


def test_constraints_hold_for_features_that_become_several_columns():
    params = {"monotone_constraints": [0, -1, 0, 0], "interaction_constraints": [[0, 3], [1]]}
    model = fit(params | {"objective": "multiclass", "num_class": 3}, data(CLASSES), 5)
    assert (model.feature_importance() > 0).tolist() == [True, True, False, True]
    rows = np.tile(X[0], (50, 1))
    rows[:, 1] = np.linspace(-3, 3, 50)
    assert (np.diff(model.predict(rows, raw_score=True), axis=0) <= 0).all()


def test_a_forced_split_on_a_category_starts_every_tree():
    trees = fit({"forced_splits": {"feature": 3, "threshold": 47}}, None, 1).dump_model()[
        "tree_info"
    ]
    roots = [tree["tree_structure"] for tree in trees]
    assert {(root["split_feature"], root["threshold"]) for root in roots} == {(3, "47")}


def test_sparse_and_saved_data_give_the_same_model(tmp_path):
    features = X * (np.arange(600) % 5 == 0)[:, None]
    expected = fit(None, data(Y, features), 5).predict(X_TEST)
    data(Y, features).save_binary(tmp_path / "rows.bin")
    for rows in (data(Y, sparse.csr_array(features)), Dataset(tmp_path / "rows.bin")):
        assert_array_equal(fit(None, rows, 5).predict(X_TEST), expected)


@pytest.mark.parametrize("params", [{"linear_tree": True}, {"tree_method": "exact"}])
def test_other_learners_serve_as_members(params):
    model = fit(params, None, 8, valid_sets=data(Y_TEST, X_TEST))
    assert model.best_score["valid_0"]["l2"] == pytest.approx(error(model))
    assert error(model) < 0.8 * Y_TEST.var()


def test_an_objective_in_python_gives_what_the_built_in_one_does():
    def squared(scores, rows):
        return scores - rows.get_label(), np.ones(len(scores))

    custom = fit({"objective": squared, "metric": "l2"}, None, 8)
    built_in = fit({"boost_from_average": False, "split_residual_limit": 0}, None, 8)
    assert_allclose(custom.predict(X_TEST), built_in.predict(X_TEST), atol=1e-3)
    with pytest.raises(LightGBMError, match="needs a metric"):
        fit({"objective": squared})


def test_folds_keep_queries_whole(splits):
    model = fit({"objective": "lambdarank"}, data(CLASSES, group=[20] * 30))
    assert model.best_score["held-out"]["ndcg@5"] > 0.75
    for train, held_out, _ in splits:
        assert not set(train // 20) & set(held_out // 20)
    with pytest.raises(LightGBMError, match="both trains on query 0"):
        fit(None, data(group=[20] * 30), folds=[(range(10), range(10, 600))])


def test_the_users_groups_leak_neither_into_scores_nor_into_encodings():
    # The label is the group's own, so a model can do nothing for a group that it has not seen.
    labels, groups = SHOP_EFFECTS[X[:, 3].astype(int)], X[:, 3]
    model = fit(None, data(labels), folds=GroupKFold(4).split(X, groups=groups))
    assert model.best_score["held-out"]["l2"] > 0.9 * labels.var()
    assert model.feature_importance()[3] == 0
    assert fit(None, data(labels)).best_score["held-out"]["l2"] < 0.2 * labels.var()


def test_folds_in_time_order_are_judged_only_by_their_future(splits):
    fit(None, None, 2, folds=TimeSeriesSplit(3))
    judged = [(train.max(), held_out.min()) for train, held_out, _ in splits if len(held_out)]
    assert judged == [(149, 150), (299, 300), (449, 450)]


def test_more_rows_take_fewer_members():
    layouts = [rules.layout(10**digits) for digits in range(3, 9)]
    counts = [layout.num_judges + layout.num_on_all_rows for layout in layouts]
    assert counts == sorted(counts, reverse=True)
    assert counts[0] > counts[-1] == 2


def test_callbacks_see_the_mean_so_far_and_can_steer_it(splits, tmp_path):
    history, errors = {}, []
    rows, valid = data(), data(Y_TEST, X_TEST)
    callbacks = [
        leafwise.record_evaluation(history),
        leafwise.reset_parameter(learning_rate=lambda round: 0.3 if round < 3 else 1e-9),
        leafwise.early_stopping(2, verbose=False, min_delta=1e-4),
        lambda env: errors.append(error(env.model)),
    ]
    params = {"snapshot_freq": 2, "output_model": str(tmp_path / "m")}
    model = fit(params, rows, valid_sets=[rows, valid], callbacks=callbacks)
    assert list(history) == ["held-out", "training", "valid_1"]
    assert_allclose(history["valid_1"]["l2"], errors, rtol=1e-6)
    assert (len(errors), model.num_trees()) == (5, 3 * len(splits))
    assert model.best_score["training"]["l2"] == pytest.approx(np.mean((model.predict(X) - Y) ** 2))
    assert error(Booster(model_file=tmp_path / "m.snapshot_iter_2")) == errors[1]


@pytest.mark.parametrize("rounds", [0, 2])
def test_an_interrupt_leaves_the_rounds_that_finished(splits, rounds):
    def interrupt(env):
        if env.iteration == rounds:
            raise KeyboardInterrupt

    interrupt.before_iteration = True
    booster = Booster(QUICK, data())
    with pytest.raises(KeyboardInterrupt):
        booster.train(callbacks=[interrupt])
    assert booster.num_trees() == rounds * len(splits)


@pytest.mark.parametrize("num_rows", [2, 3, 7])
@pytest.mark.parametrize("objective", ["regression", "binary", "poisson"])
def test_a_few_rows_are_enough(objective, num_rows):
    labels = np.arange(num_rows) == 0
    predictions = fit({"objective": objective}, data(labels, X[:num_rows])).predict(X_TEST)
    assert -1 < predictions.min() <= predictions.max() < 2


def test_a_class_of_one_row_is_never_held_out_and_does_not_diverge(splits):
    labels = np.where(np.arange(600) == 7, 3, np.digitize(X[:, 0], [-1, 1]))
    model = leafwise.train(PRESET | {"objective": "multiclass", "num_class": 4}, data(labels), 100)
    assert all(7 in train for train, *_ in splits)
    assert np.abs(model.predict(X, raw_score=True)).max() < 15
    assert np.mean(model.predict(X).argmax(axis=1) == labels) > 0.99


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit({"preset": "best"}), "none|accurate"),
        (lambda: fit({"boosting": "dart"}), "not boosting=dart"),
        (lambda: fit({"validation_fraction": 0.2}), "takes no validation_fraction"),
        (lambda: fit({"preset": "none"}, folds=3), "folds is for preset"),
        (lambda: fit(folds=1), "2 or more"),
        (lambda: fit(folds=[(range(9), range(8, 20))]), "both trains on row 8"),
        (lambda: fit(None, data(group=[600])), "2 or more queries"),
        (lambda: fit(None, data(Y[:1], X[:1])), "2 or more rows"),
        (lambda: leafwise.cv(QUICK, data()), "nor serve cv"),
    ],
)
def test_what_it_cannot_honour_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
