"""A Booster's training state: its data, and the core's running scores on them."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._evaluation import EvalResult, MetricFunctions, custom_results
from leafwise._split_rules import apply_split_rules
from leafwise.binning import Binned
from leafwise.dataset import Dataset
from leafwise.errors import LightGBMError, warn
from leafwise.parameters import by_main_name, checked, main_name, overridden, with_roles
from leafwise.schema import Schema

# (raw scores, the training Dataset) -> (gradients, hessians)
type ObjectiveFunction = Callable[[NDArray[np.float64], Dataset], tuple[Any, Any]]


@dataclass
class DataInUse:
    """A Dataset as it was binned for this run. It may have other bins by now."""

    dataset: Dataset
    name: str
    binned: Binned
    # Held only while the model has splits that the bins cannot follow.
    raw_data: list[object] | None
    # The one that the core was given. Setting a field of the Dataset makes another.
    metadata: _core.Metadata | None = None
    init_score: Any = None

    def has_same_init_score(self) -> bool:
        """Whether the core's running scores still hold."""
        return np.array_equal(self.init_score, self.dataset.init_score)


class Trainer:
    """Serves any thread. Set 0 is the training data.

    An edit of the model or of the labels is met by making the core's Boosting anew.
    """

    def __init__(
        self,
        params: Mapping[str, Any],
        train_set: Dataset,
        earlier: tuple[_core.Model, Schema] | None = None,
        network: _core.Network | None = None,
    ) -> None:
        self._network = network
        self._lock = threading.RLock()
        self._readers: list[None] = []
        self._boosting: _core.Boosting | None = None
        self._start_model = earlier[0] if earlier else None
        params, self.objective_function = without_function(params)
        raw_data = hold_raw_data(train_set)
        binned = train_set._for_training(params, earlier[1] if earlier else None)
        self.schema = binned.schema
        self.params = overridden(_params_of_data(train_set), params)
        self.config = _core.Config(self.params)
        self._refusal = _why_not_by_rounds(self.config)
        self._forced_splits = apply_split_rules(self.config, self.schema, binned.data)
        self.sets = [DataInUse(train_set, "", binned, raw_data)]
        self._running()
        if not (self.is_custom or train_set._built_fields("train").has_labels):
            warn("The training Dataset was given no label, so every label is taken as 0")

    @property
    def is_custom(self) -> bool:
        """Whether the gradients come from Python."""
        return _core.task_of_objective(self.config.objective) == "custom"

    @property
    def model(self) -> _core.Model:
        """The model after the last whole round."""
        self._readers.append(None)
        try:
            with self._lock:
                model = self._current_model()
        finally:
            self._readers.pop()
        assert model is not None
        return model

    @model.setter
    def model(self, model: _core.Model) -> None:
        with self._lock:
            self._start_model, self._boosting = model, None

    def on(self, train_set: Dataset) -> Trainer:
        """The same run on other training data."""
        trainer = Trainer(self.params, train_set, (self.model, self.schema))
        trainer.objective_function = self.objective_function
        for entry in self.sets[1:]:
            trainer.add_valid_set(entry.dataset, entry.name)
        return trainer

    def add_valid_set(self, dataset: Dataset, name: str) -> int:
        """Returns the set's index."""
        with self._lock:
            boosting, raw_data = self._running(), hold_raw_data(dataset)
            binned = dataset._for_validation(self.sets[0].binned, self.params)
            entry = DataInUse(dataset, name, binned, raw_data)
            boosting.add_validation_set(*self._bound(entry, boosting.model))
            self.sets.append(entry)
            if dataset.reference is None and dataset not in self.sets[0].dataset.get_ref_chain():
                dataset.reference = self.sets[0].dataset
            return len(self.sets) - 1

    def reset(self, changes: Mapping[str, Any]) -> None:
        """Changes parameters, or if that is refused changes nothing."""
        with self._lock:
            changes, function = without_function(changes)
            given = by_main_name(changes)
            if "objective" in given and "metric" not in given:  # The old objective's metric stays.
                changes["metric"] = self.config.metrics_to_evaluate() or "None"
            params = overridden(self.params, changes)
            config = _core.Config(params)
            if config.warnings != self.config.warnings:
                checked(params)
            for name in with_roles(changes, "bins").keys() - {"seed"}:
                if config.text(name) != self.config.text(name):
                    raise LightGBMError(
                        f"{name} shapes the Dataset's bins, so it cannot change during training. "
                        "Make a new Booster with this one as init_model"
                    )
            if (
                "metric" in given
                and config.metrics_to_evaluate() != self.config.metrics_to_evaluate()
            ):
                raise LightGBMError(
                    "The metric is fixed once training starts. For another, make a new Booster "
                    "with this one as init_model"
                )
            known = None
            if config.forcedsplits_filename == self.config.forcedsplits_filename:
                known = self._forced_splits  # Their file need not be there any more.
            splits = apply_split_rules(config, self.schema, self.sets[0].binned.data, known)
            self._running().reset_config(config)
            if known is None:
                self._forced_splits, self.model = splits, self.model
            self.params, self.config, self._refusal = params, config, _why_not_by_rounds(config)
            if "objective" in given:
                self.objective_function = function

    def update(self, function: ObjectiveFunction | None = None) -> bool:
        """Trains one round, and returns whether any tree split."""
        if self._refusal:
            raise LightGBMError(self._refusal)
        if self._readers:
            time.sleep(0.001)  # Locks are not fair: a tight loop of rounds would starve them.
        function = function or self.objective_function
        with self._lock:
            boosting = self._running()
            if function is None:
                return boosting.train_one_iteration()
            scores = self.scores_for_gradients()
            shape = scores.shape
            gradients, hessians = map(np.asarray, function(scores, self.sets[0].dataset))
            fitting = (shape, (scores.size,), (*shape, 1))
            if gradients.shape not in fitting or hessians.shape not in fitting:
                raise ValueError(
                    f"The objective gave a gradient of shape {gradients.shape} and a hessian of "
                    f"shape {hessians.shape}. Each must have the shape {shape}, or be flat with "
                    f"the length {scores.size}"
                )
            # If the function set a field of the Dataset, that counts from the next call.
            return (self._boosting or self._running()).train_one_iteration(
                _flat(gradients), _flat(hessians)
            )

    def watch(self, class_index: int, turns: list[bool]) -> _core.NodeWatch:
        """Has the next rounds explain the node that `turns`, True for left, lead to."""
        with self._lock:
            return _core.NodeWatch(self._running(), class_index, turns)

    def roll_back(self) -> None:
        """Takes back the last round."""
        with self._lock:
            self._running().roll_back_one_iteration()

    def evaluate(self, index: int, name: str, feval: MetricFunctions) -> list[EvalResult]:
        """The built-in metrics on a set, and then the user's."""
        with self._lock:
            results = [EvalResult(name, *result) for result in self._running().evaluate(index)]
            if not feval:
                return results
            predictions = self.predictions(index)
        return results + custom_results(feval, predictions, self.sets[index].dataset, name)

    def predictions(self, index: int) -> NDArray[np.float64]:
        """What the model predicts for a set, from its `init_score`."""
        with self._lock:
            return self._by_class(self._running().predictions(index), "C")

    def scores(self, index: int) -> NDArray[np.float64]:
        """A set's raw scores, class by class."""
        with self._lock:
            return self._running().scores(index)

    def scores_for_gradients(self) -> NDArray[np.float64]:
        """The raw scores that the next round starts from, with a column for each class."""
        with self._lock:
            return self._by_class(self._running().scores_for_gradients(), "F")

    def _by_class(self, scores: NDArray[np.float64], order: Any) -> NDArray[np.float64]:
        assert self._boosting is not None
        num_class = self._boosting.num_class
        return scores if num_class == 1 else scores.reshape((-1, num_class), order=order)

    def _running(self) -> _core.Boosting:
        """The core's run, in step with the model and with each Dataset's fields."""
        if self._boosting is not None:
            for entry in self.sets:
                if entry.metadata is not entry.dataset._metadata:
                    break
            else:
                return self._boosting
        old, self._boosting, self._start_model = self._boosting, None, self._current_model()
        model, bound = self._start_model, []
        for index, entry in enumerate(self.sets):
            # A callback may set weights every round, which must not cost a pass over the trees.
            holds = old and model and model.num_trees and entry.has_same_init_score()
            bound.append(self._bound(entry, model, old.scores(index) if old and holds else None))
        boosting = _core.Boosting(self.config, *bound[0], model, self._forced_splits, self._network)
        for data in bound[1:]:
            boosting.add_validation_set(*data)
        self._boosting = boosting
        return boosting

    def _current_model(self) -> _core.Model | None:
        return self._boosting.model if self._boosting else self._start_model

    def _bound(
        self, entry: DataInUse, model: _core.Model | None, scores: NDArray[np.float64] | None = None
    ) -> tuple[_core.BinnedData, _core.Metadata, NDArray[np.float64] | None]:
        """What the core takes of a set: with the model's scores, if the bins cannot give them."""
        entry.metadata, entry.init_score = entry.dataset._metadata, entry.dataset.init_score
        if scores is not None:
            return entry.binned.data, entry.metadata, scores
        if model is None or _core.follows_bins(model, entry.binned.data):
            entry.raw_data = None
            return entry.binned.data, entry.metadata, None
        rows = entry.dataset._raw_rows()
        if rows is None:
            raise LightGBMError(
                "The model was trained on other bins, so continuing it needs raw data that has "
                "been freed. Keep the data, or make the Dataset with free_raw_data=False"
            )
        predictor, threads = _core.Predictor(model), self.config.num_threads
        scores = _flat(rows.predict(self.schema, lambda t: predictor.scores(t, threads, "sum")))
        init_score = entry.init_score
        if init_score is not None and init_score.size == scores.size:  # Else the core refuses it.
            scores += _flat(init_score)
        return entry.binned.data, entry.metadata, scores


def hold_raw_data(dataset: Dataset) -> list[object]:
    """Keeps alive the raw data that binning would let go of, for as long as the result lives."""
    return [link._raw_data() for link in dataset.get_ref_chain()]


def _why_not_by_rounds(config: _core.Config) -> str:
    """Some parameters divide the rows before the first round, which only `train` can do."""
    if config.preset != "none":
        return (
            f"preset={config.preset} averages several models, so it cannot train or regrow one "
            "round at a time, nor serve cv. Call train, or set preset=none"
        )
    if config.validation_fraction:
        return (
            "validation_fraction is for leafwise.train and the estimators. Here, hold the rows "
            "out yourself"
        )
    return ""


def _flat(values: NDArray[Any]) -> NDArray[np.float64]:
    """Class by class."""
    return np.require(values, np.float64, ["F", "A"]).ravel("F")


def without_function(
    params: Mapping[str, Any],
) -> tuple[dict[str, Any], ObjectiveFunction | None]:
    """Takes an objective function out of the parameters, which must pickle."""
    objective = by_main_name(params).get("objective")
    if callable(objective):
        return overridden(params, {"objective": "none"}), objective
    return dict(params), None


def _params_of_data(dataset: Dataset) -> dict[str, Any]:
    """How the data was binned. What an earlier run asked of the learner does not carry over."""
    own = by_main_name(dataset.params)
    for_learner = ("linear_tree", "feature_pre_filter", "tree_method", "sketch_eps")
    return {
        name: value
        for name, value in dataset.get_params().items()
        if main_name(name) not in for_learner
    } | {name: own[name] for name in for_learner if name in own}
