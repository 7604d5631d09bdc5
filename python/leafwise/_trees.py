"""A model's trees as Python lists, and back. The arrays are those of the core's `Tree`."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core

# A list for each tree, end to end, and the offsets at which the lists start and end.
type Ragged = tuple[NDArray[np.float64], NDArray[np.int64]]

ARRAY_NAMES = _core.Model.tree_array_names()
_REAL_ARRAYS = {
    *("threshold", "split_gain", "internal_value", "internal_weight", "shrinkage"),
    *("leaf_value", "leaf_weight", "leaf_const", "leaf_coeff"),
}

# The fields of `decision_type`.
CATEGORICAL = 1
DEFAULT_LEFT = 2
MISSING_SHIFT = 2
MISSING_TYPES = ("None", "Zero", "NaN")


class Tree(SimpleNamespace):
    """One tree, with each array as a list. A child of `~j` is leaf j."""

    @property
    def root(self) -> int:
        return 0 if self.split_feature else ~0

    def describe_split(self, node: int) -> tuple[float | str, str, bool, str]:
        """Its threshold, operator, default side and missing type, as LightGBM shows them."""
        kind, threshold = self.decision_type[node], self.threshold[node]
        if kind & CATEGORICAL:
            begin, end = self.cat_boundaries[int(threshold) : int(threshold) + 2]
            threshold = "||".join(map(str, self.categories[begin:end]))
        operator = "==" if kind & CATEGORICAL else "<="
        return threshold, operator, bool(kind & DEFAULT_LEFT), MISSING_TYPES[kind >> MISSING_SHIFT]


def trees_of(model: _core.Model) -> Iterator[Tree]:
    """Each tree in turn."""
    columns = []
    for name in ARRAY_NAMES:
        values, offsets = model.tree_array(name)
        items = (values if name in _REAL_ARRAYS else values.astype(np.int64)).tolist()
        columns.append([items[begin:end] for begin, end in pairwise(offsets.tolist())])
    return (
        Tree(**dict(zip(ARRAY_NAMES, lists, strict=True))) for lists in zip(*columns, strict=True)
    )


def offsets_of(sizes: Any) -> NDArray[np.int64]:
    """Where lists of these sizes start and end."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def ragged(lists: Sequence[Any]) -> Ragged:
    """Lists of numbers, end to end."""
    offsets = offsets_of([len(items) for items in lists])
    return np.fromiter(chain.from_iterable(lists), np.float64, offsets[-1]), offsets


def is_categorical(decision_types: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each node of the array `decision_type`."""
    return (decision_types.astype(np.uint8) & CATEGORICAL).astype(bool)
