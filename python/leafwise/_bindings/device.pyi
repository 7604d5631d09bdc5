from typing import Any, Literal, final

import numpy as np
from numpy.typing import NDArray

from leafwise._bindings.config import Config
from leafwise._bindings.dataset import BinnedData, Bins
from leafwise._bindings.predictor import Predictor
from leafwise._bindings.table import Table

def check_device(device_id: int) -> int:
    """The number of that GPU, or of the current one for -1. Says why, if it cannot be used."""

@final
class DeviceArray:
    """A view, through DLPack, of a vector or matrix on a GPU. It keeps the array alive."""

    device_id: int
    shape: tuple[int, ...]

    def __init__(self, array: Any) -> None: ...
    @property
    def num_rows(self) -> int: ...
    def to_host(
        self, rows: NDArray[np.uint32] | None = None, num_threads: int = 1
    ) -> NDArray[Any]: ...

@final
class DeviceResult:
    """Finished values on a GPU, for a library's `from_dlpack`."""

    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: Any = None,
    ) -> object: ...

def bin_on_device(bins: Bins, config: Config, rows: Table | DeviceArray) -> BinnedData | None:
    """Bins that stay on the GPU, or None if they must be made on the host. A table is dense."""

@final
class DevicePredictor:
    """A Predictor's model on a GPU. A result is where the rows were."""

    device_id: int

    def __init__(self, on_host: Predictor, device_id: int) -> None: ...
    def scores(
        self,
        rows: Table | DeviceArray,
        num_threads: int = 0,
        kind: Literal["sum", "raw", "prediction"] = "prediction",
        offsets: NDArray[Any] | None = None,
        early_stop_period: int = 0,
        early_stop_margin: float = 0.0,
    ) -> NDArray[np.float64] | DeviceResult: ...
    def leaf_indices(
        self, rows: Table | DeviceArray, num_threads: int = 0
    ) -> NDArray[np.int32] | DeviceResult: ...
