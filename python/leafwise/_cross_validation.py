"""Cross-validation."""

import json
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leafwise import _core, _folds
from leafwise._atomic import write_text
from leafwise._evaluation import EvalResult, MetricFunctions
from leafwise._rounds import (
    DEFAULT_ROUNDS,
    iterations_by,
    params_of_run,
    require_dataset,
    run_rounds,
    with_time_limit,
)
from leafwise._trainer import hold_raw_data
from leafwise.booster import Booster, InitModel, as_booster
from leafwise.callback import Callback
from leafwise.dataset import Dataset
from leafwise.errors import LightGBMError, cause_of
from leafwise.formats import read_file
from leafwise.parameters import overridden


class CVBooster:
    """The Boosters of a cross-validation.

    Any method of Booster calls each of them, and returns a list.

    Attributes:
        boosters: One for each fold.
        best_iteration: The best round if early stopping was used, and otherwise -1.
    """

    _train_data_name = "train"

    def __init__(self, model_file: str | os.PathLike[str] | None = None) -> None:
        self.boosters: list[Booster] = []
        self.best_iteration = -1
        if model_file is not None:
            self.model_from_string(read_file(model_file))

    def __getattr__(self, name: str) -> Callable[..., list[Any]]:
        if name.startswith("__") or not callable(getattr(Booster, name, None)):
            raise AttributeError(f"'CVBooster' object has no attribute '{name}'")
        return lambda *args, **kwargs: [
            getattr(booster, name)(*args, **kwargs) for booster in self.boosters
        ]

    def model_from_string(self, model_str: str) -> Self:
        """Loads what `model_to_string` gave."""
        try:
            saved = json.loads(model_str)
            texts, best_iteration = saved["boosters"], int(saved["best_iteration"])
            self.boosters = [Booster(model_str=text) for text in texts]
        except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise LightGBMError(f"This is not a saved CVBooster: {cause_of(error)}") from None
        self.best_iteration = best_iteration
        return self

    def model_to_string(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> str:
        """JSON that holds each fold's model file. See `Booster.model_to_string`."""
        texts = [
            booster.model_to_string(num_iteration, start_iteration, importance_type)
            for booster in self.boosters
        ]
        return json.dumps({"boosters": texts, "best_iteration": self.best_iteration})

    def save_model(
        self,
        filename: str | os.PathLike[str],
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> Self:
        """Writes `model_to_string` to a file, which is never left half written."""
        write_text(filename, self.model_to_string(num_iteration, start_iteration, importance_type))
        return self

    def _checkpoint(self) -> Callable[[], None]:
        restorers = [booster._checkpoint() for booster in self.boosters]

        def restore() -> None:
            for restorer in restorers:
                restorer()

        return restore


def cv(
    params: Mapping[str, Any] | None,
    train_set: Dataset,
    num_boost_round: int = DEFAULT_ROUNDS,
    folds: Any = None,
    nfold: int = 5,
    stratified: bool = True,
    shuffle: bool = True,
    metrics: str | Sequence[str] | None = None,
    feval: MetricFunctions = None,
    init_model: InitModel = None,
    fpreproc: Callable[..., tuple[Dataset, Dataset, dict[str, Any]]] | None = None,
    seed: int = 0,
    callbacks: Iterable[Callback] | None = None,
    eval_train_metric: bool = False,
    return_cvbooster: bool = False,
    *,
    return_predictions: bool = False,
) -> dict[str, Any]:
    """Trains a model on each fold, all in step, and measures it on the rows that it left out.

    The arguments not listed are those of `train`.

    Args:
        folds: A scikit-learn splitter, or pairs of row indices (train, test). It takes the place
            of the next three arguments. Otherwise queries stay whole, if the data has any.
        nfold: The number of folds.
        stratified: Give each fold its share of each label, if the labels are classes.
        shuffle: Shuffle the rows first, by `seed`.
        metrics: Takes the place of the parameter `metric`.
        fpreproc: Takes a fold's (training set, test set, params), and returns those to use.
        eval_train_metric: Measure the training rows too.
        return_cvbooster: Add the models to the result, as "cvbooster".
        return_predictions: Add "predictions": for each row, what the model that left it out
            predicts at the best round. That is NaN if no fold did, and the mean if several did.

    Returns:
        Lists by round, up to the best one, under keys such as "valid l2-mean" and "valid l2-stdv".
    """
    require_dataset(train_set, "cv")
    params = params_of_run(overridden(params, {"metric": metrics}), num_boost_round)
    length = params.get("num_iterations", num_boost_round)
    callbacks = with_time_limit(_core.Config(params), callbacks)
    init_model = as_booster(init_model)
    raw_data = hold_raw_data(train_set)
    train_set._for_training(params, init_model._schema if init_model else None)
    splits = _splits(params, train_set, folds, nfold, stratified, seed if shuffle else None)

    model = CVBooster()
    for train_rows, test_rows in splits:
        fold = (train_set.subset(train_rows), train_set.subset(test_rows), dict(params))
        fold_train, fold_test, fold_params = fpreproc(*fold) if fpreproc else fold
        booster = Booster._checked(fold_params, fold_train, init_model)
        booster.set_train_data_name(model._train_data_name).add_valid(fold_test, "valid")
        model.boosters.append(booster)
    del raw_data

    history: dict[str, Any] = {}
    lengths: list[list[int]] = [[] for _ in model.boosters]

    def train_one_round() -> list[EvalResult]:
        by_fold = [booster._train_one_round(feval, eval_train_metric) for booster in model.boosters]
        for booster, of_fold in zip(model.boosters, lengths, strict=True):
            of_fold.append(booster.current_iteration())
        results = [_summary(of_folds) for of_folds in zip(*by_fold, strict=True)]
        for data, metric, mean, _, spread in results:
            history.setdefault(f"{data} {metric}-mean", []).append(mean)
            history.setdefault(f"{data} {metric}-stdv", []).append(spread)
        return results

    first = model.boosters[0].current_iteration()
    rounds = range(first, first + length)
    best_iteration, _ = run_rounds(model, params, rounds, train_one_round, callbacks)
    if best_iteration is not None:
        history = {key: values[: best_iteration - first] for key, values in history.items()}
        model.best_iteration = best_iteration
        for booster, of_fold in zip(model.boosters, lengths, strict=True):
            booster.best_iteration = iterations_by(best_iteration, first, of_fold)
    if return_predictions:
        history["predictions"] = _out_of_fold(model, splits, train_set.num_data())
    if return_cvbooster:
        history["cvbooster"] = model
    return history


def _splits(
    params: dict[str, Any],
    data: Dataset,
    folds: Any,
    count: int,
    stratified: bool,
    seed: int | None,
) -> list[_folds.Split]:
    labels, group = np.asarray(data.get_label()), data.get_group()
    if folds is not None:
        return _folds.given_splits(folds, labels, group)
    random = None if seed is None else np.random.RandomState(seed)
    if group is not None:
        fold_of_row = _folds.query_folds(np.asarray(group), count)
    elif stratified and _are_classes(labels, _core.Config(params).objective, count):
        fold_of_row = _folds.stratified_folds(labels, count, random)
    else:
        fold_of_row = _folds.plain_folds(len(labels), count, random)
    return _folds.splits_of(fold_of_row, count)


def _are_classes(labels: NDArray[Any], objective: str, fold_count: int) -> bool:
    if _core.task_of_objective(objective) in ("binary", "multiclass"):
        return True
    values, counts = np.unique(labels, return_counts=True)
    return bool(np.all(values == np.floor(values)) and counts.max() >= fold_count)


def _summary(of_folds: Sequence[EvalResult]) -> EvalResult:
    values = [float(result.metric_value) for result in of_folds]
    mean = sum(values) / len(values)
    spread = math.hypot(*(value - mean for value in values)) / math.sqrt(len(values))
    data, metric, _, maximize = of_folds[0][:4]
    return EvalResult(data, metric, mean, maximize, spread)


def _out_of_fold(model: CVBooster, splits: list[_folds.Split], num_rows: int) -> NDArray[Any]:
    by_fold = [booster._best_valid_predictions() for booster in model.boosters]
    sums = np.zeros((num_rows, *by_fold[0].shape[1:]))
    counts = np.zeros_like(sums)
    for predictions, (_, rows) in zip(by_fold, splits, strict=True):
        if len(predictions) != len(rows):
            raise ValueError("return_predictions needs fpreproc to keep the rows of each test set")
        np.add.at(sums, rows, predictions)
        np.add.at(counts, rows, 1)
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
