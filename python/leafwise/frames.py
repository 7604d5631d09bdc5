"""Data frames of any library, behind one interface.

pandas, polars and Arrow are called directly, for a layer between would cost a single row many
times its prediction. narwhals turns any other library's frames into Arrow.
"""

import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise.arrays import READABLE_DTYPES
from leafwise.chunks import Chunked, chunks_of_arrow, chunks_of_pandas, chunks_of_polars
from leafwise.columns import Column, read_arrow, read_pandas, read_polars
from leafwise.errors import LightGBMError

# A shorter column is quicker to copy than to view.
_MIN_ROWS_TO_VIEW = 1000


class Frame(ABC):
    """A data frame whose values are in memory."""

    _read: Callable[[Any, str, bool], Column]
    _view: Callable[[Any], Chunked | None]

    def __init__(self, native: Any, names: list[str], num_rows: int) -> None:
        self.native, self.names, self.num_rows = native, names, num_rows

    def columns(
        self, positions: Sequence[int | None], only_used: bool = False
    ) -> list[Column | None]:
        """The column at each position that is not None. What the core can read is not copied."""
        natives, is_long = self._native_columns(), self.num_rows >= _MIN_ROWS_TO_VIEW

        def read(at: int) -> Column:
            view = self._view(natives[at]) if is_long else None
            return view or self._read(natives[at], self.names[at], only_used)

        return [None if at is None else read(at) for at in positions]

    @abstractmethod
    def as_matrix(self) -> NDArray[Any] | None:
        """The cells in one array, maybe a copy, if they are plain numbers and that is quick."""

    @abstractmethod
    def take(self, rows: NDArray[np.int64]) -> Any:
        """A native frame of the given rows."""

    @abstractmethod
    def _native_columns(self) -> list[Any]: ...


class _PandasFrame(Frame):
    _read = staticmethod(read_pandas)
    _view = staticmethod(chunks_of_pandas)

    def __init__(self, native: Any) -> None:
        super().__init__(native, [*map(str, native.columns.tolist())], len(native))

    def as_matrix(self) -> NDArray[Any] | None:
        # pandas is slow to tell the types, and trying may make a Python object of every cell.
        if self.num_rows > 16:
            return None
        matrix: NDArray[Any] = self.native.to_numpy()
        return matrix if matrix.dtype in READABLE_DTYPES else None

    def take(self, rows: NDArray[np.int64]) -> Any:
        return self.native.iloc[rows]

    def _native_columns(self) -> list[Any]:
        # The private way is twenty times as fast as making a Series of each.
        if hasattr(self.native, "_iter_column_arrays"):
            return [*self.native._iter_column_arrays()]
        return [series.array for _, series in self.native.items()]


class _PolarsFrame(Frame):
    _read = staticmethod(read_polars)
    _view = staticmethod(chunks_of_polars)

    def __init__(self, native: Any) -> None:
        super().__init__(native, native.columns, native.height)

    def as_matrix(self) -> NDArray[Any] | None:
        if self.num_rows == 1:  # `dtypes` is slow, and `to_numpy` would wake the threads of polars.
            row = self.native.row(0)
            return np.array([row], np.float64) if {*map(type, row)} <= {float, int} else None
        kinds = {kind.__name__ for kind in {*map(type, self.native.dtypes)}}
        if not kinds or kinds - {"Float64", "Float32", "Int64", "Int32", "Int16", "Int8"}:
            return None
        matrix: NDArray[Any] = self.native.to_numpy()
        return matrix

    def take(self, rows: NDArray[np.int64]) -> Any:
        return self.native[rows]

    def _native_columns(self) -> list[Any]:
        return [*self.native.get_columns()]


class ArrowFrame(Frame):
    """An Arrow table or record batch."""

    _read = staticmethod(read_arrow)
    _view = staticmethod(chunks_of_arrow)

    def __init__(self, native: Any) -> None:
        super().__init__(native, native.schema.names, native.num_rows)

    def as_matrix(self) -> NDArray[Any] | None:
        batches = self.native.to_batches() if hasattr(self.native, "to_batches") else [self.native]
        try:
            (batch,) = batches
            matrix: NDArray[Any] = batch.to_tensor(null_to_nan=True).to_numpy()
        except TypeError, ValueError, NotImplementedError:
            return None
        return matrix if matrix.dtype in READABLE_DTYPES else None

    def take(self, rows: NDArray[np.int64]) -> Any:
        return self.native.take(rows)

    def _native_columns(self) -> list[Any]:
        return [*self.native.columns]


def as_frame(data: Any) -> Frame | None:
    """`data` as a Frame, or None if it is not a data frame."""
    if _is(data, "pandas", "DataFrame"):
        return _PandasFrame(data)
    if _is(data, "polars", "DataFrame"):
        return _PolarsFrame(data)
    if _is(data, "pyarrow", "Table") or _is(data, "pyarrow", "RecordBatch"):
        return ArrowFrame(data)
    if not hasattr(data, "columns"):
        return None
    import narwhals.stable.v2 as narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError(f"A {type(data).__name__} has no values yet. Collect it first")
    return ArrowFrame(frame.to_arrow()) if isinstance(frame, narwhals.DataFrame) else None


def read_series(data: Any, name: str) -> Column | None:
    """A lone column of a frame library, or None if `data` is not one."""
    if _is(data, "pandas", "Series") or _is(data, "pandas", "Index"):
        return read_pandas(data.array, name)
    if _is(data, "polars", "Series"):
        return read_polars(data, name)
    if _is(data, "pyarrow", "ChunkedArray") or _is(data, "pyarrow", "Array"):
        return read_arrow(data, name)
    return None


def refuse_repeats(names: list[str]) -> None:
    """Raises an error if two features have one name."""
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        raise LightGBMError(f"The feature name {name!r} is used more than once. Names must differ")


def _is(data: object, library: str, kind: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(data, getattr(module, kind))
