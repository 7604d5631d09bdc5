"""Columns of numbers that have nulls or come in chunks, as views that the core reads in place.

Each reader returns None for a column of any other kind, which `columns.py` reads.
"""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise.arrays import READABLE_DTYPES


@dataclass(slots=True)
class Chunked:
    """Each chunk has values, maybe a bitmap of those that are not null, and its first bit."""

    chunks: list[tuple[NDArray[Any], NDArray[np.uint8] | None, int]]

    def head(self) -> Chunked:
        """Just the first row."""
        values, validity, first_bit = self.chunks[0]
        bitmap = None if validity is None else validity[first_bit // 8 :][:1]
        return Chunked([(values[:1], bitmap, first_bit % 8)])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        parts = []
        for values, validity, first_bit in self.chunks:
            if validity is not None:
                is_valid = np.unpackbits(validity, bitorder="little")[first_bit:][: len(values)]
                values = np.where(is_valid, values, np.nan)
            parts.append(values)
        return np.concatenate(parts, dtype=dtype)


def chunks_of_pandas(array: Any) -> Chunked | None:
    """Views a nullable or Arrow-backed array."""
    pandas = sys.modules["pandas"]
    if isinstance(array.dtype, pandas.ArrowDtype):
        return chunks_of_arrow(sys.modules["pyarrow"].array(array))
    kinds = pandas.arrays
    if not isinstance(array, (kinds.FloatingArray, kinds.IntegerArray, kinds.BooleanArray)):
        return None
    # pandas has no public way to the values that does not copy them.
    return Chunked([(array._data, np.packbits(~array.isna(), bitorder="little"), 0)])


def chunks_of_polars(series: Any) -> Chunked | None:
    """Views a Series, which shows its buffers only through pyarrow."""
    is_plain = series.dtype.is_float() or (
        series.dtype.is_integer() and "128" not in str(series.dtype)
    )
    if (
        not is_plain
        or not (series.has_nulls() or series.n_chunks() > 1)
        or not find_spec("pyarrow")
    ):
        return None
    import pyarrow

    return chunks_of_arrow(pyarrow.chunked_array([part.to_arrow() for part in series.get_chunks()]))


def chunks_of_arrow(array: Any) -> Chunked | None:
    """Views an Arrow array, chunked or not."""
    types = sys.modules["pyarrow"].types
    if not (types.is_integer(array.type) or types.is_floating(array.type)):
        return None
    dtype = np.dtype(array.type.to_pandas_dtype())
    parts = [part for part in getattr(array, "chunks", [array]) if len(part)]
    if dtype not in READABLE_DTYPES or (len(parts) == 1 and not array.null_count):
        return None
    chunks = []
    for part in parts:
        validity, data = part.buffers()
        values = np.frombuffer(data, dtype, len(part), part.offset * dtype.itemsize)
        bitmap = np.frombuffer(validity, np.uint8) if part.null_count else None
        chunks.append((values, bitmap, part.offset))
    return Chunked(chunks)
