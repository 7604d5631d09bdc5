"""A Dataset whose rows lie on the workers, as the client sees it."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
from distributed import Future
from numpy.typing import NDArray
from pandas.util import hash_pandas_object

from leafwise import parts
from leafwise._dataset_state import listed_unless_auto
from leafwise.arrays import is_sparse
from leafwise.dask._cluster import Cluster, Interruption, WorkerLostError
from leafwise.dask._collections import partitioned
from leafwise.dask._member import Share
from leafwise.dataset import Dataset
from leafwise.errors import LightGBMError
from leafwise.fields import FIELD_NAMES, Places, as_array
from leafwise.outline import Outline
from leafwise.schema import Schema

_CHECKED_ROWS = 1000


@dataclass(frozen=True)
class _Survey:
    """What the client learns of a partition."""

    num_rows: int
    num_weighted: int
    has_weights: bool  # Other than 1.
    outline: Outline | None
    checksum: int


class SpreadDataset:
    """Its partitions are computed where Dask sees fit, and stay there."""

    def __init__(self, cluster: Cluster, dataset: Dataset, base: Schema | None) -> None:
        self.dataset, self._cluster, self._base = dataset, cluster, base
        fields = {name: getattr(dataset, name) for name in FIELD_NAMES if name != "group"}
        columns = partitioned(cluster, dataset.data, fields)
        if "label" not in columns:
            raise LightGBMError("A Dataset on a cluster needs a label")
        self._data = columns.pop("data").futures
        self._fields = {name: field.futures for name, field in columns.items()}
        self._homes: list[str] = []
        self._surveys: list[_Survey] = []
        self._groups: list[NDArray[Any]] | None = None  # By partition.
        self._gathered: Dataset | None = None

    def locate(self) -> None:
        """Waits for the partitions, or for Dask to rebuild them, and finds where they are."""
        if self._surveys:
            return self._locate_again()
        surveys = self._survey_all()
        if not any(survey.num_rows for survey in surveys):
            raise LightGBMError("The data has no rows")
        if not any(survey.num_weighted for survey in surveys):
            raise LightGBMError("Every weight is zero; at least one row needs a positive weight")
        if self.dataset.group is not None:
            self._groups = _groups_by_partition(self._group(), [s.num_rows for s in surveys])
        self._surveys = surveys

    def workers(self) -> list[str]:
        """Those that hold any rows."""
        return list(dict.fromkeys(self._homes[i] for i in self._filled()))

    def agree_on_bins(self, params: Mapping[str, Any]) -> parts.AgreedBins:
        """The bins that one machine would find. Only the sampled rows travel, to one worker."""
        outline = reduce(Outline.merged, [s.outline for s in self._surveys if s.outline])
        schema = outline.schema()
        if (names := listed_unless_auto(self.dataset.feature_name)) is not None:
            schema = schema.renamed(names)
        firsts = np.cumsum([0, *(survey.num_weighted for survey in self._surveys)]).tolist()
        ranks = parts.sample_ranks(params, firsts[-1])
        cuts = np.searchsorted(ranks, firsts)
        pieces = [
            self._cluster.submit(
                self._homes[i],
                partial(_sample, schema, ranks[cuts[i] : cuts[i + 1]], firsts[i]),
                *self._partition(i),
            )
            for i in self._filled()
        ]
        agree = partial(
            parts.agree_on_bins,
            outline=outline,
            schema=schema,
            params=params,
            population=firsts[-1],
            categorical_feature=self.dataset.categorical_feature,
        )
        workers = self.workers()
        task = self._cluster.submit(workers[0], agree, pieces)
        agreed: parts.AgreedBins = self._cluster.results([task], workers)[0]
        return agreed

    def deal(self, workers: list[str]) -> list[list[int]]:
        """The partitions of each of `workers`. Those that lie elsewhere go to them in turn."""
        dealt: dict[str, list[int]] = {worker: [] for worker in workers}
        for turn, i in enumerate(self._filled()):
            dealt.get(self._homes[i], dealt[workers[turn % len(workers)]]).append(i)
        return list(dealt.values())

    def share(self, partitions: list[int]) -> tuple[Share, list[Any]]:
        """What a worker must know of these partitions, and their futures."""
        sizes = [survey.num_rows for survey in self._surveys]
        groups = self._groups or [np.zeros(0, int)] * len(sizes)
        places = Places(_runs(sizes, partitions), _runs([*map(len, groups)], partitions))
        group = None if self._groups is None else [groups[i] for i in partitions]
        share = Share(places, group, any(survey.has_weights for survey in self._surveys))
        return share, [[*self._partition(i)] for i in partitions]

    def in_order(self, dealt: list[list[int]], by_worker: list[NDArray[Any]]) -> NDArray[Any]:
        """One array from the workers' own, which have an item for each row of their shares."""
        pieces: dict[int, NDArray[Any]] = {}
        for partitions, values in zip(dealt, by_worker, strict=True):
            ends = np.cumsum([self._surveys[i].num_rows for i in partitions], dtype=int)
            pieces.update(zip(partitions, np.split(values, ends), strict=False))
        return np.concatenate([pieces[i] for i in sorted(pieces)])

    def fields_on_client(self) -> Dataset:
        """A Dataset with all the rows' fields and none of their features, for metrics in Python."""
        if self._gathered is None:
            fields: dict[str, Any] = {
                name: np.concatenate(
                    [
                        as_array(name, piece)
                        for piece in self._cluster.results([futures[i] for i in self._filled()])
                    ]
                )
                for name, futures in self._fields.items()
            }
            if self._groups is not None:
                fields["group"] = np.concatenate(self._groups)
            blank = np.zeros((len(fields["label"]), 1), np.uint8)
            self._gathered = Dataset(blank, **fields).construct()
        return self._gathered

    def _survey_all(self) -> list[_Survey]:
        self._cluster.wait(future for field in self._fields.values() for future in field)
        self._homes = self._cluster.homes(self._data)
        tasks = [
            self._cluster.submit(home, partial(_survey, i, self._base), *self._partition(i))
            for i, home in enumerate(self._homes)
        ]
        return self._cluster.results(tasks, self._homes)

    def _locate_again(self) -> None:
        try:
            surveys = self._survey_all()
        except Interruption, WorkerLostError:
            raise
        except Exception as error:
            raise WorkerLostError(f"Dask has failed to rebuild the data: {error!r}") from error
        for index, (old, new) in enumerate(zip(self._surveys, surveys, strict=True)):
            if old.checksum != new.checksum:
                raise WorkerLostError(
                    f"Dask has rebuilt partition {index} with other rows, or in another order, so "
                    "its features may no longer match its labels"
                )

    def _group(self) -> NDArray[Any]:
        """It is short, so it comes to the client however it is given."""
        pieces = [self.dataset.group]
        if dask.is_dask_collection(self.dataset.group):
            pieces = self._cluster.results(self._cluster.persist(pieces)[0])
        return np.concatenate([as_array("group", piece).ravel() for piece in pieces])

    def _filled(self) -> list[int]:
        return [i for i, survey in enumerate(self._surveys) if survey.num_rows]

    def _partition(self, index: int) -> tuple[Future, dict[str, Future]]:
        return self._data[index], {name: field[index] for name, field in self._fields.items()}


def _survey(index: int, base: Schema | None, data: Any, fields: dict[str, Any]) -> _Survey:
    num_rows = data.shape[0]
    for name, field in fields.items():
        if _is_reordered(data, field):
            raise LightGBMError(
                f"In partition {index}, the data and the {name} have the same index in different "
                "orders. Take both from one frame"
            )
    weight = np.ones(1)
    if num_rows and "weight" in fields:
        weight = as_array("weight", fields["weight"])
    num_weighted = num_rows - np.count_nonzero(weight == 0)
    outline = parts.outline_of(data, base)
    checksum = reduce(_checksum, [data, *fields.values()], num_rows)
    return _Survey(num_rows, int(num_weighted), bool((weight != 1).any()), outline, checksum)


def _checksum(start: int, part: Any) -> int:
    """Of rows from all over the part, which is enough to notice another order."""
    step = part.shape[0] // _CHECKED_ROWS + 1
    if hasattr(part, "iloc"):
        values = hash_pandas_object(part.iloc[::step], index=False)
    else:
        values = part.tocsr()[::step].data if is_sparse(part) else part[::step]
    return zlib.crc32(np.asarray(values, np.float64).tobytes(), start)


def _is_reordered(data: Any, field: Any) -> bool:
    """Rows are matched by position, and two shuffles of one frame need not give one order."""
    if not (hasattr(data, "iloc") and hasattr(field, "iloc")) or data.index.equals(field.index):
        return False
    return bool(data.index.sort_values().equals(field.index.sort_values()))


def _sample(
    schema: Schema, ranks: NDArray[np.uint32], first_rank: int, data: Any, fields: dict[str, Any]
) -> Any:
    weight = as_array("weight", fields["weight"]) if "weight" in fields else None
    return parts.sample_of(data, schema, ranks, first_rank, weight)


def _groups_by_partition(group: NDArray[Any], sizes: list[int]) -> list[NDArray[Any]]:
    ends, edges = np.cumsum(group), np.cumsum(sizes)
    if (group < 0).any() or group.sum() != edges[-1]:
        raise LightGBMError(
            f"The query sizes in group sum to {group.sum()}, but the data has {edges[-1]} rows, "
            "and no size may be negative"
        )
    for partition, edge in enumerate(edges):
        if edge and ends[query := np.searchsorted(ends, edge)] != edge:
            raise LightGBMError(
                f"Query {query} is split across partitions: partition {partition} ends inside it, "
                f"at row {edge}. Partition the data so that each query's rows stay together"
            )
    return np.split(group, np.searchsorted(ends, edges[:-1], side="right"))


def _runs(sizes: list[int], partitions: list[int]) -> list[tuple[int, int]]:
    """For each of `partitions`, its first item's index among theirs and among all."""
    own = np.cumsum([0, *(sizes[i] for i in partitions)]).tolist()
    return list(zip(own, np.cumsum([0, *sizes])[partitions].tolist(), strict=False))
