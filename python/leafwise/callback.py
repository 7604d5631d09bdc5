"""Functions that `train` and `cv` call each round.

A callback takes a `CallbackEnv`. It runs after the round, or before it if its `before_iteration`
attribute is true. Callbacks run by their `order` attribute, those without one first.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NoReturn

from leafwise._evaluation import EvalResult, describe
from leafwise.log import log_info, log_warning
from leafwise.parameters import by_main_name, overridden

__all__ = [
    "Callback",
    "CallbackEnv",
    "EarlyStopException",
    "EvalResult",
    "early_stopping",
    "log_evaluation",
    "record_evaluation",
    "reset_parameter",
]


@dataclass
class CallbackEnv:
    """The state of a run. Iterations count from 0, and include those of `init_model`."""

    model: Any  # A Booster, or in `cv` a CVBooster.
    params: dict[str, Any]
    iteration: int
    begin_iteration: int
    end_iteration: int
    evaluation_result_list: list[EvalResult] | None  # None before the round.


type Callback = Callable[[CallbackEnv], object]


class EarlyStopException(Exception):
    """Raise it in a callback to stop training. `best_iteration` counts from 0."""

    def __init__(self, best_iteration: int, best_score: list[EvalResult]) -> None:
        super().__init__(best_iteration, best_score)
        self.best_iteration = best_iteration
        self.best_score = best_score


@dataclass(eq=False)
class _LogEvaluationCallback:
    period: int
    show_stdv: bool
    order: int = 10
    before_iteration: bool = False

    def __call__(self, env: CallbackEnv) -> None:
        rounds = env.iteration + 1
        if self.period > 0 and env.evaluation_result_list and rounds % self.period == 0:
            log_info(f"[{rounds}]\t{describe(env.evaluation_result_list, self.show_stdv)}")


def log_evaluation(period: int = 1, show_stdv: bool = True) -> _LogEvaluationCallback:
    """Logs the metrics every `period` rounds, in `cv` with their spread if `show_stdv`."""
    return _LogEvaluationCallback(period, show_stdv)


@dataclass(eq=False)
class _RecordEvaluationCallback:
    eval_result: dict[str, dict[str, list[float]]]
    order: int = 20
    before_iteration: bool = False

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self.eval_result.clear()
        results: Sequence[Sequence[Any]] = env.evaluation_result_list or ()
        for data, metric, value, _, *spread in results:
            history = self.eval_result.setdefault(data, OrderedDict())
            if spread:
                history.setdefault(f"{metric}-mean", []).append(value)
                history.setdefault(f"{metric}-stdv", []).append(spread[0])
            else:
                history.setdefault(metric, []).append(value)


def record_evaluation(eval_result: dict[str, dict[str, list[float]]]) -> _RecordEvaluationCallback:
    """Empties `eval_result`, then fills it as `{"valid_0": {"l2": [a value for each round]}}`."""
    if not isinstance(eval_result, dict):
        raise TypeError(f"eval_result must be a dict to fill, not {type(eval_result).__name__}")
    return _RecordEvaluationCallback(eval_result)


@dataclass(eq=False)
class _ResetParameterCallback:
    kwargs: dict[str, Any]
    order: int = 10
    before_iteration: bool = True

    def __call__(self, env: CallbackEnv) -> None:
        wanted = {name: self._value(name, env) for name in self.kwargs}
        changes = {name: value for name, value in wanted.items() if value != env.params.get(name)}
        if changes:
            env.model.reset_parameter(changes)
            updated = overridden(env.params, changes)
            env.params.clear()
            env.params.update(updated)

    def _value(self, name: str, env: CallbackEnv) -> Any:
        schedule, index = self.kwargs[name], env.iteration - env.begin_iteration
        if callable(schedule):
            return schedule(index)
        if not isinstance(schedule, list):
            raise ValueError(
                f"The schedule of {name} must be a list or a callable, not "
                f"{type(schedule).__name__}"
            )
        if len(schedule) != env.end_iteration - env.begin_iteration:
            raise ValueError(
                f"The list for {name} has the length {len(schedule)}, but it needs a value for "
                f"each of the {env.end_iteration - env.begin_iteration} rounds (num_boost_round)"
            )
        return schedule[index]


def reset_parameter(**kwargs: list[Any] | Callable[[int], Any]) -> _ResetParameterCallback:
    """Sets parameters before each round, from a list by round or a function of the round.

    For example, `reset_parameter(learning_rate=lambda round: 0.3 * 0.99**round)`.
    """
    return _ResetParameterCallback(kwargs)


@dataclass
class _Best:
    """The best round so far for one metric on one data set."""

    position: int  # Among a round's results.
    min_delta: float
    iteration: int = -1
    results: list[EvalResult] = field(default_factory=list)
    restore_model: Callable[[], None] | None = None

    def is_beaten_by(self, result: EvalResult) -> bool:
        if not self.results:
            return True
        value, maximize, best = result[2], result[3], self.results[self.position][2]
        if best != best:  # Any number beats NaN.
            return value == value
        return value > best + self.min_delta if maximize else value < best - self.min_delta

    def consider(self, env: CallbackEnv, is_dart: bool) -> bool:
        """Takes this round if it is better, and returns whether it was."""
        results = env.evaluation_result_list or []
        if not self.is_beaten_by(results[self.position]):
            return False
        self.iteration, self.results = env.iteration, results
        if is_dart:  # Later rounds rescale earlier trees, so a prefix will not do.
            self.restore_model = env.model._checkpoint()
        return True

    def stop(self) -> NoReturn:
        """Ends the run at the best round."""
        if self.restore_model:
            self.restore_model()
        raise EarlyStopException(self.iteration, self.results)


def _is_dart(env: CallbackEnv) -> bool:
    return str(by_main_name(env.params).get("boosting")).lower() == "dart"


def _validation_positions(env: CallbackEnv) -> list[int]:
    """Where the results that are not of the training data stand."""
    train_name = getattr(env.model, "_train_data_name", None)
    results = env.evaluation_result_list or []
    return [position for position, result in enumerate(results) if result[0] != train_name]


@dataclass(eq=False)
class _EarlyStoppingCallback:
    stopping_rounds: int
    first_metric_only: bool
    verbose: bool
    min_delta: float | Sequence[float]
    order: int = 30
    before_iteration: bool = False
    _watched: list[_Best] = field(default_factory=list, repr=False)
    _is_dart: bool = field(default=False, repr=False)

    @property
    def enabled(self) -> bool:
        return self.stopping_rounds > 0

    def __call__(self, env: CallbackEnv) -> None:
        if not self.enabled:
            return
        results = env.evaluation_result_list or []
        if env.iteration == env.begin_iteration:
            self._start(env, results)
        for best in self._watched:
            if best.consider(env, self._is_dart):
                continue
            if env.iteration - best.iteration >= self.stopping_rounds:
                self._stop(best, "Early stopping ended training. The best iteration:")
        if self._watched and env.iteration == env.end_iteration - 1:
            self._stop(
                self._watched[0], "The rounds ran out before early stopping. The best iteration:"
            )

    def _start(self, env: CallbackEnv, results: list[EvalResult]) -> None:
        if not results:
            raise ValueError(
                "There is nothing for early stopping to watch: give at least one validation "
                "dataset and a metric"
            )
        metrics = list(dict.fromkeys(result[1] for result in results))
        min_deltas = dict(zip(metrics, self._min_deltas(len(metrics)), strict=True))
        self._is_dart = _is_dart(env)
        self._watched = [
            _Best(position, min_deltas[results[position][1]])
            for position in _validation_positions(env)
            if results[position][1] == metrics[0] or not self.first_metric_only
        ]
        if not self._watched:
            log_warning(
                "Only the training set is evaluated, so early stopping is off. Add a validation set"
            )
        elif self.verbose:
            log_info(
                f"Watching the validation scores: early stopping after {self.stopping_rounds} "
                "rounds without improvement"
            )

    def _min_deltas(self, count: int) -> list[float]:
        deltas = list(self.min_delta) if isinstance(self.min_delta, Sequence) else [self.min_delta]
        if any(delta < 0 for delta in deltas):
            raise ValueError(f"min_delta is {self.min_delta}, but early stopping needs 0 or more")
        if len(deltas) <= 1:
            return (deltas or [0.0]) * count
        if len(deltas) != count:
            raise ValueError(
                f"min_delta has {len(deltas)} values for {count} metrics. Give one, or one for each"
            )
        return deltas

    def _stop(self, best: _Best, reason: str) -> None:
        if self.verbose:
            log_info(f"{reason}\n[{best.iteration + 1}]\t{describe(best.results)}")
            if self.first_metric_only:
                log_info(f"Only the first metric was watched: {best.results[best.position][1]}")
        self._watched = []  # The callback may outlive the run, and must not keep its data alive.
        best.stop()


def early_stopping(
    stopping_rounds: int,
    first_metric_only: bool = False,
    verbose: bool = True,
    min_delta: float | Sequence[float] = 0.0,
) -> _EarlyStoppingCallback:
    """Stops when a validation metric has not improved for `stopping_rounds` rounds.

    The best round is left in the model's `best_iteration`. The training data never stops a run.
    Under dart the model itself goes back to how it was at that round.

    Args:
        stopping_rounds: 0 or less turns the callback off.
        first_metric_only: Watch the first metric, not all of them.
        verbose: Log the start and the best round.
        min_delta: The least change that counts as an improvement, for all metrics or for each.
    """
    if not isinstance(stopping_rounds, Integral):
        raise TypeError(
            f"stopping_rounds is {stopping_rounds!r}, but early stopping needs an integer"
        )
    return _EarlyStoppingCallback(stopping_rounds, first_metric_only, verbose, min_delta)


class _TimeLimitCallback:
    """Ends a run before `seconds` have passed from now, at its best round on validation data."""

    order = 40
    # Of the time, this much is left for finishing the model.
    _RESERVE = 0.05

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds * (1 - self._RESERVE)

    def __call__(self, env: CallbackEnv) -> None:
        now = time.monotonic()
        if env.iteration == env.begin_iteration:
            self._last_time, self._is_dart = now, _is_dart(env)
            self._best = next((_Best(position, 0) for position in _validation_positions(env)), None)
        if self._best:
            self._best.consider(env, self._is_dart)
        next_end, self._last_time = now + (now - self._last_time), now
        if next_end >= self._deadline and env.iteration < env.end_iteration - 1:
            if self._best:
                self._best.stop()
            raise EarlyStopException(env.iteration, env.evaluation_result_list or [])
