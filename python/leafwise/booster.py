"""Booster: a model, and the training that makes it."""

import copy
import os
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from numpy.typing import NDArray

from leafwise import _core, _intervals, formats
from leafwise._evaluation import EvalResult, MetricFunctions
from leafwise._model_holder import ModelHolder
from leafwise._prediction import options_of, prediction_params, require_names
from leafwise._preset.ensemble import Ensemble
from leafwise._refit import objective_params, refitted
from leafwise._rounds import (
    checked_rounds,
    iterations_by,
    named_sets,
    run_rounds,
    snapshot_callbacks,
    with_time_limit,
)
from leafwise._trainer import ObjectiveFunction, Trainer
from leafwise.callback import Callback
from leafwise.dataset import Dataset
from leafwise.devices import on_host
from leafwise.errors import LightGBMError, warn
from leafwise.fields import Fields
from leafwise.parameters import (
    by_main_name,
    checked,
    overridden,
    values_in_effect,
    with_roles,
)

type InitModel = Booster | str | os.PathLike[str] | None

_PICKLE_VERSION = 1
_DEFAULT_DECAY_RATE: float = _core.Config().refit_decay_rate


class Booster(ModelHolder):
    """A gradient-boosted model. Any number of threads may use one at once.

    >>> booster = Booster({"objective": "binary"}, Dataset(X, y)).train(100)  # doctest: +SKIP
    >>> booster.save_model("model.txt").predict(X)  # doctest: +SKIP

    Args:
        params: See docs/parameters.md. `objective` may be a function: see `update`.
        train_set: The data to train on.
        model_file: A file to load, in the text format or JSON.
        model_str: The text of such a file, or what `dump_model` gave.
        init_model: A Booster or a model file to continue from. With a `train_set`, the two
            arguments above mean that too.

    Attributes:
        params: The parameters as given, or all those of a loaded model.
        best_iteration: The best round if early stopping was used, and otherwise 0 or less.
        best_score: The metrics of that round or else the last, by data set.
    """

    _trainer: Trainer | None = None
    _refit_set: Dataset | None = None  # Becomes the training set if training goes on.
    _train_data_name = "training"

    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: str | os.PathLike[str] | None = None,
        model_str: str | dict[str, Any] | None = None,
        *,
        init_model: InitModel = None,
    ) -> None:
        if sum(source is not None for source in (model_file, model_str, init_model)) > 1:
            raise TypeError("Give only one of model_file, model_str and init_model")
        if train_set is not None:
            checked(params)
            earlier = Booster(model_str=model_str) if model_str is not None else model_file
            self._start(params, train_set, init_model or earlier)
            return
        if model_file is not None:
            self._load(formats.load_file(model_file))
        elif model_str is not None:
            self._load(formats.load(model_str))
        else:
            raise TypeError("A Booster needs one of train_set, model_file and model_str")
        self._prediction_params = prediction_params(params or {})
        if by_main_name(params).keys() - self._prediction_params.keys():
            warn(
                "A loaded model keeps its saved parameters, so params is ignored but for those of "
                "prediction"
            )

    @classmethod
    def _checked(cls, params: Mapping[str, Any], train_set: Dataset, init_model: InitModel) -> Self:
        """A Booster whose parameters have had their warnings."""
        booster = cls.__new__(cls)
        booster._start(params, train_set, init_model)
        return booster

    def _start(
        self, params: Mapping[str, Any] | None, train_set: Dataset, init_model: InitModel
    ) -> None:
        _require_dataset(train_set, "Training")
        init_model = as_booster(init_model)
        earlier = (init_model._model, init_model._schema) if init_model else None
        self._train_with(Trainer(dict(params or {}), train_set, earlier))

    def _train_with(self, trainer: Any) -> Self:
        """`trainer` is a Trainer, or what stands in for one on a cluster."""
        self.best_iteration, self.best_score, self._extra_state = -1, {}, {}
        self._trainer = trainer
        self._read_trainer()
        return self

    def _read_trainer(self) -> None:
        trainer = self._training()
        self._schema, self.params = trainer.schema, dict(trainer.params)
        self._trained_params: dict[str, Any] | None = dict(trainer.params)
        self._prediction_params = prediction_params(self.params)

    def _load(self, saved: formats.SavedModel) -> None:
        self._own_model, self._schema = saved.model, saved.schema
        self._trainer = self._refit_set = None
        self.params, self._trained_params = dict(saved.params), None
        self.best_iteration, self._extra_state = saved.best_iteration or -1, dict(saved.state)
        try:
            self.best_score = {
                data: {metric: float(value) for metric, value in metrics.items()}
                for data, metrics in self._extra_state.pop("best_score", {}).items()
            }
        except AttributeError, OverflowError, TypeError, ValueError:
            raise LightGBMError("The model's best_score is corrupt") from None

    def model_from_string(self, model_str: str | dict[str, Any]) -> Self:
        """Replaces the model with one from `model_to_string` or `dump_model`, and ends training."""
        self._load(formats.load(model_str))
        return self

    @property
    def _model(self) -> _core.Model:
        trainer = self._trainer
        return trainer.model if trainer else self._own_model

    @_model.setter
    def _model(self, model: _core.Model) -> None:
        if trainer := self._trainer:
            trainer.model = model
        else:
            self._own_model = model

    def _params_to_save(self) -> dict[str, Any]:
        if self._trained_params is None:
            return self.params
        return values_in_effect(self._trained_params)

    def _checkpoint(self) -> Callable[[], None]:
        """A function that puts the model back as it is now."""
        model = self._model
        return lambda: setattr(self, "_model", model)

    def __getstate__(self) -> dict[str, Any]:
        transient = ("_trainer", "_refit_set", "_last_call")
        state = {name: value for name, value in vars(self).items() if name not in transient}
        return state | {"_own_model": self._model, "_version": _PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("_version", None) != _PICKLE_VERSION:
            raise LightGBMError("This Booster was pickled by a newer version of leafwise")
        vars(self).update(state)

    def __copy__(self) -> Self:
        return self.__deepcopy__({})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = type(self).__new__(type(self))
        model = self._model
        state = self.__getstate__() | {"_own_model": None}
        twin.__setstate__(copy.deepcopy(state, memo) | {"_own_model": model})
        return twin

    def _move_to(self, train_set: Dataset) -> None:
        if self._trainer is None:
            self._trainer = Trainer(self._params_to_train(), train_set, (self._model, self._schema))
        elif train_set is not self.train_set:
            self._trainer = self._trainer.on(train_set)
        self._read_trainer()

    def _training(self) -> Trainer:
        if self._trainer is None and self._refit_set is not None:
            self._move_to(self._refit_set)
        if self._trainer is None:
            raise LightGBMError(
                "This Booster has no training data. Train with keep_training_booster=True, or "
                "pass it as init_model."
            )
        return self._trainer

    @property
    def train_set(self) -> Dataset:
        """The training data. The attribute is absent once the booster has let go of it."""
        data = self._trainer.sets[0].dataset if self._trainer else self._refit_set
        if data is None:
            raise AttributeError("'Booster' object has no attribute 'train_set'")
        return data

    @property
    def valid_sets(self) -> list[Dataset]:
        """The validation data."""
        return [entry.dataset for entry in self._trainer.sets[1:]] if self._trainer else []

    @property
    def name_valid_sets(self) -> list[str]:
        """The names of `valid_sets`."""
        return [entry.name for entry in self._trainer.sets[1:]] if self._trainer else []

    def train(
        self,
        num_boost_round: int | None = None,
        valid_sets: Dataset | Iterable[Dataset] | None = None,
        valid_names: str | Sequence[str] | None = None,
        feval: MetricFunctions = None,
        callbacks: Iterable[Callback] | None = None,
        *,
        folds: Any = None,
    ) -> Self:
        """Trains more rounds. After Ctrl-C or an error, the booster has those that finished.

        Args:
            num_boost_round: How many. None takes the parameter `num_iterations`. Under a preset it
                is the most rounds of each model that is averaged.
            valid_sets: Data to measure each round, beside any added before. The training set may
                be among them.
            valid_names: Their names, which are otherwise "training", "valid_0" and so on.
            feval: Metrics in Python: functions of (predictions, Dataset) that return
                `(name, value, maximize)` or a list of those. Predictions have a column for each
                class, and are raw scores if the objective is a function.
            callbacks: See `leafwise.callback`.
            folds: For a preset, in place of its own: their number, a scikit-learn splitter, or
                pairs of row indices (train, held out).
        """
        trainer = self._training()
        config = trainer.config
        callbacks = [*with_time_limit(config, callbacks), *snapshot_callbacks(config)]
        count = checked_rounds(
            config.num_iterations if num_boost_round is None else num_boost_round
        )
        if folds is not None and config.preset == "none":
            raise LightGBMError("folds is for preset='accurate', and for cv")
        measure_train_set, measured_already = False, self.valid_sets
        for index, (data, name) in enumerate(named_sets(valid_sets, valid_names)):
            if data is self.train_set:
                measure_train_set = True
                self.set_train_data_name(name or self._train_data_name)
            elif data not in measured_already:
                while f"valid_{index}" in self.name_valid_sets:
                    index += 1
                self.add_valid(data, name or f"valid_{index}")

        self.best_iteration = 0
        if config.preset == "none":
            results = self._train_rounds(count, feval, measure_train_set, callbacks)
        else:
            is_capped = num_boost_round is not None or config.is_set("num_iterations")
            limit = count if is_capped else None
            results = self._train_preset(limit, feval, measure_train_set, callbacks, folds)
        self.best_score = defaultdict(OrderedDict)
        for data_name, metric, value, *_ in results:
            self.best_score[data_name][metric] = value
        return self

    def _train_rounds(
        self, count: int, feval: MetricFunctions, measure_train_set: bool, callbacks: list[Callback]
    ) -> list[EvalResult]:
        first = self.current_iteration()
        lengths = []  # A round that cannot split adds no iteration.

        def train_one_round() -> list[EvalResult]:
            results = self._train_one_round(feval, measure_train_set)
            lengths.append(self.current_iteration())
            return results

        rounds = range(first, first + count)
        best_round, results = run_rounds(
            self, dict(self.params), rounds, train_one_round, callbacks
        )
        self.best_iteration = iterations_by(best_round, first, lengths) if best_round else 0
        return results

    def _train_preset(
        self,
        limit: int | None,
        feval: MetricFunctions,
        measure_train_set: bool,
        callbacks: list[Callback],
        folds: Any,
    ) -> list[EvalResult]:
        measured = [*enumerate([self._train_data_name, *self.name_valid_sets])]
        ensemble = Ensemble(self._training(), folds, measured[not measure_train_set :], feval)
        try:
            ensemble.train(limit, callbacks)
        finally:
            self._model = model = ensemble._model
        self.best_iteration = model.num_iterations
        if (rows := ensemble.unseen_rows) is not None:
            trainer = self._training()
            fields = trainer.sets[0].dataset._built_fields("train").of_rows(rows)
            self._calibrate(trainer.predictions(0)[rows], fields["label"], fields.get("weight"))
        return ensemble.results()

    def _train_one_round(self, feval: MetricFunctions, measure_train_set: bool) -> list[EvalResult]:
        self._training().update()
        results = self.eval_train(feval) if measure_train_set else []
        return results + self.eval_valid(feval)

    def update(
        self, train_set: Dataset | None = None, fobj: ObjectiveFunction | None = None
    ) -> bool:
        """Trains one round, and returns True if no tree of it could split.

        Args:
            train_set: Data to train on from now on.
            fobj: An objective for this round, in place of a built-in one for good: a function of
                (raw scores, training Dataset) that returns (gradients, hessians). All three have a
                column for each class.
        """
        if train_set is not None:
            _require_dataset(train_set, "Training")
            self._move_to(train_set)
        trainer = self._training()
        if fobj is not None and not trainer.is_custom:
            self.reset_parameter({"objective": "none"})
        return not trainer.update(fobj)

    def _params_to_train(self) -> dict[str, Any]:
        """A loaded model's parameters may be for a GPU, a cluster or another version."""
        if self._trained_params is not None:
            return dict(self._trained_params)
        params = with_roles(self.params, "training", "bins")
        return params | objective_params(self._model)

    def rollback_one_iter(self) -> Self:
        """Takes back the last round."""
        if self._trainer:
            self._trainer.roll_back()
        else:
            self._model = self._model.select(range(self.current_iteration() - 1))
        return self

    def reset_parameter(self, params: Mapping[str, Any]) -> Self:
        """Changes parameters for the rounds to come. Those that shape the bins cannot change."""
        if self._trainer:
            self._trainer.reset(params)
            self._read_trainer()
            return self
        checked(overridden(self._params_to_train(), params))
        self.params = overridden(self.params, by_main_name(params))
        if self._trained_params is not None:
            self._trained_params = dict(self.params)
        self._prediction_params = self._prediction_params | prediction_params(params)
        return self

    def add_valid(self, data: Dataset, name: str) -> Self:
        """Adds data to measure. It is binned as the training data is."""
        _require_dataset(data, "Validation")
        self._training().add_valid_set(data, name)
        return self

    def set_train_data_name(self, name: str) -> Self:
        """Sets the name of the training data in results."""
        self._train_data_name = name
        return self

    def eval(self, data: Dataset, name: str, feval: MetricFunctions = None) -> list[EvalResult]:
        """The metrics on `data`, which is added to the validation sets if it is new."""
        if not isinstance(data, Dataset):
            raise TypeError(f"eval needs a Dataset, not {type(data).__name__}")
        trainer = self._training()
        known = [entry.dataset is data for entry in trainer.sets]
        index = known.index(True) if any(known) else trainer.add_valid_set(data, name)
        return trainer.evaluate(index, name, feval)

    def eval_train(self, feval: MetricFunctions = None) -> list[EvalResult]:
        """The metrics on the training data. See `train` for `feval`."""
        return self._training().evaluate(0, self._train_data_name, feval)

    def eval_valid(self, feval: MetricFunctions = None) -> list[EvalResult]:
        """The metrics on every validation set. See `train` for `feval`."""
        results = []
        if trainer := self._trainer:
            for index in range(1, len(trainer.sets)):
                results += trainer.evaluate(index, trainer.sets[index].name, feval)
        return results

    def _best_valid_predictions(self) -> NDArray[Any]:
        trainer, whole = self._training(), self._model
        if not 0 < self.best_iteration < whole.num_iterations:
            return trainer.predictions(1)
        trainer.model = whole.slice(0, self.best_iteration)
        try:
            return trainer.predictions(1)
        finally:
            trainer.model = whole

    def calibrate_intervals(self, data: Any, label: Any, weight: Any = None, **kwargs: Any) -> Self:
        """Makes `predict_interval` cover as asked, from rows that the model was not trained on.

        Training with `validation_fraction` or a preset has done so already. `kwargs` are for
        `predict`, such as `offset`.
        """
        quantiles = self._quantiles(data, kwargs)
        fields = Fields(len(quantiles), {"label": label, "weight": weight})
        if not fields.has_labels:
            raise LightGBMError("Cannot calibrate without a label")
        self._calibrate(quantiles, fields.arrays["label"], fields.arrays.get("weight"))
        return self

    def predict_interval(
        self, data: Any, coverage: float | None = None, **kwargs: Any
    ) -> NDArray[Any]:
        """For a model of several quantiles: a lower and an upper end for each row.

        Args:
            coverage: The share of labels that are to lie within the ends. None takes the share
                between the first and the last of `alpha`.
            **kwargs: For `predict`, such as `offset` or `num_threads`.
        """
        quantiles, calibration = self._quantiles(data, kwargs), self._extra_state.get("intervals")

        def table() -> _core.Table:
            options = options_of(self._prediction_params, _intervals.parameters_among(kwargs))
            return self._schema.table(
                on_host(data), check_shape=options.check_shape, params=options.file_params
            )

        return _intervals.intervals(self._rounds(0, None), calibration, quantiles, coverage, table)

    def _quantiles(self, data: Any, options: Mapping[str, Any]) -> NDArray[Any]:
        _intervals.check_options(options)
        quantiles: NDArray[Any] = on_host(self.predict(data, **{**options, **_intervals.PLAIN}))
        return quantiles

    def _calibrate_on_valid_set(self) -> None:
        """If the model has several quantiles, calibrates them on the first validation set."""
        if _intervals.has_quantiles(self._model):
            rows = self.valid_sets[0]
            self._calibrate(self._best_valid_predictions(), rows.get_label(), rows.get_weight())

    def _calibrate(self, quantiles: Any, labels: Any, weights: Any) -> None:
        calibration = _intervals.calibrate(self._rounds(0, None), quantiles, labels, weights)
        self._extra_state = self._extra_state | {"intervals": calibration}

    def free_dataset(self) -> Self:
        """Lets go of the training and validation data."""
        self._own_model, self._trainer, self._refit_set = self._model, None, None
        return self

    def refit(
        self,
        data: Any,
        label: Any,
        decay_rate: float = _DEFAULT_DECAY_RATE,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        dataset_params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Booster:
        """A new Booster with the same splits, whose leaves have moved toward their best on `data`.

        A leaf keeps `decay_rate` of its old value. `kwargs` are parameters, and the other arguments
        are those of the Dataset that becomes the result's `train_set`.
        """
        if label is None:
            raise LightGBMError("Cannot refit without a label")
        if validate_features:
            require_names(data, self._schema.names)
        params = overridden(self._params_to_train(), kwargs)
        if decay_rate != _DEFAULT_DECAY_RATE:  # A default must not beat the parameter.
            params = overridden(params, {"refit_decay_rate": decay_rate})
        dataset = Dataset(
            data,
            label,
            reference,
            weight,
            group,
            init_score,
            feature_name,
            categorical_feature,
            dict(dataset_params or {}),
            free_raw_data,
        )
        result = copy.copy(self)
        result._model = refitted(self._model, self._schema, params, dataset)
        result.best_iteration, result.best_score, result._refit_set = -1, {}, dataset
        result.params, result._trained_params = dict(params), overridden(params, dataset_params)
        return result

    def set_network(
        self,
        machines: Any,
        local_listen_port: int = 12400,
        listen_time_out: int = 120,
        num_machines: int = 1,
    ) -> Self:
        """Refuses more than one machine: `leafwise.dask` needs no addresses."""
        _core.Config({"num_machines": num_machines})
        return self

    def free_network(self) -> Self:
        """Does nothing, since a cluster's connections are Dask's."""
        return self


def as_booster(init_model: InitModel) -> Booster | None:
    """The model to continue, which may also be a fitted estimator's."""
    if isinstance(init_model, str | os.PathLike):
        return Booster(model_file=init_model)
    booster = getattr(init_model, "booster_", init_model)
    if not isinstance(booster, Booster | None):
        raise TypeError(f"init_model must be a Booster or a path, not {type(booster).__name__}")
    return booster


def _require_dataset(data: object, use: str) -> None:
    if not isinstance(data, Dataset):
        raise TypeError(f"{use} data must be a Dataset, not {type(data).__name__}")
