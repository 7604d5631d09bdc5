"""Forced and preferred splits: from names and thresholds to what the core takes."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from leafwise import _core
from leafwise.errors import LightGBMError, cause_of
from leafwise.schema import Schema

SPLIT_RULES = ("forcedsplits_filename", "preferred_splits")

# feature, threshold, and the positions of the children in the list, or -1.
ForcedSplit = tuple[int, float, int, int]
# feature, threshold, weight
PreferredSplit = tuple[int, float, float]

_ZERO_BOUND = float(np.float32(1e-35))


def inline_rules(config: _core.Config) -> dict[str, str]:
    """The rules whose thresholds must be bounds of the bins, as JSON."""
    return {name: text for name in SPLIT_RULES if _is_inline(text := config.text(name))}


def exact_thresholds(config: _core.Config, schema: Schema) -> dict[int, list[float]]:
    """Those thresholds, by feature."""
    forced = config.forcedsplits_filename
    thresholds: dict[int, set[float]] = {}
    for feature, threshold, *_ in (
        *(_read_forced(forced, schema) if _is_inline(forced) else ()),
        *_read_preferred(config.preferred_splits, schema),
    ):
        thresholds.setdefault(feature, set()).add(threshold)
    return {feature: sorted(values) for feature, values in thresholds.items()}


def apply_split_rules(
    config: _core.Config,
    schema: Schema,
    data: _core.BinnedData,
    forced: list[ForcedSplit] | None = None,
) -> list[ForcedSplit]:
    """Puts the preferred splits in `config`, and returns the forced ones, unless they are given.

    Refuses bins that would move a threshold.
    """
    preferred = _read_preferred(config.preferred_splits, schema)
    exact = exact_thresholds(config, schema)
    categorical = data.categorical_features() if exact else []
    for feature, thresholds in exact.items():
        name, cuts = schema.names[feature], set(data.feature(feature)[2])
        if feature in categorical and any(split[0] == feature for split in preferred):
            raise LightGBMError(f"A preferred split needs a threshold, but {name!r} is categorical")
        for threshold in thresholds:
            # Zeros that are missing share one bin, whose end stands for 0.
            if threshold in cuts or (config.zero_as_missing and abs(threshold) < _ZERO_BOUND):
                continue
            if feature in categorical:
                raise LightGBMError(
                    f"A forced split names a category that {name!r} has too seldom or never"
                )
            raise LightGBMError(
                f"Cannot split {name!r} at exactly {threshold}: the data was binned without that "
                "bound. Give the rule when training starts, and keep the raw data or set "
                "free_raw_data=False"
            )
    config.set_preferences(preferred)
    return _read_forced(config.forcedsplits_filename, schema) if forced is None else forced


def _is_inline(text: str) -> bool:
    return text.lstrip().startswith(("{", "[{")) and text.rstrip().endswith(("}", "]"))


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise LightGBMError(f"A split in {source} has no {error}") from None
    except (OSError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise LightGBMError(f"Cannot use {source}. {cause_of(error)}") from None


def _read_forced(text: str, schema: Schema) -> list[ForcedSplit]:
    """The splits of a path or of JSON, breadth first."""
    if not text:
        return []
    is_inline = _is_inline(text)
    with _reading("forced_splits" if is_inline else f"the forced splits file {text}"):
        root = json.loads(text if is_inline else Path(text).read_bytes())
        nodes, splits = [root] if root else [], []
        for node in nodes:  # The list grows as children are found.
            feature, threshold = _read_split(node, schema, ("left", "right") if is_inline else None)
            children = []
            for child in (node.get("left"), node.get("right")):
                children.append(len(nodes) if child else -1)
                nodes += [child] if child else []
            splits.append((feature, threshold, children[0], children[1]))
    return splits


def _read_preferred(text: str, schema: Schema) -> list[PreferredSplit]:
    weights: dict[tuple[int, float], float] = {}
    with _reading("preferred_splits"):
        given = json.loads(text) if text else []
        for rule in given if isinstance(given, list) else [given]:
            split, weight = _read_split(rule, schema, ("weight",)), float(rule["weight"])
            if not 0 < weight < math.inf:
                raise ValueError(f"A weight must be positive and finite, not {weight}")
            if weights.setdefault(split, weight) != weight:
                raise ValueError(f"{rule['feature']!r} at {split[1]} has two weights")
    return [(*split, weight) for split, weight in weights.items()]


def _read_split(split: Any, schema: Schema, more_keys: tuple[str, ...] | None) -> tuple[int, float]:
    """Its feature and threshold. With `more_keys` of None it is from a file, which may be lax."""
    if not isinstance(split, dict):
        raise TypeError(f"A split is a dict with 'feature' and 'threshold', not {split!r}")
    if more_keys and (unknown := sorted(split.keys() - {"feature", "threshold", *more_keys})):
        raise ValueError(f"A split has the unknown key {unknown[0]!r}")
    feature, threshold = split["feature"], split["threshold"]
    if isinstance(feature, str):
        if feature not in schema.names:
            raise ValueError(f"The data has no feature {feature!r}")
        feature = schema.names.index(feature)
    elif type(feature) is not int or not 0 <= feature < schema.num_features:
        raise ValueError(f"The data has {schema.num_features} features, and no feature {feature!r}")
    labels = schema.labels.get(feature)
    if labels is not None and (more_keys or isinstance(threshold, str)):
        if "weight" in split:
            raise ValueError(f"{schema.names[feature]!r} is categorical, and has no threshold")
        if threshold not in labels:
            raise ValueError(f"{schema.names[feature]!r} has no category {threshold!r}")
        return feature, labels.index(threshold)
    if math.isnan(threshold := float(threshold)) or (more_keys and math.isinf(threshold)):
        raise ValueError(f"A threshold is {'NaN' if math.isnan(threshold) else 'infinite'}")
    return feature, threshold
