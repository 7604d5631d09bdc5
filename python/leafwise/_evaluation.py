"""The results of metrics, and calling those written in Python."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# (predictions, Dataset) -> (name, value, maximize), or a list of those.
type MetricFunction = Callable[[NDArray[np.float64], Any], Any]
type MetricFunctions = MetricFunction | Sequence[MetricFunction] | None


class EvalResult(NamedTuple):
    """One metric on one data set.

    It unpacks into four values, or into five if it comes from `cv`, where `metric_value` is the
    mean over the folds.
    """

    dataset_name: str
    metric_name: str
    metric_value: float
    maximize: bool
    metric_std_dev: float | None = None

    def is_cv_result(self) -> bool:
        """Whether it sums up several folds."""
        return self.metric_std_dev is not None

    def __len__(self) -> int:
        return 5 if self.is_cv_result() else 4

    def __iter__(self) -> Iterator[Any]:
        return iter(self[: len(self)])


def custom_results(
    feval: MetricFunctions, predictions: NDArray[np.float64], data: object, name: str
) -> list[EvalResult]:
    """What the user's metrics say of `predictions`."""
    results = []
    for function in [feval] if callable(feval) else feval or []:
        if function is None:
            continue
        # Each gets its own copy, because metrics often round or clip in place.
        returned = function(predictions.copy(order="F"), data)
        for item in returned if isinstance(returned, list) else [returned]:
            if not isinstance(item, tuple | list) or len(item) != 3:
                raise ValueError(f"A metric must return (name, value, maximize), not {item!r}")
            results.append(EvalResult(name, *item))
    return results


def describe(results: Sequence[Sequence[Any]], show_stdv: bool = True) -> str:
    """The results on one line."""
    return "\t".join(
        f"{data}'s {metric}: {value:g}" + (f" + {rest[0]:g}" if rest and show_stdv else "")
        for data, metric, value, _, *rest in results
    )
