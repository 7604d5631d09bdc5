"""The pictures of the tables. matplotlib is imported when the first is drawn."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leafwise.errors import LightGBMError
from leafwise.plotting import _optional, _without_math

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type _Columns = Mapping[str, NDArray[Any]]

_MAIN, _ACCENT, _QUIET = "tab:blue", "tab:red", "0.7"
_HEIGHT = 3.2


def gain_by_threshold(
    table: _Columns, features: list[str], title: str, is_split: bool, ax: Axes | None
) -> Any:
    """A panel for each feature, or only `ax`."""
    if not features:
        raise LightGBMError("There must be at least one feature to plot")
    panels = [ax] if ax else _panels(len(features), 0.8 + 2.4 * max(2, len(features)))
    for panel, feature in zip(panels, features, strict=False):
        rows = np.flatnonzero(table["feature"] == feature)
        sets = table["categories"][rows]
        # A set of categories has no threshold, so its place is how many rows it takes.
        has_sets = any(sets)
        places = table["left_count" if has_sets else "threshold"][rows]
        gains = np.fmax(table["gain"], table["forgone_gain"])[rows]
        is_allowed = table["ruled_out"][rows] == ""
        for chosen, color, label in (
            (~is_allowed, _QUIET, "ruled out"),
            (is_allowed, _MAIN, "allowed"),
        ):
            panel.plot(places[chosen], gains[chosen], ".", color=color, markersize=4, label=label)
        if is_split and rows[0] == 0:
            panel.plot(places[0], gains[0], "*", color=_ACCENT, markersize=12, label="chosen")
        panel.set_xlabel(_without_math(feature) + " (rows in the set)" * has_sets)
        panel.locator_params(axis="x", nbins=4)
    panels[0].set_ylabel("Gain")
    (ax.set_title if ax else panels[0].figure.suptitle)(title)
    panels[0].legend(fontsize="small")
    return ax or np.array(panels)


def gain_distribution(gains: NDArray[Any], ax: Axes | None) -> Axes:
    """A histogram."""
    logs = np.log10(gains[_positive(gains)])
    ax = ax or _panels()[0]
    counts, edges = np.histogram(logs, 40, (logs.min() - 0.05, logs.max() + 0.05))
    ax.stairs(counts, 10**edges, fill=True, color=_MAIN)
    ax.axvline(10 ** np.median(logs), color=_ACCENT, label="median")
    ax.set(xscale="log", xlabel="Gain", ylabel="Splits", title="Gains of all splits")
    ax.legend()
    return ax


def gain_by_tree(trees: NDArray[Any], gains: NDArray[Any], ax: Axes | None) -> Axes:
    """Two lines."""
    kept = _positive(gains)
    indices, starts = np.unique(trees[kept], return_index=True)
    by_tree = np.split(gains[kept], starts[1:])
    ax = ax or _panels()[0]
    for figure, color, label in ((np.max, _MAIN, "largest"), (np.median, _ACCENT, "median")):
        values = [figure(of_tree) for of_tree in by_tree]
        ax.plot(indices, values, ".-", color=color, markersize=3, label=label)
    ax.set(yscale="log", xlabel="Tree", ylabel="Gain", title="Gains by tree")
    ax.legend()
    return ax


def drift(table: _Columns, ax: Axes | None) -> Axes:
    """A pair of bars for each feature."""
    ax = ax or _panels(width=7)[0]
    places = np.arange(len(table["feature"]))
    colors = [_ACCENT if alert else _MAIN for alert in table["alert"]]
    ax.barh(places - 0.2, table["reference_gain"], 0.4, color=_QUIET, label="reference")
    ax.barh(places + 0.2, table["current_gain"], 0.4, color=colors)
    ax.fill_between([], [], color=_MAIN, label="current")
    for place, alert in enumerate(table["alert"]):
        end = max(0, table["current_gain"][place])
        ax.annotate(
            alert,
            (end, place + 0.25),
            (4, 0),
            textcoords="offset points",
            va="center",
            color=_ACCENT,
            fontsize="x-small",
        )
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(places, table["feature"], parse_math=False)
    ax.set(ylim=(len(places) - 0.4, -0.6), xlabel="Gain per row", title="Drift of the gain")
    ax.legend(loc="lower right")
    return ax


def sweep(table: _Columns, metric: str, ax: Axes | None) -> Axes:
    """The values are evenly spaced in the order given, whatever they are."""
    name, values = next(iter(table.items()))
    places = np.arange(len(values))
    ax = ax or _panels(width=7)[0]
    for column, style in (("max_gain", "^:"), ("std_gain", "s--"), ("mean_gain", "o-")):
        ax.plot(places, table[column], style, color=_MAIN, markersize=4, label=column)
    ax.set_xticks(places, [f"{v:g}" if isinstance(v, float) else str(v) for v in values.tolist()])
    ax.set(xlabel=name, ylabel="Gain", yscale="log" if (table["max_gain"] > 0).any() else "linear")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    losses = ax.twinx()
    losses.plot(places, table["validation_loss"], "o-", color=_ACCENT, markersize=4)
    losses.set_ylabel(f"Validation {metric}", color=_ACCENT)
    losses.tick_params(axis="y", colors=_ACCENT)
    return ax


def _positive(gains: NDArray[Any]) -> NDArray[np.bool_]:
    if not (gains > 0).any():
        raise LightGBMError("The model has no split, so there are no gains to plot")
    return gains > 0


def _panels(count: int = 1, width: float = 5) -> list[Axes]:
    _, panels = _optional("matplotlib.pyplot").subplots(
        1, count, figsize=(width, _HEIGHT), sharey=True, squeeze=False, layout="constrained"
    )
    return list(panels[0])
