"""Dividing rows into folds. For a given seed, those of `cv` are the ones that LightGBM makes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise.errors import LightGBMError
from leafwise.fields import Fields

HELD_OUT = "held-out"  # What results call the rows that training set aside for itself.
BLOCKS = 5  # Enough for each block of rows to learn about itself from the others.

type Rows = NDArray[np.intp]
type Split = tuple[Rows, Rows]  # The rows to train on, and those to test on.


def query_of_rows(group: NDArray[Any]) -> Rows:
    """Each row's query, from the sizes of the queries."""
    return np.repeat(np.arange(len(group)), group)


def given_splits(folds: Any, labels: NDArray[Any], group: NDArray[Any] | None) -> list[Split]:
    """The splits of a scikit-learn splitter, or of an iterable of pairs."""
    if hasattr(folds, "split"):
        queries = None if group is None else query_of_rows(group)
        folds = folds.split(X=np.empty(len(labels)), y=labels, groups=queries)
    elif not isinstance(folds, Iterable):
        raise AttributeError(
            f"folds has the type {type(folds).__name__}. Give an iterable of (train rows, test "
            "rows) pairs, or a scikit-learn splitter"
        )
    rows = np.arange(len(labels))
    splits = [
        (np.sort(rows[np.asarray(train)]), np.sort(rows[np.asarray(test)])) for train, test in folds
    ]
    if not splits:
        raise ValueError("folds is empty. A generator can be used only once.")
    return splits


def splits_of(fold_of_row: Rows, count: int) -> list[Split]:
    """Each fold in turn against the rest."""
    return [
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in range(count)
    ]


def _check_count(count: int, available: int, unit: str) -> None:
    if not 2 <= count <= available:
        raise ValueError(f"nfold must be from 2 to the number of {unit}, {available}, not {count}")


def plain_folds(num_rows: int, count: int, random: np.random.RandomState | None) -> Rows:
    """Each row's fold: equal runs of the rows, shuffled first if there is a generator."""
    _check_count(count, num_rows, "rows")
    order = random.permutation(num_rows) if random else np.arange(num_rows)
    fold_of_row = np.empty(num_rows, np.intp)
    for fold, rows in enumerate(np.array_split(order, count)):
        fold_of_row[rows] = fold
    return fold_of_row


def stratified_folds(
    labels: NDArray[Any], count: int, random: np.random.RandomState | None
) -> Rows:
    """Each row's fold, such that every fold has its share of each label."""
    _check_count(count, len(labels), "rows")
    by_label = np.argsort(labels, kind="stable")
    classes = np.split(by_label, np.flatnonzero(np.diff(labels[by_label])) + 1)
    fold_of_row = np.empty(len(labels), np.intp)
    dealt = 0
    # Deal the rows out like cards, one class after another in the order that they first appear.
    for rows in sorted(classes, key=lambda rows: rows[0]):
        folds = np.sort(np.arange(dealt, dealt + len(rows)) % count)
        fold_of_row[rows] = random.permutation(folds) if random else folds
        dealt += len(rows)
    return fold_of_row


def query_folds(group: NDArray[Any], count: int) -> Rows:
    """Each row's fold, such that queries stay whole and folds have about as many rows."""
    _check_count(count, len(group), "queries")
    fold_of_query = np.empty(len(group), np.intp)
    sizes = [0] * count
    for query in np.argsort(group, kind="stable")[::-1]:
        fold_of_query[query] = smallest = sizes.index(min(sizes))
        sizes[smallest] += int(group[query])
    return np.repeat(fold_of_query, group)


def weighted_rows(fields: Fields) -> Rows:
    """The rows whose weight is not zero."""
    weights = fields.arrays.get("weight")
    return np.arange(fields.num_rows) if weights is None else np.flatnonzero(weights)


def balanced_blocks(config: _core.Config, fields: Fields, count: int) -> Rows:
    """Each row's block, of up to `count` with whole queries or else with alike labels.

    It is -1 for the rows that must not be held out, and for those of no weight.
    """
    rows, units = _dealing_order(config, fields)
    blocks = np.full(fields.num_rows, -1, np.intp)
    blocks[rows] = units % count
    return blocks


def held_out_split(config: _core.Config, fields: Fields, share: float) -> Split:
    """Holds out about `share` of the queries or else of each kind of label: some, but not all."""
    rows, units = _dealing_order(config, fields)
    total = units[-1] + 1
    count = max(min(round(share * total), total - 1), 1)
    chosen = (2 * np.arange(count) + 1) * total // (2 * count)  # Evenly spaced.
    held_out = np.sort(rows[np.isin(units, chosen)])
    return np.setdiff1d(weighted_rows(fields), held_out, assume_unique=True), held_out


def _dealing_order(config: _core.Config, fields: Fields) -> tuple[Rows, Rows]:
    """The rows that may be held out, and for each its turn, which the rows of a query share."""
    rows = weighted_rows(fields)
    # Unlike a Generator, RandomState is sure to give the same order in every version of NumPy.
    random = np.random.RandomState(config.seed % 2**32)
    if (group := fields.arrays.get("group")) is not None:
        queries, query = np.unique(query_of_rows(group)[rows], return_inverse=True)
        num_units, keys = len(queries), random.permutation(len(queries))[query]
    else:
        rows = random.permutation(rows)
        labels = fields.arrays["label"][rows]
        task = _core.task_of_objective(config.objective)
        # Training cannot do without the one row of a class, nor the one count above zero.
        if task in ("binary", "multiclass"):
            _, kind, sizes = np.unique(labels, return_inverse=True, return_counts=True)
            is_spare = (sizes[kind] > 1) | (sizes.max() == 1)
        else:
            is_spare = (labels <= 0) | (np.count_nonzero(labels > 0) > 1)
        num_units, rows = len(rows), rows[is_spare][np.argsort(labels[is_spare], kind="stable")]
        keys = np.arange(len(rows))
    if num_units < 2:
        unit = "rows" if group is None else "queries"
        raise LightGBMError(f"To hold some of the data out, it must have 2 or more {unit}")
    order = np.argsort(keys, kind="stable")
    return rows[order], keys[order]


def check_apart(splits: Sequence[Split], fields: Fields) -> None:
    """Refuses a fold with an empty side, or with a row or a query on both."""
    group = fields.arrays.get("group")
    unit = np.arange(fields.num_rows) if group is None else query_of_rows(group)
    for index, (train, test) in enumerate(splits):
        if not len(train) or not len(test):
            raise LightGBMError(f"Fold {index} needs rows to train on and rows to hold out")
        if len(shared := np.intersect1d(unit[train], unit[test])):
            raise LightGBMError(
                f"Fold {index} both trains on {'row' if group is None else 'query'} {shared[0]} "
                "and holds it out"
            )


def blocks_within(splits: Sequence[Split], fields: Fields) -> Rows:
    """Each row's block, such that the splits' groups or periods are in different blocks.

    The rows that a split holds out are a block. Those that none does make a few runs.
    """
    blocks = np.full(fields.num_rows, -1, np.intp)
    for index, (_, test) in reversed(list(enumerate(splits))):
        blocks[test] = index
    if len(rest := np.flatnonzero(blocks < 0)):
        group = fields.arrays.get("group")
        units = rest if group is None else query_of_rows(group)[rest]
        blocks[rest] = len(splits) + np.searchsorted(units, units) * BLOCKS // len(rest)
    return blocks
