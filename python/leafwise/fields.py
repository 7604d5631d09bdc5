"""What is known of each row beside its features: label, weight, group, init_score and position."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise.arrays import as_numbers
from leafwise.columns import Column, Labelled
from leafwise.devices import on_host
from leafwise.errors import LightGBMError
from leafwise.frames import as_frame, read_series

FIELD_NAMES = ("label", "weight", "init_score", "group", "position")
_FIRST_FEW = 1024


class Places(NamedTuple):
    """Where one worker's rows and queries stand among all workers'.

    Each run of consecutive ones is given by the index of its first, here and among all.
    """

    rows: list[tuple[int, int]]
    queries: list[tuple[int, int]]


class Fields:
    """Checked copies of the fields, in the types and shapes that LightGBM returns.

    `group` holds the size of each query. Without labels, they are all zero. With `places`
    they are one worker's share, and its weights are kept even if they are all 0 or all 1.
    """

    def __init__(
        self, num_rows: int, given: Mapping[str, Any], places: Places | None = None
    ) -> None:
        self.num_rows, self.places = num_rows, places
        self.arrays = {
            name: _converted(name, values, num_rows)
            for name, values in given.items()
            if values is not None
        }
        self.has_labels = "label" in self.arrays
        if not self.has_labels:
            self.arrays["label"] = np.zeros(num_rows, np.float32)
        weight = self.arrays.get("weight")
        if weight is not None and not places and len(weight) == num_rows and (weight == 1).all():
            del self.arrays["weight"]

        flat = {name: array.ravel("F") for name, array in self.arrays.items()}
        if "group" in flat:
            flat["group"] = np.cumsum(np.insert(flat["group"], 0, 0), dtype=np.int64)
        self.metadata = _core.Metadata(num_rows, **flat, places=places)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fields, (self.num_rows, self.arrays, self.places)

    def of_rows(self, rows: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        """The fields of some ascending rows."""
        taken = {name: array[rows] for name, array in self.arrays.items() if name != "group"}
        if not self.has_labels:
            del taken["label"]
        if "group" in self.arrays:
            sizes = np.diff(np.searchsorted(rows, np.cumsum(self.arrays["group"])), prepend=0)
            taken["group"] = sizes[sizes > 0]
        return taken


def _converted(name: str, values: Any, num_rows: int) -> NDArray[Any]:
    array = as_array(name, values)
    if name == "init_score" and array.ndim == 2 and array.shape[1] != 1:
        if len(array) != num_rows:
            raise LightGBMError(f"init_score has {len(array)} rows, but the data has {num_rows}")
        return np.array(array, np.float64, order="F")
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise TypeError(f"{name} must be a list or a 1-D array, but its shape is {array.shape}")
    if len(array) == 0:
        raise LightGBMError(f"{name} has the length 0, but the data has {num_rows} rows")

    if name == "init_score":
        array = array.astype(np.float64)
        is_by_class = len(array) > num_rows > 0 and len(array) % num_rows == 0
        return array.reshape(num_rows, -1, order="F") if is_by_class else array
    is_real = name in ("label", "weight")
    # If the values do not fit, the first few will nearly always show it.
    for part in (array[:_FIRST_FEW], array) if len(array) > 8 * _FIRST_FEW else (array,):
        with np.errstate(over="ignore", invalid="ignore"):
            narrow = part.astype(np.float32 if is_real else np.int32)
        if narrow.dtype == part.dtype or np.array_equal(narrow, part):
            continue
        if is_real:
            return array.astype(np.float64)
        raise LightGBMError(f"{name} must hold 32-bit whole numbers, not {part[narrow != part][0]}")
    return narrow


def as_array(name: str, values: Any) -> NDArray[Any]:
    """The numbers of a field, from a list, an array, a series or a frame."""
    values = on_host(values)
    if type(values) is np.ndarray and values.dtype.kind not in "SUT":
        return as_numbers(values, name)
    if frame := as_frame(values):
        if len(frame.names) != 1 and name != "init_score":
            raise LightGBMError(
                f"{name} is a DataFrame of {len(frame.names)} columns, but it must be one column"
            )
        columns = frame.columns(range(len(frame.names)))
        return np.column_stack(
            [_numbers_of(name, column) for column in columns if column is not None]
        )
    if (column := read_series(values, name)) is not None:
        return _numbers_of(name, column)
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise _wrong_type(name, values) from None
    if array.dtype.kind in "SUT" or array.ndim == 0:
        raise _wrong_type(name, values)
    return as_numbers(array, name)


def _numbers_of(name: str, column: Column) -> NDArray[Any]:
    if not isinstance(column, Labelled):
        return np.asarray(column)
    for word in (label for label in column.labels if isinstance(label, str)):
        raise LightGBMError(f"{name} must hold numbers, but it holds text such as {word!r}")
    return np.asarray(np.take([*column.labels, np.nan], column.codes), np.float64)


def _wrong_type(name: str, values: object) -> TypeError:
    return TypeError(
        f"{name} must be a list, a 1-D array or a series of numbers, and this "
        f"{type(values).__name__} is not"
    )
