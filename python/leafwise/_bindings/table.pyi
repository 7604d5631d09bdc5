from collections.abc import Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

# Values, maybe with a bitmap of those that are not null, and the place of its first bit.
type Chunk = tuple[NDArray[Any], NDArray[np.uint8] | None, int]

@final
class Table:
    """A view of feature values, which keeps their arrays alive and copies none.

    Arrays hold float32, float64, integers or booleans in native byte order, at any stride.
    """

    @staticmethod
    def from_array(array: NDArray[Any]) -> Table: ...
    @staticmethod
    def from_columns(
        num_rows: int,
        columns: Iterable[tuple[NDArray[Any] | list[Chunk], NDArray[np.float64] | None]],
    ) -> Table:
        """Each column has numbers, and maybe a dictionary that they index; outside it is NaN."""
    @staticmethod
    def from_sparse(
        shape: tuple[int, int],
        by_row: bool,
        offsets: NDArray[Any],
        indices: NDArray[Any],
        values: NDArray[Any],
    ) -> Table: ...
    @property
    def num_rows(self) -> int: ...
    @property
    def num_columns(self) -> int: ...
    @property
    def is_sparse(self) -> bool: ...
    def take(self, rows: NDArray[np.uint32]) -> NDArray[np.float64]:
        """A copy of one or more rows of a dense table."""
    def select(self, columns: Iterable[int | None]) -> Table:
        """Some of a dense table's columns. None gives a column of zeros."""
