"""The options of `predict`, and the shapes of its results."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

import numpy as np

from leafwise import _core
from leafwise.devices import is_on_gpu, on_host, view_on_gpu
from leafwise.errors import LightGBMError, warn
from leafwise.frames import as_frame
from leafwise.parameters import PARAMETERS, by_main_name, checked, overridden
from leafwise.schema import Schema

_PREDICTION_NAMES = {"num_threads"} | {
    name for name, parameter in PARAMETERS.items() if parameter.role == "prediction"
}


def prediction_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `params` that apply to prediction, under their main names."""
    return {k: value for k, value in by_main_name(params).items() if k in _PREDICTION_NAMES}


@dataclass(frozen=True, slots=True)
class Options:
    """The parameters that apply to one call, read out of a Config once for speed."""

    num_threads: int
    start_iteration: int
    num_iteration: int | None
    raw_score: bool
    pred_leaf: bool
    pred_contrib: bool
    check_shape: bool
    early_stop_period: int
    early_stop_margin: float
    file_params: dict[str, Any]
    on_gpu: bool | None  # None leaves it to where the data is.
    gpu_device_id: int


def options_of(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> Options:
    """Checks what one call was given, over the booster's own prediction parameters."""
    config = checked(overridden(defaults, given))
    params = by_main_name(given)
    roles = {name: PARAMETERS[name].role for name in params if name in PARAMETERS}
    usable = _PREDICTION_NAMES | {"verbosity", "device_type", "gpu_device_id"}
    if idle := [n for n, role in roles.items() if role not in ("file", "hint") and n not in usable]:
        warn(f"These parameters have no effect on prediction: {', '.join(idle)}")
    return Options(
        config.num_threads,
        config.start_iteration_predict,
        config.num_iteration_predict if config.is_set("num_iteration_predict") else None,
        config.predict_raw_score,
        config.predict_leaf_index,
        config.predict_contrib,
        not config.predict_disable_shape_check,
        config.pred_early_stop_freq if config.pred_early_stop else 0,
        config.pred_early_stop_margin,
        {name: params[name] for name, role in roles.items() if role == "file"},
        config.device_type != "cpu" if config.is_set("device_type") else None,
        config.gpu_device_id,
    )


# The model, its prediction parameters, those given, start_iteration, num_iteration, the best
# iteration and raw_score.
type Request = tuple[_core.Model, dict[str, Any], dict[str, Any], int, int | None, int, bool]


class Call:
    """All that `predict` can work out before it sees the data. It reuses what `last` has."""

    __slots__ = ("kind", "on_gpu", "options", "predictor", "request", "rounds", "score_row")

    def __init__(self, request: Request, last: Call | None) -> None:
        model, defaults, given, start, count, best_iteration, raw_score = request
        # A list or an array may be changed in place, and then still equal itself.
        self.request: Request | None = request if all(map(np.isscalar, given.values())) else None
        if last and last.request and last.request[1:3] == (defaults, given):
            options = last.options
        else:
            options = options_of(defaults, given)
        self.options: Options = options

        start = start or options.start_iteration
        count = options.num_iteration if count is None else count
        if count is None:
            count = best_iteration if start <= 0 else 0
        self.rounds: tuple[_core.Model, int, int] = (model, start, count)
        self.predictor: _core.Predictor = (
            last.predictor if last and last.rounds == self.rounds else _core.Predictor(*self.rounds)
        )
        self.on_gpu: _core.DevicePredictor | None = (
            last.on_gpu if last and last.rounds == self.rounds else None
        )
        self.kind: Literal["raw", "prediction"] = (
            "raw" if raw_score or options.raw_score else "prediction"
        )
        is_plain = not (
            options.pred_leaf or options.pred_contrib or options.early_stop_period or options.on_gpu
        )
        self.score_row = _core.RowScorer(self.predictor, self.kind).score if is_plain else _decline

    def predictor_on_gpu(self, rows: _core.Table | _core.DeviceArray) -> _core.DevicePredictor:
        """On the GPU that has the rows, or else the one that the options name."""
        device_id = _core.check_device(getattr(rows, "device_id", self.options.gpu_device_id))
        predictor = self.on_gpu
        if predictor is None or predictor.device_id != device_id:
            predictor = self.on_gpu = _core.DevicePredictor(self.predictor, device_id)
        return predictor


def rows_on_gpu(data: Any, schema: Schema, check_shape: bool) -> _core.DeviceArray | None:
    """`data` if it is on a GPU and can be read in place. Refuses one of the wrong width."""
    if not is_on_gpu(data):
        return None
    array = view_on_gpu(data)
    if array.shape[1:] == (schema.num_features,):
        return array
    schema.table(np.empty((0, *array.shape[1:])), check_shape=check_shape)
    return None


def _decline(data: object, /) -> None:
    return None


def require_names(data: Any, names: list[str]) -> None:
    """Refuses a frame that does not have exactly these columns, in order."""
    if frame := as_frame(data):
        for position, (expected, found) in enumerate(zip_longest(names, frame.names)):
            if expected != found:
                raise LightGBMError(
                    f"The column at position {position} is {found!r}, where the model has "
                    f"{expected!r}"
                )


def checked_offsets(offset: Any, num_rows: int, num_class: int) -> Any:
    """`offset` in the shape of the scores. It may be flat, class by class, as `init_score` is."""
    offsets = np.asarray(on_host(offset), dtype=np.float64)
    shape = (num_rows, num_class) if num_class > 1 else (num_rows,)
    if offsets.ndim == 0:
        offsets = np.full(shape, offsets)
    if offsets.shape not in ((num_rows, num_class), (num_rows * num_class,)):
        raise LightGBMError(f"offset must have the shape {shape}, not {offsets.shape}")
    if not np.isfinite(offsets).all():
        raise LightGBMError("offset must be finite")
    return np.ascontiguousarray(offsets.reshape(shape, order="F"))


def contributions(
    predictor: _core.Predictor, table: _core.Table, data: Any, num_features: int, threads: int
) -> Any:
    """SHAP values, which are sparse in the format of `data` if that is."""
    if not table.is_sparse:
        return predictor.contributions(table, threads)
    from scipy import sparse

    kind = sparse.csr_array if isinstance(data, sparse.sparray) else sparse.csr_matrix
    shape = (data.shape[0], num_features + 1)
    by_class = [kind(parts, shape) for parts in predictor.sparse_contributions(table, threads)]
    if data.format == "csc":
        by_class = [matrix.tocsc() for matrix in by_class]
    return by_class if len(by_class) > 1 else by_class[0]
