"""The paths that only many rows or entries take give what the plain ones do."""

import numpy as np
import pytest
from scipy import sparse

import leafwise

# From here on, gradients are worked out whenever they are read, and not stored.
MANY_ROWS = 1 << 19


def trees(model):
    return model.dump_model()["tree_info"]


@pytest.fixture(scope="module")
def padded():
    """A few rows that count, scattered among many of no weight."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(MANY_ROWS + 77, 2))
    y = (X[:, 0] * X[:, 1] + rng.normal(size=len(X)) > 0).astype(float)
    return X, y, (rng.random(len(X)) < 0.004) * rng.uniform(0.5, 2, len(X))


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary", "scale_pos_weight": 2},
        {"objective": "regression", "boost_from_average": False},
        {"objective": "poisson", "boosting": "dart", "skip_drop": 0, "drop_rate": 0.5},
        {"objective": "binary", "boosting": "rf", "feature_fraction": 0.5},
        {"objective": "binary", "min_gain_to_split": 1e9},
    ],
)
@pytest.mark.parametrize("has_offsets", [False, True])
def test_derived_gradients_give_the_trees_of_stored_ones(padded, params, has_offsets):
    X, y, weight = padded

    def train(rows):
        offsets = X[rows, 0] / 4 if has_offsets else None
        data = leafwise.Dataset(X[rows], y[rows], weight=weight[rows], init_score=offsets)
        return trees(leafwise.train(params | {"verbosity": -1}, data, 4))

    assert train(slice(None)) == train(weight > 0)


def test_derived_gradients_without_weights_give_the_trees_of_a_python_objective(padded):
    X, y, _ = padded
    data = leafwise.Dataset(X, y)
    built_in, in_python = (
        trees(leafwise.train({"objective": objective, "boost_from_average": False}, data, 3))
        for objective in ("regression", lambda scores, _: (scores - y, np.ones(len(y))))
    )
    assert [splits(tree["tree_structure"]) for tree in built_in] == [
        splits(tree["tree_structure"]) for tree in in_python
    ]


def splits(node):
    if "leaf_value" in node:
        return node["leaf_value"], node["leaf_count"]
    return node["threshold"], splits(node["left_child"]), splits(node["right_child"])


@pytest.mark.parametrize("params", [{}, {"tree_method": "exact", "linear_tree": True}])
def test_a_matrix_binned_in_slabs_equals_one_binned_whole(params, tmp_path):
    rng = np.random.default_rng(0)
    shape = (100_000, 40)
    X = rng.integers(1, [2, 9, 600, 2] * 10, shape) * (rng.random(shape) < np.linspace(0, 1, 40))
    params = params | {"bin_construct_sample_cnt": 5000}
    for kind in ("csr", "csc"):
        matrix = sparse.csr_matrix(X).asformat(kind)
        matrix.data = matrix.data.astype(np.float16)  # SciPy itself could not take rows of these.
        assert matrix.nnz > 1.5 * 2**20
        leafwise.Dataset(matrix, X[:, 5], params=params).save_binary(tmp_path / kind)
    assert (tmp_path / "csr").read_bytes() == (tmp_path / "csc").read_bytes()
