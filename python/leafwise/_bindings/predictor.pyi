from typing import Any, Literal, final

import numpy as np
from numpy.typing import NDArray

from leafwise._bindings.model import Model
from leafwise._bindings.table import Table

# data, indices, indptr
type _Csr = tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int64]]

@final
class Predictor:
    """A range of a model's iterations, ready to predict from any number of threads.

    Making one is cheap, but its first call prepares tables: keep it while the model is unchanged.
    A table needs at least the model's columns. `num_threads` of 0 or less takes the default.
    """

    def __init__(self, model: Model, start_iteration: int = 0, num_iteration: int = 0) -> None: ...
    def scores(
        self,
        table: Table,
        num_threads: int = 0,
        kind: Literal["sum", "raw", "prediction"] = "prediction",
        offsets: NDArray[Any] | None = None,
        early_stop_period: int = 0,
        early_stop_margin: float = 0.0,
    ) -> NDArray[np.float64]:
        """Shaped (rows,) or (rows, classes), like `offsets`.

        "sum" is training's running score, which differs from "raw" only for a random forest.
        """
    def leaf_indices(self, table: Table, num_threads: int = 0) -> NDArray[np.int32]:
        """Shaped (rows, trees)."""
    def contributions(self, table: Table, num_threads: int = 0) -> NDArray[np.float64]:
        """Shaped (rows, classes * (features + 1))."""
    def sparse_contributions(self, table: Table, num_threads: int = 0) -> list[_Csr]:
        """A CSR matrix shaped (rows, features + 1) for each class."""
    def interactions(self, table: Table, num_threads: int = 0) -> NDArray[np.float64]:
        """Shaped (rows, features + 1, features + 1), with classes second if there are several."""

@final
class RowScorer:
    """The short way to `Predictor.scores` for a single row."""

    def __init__(self, predictor: Predictor, kind: Literal["sum", "raw", "prediction"]) -> None: ...
    def score(self, data: object, /) -> NDArray[np.float64] | None:
        """None unless `data` is a plain array of floats, shaped (1, features)."""
