"""What a model file holds, and the part of it that LightGBM's formats have no place for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from leafwise import _core
from leafwise.errors import LightGBMError
from leafwise.inspection import feature_importance
from leafwise.schema import Schema

FORMAT_VERSION = 1
LIGHTGBM_VERSION = "v4"
TRAINING_STATE = ("initial_scores", "dart_weights", "objective_state")


@dataclass
class SavedModel:
    """A model with all that is saved beside it. `params`, by main name, and `state` suit JSON."""

    model: _core.Model
    schema: Schema
    params: dict[str, Any] = field(default_factory=dict)
    best_iteration: int = 0
    state: dict[str, Any] = field(default_factory=dict)

    def monotone_constraints(self) -> list[int]:
        """One for each feature, or none at all."""
        given = self.params.get("monotone_constraints")
        if given is None:
            return []
        constraints: list[int] = _core.Config({"monotone_constraints": given}).monotone_constraints
        return constraints if len(constraints) == self.model.num_features else []

    def importances(self, importance_type: str) -> list[tuple[int, Any]]:
        """Each feature that has some importance, and how much."""
        values = feature_importance(self.model, importance_type).tolist()
        return [(feature, value) for feature, value in enumerate(values) if value > 0]

    def extras(self) -> dict[str, Any]:
        """Our own record, which `assemble` takes back."""
        return {
            "version": FORMAT_VERSION,
            "schema": self.schema.to_state(),
            "params": self.params,
            "best_iteration": self.best_iteration,
            "state": self.state,
            **{name: getattr(self.model, name) for name in TRAINING_STATE},
        }


def check_version(version: object) -> None:
    """Refuses what a later release wrote."""
    if version != FORMAT_VERSION:
        raise LightGBMError(
            f"it is in version {version!r} of leafwise's format, and this release reads "
            f"version {FORMAT_VERSION}"
        )


def assemble(
    header: Mapping[str, Any],
    names: Sequence[str],
    features: Sequence[tuple[bool, float, float, list[int]]],
    trees: _core.UncheckedTrees,
    *,
    extras: Mapping[str, Any] | None,
    params: dict[str, Any],
    pandas_categorical: Any,
) -> SavedModel:
    """Checks what either format has read. `params` and the labels count only without `extras`."""
    if not int(header["max_feature_idx"]) + 1 == len(names) == len(features):
        raise LightGBMError("max_feature_idx, feature_names and feature_infos do not agree")
    if extras is None:
        trees.keep_lightgbm_zero_rule()
        categorical = _categorical_features(features, params)
        schema = Schema.from_lightgbm(names, pandas_categorical, categorical)
        saved = SavedModel(_model(header, features, trees, []), schema, params)
    else:
        check_version(extras["version"])
        model = _model(header, features, trees, [extras[name] for name in TRAINING_STATE])
        saved = _with_extras(model, extras)
    saved.monotone_constraints()  # Refuses now what would keep it from being saved again.
    return saved


def _categorical_features(features: Sequence[Any], params: Mapping[str, Any]) -> set[int]:
    # The parameter also lists the features that were categorical but never split on.
    listed = set(params.get("categorical_feature", ()))
    return {feature for feature, info in enumerate(features) if info[3] or feature in listed}


def _model(
    header: Mapping[str, Any], features: Any, trees: _core.UncheckedTrees, state: list[Any]
) -> _core.Model:
    num_class = int(header["num_class"])
    objective = header.get("objective", "")
    if not objective.isprintable():
        raise LightGBMError(f"the objective {objective!r} holds control characters")
    counts = [word.partition(":")[2] for word in objective.split() if word.startswith("num_class:")]
    if any(int(n) != num_class for n in (*counts, header.get("num_tree_per_iteration", num_class))):
        raise LightGBMError("num_class, num_tree_per_iteration and the objective do not agree")
    average_output = bool(header.get("average_output"))
    return _core.Model.from_trees(trees, features, num_class, objective, average_output, *state)


def _with_extras(model: _core.Model, extras: Mapping[str, Any]) -> SavedModel:
    schema = Schema.from_state(extras["schema"])
    if schema.num_features != model.num_features:
        raise LightGBMError("the saved names do not fit the features")
    for name, kind in (("params", dict), ("best_iteration", int), ("state", dict)):
        if type(extras[name]) is not kind:
            raise LightGBMError(f"{name} must be of type {kind.__name__}")
    if not -1 <= extras["best_iteration"] <= model.num_iterations:
        raise LightGBMError("best_iteration is not one of the model's iterations")
    return SavedModel(
        model, schema, dict(extras["params"]), extras["best_iteration"], dict(extras["state"])
    )
