"""LightGBM's JSON dump, both ways, with our own record under one more key."""

import json
import math
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

from leafwise import _core, _trees
from leafwise._trees import Tree
from leafwise.errors import LightGBMError
from leafwise.formats.saved_model import LIGHTGBM_VERSION, SavedModel, assemble
from leafwise.parameters import PARAMETERS, main_name

_Hook = Callable[[dict[str, Any]], Any]

_EXTRAS_KEY = "leafwise"
_INFINITY = 1e300  # JSON has none, and LightGBM writes this.
_CHILDREN = ("left_child", "right_child")
_NODE_NUMBERS = ("split_gain", "internal_value", "internal_weight", "internal_count")
# JSON libraries recurse, so a file cuts deeper trees into parts.
_MAX_NESTING = 200


def to_dump(
    saved: SavedModel, importance_type: str = "split", object_hook: _Hook | None = None
) -> dict[str, Any]:
    """The model as nested dicts. `object_hook` replaces each of them, as in `json.loads`."""
    hook: _Hook = object_hook or (lambda item: item)
    model, names = saved.model, saved.schema.names
    infos = {
        name: hook(_feature_entry(*info[1:]))
        for name, info in zip(names, model.features, strict=True)
        if info[0]
    }
    importances = {names[at]: _finite(value) for at, value in saved.importances(importance_type)}
    extras = saved.extras() | {"params": _lasting_params(saved.params)}
    dump: dict[str, Any] = hook(
        {
            "name": "tree",
            "version": LIGHTGBM_VERSION,
            "num_class": model.num_class,
            "num_tree_per_iteration": model.num_class,
            "label_index": 0,
            "max_feature_idx": model.num_features - 1,
            **({"objective": model.objective} if model.objective else {}),
            "average_output": model.average_output,
            "feature_names": list(names),
            "monotone_constraints": saved.monotone_constraints(),
            "feature_infos": hook(infos),
            "tree_info": [
                hook(_tree_entry(index, tree, hook))
                for index, tree in enumerate(_trees.trees_of(model))
            ],
            "feature_importances": hook(importances),
        }
    )
    # Copied, so that a change to the dump cannot reach the model.
    own = {"pandas_categorical": saved.schema.pandas_categorical, _EXTRAS_KEY: extras}
    dump.update(json.loads(json.dumps(own), parse_constant=lambda word: _finite(float(word))))
    return dump


def to_json(saved: SavedModel) -> str:
    """The dump as the text of a file, with every parameter."""
    dump = to_dump(saved)
    dump[_EXTRAS_KEY] = saved.extras()
    for entry in dump["tree_info"]:
        if entry["num_leaves"] > _MAX_NESTING:
            _cut_into_subtrees(entry)
    return json.dumps(dump, separators=(",", ":"))


def from_dump(dump: Mapping[str, Any]) -> SavedModel:
    """The model in a dump of ours or of LightGBM's."""
    names, infos = dump["feature_names"], dump["feature_infos"]
    if type(names) is not list or not all(type(name) is str for name in names):
        raise LightGBMError("feature_names must be a list of names")
    trees = [_tree_lists(entry) for entry in dump["tree_info"]]
    constraints = [int(value) for value in dump.get("monotone_constraints", ())]
    arrays = {name: _trees.ragged([tree[name] for tree in trees]) for name in _trees.ARRAY_NAMES}
    saved = assemble(
        dump,
        names,
        [_feature_info(infos.get(name)) for name in names],
        _core.trees_from_arrays(arrays),
        extras=dump.get(_EXTRAS_KEY),
        params={"monotone_constraints": constraints} if constraints else {},
        pandas_categorical=dump.get("pandas_categorical"),
    )
    if saved.schema.names != names:
        raise LightGBMError(f"feature_names does not match the entry {_EXTRAS_KEY!r}")
    return saved


def _finite(value: float) -> float | None:
    if math.isfinite(value):
        return value
    return None if math.isnan(value) else math.copysign(_INFINITY, value)


def _unbounded(value: float) -> float:
    return math.copysign(math.inf, value) if abs(value) == _INFINITY else value


def _lasting_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """Without the likes of `num_threads`, so that equal models have equal dumps."""
    rows = {name: PARAMETERS.get(main_name(name)) for name in params}
    return {name: params[name] for name, row in rows.items() if not row or row.role != "run"}


def _feature_entry(low: float, high: float, categories: list[int]) -> dict[str, Any]:
    if categories:
        low, high = min(categories), max(categories)
    return {"min_value": _finite(low), "max_value": _finite(high), "values": categories}


def _feature_info(entry: Any) -> tuple[bool, float, float, list[int]]:
    if entry is None:
        return False, 0.0, 0.0, []
    return True, _unbounded(entry["min_value"]), _unbounded(entry["max_value"]), entry["values"]


def _tree_entry(index: int, tree: Tree, hook: _Hook) -> dict[str, Any]:
    for name in ("threshold", "leaf_weight", *_NODE_NUMBERS):
        values = getattr(tree, name)
        if not math.isfinite(sum(values)):
            values[:] = map(_finite, values)
    # Leaves go in backwards after the nodes, so that a child's number is its index.
    num_nodes = len(tree.split_feature)
    built = [None] * num_nodes + [hook(leaf) for leaf in _leaves(tree)][::-1]
    for node in reversed(range(num_nodes)):
        threshold, operator, default_left, missing_type = tree.describe_split(node)
        built[node] = hook(
            {
                "split_index": node,
                "split_feature": tree.split_feature[node],
                "split_gain": tree.split_gain[node],
                "threshold": threshold,
                "decision_type": operator,
                "default_left": default_left,
                "missing_type": missing_type,
                "internal_value": tree.internal_value[node],
                "internal_weight": tree.internal_weight[node],
                "internal_count": tree.internal_count[node],
                "left_child": built[tree.left_child[node]],
                "right_child": built[tree.right_child[node]],
            }
        )
    return {
        "tree_index": index,
        "num_leaves": num_nodes + 1,
        "num_cat": len(tree.cat_boundaries) - 1,
        "shrinkage": tree.shrinkage[0],
        "split_gain": tree.split_gain[0] if num_nodes else 0.0,
        "tree_structure": built[tree.root],
    }


def _leaves(tree: Tree) -> list[dict[str, Any]]:
    columns = zip(tree.leaf_value, tree.leaf_weight, tree.leaf_count, strict=True)
    leaves = [
        {"leaf_index": index, "leaf_value": value, "leaf_weight": weight, "leaf_count": count}
        for index, (value, weight, count) in enumerate(columns)
    ]
    if len(leaves) == 1:  # Readers of LightGBM's dumps know a lone leaf by these absences.
        del leaves[0]["leaf_index"], leaves[0]["leaf_weight"]
    for index, constant in enumerate(tree.leaf_const):
        terms = slice(*tree.term_boundaries[index : index + 2])
        leaves[index].update(
            leaf_const=constant,
            leaf_features=tree.leaf_features[terms],
            leaf_coeff=tree.leaf_coeff[terms],
        )
    return leaves


def _cut_into_subtrees(entry: dict[str, Any]) -> None:
    """Moves each node that is nested too deeply to `subtrees`, and leaves its index there."""
    pending = [(entry["tree_structure"], 1)]
    while pending:
        node, depth = pending.pop()
        for side in _CHILDREN:
            if "split_index" not in (child := node[side]):
                continue
            pending.append((child, depth + 1))
            if depth % _MAX_NESTING == 0:
                node[side] = {"subtree": len(entry.setdefault("subtrees", []))}
                entry["subtrees"].append(child)


def _tree_lists(entry: Mapping[str, Any]) -> dict[str, list[Any]]:
    """The core's arrays for one entry of `tree_info`."""
    items: dict[int, Any] = {}  # By the number that a parent would use.
    pending = []

    def number(item: Any) -> int:
        item = entry["subtrees"][item["subtree"]] if "subtree" in item else item
        is_node = "split_index" in item
        index: int = item["split_index"] if is_node else item.get("leaf_index", 0)
        reference = index if is_node else -1 - index
        if index < 0 or reference in items:
            raise LightGBMError(f"the index {index} of a node or leaf is negative or repeated")
        items[reference] = item
        if is_node:
            pending.append(reference)
        return reference

    number(entry["tree_structure"])
    children = {}
    while pending:
        node = pending.pop()
        children[node] = [number(items[node][side]) for side in _CHILDREN]
    num_nodes = len(children)
    if entry["num_leaves"] != num_nodes + 1 or set(items) != set(range(~num_nodes, num_nodes)):
        raise LightGBMError("a tree's num_leaves does not fit the indices of its nodes and leaves")
    nodes = [items[node] for node in range(num_nodes)]
    return {
        "left_child": [children[node][0] for node in range(num_nodes)],
        "right_child": [children[node][1] for node in range(num_nodes)],
        "shrinkage": [entry["shrinkage"]],
        **{name: [node.get(name, 0) for node in nodes] for name in _NODE_NUMBERS},
        **_split_lists(nodes),
        **_leaf_lists([items[~leaf] for leaf in range(num_nodes + 1)]),
    }


def _split_lists(nodes: list[Any]) -> dict[str, list[Any]]:
    thresholds: list[float] = []
    kinds, boundaries, categories = [], [0], []
    for node in nodes:
        kind = {"<=": 0, "==": _trees.CATEGORICAL}[node["decision_type"]]
        if kind == _trees.CATEGORICAL:
            thresholds.append(len(boundaries) - 1)
            categories += [int(code) for code in str(node["threshold"]).split("||") if code]
            boundaries.append(len(categories))
        else:
            thresholds.append(_unbounded(node["threshold"]))
        missing = _trees.MISSING_TYPES.index(node["missing_type"]) << _trees.MISSING_SHIFT
        kinds.append(kind | missing | _trees.DEFAULT_LEFT * bool(node["default_left"]))
    return {
        "split_feature": [node["split_feature"] for node in nodes],
        "threshold": thresholds,
        "decision_type": kinds,
        "cat_boundaries": boundaries,
        "categories": categories,
    }


def _leaf_lists(leaves: list[Any]) -> dict[str, list[Any]]:
    linear = leaves if any("leaf_const" in leaf for leaf in leaves) else []
    terms = [list(zip(leaf["leaf_features"], leaf["leaf_coeff"], strict=True)) for leaf in linear]
    return {
        "leaf_value": [leaf["leaf_value"] for leaf in leaves],
        "leaf_weight": [leaf.get("leaf_weight", 0) for leaf in leaves],
        "leaf_count": [leaf.get("leaf_count", 0) for leaf in leaves],
        "leaf_const": [leaf["leaf_const"] for leaf in linear],
        "term_boundaries": [0, *accumulate(map(len, terms))] if linear else [],
        "leaf_features": [feature for pairs in terms for feature, _ in pairs],
        "leaf_coeff": [coefficient for pairs in terms for _, coefficient in pairs],
    }
