"""The kinds of raw data that a Dataset is built from, behind one interface."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import MethodType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._paths import is_paths
from leafwise.arrays import as_numbers, is_sparse
from leafwise.chunks import Chunked
from leafwise.columns import Column, Labelled
from leafwise.devices import on_host, view_on_gpu
from leafwise.errors import LightGBMError
from leafwise.frames import Frame, as_frame, refuse_repeats
from leafwise.outline import Outline
from leafwise.schema import Schema


class Sequence(ABC):
    """Rows that are read on demand, so that they never all need to be in memory.

    A Dataset reads its sample one row at a time, and then all rows in slices of `batch_size`.
    """

    batch_size = 4096

    @abstractmethod
    def __getitem__(self, idx: int | slice | list[int]) -> NDArray[Any]:
        """One row as a 1-D array, or a slice of rows as a 2-D array."""
        raise NotImplementedError(f"{type(self).__name__} is a Sequence, so it needs __getitem__")

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""
        raise NotImplementedError(f"{type(self).__name__} is a Sequence, so it needs __len__")


class Source(ABC):
    """Raw data, opened for reading."""

    def __init__(self, num_rows: int, num_columns: int) -> None:
        _core.check_shape(num_rows, num_columns)
        self.num_rows, self.num_columns = num_rows, num_columns
        self.fields: dict[str, Any] = {}  # What the data holds beside the features.

    def outline(self, base: Schema | None) -> Outline:
        """What the rows show of their columns. `base` is the schema of a model to continue."""
        return Outline(base or Schema(self.num_columns), base is not None)

    @abstractmethod
    def tables(self, schema: Schema, by_row: bool = False) -> Iterator[_core.Table]:
        """All the rows, in batches. Prediction needs sparse ones `by_row`."""

    @abstractmethod
    def sample_and_tables(
        self, schema: Schema, config: _core.Config, rows: NDArray[np.uint32]
    ) -> tuple[_core.Table, NDArray[np.uint32] | None, Iterable[_core.Table]]:
        """A table that has `rows`, where they are in it unless it has no others, and the tables."""


class WholeSource(Source):
    """Rows that are all in memory: all the data, or one batch of it."""

    @abstractmethod
    def table(self, schema: Schema, by_row: bool = False) -> _core.Table:
        """All the rows."""

    @abstractmethod
    def take(self, schema: Schema, rows: NDArray[np.int64]) -> Any:
        """A copy of one or more rows, as an array or sparse matrix for `Schema.table_of_matrix`."""

    def table_to_compare(self, schema: Schema) -> _core.Table:
        """The values in a form that does not depend on the labels that `schema` knows."""
        return self.table(schema)

    def tables(self, schema: Schema, by_row: bool = False) -> Iterator[_core.Table]:
        yield self.table(schema, by_row)

    def sample_and_tables(
        self, schema: Schema, config: _core.Config, rows: NDArray[np.uint32]
    ) -> tuple[_core.Table, NDArray[np.uint32], Iterable[_core.Table]]:
        table = self.table(schema)
        if 2 * len(rows) > self.num_rows:  # One copy by column then serves both steps.
            table = _core.by_column(config, table)
        return table, rows, [table]


class MatrixSource(WholeSource):
    """An array or a sparse matrix."""

    def __init__(self, matrix: Any, has_fixed_width: bool = True) -> None:
        self._matrix = matrix if is_sparse(matrix) else as_numbers(matrix)
        self._has_fixed_width = has_fixed_width
        if self._matrix.ndim != 2:
            raise LightGBMError(
                f"The data must be 2 dimensional, but its shape is {self._matrix.shape}"
            )
        super().__init__(*self._matrix.shape)

    def table(self, schema: Schema, by_row: bool = False) -> _core.Table:
        return schema.table_of_matrix(
            self._matrix, by_row=by_row, check_shape=self._has_fixed_width
        )

    def take(self, schema: Schema, rows: NDArray[np.int64]) -> Any:
        return take_rows(self._matrix, rows)


class GpuSource(WholeSource):
    """An array on a GPU. It is binned there, and only a table of it is a copy on the host."""

    def __init__(self, array: Any) -> None:
        self.array = view_on_gpu(array)
        if len(self.array.shape) != 2:
            raise LightGBMError(
                f"The data must be 2 dimensional, but its shape is {self.array.shape}"
            )
        super().__init__(*self.array.shape)

    def table(self, schema: Schema, by_row: bool = False) -> _core.Table:
        return schema.table_of_matrix(self.array.to_host(), by_row=by_row)

    def take(self, schema: Schema, rows: NDArray[Any]) -> Any:
        return self.array.to_host(rows.astype(np.uint32))

    def sample_and_tables(
        self, schema: Schema, config: _core.Config, rows: NDArray[np.uint32]
    ) -> tuple[_core.Table, NDArray[np.uint32], Iterable[_core.Table]]:
        sample = schema.table_of_matrix(self.array.to_host(rows, config.num_threads), by_row=False)
        return sample, np.arange(len(rows), dtype=np.uint32), self.tables(schema)


class FrameSource(WholeSource):
    """A data frame. Each column is read once.

    `layout` is the schema, but for its labels, of a frame that a file's reader has made.
    """

    def __init__(self, frame: Frame, layout: Schema | None = None) -> None:
        self._frame, self._layout = frame, layout
        self._read: tuple[list[int | None], list[Column | None]] = ([], [])
        super().__init__(self._frame.num_rows, len(self._frame.names))

    def outline(self, base: Schema | None) -> Outline:
        if base is None:
            refuse_repeats(self._frame.names)
        start = base or self._layout or Schema(self.num_columns, column_names=self._frame.names)
        columns = self._columns(start)
        return Outline.of_columns(start, base is not None, columns, self._layout is not None)

    def table(self, schema: Schema, by_row: bool = False) -> _core.Table:
        return schema.table_of_columns(self.num_rows, self._columns(schema))

    def take(self, schema: Schema, rows: NDArray[np.int64]) -> NDArray[Any]:
        values = self.table(schema).take(rows.astype(np.uint32))
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        return narrow if ((narrow == values) | np.isnan(narrow)).all() else values

    def table_to_compare(self, schema: Schema) -> _core.Table:
        def by_value(column: Column) -> tuple[Any, NDArray[np.float64] | None]:
            if isinstance(column, Labelled):
                return column.codes, np.array([*map(hash, column.labels)], np.float64)
            return (column.chunks if isinstance(column, Chunked) else column), None

        columns = [column for column in self._columns(schema) if column is not None]
        return _core.Table.from_columns(self.num_rows, map(by_value, columns))

    def _columns(self, schema: Schema) -> list[Column | None]:
        positions = list(schema.positions_in(self._frame.names))
        if positions != self._read[0]:
            self._read = (positions, self._frame.columns(positions))
        return self._read[1]


class SequenceSource(Source):
    """Arrays or Sequences, one below the other."""

    def __init__(self, parts: list[Any]) -> None:
        if any(isinstance(part, np.ndarray) and part.ndim != 2 for part in parts):
            raise LightGBMError("Each array in a list of data must be 2 dimensional")
        self._parts = [part for part in parts if len(part)]
        widths = {np.shape(part[0]) for part in self._parts} or {(0,)}
        if len(widths) > 1 or len(width := widths.pop()) != 1:
            raise LightGBMError(
                "The parts of the data must have 1-D rows, all with one number of columns"
            )
        super().__init__(sum(map(len, self._parts)), width[0])

    def tables(self, schema: Schema, by_row: bool = False) -> Iterator[_core.Table]:
        for part in self._parts:
            size = len(part)
            step = (part.batch_size or Sequence.batch_size) if isinstance(part, Sequence) else size
            for start in range(0, size, step):
                yield schema.table_of_matrix(part[start : min(start + step, size)], by_row=by_row)

    def sample_and_tables(
        self, schema: Schema, config: _core.Config, rows: NDArray[np.uint32]
    ) -> tuple[_core.Table, None, Iterable[_core.Table]]:
        sample = schema.table_of_matrix(self.take(rows.astype(np.int64)), by_row=False)
        return sample, None, self.tables(schema)

    def take(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        """Some ascending rows."""
        pieces, first = [], 0
        for part in self._parts:
            begin, end = np.searchsorted(rows, [first, first + len(part)])
            inside = rows[begin:end] - first
            first += len(part)
            if not isinstance(part, Sequence):
                pieces.append(as_numbers(part[inside]))
                continue
            # A Sequence may hand out the same buffer for every row.
            piece = np.empty((len(inside), self.num_columns))
            for at, row in enumerate(inside.tolist()):
                piece[at] = part[row]
            pieces.append(piece)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def take_rows(data: Any, rows: NDArray[np.int64]) -> Any:
    """Some ascending rows of raw data that is in memory, in its own type where that is possible."""
    if frame := as_frame(data):
        return frame.take(rows)
    if is_sparse(data):
        return (data if data.format in ("csr", "csc") else data.tocsr())[rows]
    parts = [data] if isinstance(data, Sequence) else data
    if isinstance(parts, list) and isinstance(parts[0], (np.ndarray, Sequence)):
        return SequenceSource(parts).take(rows)
    return np.asanyarray(on_host(data))[rows]


def side_by_side(left: Any, right: Any) -> Any:
    """The columns of both in the type of `left`, or None if these types cannot be joined."""
    if not all(
        isinstance(d, np.ndarray) or is_sparse(d) or hasattr(d, "iloc") for d in (left, right)
    ):
        return None
    if is_sparse(left):
        from scipy import sparse

        return sparse.hstack([left, sparse.coo_matrix(right)], format=left.format)
    if is_sparse(right):
        right = right.toarray()
    if isinstance(left, np.ndarray):
        return np.hstack([left, np.asarray(right)])
    import pandas

    right = pandas.DataFrame(right).set_axis(left.index)
    return pandas.concat([left, right], axis=1, ignore_index=True)


def weak_reference(data: Any) -> Callable[[], Any]:
    """A function that returns `data` for as long as the user keeps it, and None after that."""
    if is_paths(data):
        return lambda: data
    if isinstance(data, MethodType):
        return weakref.WeakMethod(data)
    if isinstance(data, list) and not isinstance(data[0], (list, tuple)):
        parts = [weak_reference(part) for part in data]
        return partial(_list_if_whole, parts)
    if type(data) is np.ndarray and isinstance(data.base, np.ndarray) and data.base.flags.forc:
        # A slice such as X[:300] is dropped at once, but its memory lives on in X.
        offset = data.ctypes.data - data.base.ctypes.data
        return partial(_view, weakref.ref(data.base), data.shape, data.dtype, offset, data.strides)
    try:
        return weakref.ref(data)
    except TypeError:
        return lambda: None


def _list_if_whole(parts: list[Callable[[], Any]]) -> list[Any] | None:
    alive = [part() for part in parts]
    return None if any(part is None for part in alive) else alive


def _view(owner: Callable[[], Any], shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    base = owner()
    if base is None or dtype.hasobject:
        return None
    return np.ndarray(shape, dtype, base.ravel("K"), offset, strides)
