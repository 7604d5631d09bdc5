"""Writes LightGBM's text format, with our own record on a line that LightGBM skips."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from leafwise import _core
from leafwise.formats.saved_model import FORMAT_VERSION, LIGHTGBM_VERSION, SavedModel
from leafwise.parameters import PARAMETERS, values_in_effect

EXTRAS_PREFIX = "leafwise:"
LABELS_PREFIX = "pandas_categorical:"
# In the header, it shows that a file without our record has lost its end.
VERSION_KEY = "leafwise_format"

# What LightGBM would take for a separator, or copy into JSON without escaping.
_UNSAFE_IN_NAMES = re.compile(r'[\s",:\[\]{}\\\x00-\x1f\x7f\ud800-\udfff]')
_SAFE_VALUE = re.compile(r"(?!-?inf$|nan$)[\w.,+\-\[\]/]*", re.ASCII)
# LightGBM would warn of these.
_UNLISTED_PARAMETERS = (
    "histogram_precision",
    "max_conflict_rate",
    "preferred_splits",
    "split_residual_limit",
    "task",
    "tree_method",
    "sketch_eps",
    "sketch_scope",
    "grow_policy",
    "preset",
    "time_limit",
    "validation_fraction",
)


def to_text(saved: SavedModel, importance_type: str = "split") -> str:
    """A model file. Every number in it reads back exactly."""
    model = saved.model
    names = plain_names(saved.schema.names)
    blocks = _core.trees_to_text(model)
    constraints = saved.monotone_constraints()
    importances = sorted(saved.importances(importance_type), key=lambda item: -item[1])
    header = [
        "tree",
        f"version={LIGHTGBM_VERSION}",
        f"num_class={model.num_class}",
        f"num_tree_per_iteration={model.num_class}",
        "label_index=0",
        f"max_feature_idx={model.num_features - 1}",
        model.objective and f"objective={model.objective}",
        "average_output" if model.average_output else "",
        f"feature_names={' '.join(names)}",
        f"monotone_constraints={' '.join(map(str, constraints))}" if constraints else "",
        f"feature_infos={' '.join(_feature_info(*info) for info in model.features)}",
        f"{VERSION_KEY}={FORMAT_VERSION}",
        f"tree_sizes={' '.join(str(len(block)) for block in blocks)}",
    ]
    footer = [
        "end of trees\n",
        "feature_importances:",
        *(f"{names[feature]}={value // 1:.0f}" for feature, value in importances),
        "\nparameters:",
        *_parameter_lines(saved.params),
        "\nend of parameters\n",
        EXTRAS_PREFIX + json.dumps(saved.extras(), separators=(",", ":")),
        LABELS_PREFIX + json.dumps(saved.schema.pandas_categorical) + "\n",
    ]
    return "".join(["\n".join(filter(None, header)), "\n\n", *blocks, "\n".join(footer)])


def plain_names(names: Sequence[str]) -> list[str]:
    """Distinct names that LightGBM can read. Those that it can read already are kept."""
    if all(names) and not _UNSAFE_IN_NAMES.search("".join(names)):
        return list(names)
    taken = set(names)
    plain = []
    for feature, name in enumerate(names):
        candidate = _UNSAFE_IN_NAMES.sub("_", name) or "_"
        while candidate != name and candidate in taken:
            candidate += f"_{feature}"
        taken.add(candidate)
        plain.append(candidate)
    return plain


def _feature_info(used: bool, low: float, high: float, categories: list[int]) -> str:
    if not used:
        return "none"
    return ":".join(map(str, categories)) if categories else f"[{low!r}:{high!r}]"


def _parameter_lines(params: dict[str, Any]) -> list[str]:
    """For LightGBM, which takes an empty value as its default. We read our own record instead."""
    return [
        line if (value := params.get(name)) is default else _parameter_line(name, value)
        for name, default, line in _DEFAULT_LINES
    ]


def _parameter_line(name: str, value: Any) -> str:
    return f"[{name}: {_parameter_text(value)}]"


def _parameter_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:d}"
    if isinstance(value, float):
        return f"{value}" if math.isfinite(value) else ""
    if isinstance(value, list):
        items = [(_parameter_text(item), isinstance(item, list)) for item in value]
        return ",".join(f"[{text}]" if is_list else text for text, is_list in items)
    return text if _SAFE_VALUE.fullmatch(text := str(value)) else ""


# Most parameters are at their defaults, and their lines would take longer than a small model's.
_DEFAULTS = values_in_effect({})
_DEFAULT_LINES = [
    (name, _DEFAULTS.get(name), _parameter_line(name, _DEFAULTS.get(name)))
    for name in PARAMETERS
    if name not in _UNLISTED_PARAMETERS
]
