"""Data that arrives in batches, and is read again for each step so that only one is held."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise.arrays import is_sparse
from leafwise.batch_fields import BATCH_KEYS, FieldGatherer, fields_of_batch
from leafwise.devices import is_on_gpu
from leafwise.errors import LightGBMError
from leafwise.frames import as_frame
from leafwise.outline import Outline
from leafwise.schema import Schema
from leafwise.sources import (
    FrameSource,
    GpuSource,
    MatrixSource,
    Sequence,
    SequenceSource,
    Source,
    WholeSource,
)


class BatchSource(Source):
    """Opening it reads all the batches once, for the number of rows, the fields and the outline.

    `read` starts a pass. `schema` is the one that the rows will be matched to, if that is known.
    """

    def __init__(
        self,
        read: Callable[[], Iterator[WholeSource | None]],
        config: _core.Config,
        schema: Schema | None,
    ) -> None:
        self._read, self._config, self._layout = read, config, schema
        self._first_pass: Counter[str] | None = None
        fields = FieldGatherer()
        self._outline = self._survey(None, fields) if schema is None else None
        if schema is not None:
            for _ in self._pass(fields.add):
                pass
        assert self._first_pass is not None
        assert self._layout is not None
        super().__init__(self._first_pass["rows"], self._layout.num_features)
        self.fields = fields.whole()

    def outline(self, base: Schema | None) -> Outline:
        return self._outline if base is None and self._outline else self._survey(base)

    def tables(self, schema: Schema, by_row: bool = False) -> Iterator[_core.Table]:
        return self._pass(lambda batch, _: batch.table(schema, by_row))

    def sample_and_tables(
        self, schema: Schema, config: _core.Config, rows: NDArray[np.uint32]
    ) -> tuple[_core.Table, None, Iterable[_core.Table]]:
        def sample_of(batch: WholeSource, first_row: int) -> Any:
            begin, end = np.searchsorted(wanted, [first_row, first_row + batch.num_rows])
            return batch.take(schema, wanted[begin:end] - first_row) if begin < end else None

        wanted = rows.astype(np.int64)
        sample = stacked(self._pass(sample_of), len(rows), schema, config)
        return sample, None, self.tables(schema)

    def _survey(self, base: Schema | None, fields: FieldGatherer | None = None) -> Outline:
        outline: Outline | None = None

        def add(batch: WholeSource, first_row: int) -> None:
            nonlocal outline
            own = batch.outline(base)
            outline = own if outline is None else outline.merged(own)
            self._layout = self._layout or outline.start
            if fields is not None:
                fields.add(batch, first_row)

        for _ in self._pass(add):
            pass
        assert outline is not None
        return outline

    def _pass(self, work: Callable[[WholeSource, int], Any]) -> Iterator[Any]:
        """What `work` makes of each batch and its first row. Refuses to differ from the first."""
        seen: Counter[str] = Counter()
        for batch in self._read():
            if batch is None:
                continue
            first_row = seen["rows"]
            seen["rows"] += batch.num_rows
            if self._first_pass is not None and seen["rows"] > self._first_pass["rows"]:
                raise _changed(f"more than the {self._first_pass['rows']} rows of the first")
            try:
                results = [work(batch, first_row)]
                seen.update(self._fingerprints(batch, first_row))
            except LightGBMError as error:
                raise LightGBMError(
                    f"In the batch that starts at row {first_row}: {error}"
                ) from None
            del batch  # No name may hold it while the next one is made.
            yield results.pop()
        self._check_pass(seen)

    def _fingerprints(self, batch: WholeSource, first_row: int) -> dict[str, int]:
        assert self._layout is not None
        tables = {"features": batch.table_to_compare(self._layout)}
        for name, values in batch.fields.items():
            rows = np.repeat(values, values) if name == "group" else values
            if rows.dtype.kind != "O":
                tables[name] = _core.Table.from_array(rows.reshape(len(rows), -1))
        return {
            name: _core.fingerprint(self._config, table, first_row)
            for name, table in tables.items()
        }

    def _check_pass(self, seen: Counter[str]) -> None:
        first = self._first_pass = self._first_pass or seen
        if not first["rows"]:
            raise LightGBMError("The batches have no rows")
        if seen["rows"] != first["rows"]:
            raise _changed(f"{seen['rows']} rows, and the first {first['rows']}")
        for name in {**first, **seen}:
            if (seen[name] - first[name]) % 2**64:
                raise _changed(f"other values of the {name} than the first, or another order")


def open_data(data: Any, config: _core.Config, schema: Schema | None = None) -> Source:
    """Opens anything but a file. `schema` is the one that it will be matched to, if known."""
    if isinstance(data, np.ndarray):
        return MatrixSource(data)
    if isinstance(data, Sequence):
        return SequenceSource([data])
    if isinstance(data, list) and data:
        if all(isinstance(part, (np.ndarray, Sequence)) for part in data):
            return SequenceSource(data)
        if not _is_batch(data[0]):
            if all(isinstance(row, (list, tuple)) for row in data):
                return MatrixSource(data)
            raise TypeError(
                "A list of data must hold only batches, only arrays and Sequences, or only rows "
                "of numbers"
            )
    if not is_batches(data):
        return _open_whole(
            data,
            "A Dataset needs an array, a frame, a sparse matrix, a list, "
            "a Sequence, a source of batches or a path",
        )
    if isinstance(data, Iterator):
        raise TypeError(
            f"A Dataset reads its batches several times, but this {type(data).__name__} can be "
            "read only once. Give the function that makes it, without calling it"
        )

    def read() -> Iterator[WholeSource | None]:
        batches = data() if callable(data) and not isinstance(data, Iterable) else data
        if not isinstance(batches, Iterable) or _is_table(batches):
            raise TypeError(
                f"The function must return or yield batches, not a {type(batches).__name__}"
            )
        return map(open_batch, batches)

    return BatchSource(read, config, schema)


def is_batches(data: Any) -> bool:
    """Whether `data` is a source of batches that can only be read in order."""
    if isinstance(data, (list, tuple)):
        has_only_arrays = all(isinstance(part, (np.ndarray, Sequence)) for part in data)
        return bool(data) and _is_batch(data[0]) and not (has_only_arrays and type(data) is list)
    if _is_table(data) or isinstance(data, (Mapping, str, bytes, Sequence)):
        return False
    return callable(data) or isinstance(data, Iterable)


def open_batch(batch: Any) -> WholeSource | None:
    """Opens features, or a tuple or dict of features and fields. None if there are no rows."""
    if isinstance(batch, (tuple, list)) and 1 <= len(batch) <= 3 and _is_table(batch[0]):
        batch = dict(zip(BATCH_KEYS, batch, strict=False))
    given = dict(batch) if isinstance(batch, Mapping) else {"data": batch}
    if "data" not in given or given.keys() - {*BATCH_KEYS}:
        raise TypeError(
            f"A batch has the keys {[*given]}. It needs 'data', and may have {[*BATCH_KEYS[1:]]}"
        )
    data = given.pop("data")
    if getattr(data, "shape", ())[:1] == (0,):
        return None
    source = _open_whole(
        data,
        "A batch must be an array, a frame or a sparse matrix, a tuple of "
        "that with its label and weight, or a dict",
    )
    source.fields = fields_of_batch(given, source.num_rows)
    return source


def stacked(
    pieces: Iterable[Any], num_rows: int, schema: Schema, config: _core.Config
) -> _core.Table:
    """One table, by column, of what `WholeSource.take` gave. A piece may be None."""
    present = (piece for piece in pieces if piece is not None)
    matrix, done = np.zeros(0), 0
    for piece in present:
        if is_sparse(piece):
            from scipy import sparse

            blocks = [matrix[:done]] * (done > 0) + [piece, *present]
            matrix = sparse.vstack([*map(sparse.csr_array, blocks)], format="csr")
            break
        if not done:  # Filled as the pieces come, so that the sample is never there twice.
            matrix = np.zeros_like(piece, shape=(num_rows, piece.shape[1]))
        matrix = matrix.astype(np.result_type(matrix, piece), copy=False)
        matrix[done : done + len(piece)] = piece
        done += len(piece)
    return _core.by_column(config, schema.table_of_matrix(matrix, by_row=False))


def _open_whole(data: Any, expected: str) -> WholeSource:
    if frame := as_frame(data):
        return FrameSource(frame)
    if is_on_gpu(data):
        return GpuSource(data)
    if is_sparse(data) or hasattr(data, "__array__"):
        return MatrixSource(data)
    raise TypeError(f"{expected}, not {type(data).__name__}")


def _is_table(data: Any) -> bool:
    if isinstance(data, np.generic):
        return False
    return is_sparse(data) or any(hasattr(data, n) for n in ("__array__", "__dlpack__", "columns"))


def _is_batch(item: Any) -> bool:
    """Tells the first of a list of batches from the first of a list of rows."""
    features = item[0] if isinstance(item, (tuple, list)) and item else item
    return isinstance(item, Mapping) or len(getattr(features, "shape", ())) == 2


def _changed(what: str) -> LightGBMError:
    return LightGBMError(
        f"The batches changed between passes: this one gave {what}. Each pass must start at the "
        "beginning, and give the same rows in the same order"
    )
