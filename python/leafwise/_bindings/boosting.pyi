from collections.abc import Iterable
from typing import final

import numpy as np
from numpy.typing import NDArray

from leafwise._bindings.config import Config
from leafwise._bindings.dataset import BinnedData, Metadata
from leafwise._bindings.model import Model
from leafwise._bindings.network import Network
from leafwise._bindings.table import Table

# Flat, class by class.
type _Scores = NDArray[np.float64]

def follows_bins(model: Model, data: BinnedData) -> bool:
    """Whether the bins alone tell which leaf of each tree a row reaches."""

def refit(config: Config, model: Model, table: Table, metadata: Metadata) -> Model: ...

@final
class Boosting:
    """A training run, for one thread at a time. Set 0 is the training data.

    `scores` are the model's raw sums so far, and may be None if it follows the bins.
    """

    def __init__(
        self,
        config: Config,
        features: BinnedData,
        metadata: Metadata,
        scores: _Scores | None,
        model: Model | None,
        forced_splits: Iterable[tuple[int, float, int, int]],
        network: Network | None = None,
    ) -> None: ...
    @property
    def model(self) -> Model:
        """A snapshot, which is the same object until the model changes."""
    @property
    def num_class(self) -> int: ...
    def add_validation_set(
        self, features: BinnedData, metadata: Metadata, scores: _Scores | None
    ) -> None: ...
    def reset_config(self, config: Config) -> None: ...
    def train_one_iteration(
        self, gradients: _Scores | None = None, hessians: _Scores | None = None
    ) -> bool:
        """Returns whether any tree split."""
    def roll_back_one_iteration(self) -> None: ...
    def scores_for_gradients(self) -> _Scores: ...
    def scores(self, index: int) -> _Scores: ...
    def predictions(self, index: int) -> NDArray[np.float64]:
        """Flat, row by row, after the link."""
    def evaluate(self, index: int) -> list[tuple[str, float, bool]]: ...
