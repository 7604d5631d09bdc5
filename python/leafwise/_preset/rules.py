"""What the preset chooses, from the objective, the data's size and its columns' types."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._folds import weighted_rows
from leafwise.errors import LightGBMError
from leafwise.fields import Fields
from leafwise.parameters import by_main_name, overridden

MAX_ROUNDS = 3000
MAX_ENCODED_CLASSES = 8
# An average is best later than its members are, since it evens out what each overfits.
_OVERRUN = 0.3
_LEAST_PATIENCE = 30
_FEW_ROWS = 5_000


class Layout(NamedTuple):
    """How the rows are shared out among the members."""

    num_folds: int
    num_judges: int  # The members that hold out a fold each.
    num_on_all_rows: int


_LAYOUTS = (  # By the most rows.
    (_FEW_ROWS, Layout(5, 5, 7)),
    (50_000, Layout(5, 3, 3)),
    (500_000, Layout(10, 2, 1)),
    (math.inf, Layout(20, 1, 1)),
)


class _Style(NamedTuple):
    """A member's trees at `_USUAL_ROWS`. Members that err differently make a better mean."""

    leaves: int
    least_rows_in_leaf: int
    tree_part: float  # How much of the sampling of features is by tree. The rest is by node.
    is_bagged: bool
    limits_residuals: bool
    focuses: bool  # See `contributions`.


_USUAL_ROWS = 16_000
_STYLES = (
    _Style(32, 10, 1, False, limits_residuals=False, focuses=True),
    _Style(24, 3, 0.3, True, limits_residuals=True, focuses=False),
    _Style(56, 5, 0.2, False, limits_residuals=True, focuses=True),
    _Style(16, 3, 1, False, limits_residuals=True, focuses=True),
    _Style(32, 5, 0.6, True, limits_residuals=False, focuses=False),
    _Style(64, 8, 0.7, False, limits_residuals=True, focuses=True),
)
# Enough to bound the step of a leaf whose hessians vanish. More would blunt rare, sure signals.
_L2_PER_UNIT_WEIGHT = 0.5
_RESIDUAL_LIMIT = 0.5
# A member that focuses weighs its features anew at each of these rounds.
FOCUS_ROUNDS = (20, 40, 80, 160, 320, 640)
_LEAST_CONTRIBUTION = 0.1
# A tree with fewer features to choose from could miss their interactions altogether.
_LEAST_FEATURES_IN_TREE = 5
_LEAST_FEATURES_AT_NODE = 2

# If the user sets one of a group, the preset sets none of it.
_GROUPS = (
    {"feature_fraction", "feature_fraction_bynode"},
    {"bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction", "bagging_freq"},
    {"num_leaves", "max_depth"},
)
# Limited residuals would change what these mean.
_OF_WHOLE_RESIDUALS = {
    "split_residual_limit",
    "min_gain_to_split",
    "lambda_l1",
    "forcedsplits_filename",
    "cegb_penalty_split",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
}
_OF_CATEGORY_SETS = ("max_cat_threshold", "min_data_per_group", "cat_l2", "cat_smooth")


def check(config: _core.Config) -> None:
    """Refuses what the preset cannot honour."""
    if config.boosting != "gbdt":
        raise LightGBMError(f"The preset averages plain boosters, not boosting={config.boosting}")
    if config.validation_fraction:
        raise LightGBMError(
            "The preset holds out rows itself, so it takes no validation_fraction. To choose them, "
            "pass folds"
        )


def layout(num_rows: int) -> Layout:
    """More rows leave less for averaging to gain, and need a smaller share to judge by."""
    return next(layout for most_rows, layout in _LAYOUTS if num_rows <= most_rows)


def patience(best_round: int) -> int:
    """How many rounds after the best one to give up."""
    return max(_LEAST_PATIENCE, rounds_to_keep(best_round) - best_round)


def rounds_to_keep(best_round: int) -> int:
    """How long the members of the average are, given the best round for each on its own."""
    return max(1, int(best_round * (1 + _OVERRUN)))


def encoded_features(config: _core.Config, data: _core.BinnedData) -> list[int]:
    """The features that would be split into sets, unless the user has said how to find those."""
    # A linear leaf in an encoded column could not be written in terms of the categories.
    if config.linear_tree or data.has_raw_values or any(map(config.is_set, _OF_CATEGORY_SETS)):
        return []
    features = data.categorical_features()
    return [at for at in features if data.feature(at)[0] > config.max_cat_to_onehot]


class Recipe(NamedTuple):
    """How one member trains."""

    params: dict[str, Any]
    focuses: bool


def contributions(gains: NDArray[np.float64]) -> list[float]:
    """A `feature_contri` that holds back the features which have gained little of late.

    They win splits mostly by luck, and take them from features that have more to tell.
    """
    mean = math.fsum(gains) / len(gains)
    return [min(1, max(gain / mean, _LEAST_CONTRIBUTION)) if mean else 1 for gain in gains]


def recipes(
    params: Mapping[str, Any], fields: Fields, data: _core.BinnedData, count: int
) -> list[Recipe]:
    """Each member's parameters: the user's, and the preset's for the rest."""
    config, given = _core.Config(params), by_main_name(params).keys()
    left_alone = {name for group in _GROUPS if group & given for name in group}
    if config.data_sample_strategy == "goss":
        left_alone.add("bagging_fraction")
    if config.linear_tree or _core.canonical_objective(config.objective) == "quantile":
        left_alone.add("min_data_in_leaf")  # A few rows tell neither slopes nor outer quantiles.
    rows, weights = weighted_rows(fields), fields.arrays.get("weight")
    mean_weight = 1.0 if weights is None else float(weights[rows].mean(dtype=float))
    num_features = sum(data.feature(at)[0] > 1 for at in range(data.num_features))

    # Under other losses a large residual is less an outlier than the rare event to be learnt.
    may_limit = _core.canonical_objective(config.objective) == "regression"
    may_limit &= not given & _OF_WHOLE_RESIDUALS
    may_focus = len(rows) > _FEW_ROWS and "feature_contri" not in given

    def recipe(index: int) -> Recipe:
        style = _STYLES[index % len(_STYLES)]
        chosen = _recipe(style, len(rows), max(num_features, 1))
        chosen["lambda_l2"] = _L2_PER_UNIT_WEIGHT * mean_weight
        if may_limit and style.limits_residuals:
            # Its leaves get the outliers that its splits did not see, so it is held back more.
            chosen["split_residual_limit"] = _RESIDUAL_LIMIT
            chosen["bagging_fraction"] = 0.6 if len(rows) <= _FEW_ROWS else 0.7
            chosen["lambda_l2"] *= 4
        chosen = {name: value for name, value in chosen.items() if name not in left_alone}
        seed = {"seed": config.seed % 2**32 * count + index}
        return Recipe(overridden(overridden(chosen, params), seed), may_focus and style.focuses)

    return [recipe(index) for index in range(count)]


def _recipe(style: _Style, num_rows: int, num_features: int) -> dict[str, float]:
    size = num_rows / _USUAL_ROWS
    share = 0.45 * min(1, 10 / num_features) ** 0.25  # Of the features, at each node.
    share = max(share, 0.15, _LEAST_FEATURES_AT_NODE / num_features)
    by_tree = min(1, max(share**style.tree_part, _LEAST_FEATURES_IN_TREE / num_features))
    # Few rows have more members, each of which can be coarser.
    fineness = 0.7 if num_rows <= _FEW_ROWS else 1
    chosen = {
        "num_leaves": min(255, max(4, round(style.leaves * size**0.28 * fineness))),
        # Smaller trees take longer steps, so that all members are at their best together.
        "learning_rate": 0.045 * (32 / style.leaves) ** 0.5 * max(1, size / 3) ** 0.2 / fineness,
        "min_data_in_leaf": max(1, round(style.least_rows_in_leaf * size**0.25)),
        "feature_fraction": by_tree,
        "feature_fraction_bynode": min(1, share / by_tree),
        "bagging_fraction": 0.7 if num_rows <= _FEW_ROWS else 0.8 if style.is_bagged else 1,
    }
    # The last bits of a power differ between platforms, and the model must not.
    return {name: round(value, 5) for name, value in chosen.items()}
