"""What a model knows of its columns, and how any data is lined up with that."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, filterfalse
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._paths import is_paths
from leafwise.arrays import READABLE_DTYPES, dense_table, is_sparse, sparse_table
from leafwise.chunks import Chunked
from leafwise.columns import Column, Label, Labelled, as_labelled
from leafwise.errors import LightGBMError
from leafwise.frames import Frame, as_frame, refuse_repeats

# A frame of numbers up to this size is copied whole, which beats reading each of its columns.
_MAX_CELLS_TO_COPY = 50_000


@dataclass(frozen=True)
class Schema:
    """Feature names and category labels. The core sees a label as its index in its list."""

    num_features: int
    # What the user called the features, if anything.
    given_names: list[str] | None = None
    # What the columns were called in the frame or file, if the data came from one.
    column_names: list[str] | None = None
    labels: Mapping[int, list[Label]] = field(default_factory=dict)
    # Columns of a training file that keep their place but are not features, such as its weights.
    ignored: frozenset[int] = frozenset()
    # Where that file had its label, for a file to predict on that has one too and no header.
    label_column: int = 0
    # LightGBM saves lists of labels without saying which columns they are for. `labels` then
    # holds a guess, and the columns of categories in a frame overrule it.
    unplaced_labels: list[list[Label]] | None = None

    @cached_property
    def names(self) -> list[str]:
        """The name of each feature."""
        return self.given_names or self.column_names or _default_names(self.num_features)

    @property
    def has_names(self) -> bool:
        """Whether the names are the user's, and not made up."""
        return bool(self.given_names or self.column_names)

    @property
    def pandas_categorical(self) -> list[list[Label]] | None:
        """The labels as LightGBM keeps them."""
        if self.unplaced_labels is not None:
            return self.unplaced_labels
        if self.column_names is None and not self.labels:
            return None
        return [self.labels[feature] for feature in sorted(self.labels)]

    @classmethod
    def from_lightgbm(
        cls, names: Sequence[str], pandas_categorical: Any, categorical_features: Iterable[int]
    ) -> Schema:
        """The schema of a model that LightGBM wrote."""
        names = list(names)
        schema = cls(len(names), None if names == _default_names(len(names)) else names)
        if pandas_categorical is None:
            return schema
        if not isinstance(pandas_categorical, list):
            raise LightGBMError("pandas_categorical must be null or a list of lists")
        lists = [_checked_labels(labels) for labels in pandas_categorical]
        features = sorted(categorical_features)
        return replace(
            schema,
            column_names=names,
            labels=dict(zip(features, lists, strict=True)) if len(features) == len(lists) else {},
            unplaced_labels=lists or None,
        )

    def to_state(self) -> dict[str, Any]:
        """Everything, as values that JSON can hold."""
        labels = [[feature, labels] for feature, labels in sorted(self.labels.items())]
        state = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return state | {"labels": labels, "ignored": sorted(self.ignored)}

    @classmethod
    def from_state(cls, state: Any) -> Schema:
        """The reverse of `to_state`, for a state that may be corrupt."""
        try:
            labels = {feature: _checked_labels(labels) for feature, labels in state["labels"]}
            schema = cls(**state | {"labels": labels, "ignored": frozenset(state["ignored"])})
            size = schema.num_features
            if type(size) is not int or size < 0:
                raise ValueError("the number of features is wrong")
            if not all(type(at) is int and 0 <= at < size for at in (*labels, *schema.ignored)):
                raise ValueError("a feature is out of range")
            if type(schema.label_column) is not int or not 0 <= schema.label_column <= size:
                raise ValueError("the label's column is out of range")
            for names in (schema.given_names, schema.column_names):
                if names is not None and (
                    type(names) is not list or len(names) != size or {*map(type, names)} - {str}
                ):
                    raise ValueError("the names do not fit the features")
            for unplaced in schema.unplaced_labels or ():
                _checked_labels(unplaced)
        except (KeyError, TypeError, ValueError) as error:
            raise LightGBMError(f"The saved names and categories are corrupt: {error}") from None
        return schema

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def renamed(self, names: Iterable[object]) -> Schema:
        """The same features under other names."""
        given = [str(name) for name in names]
        if len(given) != self.num_features:
            raise LightGBMError(
                f"feature_name has the length {len(given)}, but the data has {self.num_features} "
                "features"
            )
        refuse_repeats(given)
        return replace(self, given_names=given)

    def joined(self, other: Schema) -> Schema:
        """These features, then those of `other`, whose names get a prefix if they are taken."""
        names = dict.fromkeys(self.names)
        for name in other.names:
            prefixed = (f"D{number}_{name}" if number > 1 else name for number in count(1))
            names[next(filterfalse(names.__contains__, prefixed))] = None
        shift = self.num_features
        return Schema(
            len(names),
            list(names),
            labels={**self.labels, **{shift + at: seen for at, seen in other.labels.items()}},
            ignored=self.ignored | {shift + at for at in other.ignored},
        )

    def merged(self, other: Schema) -> Schema | None:
        """This schema with the labels that `other` appends, or None if their codes disagree."""
        if self is other:
            return self
        if self.num_features != other.num_features:
            return None
        if other.column_names is not None:
            try:
                positions = self.positions_in(other.column_names)
            except LightGBMError:
                return None
            if any(at not in (None, feature) for feature, at in enumerate(positions)):
                return None
        placed = self._placed(sorted(other.labels))
        if other.column_names is not None and placed.labels.keys() != other.labels.keys():
            return None
        labels = dict(placed.labels)
        for feature, theirs in other.labels.items():
            ours = labels.get(feature, [])
            if ours[: len(theirs)] != theirs[: len(ours)]:
                return None
            labels[feature] = max(ours, theirs, key=len)
        return placed if labels == placed.labels else replace(placed, labels=labels)

    def extended(self, columns: Sequence[Column | None]) -> Schema:
        """This schema with the labels that are new in `columns` appended."""
        placed = self.placed_by(columns)
        labels = dict(placed.labels)
        for feature, codes in placed._codes.items():
            column = columns[feature]
            if column is None:
                continue
            placed._coded(feature, column)  # Refuses labels of another type.
            seen = as_labelled(column).labels
            labels[feature] = labels[feature] + [label for label in seen if label not in codes]
        return replace(placed, labels=labels)

    def table(
        self, data: Any, *, check_shape: bool = True, params: Mapping[str, Any] | None = None
    ) -> _core.Table:
        """Rows to predict for: an array, a list, a frame, a sparse matrix or a file's path.

        Without `check_shape`, absent columns of an array or matrix are zero. `params` may say
        how to read a file.
        """
        if type(data) is np.ndarray and data.ndim == 2 and data.dtype in READABLE_DTYPES:
            if data.shape[1] == self.num_features:
                return _core.Table.from_array(data)
        elif is_paths(data):
            from leafwise.files import read_features

            features = read_features(data, _core.Config(params), self)
            return self.table(features, check_shape=check_shape)
        elif frame := as_frame(data):
            return self._table_of_frame(frame, check_shape)
        elif hasattr(data, "iloc"):  # A pandas Series is one row, as `frame.iloc[0]` gives it.
            return self.table(data.to_frame().T, check_shape=check_shape)
        elif not (isinstance(data, (list, tuple)) or hasattr(data, "__array__") or is_sparse(data)):
            raise TypeError(
                "predict needs an array, a frame, a sparse matrix, a list or a path, not "
                f"{type(data).__name__}"
            )
        return self.table_of_matrix(data, by_row=True, check_shape=check_shape)

    def table_of_matrix(self, data: Any, *, by_row: bool, check_shape: bool = True) -> _core.Table:
        """An array or sparse matrix, whose columns go by position."""
        if is_sparse(data):
            if check_shape and data.ndim == 2 and data.shape[1] != self.num_features:
                raise self._wrong_width(data.shape[1])
            return sparse_table(data, by_row, self.num_features)
        table = dense_table(data)
        if table.num_columns == self.num_features:
            return table
        return table.select(self._positions_by_order(table.num_columns, check_shape))

    def table_of_columns(self, num_rows: int, columns: Sequence[Column | None]) -> _core.Table:
        """A column, or None for zeros, for each feature."""
        placed = self.placed_by(columns)
        return _core.Table.from_columns(
            num_rows,
            [
                (np.broadcast_to(0, num_rows), None)
                if column is None
                else placed._coded(at, column)
                for at, column in enumerate(columns)
            ],
        )

    def positions_in(self, names: list[str], check_shape: bool = True) -> Sequence[int | None]:
        """Where each feature is among a frame's columns; None if it is not needed."""
        if names in (self.column_names, self.given_names) and not self.ignored:
            return range(self.num_features)
        known = [ours for ours in (self.column_names, self.given_names) if ours]
        # LightGBM saves spaces as underscores.
        where = {name.replace(" ", "_"): at for at, name in enumerate(names)}
        where |= {name: at for at, name in enumerate(names)}
        missing: list[str] = []
        for ours in known:
            needed = [name for at, name in enumerate(ours) if at not in self.ignored]
            absent = [name for name in needed if name not in where]
            if not absent:
                refuse_repeats(list(filter(set(needed).__contains__, names)))
                return [None if at in self.ignored else where[name] for at, name in enumerate(ours)]
            # Names that the training data never had are no reason to refuse all others.
            if len(absent) < len(needed) or (ours is self.column_names and not _are_numbers(ours)):
                missing = min(missing, absent, key=len) if missing else absent
        if missing and not _are_numbers(names):
            raise LightGBMError(
                f"The data lacks the column{'s' * (len(missing) > 1)} {_listed(missing)}. Columns "
                f"are matched by name, and it has {_listed(names)}"
            )
        return self._positions_by_order(len(names), check_shape)

    def _positions_by_order(self, width: int, check_shape: bool) -> Sequence[int | None]:
        features = range(self.num_features)
        if self.ignored and width == self.num_features - len(self.ignored):
            present = iter(range(width))
            return [None if feature in self.ignored else next(present) for feature in features]
        if check_shape and width != self.num_features:
            raise self._wrong_width(width)
        return [at if at < width and at not in self.ignored else None for at in features]

    def _wrong_width(self, width: int) -> LightGBMError:
        return LightGBMError(
            f"The number of features is {width} in this data, but was {self.num_features} in "
            "training. When predicting, predict_disable_shape_check=True allows that"
        )

    @cached_property
    def _codes(self) -> dict[int, dict[Label, int]]:
        return {
            feature: {label: code for code, label in enumerate(labels)}
            for feature, labels in self.labels.items()
        }

    def placed_by(self, columns: Sequence[Column | None]) -> Schema:
        """This schema with its `unplaced_labels` given to the columns of categories."""
        if self.unplaced_labels is None:
            return self
        placed = self._placed([at for at, column in enumerate(columns) if type(column) is Labelled])
        if not placed.labels:
            raise LightGBMError(
                f"The model was trained on {len(self.unplaced_labels)} columns of categories and "
                "does not say which. Give exactly those columns a categorical or string type"
            )
        return placed

    def _placed(self, features: list[int]) -> Schema:
        lists = self.unplaced_labels
        if lists is None or len(lists) != len(features):
            return self
        return replace(self, labels=dict(zip(features, lists, strict=True)), unplaced_labels=None)

    def _coded(self, feature: int, column: Column) -> tuple[Any, NDArray[Any] | None]:
        """Numbers, and the dictionary that turns them into what the trees compare."""
        codes = self._codes.get(feature)
        if codes is None and not isinstance(column, Labelled):
            return (column.chunks if isinstance(column, Chunked) else column), None
        column = as_labelled(column)
        if codes is None:
            word = next((label for label in column.labels if isinstance(label, str)), None)
            if word is None:
                return column.codes, np.array(column.labels, np.float64)
            raise LightGBMError(
                f"Column {self.names[feature]!r} held numbers in training, but now holds text "
                f"such as {word!r}"
            )
        dictionary = np.array([codes.get(label, math.nan) for label in column.labels], np.float64)
        if codes and column.labels and codes.keys().isdisjoint(column.labels):
            old, new = next(iter(codes)), column.labels[0]
            if all(isinstance(label, str) != isinstance(new, str) for label in codes):
                raise LightGBMError(
                    f"Column {self.names[feature]!r} held categories such as {old!r} in training, "
                    f"but now holds values such as {new!r}"
                )
        return column.codes, dictionary

    def _table_of_frame(self, frame: Frame, check_shape: bool) -> _core.Table:
        positions = self.positions_in(frame.names, check_shape)
        is_small = 0 < frame.num_rows * len(frame.names) <= _MAX_CELLS_TO_COPY
        if is_small and not (self.labels or self.unplaced_labels):
            matrix = frame.as_matrix()
            if matrix is not None:
                table = _core.Table.from_array(matrix)
                return table if isinstance(positions, range) else table.select(positions)
        return self.table_of_columns(frame.num_rows, frame.columns(positions, only_used=True))


def columns_in_parameter(text: str) -> list[int | str]:
    """The columns in "0,3" or "name:city,shop"."""
    items = [item for item in text.removeprefix("name:").split(",") if item and text != "auto"]
    if text.startswith("name:"):
        return [*items]
    return [int(item) if item.strip().lstrip("-").isdecimal() else item for item in items]


def _checked_labels(labels: Any) -> list[Label]:
    if type(labels) is not list or {*map(type, labels)} - {str, int, float, bool}:
        raise LightGBMError("Category labels must be lists of text, numbers or booleans")
    return labels


def _default_names(size: int) -> list[str]:
    return [f"Column_{index}" for index in range(size)]


def _are_numbers(names: list[str]) -> bool:
    """Whether the names only count the columns, as those of a frame made from an array do."""
    return all(name in (f"{at}", f"Column_{at}", f"column_{at}") for at, name in enumerate(names))


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return ", ".join(map(repr, names[:10])) + more
