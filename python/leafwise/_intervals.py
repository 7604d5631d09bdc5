"""Prediction intervals from a model of several quantiles, by conformalized quantile regression.

See Romano, Patterson and Candès, 2019. A held-out row's miss is how far its label lies outside a
pair of quantiles, and is negative inside. Widening the pair by the misses' own quantile gives the
coverage that was asked for, however well or badly the model fits.
"""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._refit import objective_params
from leafwise.errors import LightGBMError
from leafwise.parameters import PARAMETERS, main_name

# A margin is kept for each coverage that is a multiple of 1 / _STEPS.
_STEPS = 1000
# Labels such as ratings often equal a quantile, and rows that miss alike would be covered all or
# none. So where misses tie, each row's margin varies by up to this share of the labels' spread.
_JITTER = 1e-6
# What makes `predict` give the quantiles that were calibrated, whatever the booster's parameters.
PLAIN = {
    "predict_raw_score": False,
    "predict_leaf_index": False,
    "predict_contrib": False,
    "start_iteration_predict": 0,
}


def check_options(options: Mapping[str, Any]) -> None:
    """Refuses the arguments of `predict` that ask for something other than the quantiles."""
    others = {*PLAIN, "num_iteration_predict", "start_iteration", "num_iteration"}
    for name in options:
        if {name, main_name(name)} & others or name.startswith("pred_"):
            raise TypeError(f"Intervals are of the whole model's predictions, and take no {name}")


def parameters_among(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those arguments of `predict` that are parameters, or stand for one."""
    header = {"header": True} if options.get("data_has_header") else {}
    return header | {
        name: value for name, value in options.items() if main_name(name) in PARAMETERS
    }


def has_quantiles(model: _core.Model) -> bool:
    """Whether the model predicts several quantiles."""
    return model.objective.startswith("multiquantile")


def calibrate(
    model: _core.Model, quantiles: NDArray[Any], labels: NDArray[Any], weights: NDArray[Any] | None
) -> dict[str, Any]:
    """What `intervals` needs, as JSON values. `quantiles` are predictions for held-out rows."""
    num_pairs, labels = len(_alphas(model)) // 2, labels.astype(np.float64)
    weights = np.ones(len(labels)) if weights is None else weights / np.float64(weights.max())
    quantiles, labels, weights = (array[weights > 0] for array in (quantiles, labels, weights))
    # The row to come counts as one more, whose miss may be the largest.
    wanted = np.arange(1, _STEPS) * (weights.sum() + weights.mean()) / _STEPS
    draws = np.random.RandomState(0).random_sample(len(labels))
    pairs = []
    for pair in range(num_pairs):  # The outermost first.
        low, high = quantiles[:, pair], quantiles[:, -1 - pair]
        misses: NDArray[np.float64] = np.maximum(low - labels, labels - high)
        counts: NDArray[np.intp] = np.unique(misses, return_counts=True)[1]
        has_ties = int(counts.max()) > 1 + len(misses) / _STEPS
        jitter = _JITTER * float(np.ptp(labels)) if has_ties else 0.0
        misses -= jitter * draws
        order = np.argsort(misses, kind="stable")
        ranks = np.searchsorted(np.cumsum(weights[order]), wanted)
        margins = misses[order[ranks[ranks < len(order)]]]
        pairs.append({"margins": margins.tolist(), "jitter": jitter})
    return {"model": _fingerprint(model), "pairs": pairs}


def intervals(
    model: _core.Model,
    calibration: Mapping[str, Any] | None,
    quantiles: NDArray[Any],
    coverage: float | None,
    table: Callable[[], _core.Table],
) -> NDArray[np.float64]:
    """The lower and the upper end for each row of `quantiles`, which are predicted for `table`."""
    alphas = _alphas(model)
    spans = np.subtract(alphas[::-1], alphas)[: len(alphas) // 2]
    coverage = spans[0] if coverage is None else coverage
    if not 0 < coverage < 1:
        raise LightGBMError(f"coverage must be between 0 and 1, not {coverage}")
    pair = int(np.argmin(np.abs(spans - coverage)))
    margins, jitter = _margins(model, calibration, pair)
    step = max(int(np.ceil(round(coverage * _STEPS, 6))), 1)
    if step > len(margins):
        raise LightGBMError(
            f"The calibration can vouch for a coverage of {len(margins) / _STEPS} at most, not "
            f"{coverage}. It takes n rows for n / (n + 1), up to {1 - 1 / _STEPS}"
        )
    margin = margins[step - 1] + (jitter and jitter * _core.draw_from_rows(table()))
    low, high = quantiles[:, pair], quantiles[:, -1 - pair]
    middle = (low + high) / 2
    return np.column_stack([np.minimum(low - margin, middle), np.maximum(high + margin, middle)])


def _alphas(model: _core.Model) -> list[float]:
    alphas: list[float] = objective_params(model).get("alpha", [])
    if not has_quantiles(model) or not 2 <= len(alphas) == model.num_class:
        raise LightGBMError(
            "Intervals need a model of several quantiles: train with objective='quantile' and a "
            "list such as alpha=[0.05, 0.5, 0.95]"
        )
    return alphas


def _margins(
    model: _core.Model, calibration: Mapping[str, Any] | None, pair: int
) -> tuple[NDArray[np.float64], float]:
    try:
        if calibration is not None and calibration["model"] == _fingerprint(model):
            saved = calibration["pairs"][pair]
            return np.fromiter(saved["margins"], np.float64), float(saved["jitter"])
    except LookupError, OverflowError, TypeError, ValueError:
        raise LightGBMError("The model's calibration is corrupt") from None
    raise LightGBMError(
        f"The model {'is not' if calibration is None else 'has changed since it was'} calibrated. "
        "Call calibrate_intervals with rows that it was not trained on, or train with "
        "validation_fraction or a preset"
    )


def _fingerprint(model: _core.Model) -> int:
    return zlib.crc32((model.tree_array("leaf_value")[0] + 0.0).astype("<f8").tobytes())
