"""From Dask's arrays and frames to partitions on the workers."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Future

from leafwise.dask._cluster import Cluster
from leafwise.errors import LightGBMError


@dataclass(frozen=True)
class Partitions:
    """Features or a field, as the futures of consecutive runs of rows."""

    cluster: Cluster
    futures: list[Future]

    def map(self, function: Callable[..., Any], *others: Partitions) -> Partitions:
        """`function` of each partition and the same of `others`. Dask can rebuild the results."""
        futures = self.cluster.map(function, self.futures, *(other.futures for other in others))
        return Partitions(self.cluster, futures)

    def results(self) -> list[Any]:
        """Brings them to the client."""
        return self.cluster.results(self.futures)


def by_rows(collection: Any, name: str) -> Any:
    """A Dask array or frame whose partitions are whole rows. Refuses anything else."""
    if isinstance(collection, da.Array):
        return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    if not isinstance(collection, dd.DataFrame | dd.Series):
        raise TypeError(
            f"{name} must be a Dask array, DataFrame or Series, not {type(collection).__name__}"
        )
    return collection


def partitioned(cluster: Cluster, data: Any, fields: Mapping[str, Any]) -> dict[str, Partitions]:
    """Computes the features, as "data", and each field that is not None, cut as they are."""
    given = {"data": data} | {name: field for name, field in fields.items() if field is not None}
    if isinstance(data, Partitions):
        return given
    given = {name: by_rows(collection, name) for name, collection in given.items()}
    if data.ndim != 2:
        raise LightGBMError(f"The data must have 2 dimensions, not {data.ndim}")
    futures = dict(zip(given, cluster.persist(list(given.values())), strict=True))
    edges = {
        name: np.cumsum([0, *cluster.results_at_home(_num_rows, parts)]).tolist()
        for name, parts in futures.items()
    }
    for name, own in edges.items():
        if own[-1] != edges["data"][-1]:
            raise LightGBMError(f"{name} has {own[-1]} rows, but the data has {edges['data'][-1]}")
        if own != edges["data"]:
            futures[name] = _cut_again(cluster, futures[name], own, edges["data"])
    return {name: Partitions(cluster, parts) for name, parts in futures.items()}


def _num_rows(part: Any) -> int:
    return int(part.shape[0])


def _cut_again(
    cluster: Cluster, parts: list[Future], edges: list[int], wanted: list[int]
) -> list[Future]:
    """Even columns of one frame may be cut differently: Dask merges small reads."""
    sources, rows = [], []
    for begin, end in pairwise(wanted):
        first = min(bisect_right(edges, begin), len(parts)) - 1
        sources.append(parts[first : max(bisect_left(edges, end), first + 1)])
        rows.append(range(begin - edges[first], end - edges[first]))
    return cluster.map(_rows_of, sources, rows)


def _rows_of(parts: list[Any], rows: range) -> Any:
    whole = pd.concat(parts).iloc if hasattr(parts[0], "iloc") else np.concatenate(parts)
    return whole[rows.start : rows.stop].copy()
