"""One column of a pandas, polars or Arrow frame, as numbers or as labelled codes.

Dates and durations become seconds. With `only_used`, a reader may leave out labels that no row has.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise.arrays import READABLE_DTYPES, as_numbers, to_seconds
from leafwise.chunks import Chunked
from leafwise.errors import LightGBMError

type Label = str | int | float | bool

# Up to this many rows, Python encodes labels sooner than a library starts to.
_FEW_ROWS = 64


@dataclass(slots=True)
class Labelled:
    """A column of categories. A code outside `labels` is a missing value."""

    codes: NDArray[Any]
    labels: list[Label]
    is_text: bool = False  # Plain values, not a type of category, so their order means nothing.
    is_ordered: bool = False


type Column = NDArray[Any] | Chunked | Labelled


def as_label(value: object) -> Label:
    """What a category is saved and matched as: itself if JSON can hold it, and else its text."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (str, int, bool) or (isinstance(value, float) and math.isfinite(value)):
        return value  # type: ignore[return-value]
    if hasattr(value, "closed_left"):  # An interval is the same with integer and real ends.
        return str(value).replace(".0,", ",").replace(".0]", "]").replace(".0)", ")")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def as_labelled(column: Column) -> Labelled:
    """`column`, with its numbers as the labels if it has none."""
    if isinstance(column, Labelled):
        return column
    values, codes = np.unique(column, return_inverse=True)
    return Labelled(codes, [*map(as_label, values[~np.isnan(values)])])  # NaN is sorted last.


def read_pandas(array: Any, name: str, only_used: bool = False) -> NDArray[Any] | Labelled:
    """Reads the NumPy or extension array of a pandas column."""
    dtype = array.dtype
    if type(array) is np.ndarray and dtype in READABLE_DTYPES:
        return array
    pandas = sys.modules["pandas"]
    if isinstance(dtype, pandas.CategoricalDtype):
        if only_used and _has_many_unused(len(dtype.categories), len(array)):
            array = array.remove_unused_categories()
        labels = _labels(array.categories.tolist())
        return Labelled(array.codes, labels, is_ordered=bool(dtype.ordered))
    if isinstance(dtype, pandas.ArrowDtype):
        return read_arrow(sys.modules["pyarrow"].array(array), name, only_used)
    if isinstance(array, (pandas.arrays.SparseArray, pandas.arrays.NumpyExtensionArray)):
        return read_pandas(np.asarray(array), name)
    if isinstance(dtype, pandas.PeriodDtype):
        return read_pandas(array.start_time, name)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return read_pandas(array.tz_convert(None), name)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return as_numbers(array, f"Column {name!r}")
    if dtype.kind in "biuf":
        if not array.isna().any():
            return as_numbers(array.to_numpy(dtype.numpy_dtype))
        return as_numbers(array.to_numpy(np.float64, na_value=np.nan))
    if isinstance(dtype, (pandas.StringDtype, pandas.IntervalDtype)):
        codes, values = array.factorize()
        return _sorted(codes, values.tolist(), is_text=True)
    return _read_objects(np.asarray(array, object), name)


def _read_objects(objects: NDArray[Any], name: str) -> NDArray[Any] | Labelled:
    pandas = sys.modules["pandas"]
    content = pandas.api.types.infer_dtype(objects, skipna=True)
    if content.startswith("mixed"):  # It may be only that NaT or NA is among them.
        content = pandas.api.types.infer_dtype(objects[pandas.notna(objects)])
    if content in ("string", "bytes", "interval"):
        codes, values = pandas.factorize(objects)
        return _sorted(codes, values.tolist(), is_text=True)
    if content in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"):
        return as_numbers(objects, f"Column {name!r}")
    if content in ("date", "datetime", "datetime64"):
        return read_pandas(pandas.to_datetime(objects, utc=True).array, name)
    if content in ("timedelta", "timedelta64", "time"):
        spans = (
            pandas.Series(objects).map(str, na_action="ignore") if content == "time" else objects
        )
        return to_seconds(pandas.to_timedelta(spans).to_numpy())

    values = objects[pandas.notna(objects)]
    other = next(value for value in values if not isinstance(value, str))
    for word in (value for value in values if isinstance(value, str)):
        raise LightGBMError(
            f"Column {name!r} mixes text, such as {word!r}, with values such as {other!r}. "
            "Correct it, or use astype('category') if they all are categories"
        )
    raise _unusable(name, type(other).__name__)


def read_polars(series: Any, name: str, only_used: bool = False) -> NDArray[Any] | Labelled:
    """Reads a polars Series."""
    polars = sys.modules["polars"]
    dtype = series.dtype
    kind = type(dtype).__name__
    if kind == "Enum" and not (only_used and _has_many_unused(len(dtype.categories), len(series))):
        labels = dtype.categories
    elif kind in ("String", "Categorical", "Enum"):
        if only_used and len(series) <= _FEW_ROWS:
            return _labelled_by_hand(series.to_list())
        labels = series.unique().drop_nulls().cast(polars.String).sort()
        series = series.cast(polars.Enum(labels))
    elif kind in ("Decimal", "Int128", "UInt128", "Null"):
        return as_numbers(series.cast(polars.Float64).to_numpy())
    elif kind == "Boolean" and series.has_nulls():
        return as_numbers(series.cast(polars.Float32).to_numpy())
    elif kind == "Time":
        return to_seconds(series.cast(polars.Duration("ns")).to_numpy())
    elif kind == "Boolean" or dtype.is_numeric() or dtype.is_temporal():
        return as_numbers(series.to_numpy())
    else:
        raise _unusable(name, dtype)
    codes = series.to_physical()
    codes = codes.fill_null(len(labels)) if codes.has_nulls() else codes
    return Labelled(codes.to_numpy(), labels.to_list(), is_text=kind == "String")


def read_arrow(array: Any, name: str, only_used: bool = False) -> NDArray[Any] | Labelled:
    """Reads an Arrow array, chunked or not."""
    arrow = sys.modules["pyarrow"]
    types, kind = arrow.types, array.type
    if types.is_time(kind):
        array = array.cast("time64[ns]").cast("int64").cast("duration[ns]")
    elif types.is_decimal(kind) or types.is_null(kind):
        array = array.cast("float64")
    elif types.is_boolean(kind) and array.null_count:
        array = array.cast("float32")
    if types.is_primitive(array.type) and not types.is_interval(kind):
        return as_numbers(array.to_numpy(zero_copy_only=False))

    is_text = not types.is_dictionary(kind)
    if is_text and not any(word in str(kind).split("<")[0] for word in ("string", "binary")):
        raise _unusable(name, kind)
    if only_used and len(array) <= _FEW_ROWS:
        return _labelled_by_hand(array.to_pylist())
    encoded = array.dictionary_encode() if is_text else array
    if isinstance(encoded, arrow.ChunkedArray):
        encoded = encoded.combine_chunks()
    values = encoded.dictionary.to_pylist()
    if None in values or len({*values}) < len(values):
        encoded = encoded.dictionary_decode().dictionary_encode()
        values = encoded.dictionary.to_pylist()
    codes = encoded.indices.cast("int32").fill_null(-1).to_numpy()
    if not is_text and kind.ordered:
        return Labelled(codes, _labels(values))
    return _sorted(codes, values, is_text=is_text)


def _has_many_unused(num_labels: int, num_rows: int) -> bool:
    return num_labels > 1000 + num_rows


def _labelled_by_hand(values: list[Any]) -> Labelled:
    labels: dict[Any, int] = {}
    codes = [-1 if value is None else labels.setdefault(value, len(labels)) for value in values]
    return Labelled(np.array(codes, np.int64), _labels([*labels]))


def _labels(values: list[Any]) -> list[Label]:
    return [value if type(value) is str else as_label(value) for value in values]


def _sorted(codes: NDArray[Any], values: list[Any], *, is_text: bool) -> Labelled:
    """Puts labels that came in the order of their first rows into one that every library gives."""
    order = sorted(range(len(values)), key=values.__getitem__)
    ranks = np.full(len(order) + 1, -1, np.min_scalar_type(-len(order) - 1))
    ranks[order] = np.arange(len(order))
    return Labelled(ranks.take(codes), _labels([values[at] for at in order]), is_text)


def _unusable(name: str, dtype: object) -> LightGBMError:
    return LightGBMError(
        f"Column {name!r} holds {dtype} values, but only numbers, booleans, text, categories, "
        "dates and durations can be used"
    )
