import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import leafwise
from leafwise import Dataset, LightGBMError

QUIET = {"verbosity": -1}


def table(rows=200, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < 0.7)
    return features, features[:, 0] - features[:, 1]


def assert_same_bins(first, second):
    first, second = first.construct()._binned.data, second.construct()._binned.data
    assert first.has_bins_of(second)
    assert first.has_rows_of(second)


def predictions(data, features, **params):
    return leafwise.train(QUIET | params, data, 3).predict(features)


class Rows(leafwise.Sequence):
    batch_size = 17

    def __init__(self, array):
        self.array, self.buffer = array, np.empty(array.shape[1])

    def __getitem__(self, index):
        if isinstance(index, slice):
            return self.array[index]
        self.buffer[:] = self.array[index]
        return self.buffer

    def __len__(self):
        return len(self.array)


def unsorted_with_repeats(array):
    halves = sparse.hstack([sparse.csr_matrix(array / 2)] * 2, format="csr")
    return sparse.csr_matrix((halves.data, halves.indices % 3, halves.indptr), array.shape)


def unaligned(array):
    memory = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[:] = array
    return memory


FORMS = {
    "column-major": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "reversed": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda array: array.astype(">f8"),
    "unaligned": unaligned,
    "long double": lambda array: array.astype(np.longdouble),
    "objects": lambda array: array.astype(object),
    "lists": np.ndarray.tolist,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "lil": sparse.lil_matrix,
    "untidy csr": unsorted_with_repeats,
    "arrays": lambda array: [array[:70], array[70:70], array[70:]],
    "sequence": Rows,
    "sequences": lambda array: [Rows(array[:50]), Rows(array[50:])],
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": lambda array: pa.table(pd.DataFrame(array)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_numbers_gives_the_same_bins(form):
    features, _ = table()
    params = {"bin_construct_sample_cnt": 120}
    expected = Dataset(features, params=params)
    assert_same_bins(Dataset(FORMS[form](features), params=params), expected)
    assert_same_bins(Dataset(FORMS[form](features), reference=expected), expected)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLef", ">i4"])
def test_every_dtype_is_read_exactly(dtype):
    steps = np.arange(60).reshape(20, 3) % 7
    top = min(np.iinfo(dtype).max, 2**53) if np.dtype(dtype).kind in "iu" else 1
    array = (top - steps.astype(object)).astype(dtype)
    assert_same_bins(Dataset(array), Dataset(array.astype(np.float64)))
    if dtype in "?bHil":
        assert_same_bins(Dataset(array), Dataset(sparse.csr_matrix(array)))


def test_masked_values_are_missing():
    features, _ = table()
    masked = np.ma.masked_greater(features, 1)
    assert_same_bins(Dataset(masked), Dataset(masked.filled(np.nan)))


def test_an_untidy_sparse_matrix_is_left_as_it_was_and_a_corrupt_one_refused():
    matrix = unsorted_with_repeats(table()[0])
    indices = matrix.indices.copy()
    Dataset(matrix).construct()
    assert_array_equal(matrix.indices, indices)
    matrix.indices[5] = 10**6
    with pytest.raises(LightGBMError, match="corrupt"):
        Dataset(matrix).construct()


def test_a_sparse_matrix_too_large_to_be_dense_is_binned():
    size = 200_000
    assert Dataset(sparse.eye(size, format="csr")).construct().num_feature() == size


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.zeros(3), ValueError, "2 dimensional"),
        (np.zeros((0, 3)), LightGBMError, "0 rows"),
        (np.zeros((3, 0)), LightGBMError, "0 columns"),
        (pd.DataFrame(), LightGBMError, "0 rows"),
        (np.zeros((3, 2), complex), LightGBMError, "real numbers"),
        (np.array([["1", "a"]]), LightGBMError, "numbers"),
        ([np.zeros((3, 2)), np.zeros((3, 3))], ValueError, "one number of columns"),
        ([[1, 2], [3]], LightGBMError, "numbers"),
        ([1, 2], TypeError, "A list of data"),
        ({"a": [1]}, TypeError, "not dict"),
        (np.broadcast_to(0, (2**31, 1)), LightGBMError, "2147483648 rows"),
        ("absent.csv", LightGBMError, "Cannot open data file absent.csv"),
    ],
)
def test_unusable_data_is_refused(data, error, message):
    with pytest.raises(error, match=message):
        Dataset(data).construct()


FIELDS = {
    "label": [0, 1, 2, 3],
    "weight": [0.5, 1, 2, 0],
    "group": [3, 1],
    "init_score": [[1, 2], [3, 4], [5, 6], [7, 8]],
    "position": np.array([0, 1, 2, 0]),
}


@pytest.mark.parametrize("name", FIELDS)
def test_fields_come_back_as_in_lightgbm(name):
    ours, theirs = (
        library.Dataset(np.eye(4), params=QUIET, **FIELDS).construct()
        for library in (leafwise, lightgbm)
    )
    for read in (lambda d: d.get_field(name), lambda d: getattr(d, f"get_{name}")()):
        assert_array_equal(read(ours), read(theirs), strict=True)
    assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)

    later = Dataset(np.eye(4)).construct()
    getattr(later, f"set_{name}")(FIELDS[name])
    assert_array_equal(later.get_field(name), ours.get_field(name), strict=True)


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        pd.Series,
        pd.DataFrame,
        pl.Series,
        pa.array,
        lambda values: pa.chunked_array([values[:1], values[1:]]),
        lambda values: pd.Series(values, dtype="Float64"),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: np.array(values)[:, None],
    ],
)
def test_labels_in_any_form_are_not_rounded(form):
    values = [1e9 + 0.5, 0.1, 3.0]
    assert Dataset(np.eye(3), form(values)).construct().get_label().tolist() == values


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"label": [1, 2]}, LightGBMError, "label has the length"),
        ({"label": [1, None, 2]}, LightGBMError, "label of row 1"),
        ({"label": ["a", "b", "c"]}, TypeError, "must be a list"),
        ({"label": pd.Series(["a", "b", "c"])}, ValueError, "text such as 'a'"),
        ({"label": np.eye(3)}, TypeError, "must be a list"),
        ({"weight": [1, 1]}, LightGBMError, "weight has the length"),
        ({"weight": []}, LightGBMError, "weight has the length"),
        ({"group": [1.5, 1.5]}, LightGBMError, "whole numbers"),
        ({"group": [4, -1]}, LightGBMError, "negative"),
        ({"init_score": np.zeros((2, 3))}, LightGBMError, "init_score has 2 rows"),
        ({"feature_name": ["a"]}, ValueError, "feature_name has the length 1"),
        ({"feature_name": ["a", "a", "b"]}, LightGBMError, "more than once"),
        ({"categorical_feature": ["a"]}, TypeError, "'a', which is neither"),
        ({"params": {"max_bim": 3}}, LightGBMError, "max_bin"),
    ],
)
def test_unusable_arguments_are_refused(fields, error, message):
    with pytest.raises(error, match=message):
        Dataset(np.eye(3), **fields).construct()


def test_a_refused_field_leaves_the_old_one_and_none_removes_it():
    data = Dataset(np.eye(3), weight=[1, 2, 3]).construct()
    with pytest.raises(LightGBMError, match="weight"):
        data.set_weight([1, -1, 1])
    assert data.get_weight().tolist() == [1, 2, 3]
    assert data.set_weight(None).get_weight() is None


@pytest.mark.parametrize("getter", ["num_data", "get_feature_name", "get_data", "get_weight"])
def test_getters_need_a_constructed_dataset(getter):
    with pytest.raises(LightGBMError, match=r"call construct\(\) first"):
        getattr(Dataset(np.eye(3)), getter)()


def test_a_subset_has_its_rows_fields_and_queries():
    features, labels = table(10)
    whole = Dataset(
        features, labels, group=[2, 3, 5], init_score=np.arange(20), free_raw_data=False
    )
    subset = whole.subset([9, 0, 1, 1, 6]).construct()
    rows = [0, 1, 1, 6, 9]
    assert_array_equal(subset.get_label(), labels[rows])
    assert subset.get_group().tolist() == [3, 2]
    assert subset.get_init_score().tolist() == [[row, row + 10] for row in rows]
    assert_array_equal(subset.get_data(), features[rows])
    assert_same_bins(subset.subset([1, 4]), whole.create_valid(features[[1, 9]]))
    for wrong in ([10], [-1], [], [True, False], [0.5]):
        with pytest.raises(LightGBMError):
            whole.subset(wrong).construct()


def test_a_subset_keeps_its_own_sorted_list_of_the_rows():
    features, labels = table(10)
    rows = np.array([7, 2, 5])
    subset = Dataset(features, labels).subset(rows)
    rows[:] = 0
    assert_array_equal(subset.construct().get_label(), labels[[2, 5, 7]])
    assert subset.used_indices == [2, 5, 7]


@pytest.mark.parametrize("row", [0, -1])
def test_one_label_that_float32_would_round_keeps_all_in_float64(row):
    labels = np.ones(20_000)
    labels[row] = 0.1
    kept = Dataset(np.zeros((len(labels), 1)), labels).construct().get_label()
    assert_array_equal(kept, labels, strict=True)


def test_added_features_train_as_if_they_had_always_been_there():
    features, labels = table(columns=4)
    left = Dataset(features[:, :1], labels, free_raw_data=False).construct()
    right = Dataset(sparse.csr_matrix(features[:, 1:]), free_raw_data=False).construct()
    left.add_features_from(right)
    assert left.feature_name == ["Column_0", "D2_Column_0", "Column_1", "Column_2"]
    assert_array_equal(left.get_data(), features)
    for params in ({}, {"max_bin": 9}):
        expected = predictions(Dataset(features, labels), features, **params)
        assert_array_equal(predictions(left, features, **params), expected)


def test_raw_data_is_let_go_of_once_binned():
    features, labels = table()
    data, probe = Dataset(features, labels), weakref.ref(features)
    del features
    assert probe() is not None
    data.construct()
    assert probe() is None
    with pytest.raises(LightGBMError, match=r"max_bin.*free_raw_data"):
        leafwise.train({"max_bin": 9}, data, 1)
    assert leafwise.train({"max_bin": 255, "seed": 4, "min_data_in_bin": 3}, data, 1).num_trees()


def test_one_dataset_serves_a_search_whatever_came_before():
    features, labels = table(400)
    train = Dataset(features[:300], labels[:300])
    valid = train.create_valid(features[300:], labels[300:])
    for params in ({"max_bin": 9}, {}, {"linear_tree": True}, {"zero_as_missing": True}, {}):
        gc.collect()
        model = leafwise.train(QUIET | params, train, 3, valid_sets=[valid])
        expected = predictions(Dataset(features[:300], labels[:300]), features[300:], **params)
        assert_array_equal(model.predict(features[300:]), expected)
        error = np.mean((expected - labels[300:]) ** 2)
        assert model.best_score["valid_0"]["l2"] == pytest.approx(error)


def test_threads_may_share_a_dataset_that_is_not_yet_binned():
    features, labels = table(3000)
    shared, sizes = Dataset(features, labels), [7, 255, 15, 255] * 2
    with ThreadPoolExecutor(4) as pool:
        results = [*pool.map(lambda size: predictions(shared, features, max_bin=size), sizes)]
    for size, result in zip(sizes, results, strict=True):
        assert_array_equal(result, predictions(Dataset(features, labels), features, max_bin=size))


def test_a_new_seed_does_not_strand_a_validation_set():
    features, labels = table()
    train = Dataset(features, labels, params={"bin_construct_sample_cnt": 50})
    valid = train.create_valid(features.copy(), labels).construct()
    assert leafwise.train(QUIET | {"seed": 3}, train, 1, valid_sets=[valid]).best_score


def test_data_that_changed_since_it_was_binned_is_not_binned_again():
    features, labels = table()
    data = Dataset(features, labels).construct()
    features[:] = features[::-1]
    with pytest.raises(LightGBMError, match="changed"):
        leafwise.train({"max_bin": 9}, data, 1)


def test_weights_of_zero_that_come_later_have_no_effect_either():
    features, labels = table()
    data = Dataset(features, labels).construct().set_weight(np.arange(200) >= 80)
    expected = predictions(Dataset(features[80:], labels[80:]), features)
    assert_array_equal(predictions(data, features), expected)


def test_setters_bin_again_while_the_data_lives():
    features, _ = table()
    features = np.abs(features * 3).round()
    data = Dataset(features).construct().set_categorical_feature([1])
    assert_same_bins(data, Dataset(features, categorical_feature=[1]))
    other = Dataset(features[:50])
    with pytest.warns(UserWarning, match="overridden: categorical_feature"):
        assert_same_bins(data.set_reference(other), other.create_valid(features))
    assert data.get_ref_chain() == {data, other}

    orphan = Dataset(features.copy()).construct()
    with pytest.raises(LightGBMError, match="categorical_feature needs the raw data"):
        orphan.set_categorical_feature([1])


def test_a_validation_set_takes_its_references_parameters():
    features, _ = table()
    train = Dataset(features, params={"max_bins": 9, "num_leaves": 4})
    with pytest.warns(UserWarning, match="overridden: max_bin"):
        valid = train.create_valid(features, params={"max_bin": 30}).construct()
    assert valid.get_params() == train.get_params() == {"max_bins": 9}
    with pytest.raises(LightGBMError, match="features is 2 in this data"):
        train.create_valid(features[:, :2]).construct()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda d: pickle.loads(pickle.dumps(d))])
def test_a_copy_trains_the_same_model(duplicate):
    features, labels = table()
    data = Dataset(features, labels)
    before, after = duplicate(data), duplicate(data.construct())
    for twin in (before, after):
        assert_array_equal(predictions(twin, features), predictions(data, features))
