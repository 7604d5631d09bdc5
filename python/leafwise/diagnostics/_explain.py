"""Every candidate of one node."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from leafwise import _core
from leafwise._rounds import require_dataset
from leafwise._trees import Tree
from leafwise.dataset import Dataset
from leafwise.diagnostics import _plots
from leafwise.diagnostics._replay import params_of, replay, tree_at
from leafwise.diagnostics._table import Table, objects, printable
from leafwise.errors import LightGBMError
from leafwise.parameters import PARAMETERS
from leafwise.plotting import _booster_of
from leafwise.schema import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = (
    *("feature", "bin", "threshold", "categories", "missing_left"),
    *("left_gradient", "left_hessian", "left_count"),
    *("right_gradient", "right_hessian", "right_count"),
    *("gain", "forgone_gain", "score", "ruled_out"),
)
_CATEGORIES_SHOWN = 5
_CAUSES = {
    "no split in parent": "its feature had no split in a node above",
    "penalties": "weights and penalties leave it no gain",
    "zero hessian": "one side has no hessian",
}


class SplitExplanation(Table):
    """A row for each candidate: the allowed ones from the best down, then those ruled out.

    Columns:
        feature, bin, threshold, categories, missing_left: What goes left.
        left_gradient, left_hessian, left_count, and the same for right: G, H and the rows.
        gain: Of a candidate that the learner weighed.
        forgone_gain: What a candidate would have gained, had it not been ruled out before that.
        score: What the learner compared: the gain from its rounded sums, with any weight and
            penalty.
        ruled_out: Why, which is mostly a parameter's name. It is empty for an allowed candidate.

    Attributes:
        is_split: Whether the node is split, and then the first row is its split.
        reason: For a leaf, what kept it from being split, in the terms of `ruled_out` or
            "num_leaves". It is "forced_splits" if one overruled the search, and otherwise empty.
        summary: All that in a sentence.
        gradient, hessian, count: The node's sums, over the rows that its tree was grown on.
    """

    _shown = ("feature", "threshold", "left_count", "right_count", "gain", "ruled_out")

    name: str
    is_split: bool
    reason: str
    summary: str
    gradient: float
    hessian: float
    count: int

    @property
    def best(self) -> dict[str, Any] | None:
        """The split that the node has, or that a leaf would get next. None if none is allowed."""
        return None if self["ruled_out"][0] else self.row(0)

    def top_features(self, count: int = 5) -> Table:
        """The best row of each of the `count` best features."""
        first_rows: dict[str, int] = {}
        for index, feature in enumerate(self["feature"]):
            first_rows.setdefault(feature, index)
        rows = list(first_rows.values())[:count]
        top = Table({name: column[rows] for name, column in self.items()})
        top._shown = self._shown
        return top

    def plot(self, features: int | list[str] = 4, ax: Axes | None = None) -> Any:
        """Draws gain against threshold for the best or the named features, and returns the Axes.

        Each feature gets a panel. With `ax`, only the first is drawn, there.
        """
        names = self.top_features(features)["feature"] if isinstance(features, int) else features
        if unknown := [name for name in names if name not in self["feature"]]:
            raise LightGBMError(f"The model has no feature {unknown[0]!r}")
        return _plots.gain_by_threshold(self, list(names), self.name, self.is_split, ax)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.top_features()!r}"


def explain_split(
    booster: Any,
    dataset: Dataset,
    tree: int = 0,
    node: int = 0,
    *,
    leaf: int | None = None,
    params: Mapping[str, Any] | None = None,
) -> SplitExplanation:
    """Every way that a node could have been split, as the learner saw it.

    The tree is grown again, with the same samples of rows and columns. If it does not come out as
    the model has it, that is an error.

    Args:
        dataset: The training data.
        tree: The tree's index. With several classes, round r has tree r * num_class + k for k.
        node: The index of a split, in the order made. 0 is the root, split or not.
        leaf: The index of a leaf, to explain instead.
        params: What the booster cannot know: a custom objective's function, or the values at
            that round of parameters that were changed later.
    """
    booster = _booster_of(booster)
    require_dataset(dataset, "explain_split")
    if not 0 <= operator.index(tree) < booster.num_trees():
        raise LightGBMError(f"The model has {booster.num_trees()} trees, and no tree {tree}")
    held = tree_at(booster._model, tree)
    target = _reference(held, tree, node, leaf)
    turns = _turns_to(held, target)
    params = params_of(booster, params)
    watch = replay(booster, dataset, params, tree, turns)
    failure, is_forced, *sums = watch.node()
    name = f"Tree {tree}, node {target}" if target >= 0 else f"Tree {tree}, leaf {~target}"
    if failure:
        raise LightGBMError(f"{name} cannot be explained. {failure}")

    table = _as_table(watch.candidates(), booster._schema)
    table.name, table.is_split = name, target >= 0
    table.gradient, table.hessian, table.count = sums[0], sums[1], int(sums[2])
    if table.is_split:
        table.reason = "forced_splits" if is_forced else ""
        words = f"is {'forced to split' if is_forced else 'split'} at {_describe(table.row(0))}"
    else:
        table.reason, cause = _why_not_split(table, _core.Config(params), len(turns))
        words = f"is not split: {cause}"
    table.summary = f"{name} ({table.count:,} rows) {words}."
    return table


def _reference(held: Tree, tree: int, node: int, leaf: int | None) -> int:
    """The node as its parent refers to it."""
    if leaf is not None and node != 0:
        raise LightGBMError("Give node or leaf, not both")
    if leaf is None and node == 0:
        return held.root
    kind, index, count = ("node", node, len(held.split_feature))
    if leaf is not None:
        kind, index, count = ("leaf", leaf, count + 1)
    if not 0 <= operator.index(index) < count:
        raise LightGBMError(
            f"Tree {tree} has {len(held.split_feature)} splits and one more leaf, so it has no "
            f"{kind} {index}"
        )
    return int(node) if leaf is None else ~int(leaf)


def _turns_to(held: Tree, target: int) -> list[bool]:
    """From the root; True is left."""
    parents = {child: (node, True) for node, child in enumerate(held.left_child)}
    parents |= {child: (node, False) for node, child in enumerate(held.right_child)}
    turns = []
    while target != held.root:
        target, is_left = parents[target]
        turns.append(is_left)
    return turns[::-1]


def _as_table(rows: list[tuple[Any, ...]], schema: Schema) -> SplitExplanation:
    columns = dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True))

    def labelled(feature: int, codes: list[int]) -> tuple[Any, ...] | None:
        labels = schema.labels.get(feature)
        return tuple([labels[code] for code in codes] if labels else codes) or None

    text = {
        "feature": objects(schema.names[feature] for feature in columns["feature"]),
        "categories": objects(
            map(labelled, columns["feature"], columns["categories"], strict=True)
        ),
        "ruled_out": objects(columns["ruled_out"]),
    }
    return SplitExplanation(
        {name: text[name] if name in text else np.array(cells) for name, cells in columns.items()}
    )


def _describe(row: dict[str, Any]) -> str:
    rule = f"<= {row['threshold']:.10g}"
    if categories := row["categories"]:
        more = [f"{len(categories) - _CATEGORIES_SHOWN} more"][
            : len(categories) > _CATEGORIES_SHOWN
        ]
        rule = f"in {{{', '.join([*map(repr, categories[:_CATEGORIES_SHOWN]), *more])}}}"
    gain = np.fmax(row["gain"], row["forgone_gain"])
    return f"{printable(row['feature'])} {rule}, with a gain of {gain:.6g}"


def _why_not_split(table: SplitExplanation, config: _core.Config, depth: int) -> tuple[str, str]:
    """The limit, and what it did."""

    def limit(name: str) -> str:
        return f"{name}={config.text(name)}"

    if table.best:
        full = f"the tree reached {limit('num_leaves')} before its turn"
        return "num_leaves", f"{full}, which was for {_describe(table.best)}"
    if 0 < config.max_depth <= depth:
        return "max_depth", f"it is at {limit('max_depth')}"
    if table.count < 2 * max(1, config.min_data_in_leaf):
        return "min_data_in_leaf", f"that is too few for two leaves of {limit('min_data_in_leaf')}"
    if table.hessian < 2 * config.min_sum_hessian_in_leaf:
        name = "min_sum_hessian_in_leaf"
        return name, f"its hessian, {table.hessian:.6g}, is too little for two of {limit(name)}"

    # The rows that were weighed came nearest, so their limit is the one to name.
    rounding = 1e-12 * table.gradient**2 / (table.hessian or 1)
    for column in ("gain", "forgone_gain"):
        rows = np.flatnonzero((table[column] > rounding) & (table["ruled_out"] != "no gain"))
        if rows.size:
            row = table.row(int(rows[np.argmax(table[column][rows])]))
            name = row["ruled_out"]
            cause = f"{limit(name)} rules it out" if name in PARAMETERS else _CAUSES[name]
            return name, f"its best candidate is {_describe(row)}, but {cause}"
    reasons = set(table["ruled_out"])
    if reasons == {"one bin"}:
        return "one bin", "every feature has all its rows in one bin"
    if reasons <= {"one bin", "feature_pre_filter"}:
        return "min_data_in_leaf", f"no feature can leave {limit('min_data_in_leaf')} on each side"
    if penalties := [name for name in ("lambda_l1", "lambda_l2") if getattr(config, name) > 0]:
        return (
            "no gain",
            f"under {' and '.join(map(limit, penalties))}, no candidate gains anything",
        )
    return "no gain", "no candidate gains anything"
