from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO, final

import numpy as np
from numpy.typing import NDArray

from leafwise._bindings.config import Config
from leafwise._bindings.table import Table

def check_shape(num_rows: int, num_columns: int) -> None:
    """Refuses an empty table, or one past the limits."""

def by_column(config: Config, table: Table) -> Table:
    """`table`, or a copy by column if it is sparse by row."""

@final
class Metadata:
    """A checked, immutable copy of the labels and the other fields of each row.

    `init_score` goes class by class, `group` holds the queries' boundaries, `position` is int32.
    """

    def __init__(
        self,
        num_rows: int,
        label: NDArray[Any],
        weight: NDArray[Any] | None = None,
        init_score: NDArray[Any] | None = None,
        group: NDArray[Any] | None = None,
        position: NDArray[Any] | None = None,
        places: tuple[list[tuple[int, int]], list[tuple[int, int]]] | None = None,
    ) -> None: ...

@final
class BinnedData:
    """Immutable binned features."""

    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        """Checks and loads what `to_arrays` gave."""
    @staticmethod
    def read(arrays: Sequence[NDArray[Any]], file: BinaryIO, num_bytes: int) -> BinnedData:
        """The same, with the last array's bytes still to come from `file`."""
    def to_arrays(self, with_bytes: bool = True) -> tuple[NDArray[Any], ...]:
        """Five arrays: of int64, float64, uint32, uint16 and uint8. The last may be left empty."""
    def byte_columns(self) -> list[memoryview]:
        """The parts of that last array, without a copy. They are valid only while this lives."""
    @property
    def num_rows(self) -> int: ...
    @property
    def num_features(self) -> int: ...
    @property
    def has_raw_values(self) -> bool: ...
    @property
    def bins(self) -> Bins: ...
    def feature(self, index: int) -> tuple[int, int, list[float]]:
        """Its number of bins, largest usable `min_data_in_leaf`, and upper bounds or categories."""
    def categorical_features(self) -> list[int]: ...
    def has_bins_of(self, other: BinnedData) -> bool:
        """Whether this can validate a model trained on `other`."""
    def has_rows_of(self, other: BinnedData) -> bool:
        """Whether, under the same bins, every row is in the same ones."""
    def subset(self, config: Config, rows: NDArray[np.int64]) -> BinnedData:
        """`rows` ascend, and may repeat."""
    def joined(self, other: BinnedData) -> BinnedData: ...

def choose_sample(
    config: Config, num_rows: int, metadata: Metadata | None = None
) -> tuple[NDArray[np.uint32], int]:
    """The ascending rows that bins are found from, and the number of rows that have weight."""

def checksum(pieces: Iterable[memoryview]) -> int:
    """Of a Dataset file, from consecutive views of bytes."""

def fingerprint(config: Config, table: Table, first_row: int) -> int:
    """A hash of rows from `first_row` on. Those of batches add up, modulo 2**64, to the whole's."""

@final
class Bins:
    """Each feature's bins, without any rows. Sparse tables must be by column."""

    @staticmethod
    def find(
        config: Config,
        table: Table,
        rows: NDArray[np.uint32],
        population: int,
        categorical: Sequence[int],
        forced_bounds: Mapping[int, Sequence[float]],
        exact_bounds: Mapping[int, Sequence[float]],
    ) -> Bins:
        """From the ascending `rows` of `table`, which stand for `population` rows."""
    def apply(self, config: Config, num_rows: int, batches: Iterable[Table]) -> BinnedData: ...
