"""The members of the preset, trained in step."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leafwise import _core, _folds, _intervals
from leafwise._evaluation import EvalResult, MetricFunctions, custom_results
from leafwise._model_holder import ModelHolder
from leafwise._preset import rules
from leafwise._preset.member import Member, Problem
from leafwise._rounds import checked_rounds, run_rounds
from leafwise._trainer import Trainer
from leafwise.callback import Callback, CallbackEnv, EarlyStopException
from leafwise.errors import LightGBMError
from leafwise.fields import Fields
from leafwise.parameters import overridden, values_in_effect

# With fewer cells a round is too short to hand to a thread. With more, threads share a tree well.
_CELLS_FOR_A_THREAD_EACH = range(1 << 15, 1 << 24)


class Ensemble(ModelHolder):
    """The mean of the members so far, which is the model that callbacks see.

    Args:
        trainer: Has all the rows, the validation sets and the model to continue. It trains nothing.
        measured: The index and the name of each of its sets to measure.

    Attributes:
        unseen_rows: Those that no member trains on, if the model has intervals to calibrate.
    """

    def __init__(
        self,
        trainer: Trainer,
        folds: Any,
        measured: Sequence[tuple[int, str]],
        feval: MetricFunctions,
    ) -> None:
        self._trainer, self._base, self._feval = trainer, trainer.model, feval
        self._schema, self._prediction_params, self._extra_state = trainer.schema, {}, {}
        self.best_iteration, self.best_score = 0, {}
        self._train_data_name = dict(measured).get(0)
        self._history: list[list[EvalResult]] = []  # By round.
        self._best_round, self._best_loss = 0, np.inf
        self._last_round: int | None = None  # To keep, if a callback has said so.

        config, whole = trainer.config, trainer.sets[0]
        rules.check(config)
        self._min_delta = config.early_stopping_min_delta
        is_set = config.is_set("early_stopping_round")
        self._patience = config.early_stopping_round if is_set else None
        fields = whole.dataset._built_fields("train")
        starts = trainer.scores_for_gradients()
        is_constant = not self._base.num_trees and "init_score" not in fields.arrays
        self._initial_scores = np.ravel(starts[0]).tolist() if is_constant else []
        blocks, splits = _divide(config, fields, folds)
        self.unseen_rows: _folds.Rows | None = None
        if _intervals.has_quantiles(self._base):
            # The mean misses otherwise than any one member does, so it must be measured itself.
            self.unseen_rows, splits = _without_last_fold(splits)
        forced = {feature for feature, *_ in trainer._forced_splits}  # They name a category.
        problem = Problem(
            whole.binned,
            Fields(fields.num_rows, fields.arrays | {"init_score": starts}),
            [at for at in rules.encoded_features(config, whole.binned.data) if at not in forced],
            _targets(config, fields, None if is_constant else trainer.predictions(0)),
            blocks + 1,  # From 0, for the rows that are never held out.
            trainer.objective_function,
            feval,
        )
        threads = config.num_threads if config.num_threads > 0 else _core.default_thread_count()
        self._num_workers = min(threads, len(splits)) if self._may_use_threads() else 1
        recipes = rules.recipes(trainer.params, fields, whole.binned.data, len(splits))
        own = {"preset": "none", "num_threads": threads // self._num_workers, "verbosity": -1}
        self._members = [
            Member(problem, split, overridden(recipe.params, own), recipe.focuses)
            for split, recipe in zip(splits, recipes, strict=True)
        ]
        self._judges = [member for member in self._members if len(member.held_out_rows)]
        self._measured = [(index, name, self._watch(index)) for index, name in measured]

    def _may_use_threads(self) -> bool:
        trainer = self._trainer
        data = trainer.sets[0].binned.data
        return (
            data.num_rows * data.num_features in _CELLS_FOR_A_THREAD_EACH
            and trainer.config.device_type == "cpu"
            and not (trainer.objective_function or self._feval)  # They may not expect threads.
        )

    def _watch(self, index: int) -> _core.Evaluator:
        entry = self._trainer.sets[index]
        fields = entry.dataset._built_fields("validate")
        starts = self._trainer.scores(index).reshape(self._base.num_class, -1).T
        arrays = fields.arrays | {"init_score": starts + (self._initial_scores or 0)}
        for member in self._members:
            member.add_valid_set(entry.binned.data, arrays)
        return _core.Evaluator(self._trainer.config, self._base, fields.metadata)

    def train(self, max_rounds: int | None, callbacks: Iterable[Callback]) -> None:
        """Trains until the held-out rows or a callback say to stop."""
        first = self._base.num_iterations
        count = rules.MAX_ROUNDS if max_rounds is None else checked_rounds(max_rounds)
        with ThreadPoolExecutor(self._num_workers) as pool:
            for_each = pool.map if self._num_workers > 1 else map
            last_round, _ = run_rounds(
                self,
                dict(self._trainer.params),
                range(first, first + count),
                lambda: self._train_one_round(for_each),
                [*callbacks, _WhenStale(self._is_stale)],
            )
        self._last_round = last_round and max(last_round - first, 1)

    def _train_one_round(self, for_each: Callable[..., Iterable[Any]]) -> list[EvalResult]:
        by_member = filter(None, list(for_each(Member.train_one_round, self._members)))
        sizes = [len(member.held_out_rows) for member in self._judges]
        results = [_mean(of_metric, sizes) for of_metric in zip(*by_member, strict=True)]
        loss = _loss(results)
        for position in range(len(self._measured)):
            results += self._evaluate(position)
        self._history.append(results)
        if loss < self._best_loss - self._min_delta:
            self._best_round, self._best_loss = len(self._history), loss
        return results

    def _evaluate(self, position: int) -> list[EvalResult]:
        index, name, evaluator = self._measured[position]
        scores = np.mean([member.valid_scores(position) for member in self._members], axis=0)
        results = [EvalResult(name, *result) for result in evaluator.evaluate(scores)]
        if not self._feval:
            return results
        num_class, dataset = self._base.num_class, self._trainer.sets[index].dataset
        predictions = evaluator.predict(
            scores.reshape(num_class, -1).T if num_class > 1 else scores
        )
        return results + custom_results(self._feval, predictions, dataset, name)

    def _is_stale(self) -> bool:
        patience = rules.patience(self._best_round) if self._patience is None else self._patience
        return 0 < patience <= len(self._history) - self._best_round

    @property
    def _rounds_kept(self) -> int:
        rounds = min(len(self._history), self._last_round or len(self._history))
        if self._patience is not None and self._patience <= 0:
            return rounds
        return min(rounds, rules.rounds_to_keep(self._best_round))

    @property
    def _model(self) -> _core.Model:
        models = [member.model(self._rounds_kept) for member in self._members]
        return _core.append_mean(self._base, models, self._initial_scores)

    @_model.setter
    def _model(self, model: _core.Model) -> None:
        raise LightGBMError("The preset's model cannot be edited until its training ends")

    def _params_to_save(self) -> dict[str, Any]:
        return values_in_effect(self._trainer.params)

    def reset_parameter(self, params: Mapping[str, Any]) -> Self:
        """Changes parameters of every member, for the rounds to come."""
        for member in self._members:
            member.reset_parameter(params)
        return self

    def results(self) -> list[EvalResult]:
        """The metrics after the last round that is kept."""
        return self._history[self._rounds_kept - 1]


class _WhenStale:
    order = 100  # After any callback that has more to say of the best round.

    def __init__(self, is_stale: Callable[[], bool]) -> None:
        self._is_stale = is_stale

    def __call__(self, env: CallbackEnv) -> None:
        if self._is_stale():
            raise EarlyStopException(env.iteration, env.evaluation_result_list or [])


def _divide(
    config: _core.Config, fields: Fields, folds: Any
) -> tuple[_folds.Rows, list[_folds.Split]]:
    """Each row's block, and each member's rows. Rows of no weight take no part."""
    rows = _folds.weighted_rows(fields)
    layout = rules.layout(len(rows))
    if folds is None or isinstance(folds, int | np.integer):
        count = layout.num_folds if folds is None else int(folds)
        if count < 2:
            raise ValueError(f"folds must be 2 or more, not {count}")
        # Few folds are cut finer, or a member would have no second block to encode from.
        blocks = _folds.balanced_blocks(config, fields, count * math.ceil(_folds.BLOCKS / count))
        fold_of_row = np.where(blocks < 0, -1, blocks % count)[rows]
        num_judges = min(layout.num_judges if folds is None else count, int(fold_of_row.max()) + 1)
        splits = [(rows[fold_of_row != at], rows[fold_of_row == at]) for at in range(num_judges)]
    else:
        given = _folds.given_splits(folds, fields.arrays["label"], fields.arrays.get("group"))
        splits = [(train[np.isin(train, rows)], test[np.isin(test, rows)]) for train, test in given]
        _folds.check_apart(splits, fields)
        blocks = _folds.blocks_within(splits, fields)
    return blocks, splits + [(rows, rows[:0])] * layout.num_on_all_rows


def _without_last_fold(splits: list[_folds.Split]) -> tuple[_folds.Rows, list[_folds.Split]]:
    """The last fold's rows, and the members that have other rows to train on."""
    last = next(held_out for _, held_out in reversed(splits) if len(held_out))
    reduced = [(train[~np.isin(train, last)], held_out) for train, held_out in splits]
    return last, [split for split in reduced if len(split[0])]


def _targets(
    config: _core.Config, fields: Fields, predictions: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """What is left to learn of each row: a column, or one for each of the commonest classes."""
    labels, num_rows = fields.arrays["label"].astype(np.float64), fields.num_rows
    task = _core.task_of_objective(config.objective)
    targets = labels[:, None]
    if predictions is not None:
        predictions = predictions.reshape(num_rows, -1)
    if config.num_class > 1 and task != "regression":
        is_class = targets == np.arange(config.num_class)
        sizes = is_class[_folds.weighted_rows(fields)].sum(axis=0)
        classes = np.argsort(-sizes, kind="stable")[: rules.MAX_ENCODED_CLASSES]
        targets = is_class[:, classes].astype(np.float64)
        predictions = None if predictions is None else predictions[:, classes]
    if task == "ranking":  # Only the differences within a query count, and scores have no scale.
        query = _folds.query_of_rows(fields.arrays["group"])
        rows = _folds.weighted_rows(fields)
        count = len(fields.arrays["group"])
        sums = np.bincount(query[rows], labels[rows], count)
        sizes = np.bincount(query[rows], minlength=count).clip(min=1)
        means: NDArray[Any] = sums / sizes
        centred: NDArray[np.float64] = targets - means[query, None]
        return centred
    if predictions is None or task == "custom":
        return targets
    return targets - (predictions.mean(axis=1)[:, None] if task == "regression" else predictions)


def _mean(results: Sequence[EvalResult], sizes: Sequence[int]) -> EvalResult:
    total = sum(float(r.metric_value) * size for r, size in zip(results, sizes, strict=True))
    return EvalResult(*results[0][:2], total / sum(sizes), results[0].maximize)


def _loss(results: Sequence[EvalResult]) -> float:
    """The first metric, as a number to bring down. Its last cut-off is its steadiest."""
    if not results:
        raise LightGBMError(
            "The preset needs a metric to stop by: set the parameter metric, or give one in Python"
        )
    chosen = results[0]
    name, has_cutoffs, _ = chosen.metric_name.partition("@")
    if has_cutoffs:
        chosen = [result for result in results if result.metric_name.startswith(f"{name}@")][-1]
    return -chosen.metric_value if chosen.maximize else chosen.metric_value
