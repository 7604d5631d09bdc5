"""The binary file of a Dataset. docs/data.md describes the format."""

import json
import os
import struct
from io import BufferedReader
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._atomic import atomic_writer
from leafwise.binning import Binned
from leafwise.errors import LightGBMError, cause_of
from leafwise.fields import Fields
from leafwise.schema import Schema

_MAGIC = b"\x89leafwise data\r\n"
_LIGHTGBM_MAGIC = b"______LightGBM_B"
_VERSION = 1

# The arrays in order: the header as JSON, the core's five, then the fields.
_CORE_DTYPES = ("<i8", "<f8", "<u4", "<u2", "u1")
_FIELD_DTYPES = {"label": "<f8", "weight": "<f8", "group": "<i4", "position": "<i4"}
_DTYPES = [np.dtype(code) for code in ("u1", *_CORE_DTYPES, *_FIELD_DTYPES.values())]
# This array is most of the file. It goes straight from the columns, and back into them.
_BYTES_AT = len(_CORE_DTYPES)
# The version, a checksum of the arrays, and their lengths.
_PREAMBLE = struct.Struct(f"<IQ{len(_DTYPES)}Q")


def is_dataset_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file starts as `save` would start it."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(len(_MAGIC))
    if start == _LIGHTGBM_MAGIC:
        raise LightGBMError(
            f"{os.fspath(path)} is LightGBM's binary Dataset, which only LightGBM reads. Build "
            "the Dataset from its raw data"
        )
    return start == _MAGIC


def save(path: str | os.PathLike[str], binned: Binned, fields: Fields) -> None:
    """Writes everything but the initial scores."""
    header = json.dumps({"schema": binned.schema.to_state(), "options": binned.options})
    parts = (
        np.frombuffer(header.encode(), np.uint8),
        *binned.data.to_arrays(with_bytes=False),
        *(fields.arrays.get(name, ()) for name in _FIELD_DTYPES),
    )
    arrays = [np.ascontiguousarray(*pair) for pair in zip(parts, _DTYPES, strict=True)]
    lengths, pieces = [*map(len, arrays)], _pieces(arrays, binned.data)
    lengths[_BYTES_AT] = sum(map(len, binned.data.byte_columns()))
    with atomic_writer(path) as file:
        file.write(_MAGIC + _PREAMBLE.pack(_VERSION, _core.checksum(pieces), *lengths))
        file.writelines(pieces)


def load(path: str | os.PathLike[str]) -> tuple[Binned, dict[str, NDArray[Any]]]:
    """The bins and the fields. Nothing in the file is trusted."""
    try:
        with open(path, "rb") as file:
            data, arrays = _read(file)
        header = json.loads(arrays[0].tobytes())
        fields = dict(zip(_FIELD_DTYPES, arrays[_BYTES_AT + 1 :], strict=True))
        schema = Schema.from_state(header["schema"])
        if (len(fields["label"]), schema.num_features) != (
            data.num_rows,
            data.num_features,
        ):
            raise ValueError("its labels or names do not fit its bins")
        options = {name: str(text) for name, text in header["options"].items()}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise LightGBMError(
            f"Cannot load the Dataset file {os.fspath(path)}: {cause_of(error)}"
        ) from None
    options["linear_tree"] = str(int(data.has_raw_values))
    return Binned(data, schema, options), {name: a for name, a in fields.items() if len(a)}


def _read(file: BufferedReader) -> tuple[_core.BinnedData, list[NDArray[Any]]]:
    """The bins, and the arrays, of which the one that went into the columns is empty."""
    checksum, layout = _read_layout(file)
    arrays = [_read_array(file, *entry) for entry in layout[:_BYTES_AT]] + [np.empty(0, np.uint8)]
    data = _core.BinnedData.read(arrays[1:], file, layout[_BYTES_AT][1])
    arrays += [_read_array(file, *entry) for entry in layout[_BYTES_AT + 1 :]]
    if _core.checksum(_pieces(arrays, data)) != checksum:
        raise ValueError("it is corrupt, for its checksum is wrong")
    return data, arrays


def _read_array(file: BufferedReader, dtype: np.dtype[Any], length: int) -> NDArray[Any]:
    array = np.empty(length, dtype)
    if file.readinto(array.data) != array.nbytes:
        raise ValueError("it is truncated")
    return array


def _read_layout(file: BufferedReader) -> tuple[int, list[tuple[np.dtype[Any], int]]]:
    """The checksum, and each array's type and length."""
    file.seek(len(_MAGIC))
    preamble = file.read(_PREAMBLE.size)
    if len(preamble) < _PREAMBLE.size:
        raise ValueError("it is truncated")
    version, checksum, *lengths = _PREAMBLE.unpack(preamble)
    if version != _VERSION:
        raise ValueError(f"its format is version {version}, and this leafwise reads {_VERSION}")
    layout = list(zip(_DTYPES, lengths, strict=True))
    expected = file.tell() + sum(dtype.itemsize * length for dtype, length in layout)
    if (size := os.fstat(file.fileno()).st_size) != expected:
        raise ValueError(f"it is truncated or corrupt, with {size} bytes instead of {expected}")
    return checksum, layout


def _pieces(arrays: list[NDArray[Any]], data: _core.BinnedData) -> list[memoryview]:
    """The file's arrays as bytes, which are valid while `data` lives."""
    pieces = [array.view(np.uint8).data for array in arrays]
    pieces[_BYTES_AT : _BYTES_AT + 1] = data.byte_columns()
    return pieces
