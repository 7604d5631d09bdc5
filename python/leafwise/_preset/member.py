"""One of the models that the preset averages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._evaluation import EvalResult, MetricFunctions
from leafwise._folds import HELD_OUT, Rows, Split
from leafwise._preset import rules
from leafwise._preset.encoding import Encoding
from leafwise._trainer import ObjectiveFunction, Trainer
from leafwise.binning import Binned, bin_options
from leafwise.dataset import Dataset
from leafwise.fields import Fields
from leafwise.parameters import by_main_name
from leafwise.schema import Schema


@dataclass(frozen=True)
class Problem:
    """What the members share. The arrays are by row."""

    binned: Binned
    fields: Fields  # With the scores that the rows start from as `init_score`.
    encoded_features: Sequence[int]
    targets: NDArray[np.float64]  # What they are encoded by, in one column or several.
    blocks: Rows  # Rows of one block are not encoded from one another.
    objective_function: ObjectiveFunction | None
    feval: MetricFunctions


class Member:
    """Trains on some of the rows, and measures itself on others if it holds any out."""

    def __init__(
        self, problem: Problem, split: Split, params: Mapping[str, Any], focuses: bool
    ) -> None:
        self._problem, self._focuses = problem, focuses
        rows, self.held_out_rows = split
        config, data = _core.Config(params), problem.binned.data
        weights = problem.fields.arrays.get("weight")
        self._encoding = Encoding(
            data.subset(config, rows),
            problem.encoded_features,
            problem.targets[rows],
            np.ones(len(rows)) if weights is None else weights[rows].astype(np.float64),
            problem.blocks[rows],
            config,
        )
        self._params = self._encoding.widened(params, config)
        training = self._dataset(self._encoding.training_data, problem.fields.of_rows(rows))
        self._trainer = Trainer(self._params, training)
        self._trainer.objective_function = problem.objective_function
        self._valid_sets: list[int] = []
        if len(rows := self.held_out_rows):
            self._add_set(data.subset(config, rows), problem.fields.of_rows(rows))
        self._lengths = [0]  # By the rounds run, since one that cannot split adds no iteration.

    def add_valid_set(self, data: _core.BinnedData, fields: Mapping[str, Any]) -> None:
        """Keeps scores for more rows."""
        self._valid_sets.append(self._add_set(data, fields))

    def valid_scores(self, index: int) -> NDArray[np.float64]:
        """Those scores, class by class."""
        return self._trainer.scores(self._valid_sets[index])

    def reset_parameter(self, changes: Mapping[str, Any]) -> None:
        """Changes parameters for the rounds to come."""
        self._trainer.reset(self._encoding.widened(changes, _core.Config(changes)))
        self._focuses &= "feature_contri" not in by_main_name(changes)

    def train_one_round(self) -> list[EvalResult]:
        """Returns the metrics on the held-out rows."""
        if self._focuses and (rounds := len(self._lengths) - 1) in rules.FOCUS_ROUNDS:
            recent = range(self._lengths[rounds // 2], self._lengths[rounds])
            gains = self._trainer.model.select(recent).feature_importance(by_gain=True)
            self._trainer.reset({"feature_contri": rules.contributions(gains)})
        self._lengths.append(max(1, self._lengths[-1] + self._trainer.update()))
        if not len(self.held_out_rows):
            return []
        return self._trainer.evaluate(1, HELD_OUT, self._problem.feval)

    def model(self, rounds: int) -> _core.Model:
        """The trees of the first `rounds`, which split the original features."""
        return self._encoding.decode(self._trainer.model.select(range(self._lengths[rounds])))

    def _add_set(self, data: _core.BinnedData, fields: Mapping[str, Any]) -> int:
        return self._trainer.add_valid_set(self._dataset(self._encoding.encode(data), fields), "")

    def _dataset(self, data: _core.BinnedData, arrays: Mapping[str, Any]) -> Dataset:
        fields, schema = Fields(data.num_rows, arrays), self._problem.binned.schema
        if self._encoding.num_added:
            schema = schema.joined(Schema(self._encoding.num_added))
        dataset = Dataset(None)
        dataset._keep(Binned(data, schema, bin_options(_core.Config(self._params), fields)), fields)
        return dataset
