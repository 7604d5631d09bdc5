"""On a cluster, the client runs the loop and the callbacks, and the workers each round."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import Client
from numpy.typing import NDArray

from leafwise import _core
from leafwise._evaluation import EvalResult, MetricFunctions, custom_results
from leafwise._rounds import (
    DEFAULT_ROUNDS,
    named_sets,
    params_of_run,
    require_dataset,
    with_time_limit,
)
from leafwise._trainer import ObjectiveFunction, without_function
from leafwise.booster import Booster, InitModel, as_booster
from leafwise.callback import Callback
from leafwise.dask._cluster import Cluster, Crew, Interruption, WorkerLostError
from leafwise.dask._member import Member, Report
from leafwise.dask._spread import SpreadDataset
from leafwise.dataset import Dataset
from leafwise.errors import LightGBMError
from leafwise.log import log_from_core, log_warning
from leafwise.parameters import PARAMETERS, by_main_name, overridden
from leafwise.parts import AgreedBins

# More deaths than this within one step are likely its own doing, as when memory runs out.
_MOST_ATTEMPTS = 4


def train(
    params: Mapping[str, Any] | None,
    train_set: Dataset,
    num_boost_round: int = DEFAULT_ROUNDS,
    valid_sets: Dataset | Iterable[Dataset] | None = None,
    valid_names: str | Sequence[str] | None = None,
    feval: MetricFunctions = None,
    init_model: InitModel = None,
    callbacks: Iterable[Callback] | None = None,
    client: Client | None = None,
) -> Booster:
    """As `leafwise.train`, for Datasets of Dask arrays or frames, and with the same result.

    >>> train({"objective": "binary"}, Dataset(dask_X, dask_y))  # doctest: +SKIP

    Callbacks and `feval` run in this process. An objective function runs on each worker, for its
    own rows. `client` is the default client unless given.

    Raises:
        WorkerLostError: A worker died, and its data could not be rebuilt.
    """
    require_dataset(train_set, "train")
    params = params_of_run(params, num_boost_round)
    callbacks = with_time_limit(_core.Config(params), callbacks)
    valid = [dataset for dataset, _ in named_sets(valid_sets, valid_names)]
    trainer = ClusterTrainer(Cluster(client), params, [train_set, *valid], as_booster(init_model))
    with closing(trainer):
        booster = None
        try:
            trainer.start()
            booster = Booster.__new__(Booster)._train_with(trainer)
            booster.train(params["num_iterations"], valid, valid_names, feval, callbacks)
        except WorkerLostError as error:
            if booster is not None:
                error.booster = booster.free_dataset()
                error.add_note(
                    f"This error's booster attribute has the {booster.current_iteration()} rounds "
                    "so far. Pass it as init_model to go on."
                )
            raise
    booster.free_dataset()
    booster._model = booster._model.slice(0, booster.best_iteration)
    return booster


@dataclass(frozen=True)
class _NamedSet:
    dataset: Dataset
    name: str


class ClusterTrainer:
    """Stands in a Booster for its `Trainer`, and has a `Member` on each worker do the work.

    The model and the bins live here. So the workers hold nothing that cannot be made again, and
    every mishap is met in one way: the crew is dismissed, and the next step gathers a new one.
    """

    def __init__(
        self,
        cluster: Cluster,
        params: Mapping[str, Any],
        datasets: list[Dataset],
        init_model: Booster | None,
    ) -> None:
        if datasets[0].reference is not None:
            raise LightGBMError("On a cluster, the training set cannot have a reference")
        self._cluster = cluster
        self._set_params(overridden(datasets[0].params, params))
        _core.check_trains_on_cluster(self.config)
        self.sets = [_NamedSet(datasets[0], "")]
        self._model = init_model._model if init_model else None
        base = init_model._schema if init_model else None
        self._spreads = [SpreadDataset(cluster, data, base) for data in dict.fromkeys(datasets)]
        self._agreed: AgreedBins | None = None
        self._crew: Crew | None = None
        self._dealt: list[list[list[int]]] = []  # The partitions of each spread, by member.
        # A round brings back the metrics that were asked for before, which saves calls.
        self._evaluations: dict[int, list[EvalResult]] = {}
        self._measured: set[int] = set()

    def start(self) -> None:
        """Agrees on the bins, and has the workers bin their rows."""
        self._surviving(lambda crew: None)

    def close(self) -> None:
        """Frees the workers."""
        if self._crew is not None:
            self._crew.close()
        self._crew = None

    @property
    def is_custom(self) -> bool:
        """Whether the gradients come from Python."""
        return _core.task_of_objective(self.config.objective) == "custom"

    @property
    def model(self) -> _core.Model:
        """The model after the last whole round."""
        assert self._model is not None
        return self._model

    @model.setter
    def model(self, model: _core.Model) -> None:
        self._model, self._evaluations = model, {}
        self.close()

    def add_valid_set(self, dataset: Dataset, name: str) -> int:
        """Returns the set's index."""
        if all(spread.dataset is not dataset for spread in self._spreads):
            spread = SpreadDataset(self._cluster, dataset, self.schema)
            self._spreads.append(spread)
            self.close()
        self.sets.append(_NamedSet(dataset, name))
        return len(self.sets) - 1

    def reset(self, changes: Mapping[str, Any]) -> None:
        """Changes parameters."""
        self._step("reset", _known(changes))
        self._set_params(overridden(self._params_for_workers(), changes))

    def update(self, function: ObjectiveFunction | None = None) -> bool:
        """Trains one round, and returns whether any tree split."""
        return bool(self._step("update", function, sorted(self._measured)))

    def roll_back(self) -> None:
        """Takes back the last round."""
        self.model = self.model.select(range(self.model.num_iterations - 1))

    def evaluate(self, index: int, name: str, feval: MetricFunctions) -> list[EvalResult]:
        """The built-in metrics on a set, and then the user's, each over all its rows."""
        at = [spread.dataset for spread in self._spreads].index(self.sets[index].dataset)
        if at not in self._evaluations:
            self._measured.add(at)
            self._step("evaluate", at)
        results = [EvalResult(name, *result[1:]) for result in self._evaluations[at]]
        if not feval:
            return results
        spread = self._spreads[at]

        def predict(crew: Crew) -> NDArray[np.float64]:
            return spread.in_order(self._dealt[at], crew.call("predictions", at))

        return results + custom_results(
            feval, self._surviving(predict), spread.fields_on_client(), name
        )

    def traffic(self) -> list[tuple[int, int]]:
        """The messages and the bytes that each worker has sent to the others."""
        return self._surviving(lambda crew: crew.call("traffic"))

    def _set_params(self, params: Mapping[str, Any]) -> None:
        self.params, self.objective_function = without_function(params)
        self.config = _core.Config(self.params)

    def _params_for_workers(self) -> dict[str, Any]:
        return overridden(
            self.params, self.objective_function and {"objective": self.objective_function}
        )

    def _step(self, method: str, *arguments: Any) -> Any:
        return self._surviving(lambda crew: self._take(crew.call(method, *arguments)[0]))

    def _take(self, report: Report) -> Any:
        self._model = (
            report.model if report.is_whole else _core.extended_model(self.model, report.model)
        )
        self._evaluations = report.evaluations
        for level, message in report.log:
            log_from_core(level, message)
        return report.result

    def _surviving[T](self, step: Callable[[Crew], T]) -> T:
        """Runs `step`, and if a worker dies runs it again on the data as Dask rebuilds it."""
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            try:
                return step(self._crew or self._gather_crew())
            except BaseException as error:
                self.close()
                if isinstance(error, Exception):
                    self._cluster.check_connected()
                if not isinstance(error, Interruption):
                    raise
                cause = str(error)
                self._cluster.wait_for_removal(error.worker)
            if attempt < _MOST_ATTEMPTS and self.config.verbosity >= 0:
                log_warning(f"{cause}. Training goes on from the last finished round")
        raise WorkerLostError(f"{cause}, and {_MOST_ATTEMPTS} tries in a row have ended like this")

    def _gather_crew(self) -> Crew:
        for spread in self._spreads:
            spread.locate()
        if self._agreed is None:
            self._agreed = self._spreads[0].agree_on_bins(_known(self.params))
            self.schema = self._agreed.schema
        workers = self._spreads[0].workers()
        self._dealt = [spread.deal(workers) for spread in self._spreads]
        inputs: dict[str, Sequence[Any]] = {
            worker: [
                self._agreed,
                *(
                    s.share(dealt[rank])
                    for s, dealt in zip(self._spreads, self._dealt, strict=True)
                ),
            ]
            for rank, worker in enumerate(workers)
        }
        crew = self._crew = Crew(self._cluster, Member, inputs)
        report = crew.call("start", _known(self._params_for_workers()), self._model)[0]
        self.params = overridden(self._take(report), self.params)
        return crew


def _known(params: Mapping[str, Any]) -> dict[str, Any]:
    """The client has warned of the others, and the workers need not."""
    return {name: value for name, value in by_main_name(params).items() if name in PARAMETERS}
