"""Bins for rows that lie in parts on several machines. They are those of the whole, bit for bit.

A part is an array, a frame or a sparse matrix. What passes between the steps can be pickled.

1. Each part gives its `outline_of`, and counts its rows that have weight.
2. The outlines are `Outline.merged` in order, which gives the schema, and the total count gives
   the `sample_ranks`.
3. Each part gives its `sample_of`.
4. Those pieces `agree_on_bins`.
5. The parts on each machine become a `dataset_of`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._dataset_state import config_for_data, listed_unless_auto
from leafwise.batches import open_batch, open_data, stacked
from leafwise.binning import Binned, bin_options, bins_of_sample
from leafwise.dataset import Dataset
from leafwise.fields import Fields, Places
from leafwise.outline import Outline
from leafwise.schema import Schema


@dataclass(frozen=True)
class AgreedBins:
    """What turns the values of any part into bins."""

    bins: _core.Bins
    schema: Schema
    params: dict[str, Any]


def outline_of(part: Any, base: Schema | None = None) -> Outline | None:
    """The part's columns, or None if it has no rows. `base` is that of a model to continue."""
    source = open_batch(part)
    return None if source is None else source.outline(base)


def sample_ranks(params: Mapping[str, Any], population: int) -> NDArray[np.uint32]:
    """The sampled rows, ascending, numbered among all the `population` rows that have weight."""
    return _core.choose_sample(config_for_data(params), population)[0]


def sample_of(
    part: Any, schema: Schema, ranks: NDArray[np.uint32], first_rank: int, weight: Any = None
) -> Any:
    """The part's piece of the sample, or None. `first_rank` rows with weight come before it."""
    if (source := open_batch(part)) is None:
        return None
    weighted = np.arange(source.num_rows) if weight is None else np.flatnonzero(np.asarray(weight))
    begin, end = np.searchsorted(ranks, [first_rank, first_rank + len(weighted)])
    rows = weighted[ranks[begin:end].astype(np.int64) - first_rank]
    return source.take(schema, rows) if len(rows) else None


def agree_on_bins(
    pieces: Iterable[Any],
    outline: Outline,
    schema: Schema,
    params: Mapping[str, Any],
    population: int,
    categorical_feature: Any = "auto",
) -> AgreedBins:
    """Finds the bins from the pieces of the sample. `schema` is the outline's, maybe renamed."""
    config = config_for_data(params)
    sample = stacked(pieces, min(population, config.bin_construct_sample_cnt), schema, config)
    declared = listed_unless_auto(categorical_feature)
    bins = bins_of_sample(sample, None, population, outline, schema, declared, config)
    return AgreedBins(bins, schema, dict(params))


def dataset_of(
    parts: list[Any], agreed: AgreedBins, places: Places | None = None, **fields: Any
) -> Dataset:
    """The rows of `parts`, to train or validate on. No parameter will change their bins.

    `fields` are the label, weight and so on of all these rows, as `Dataset` takes them.
    `places` says where they stand among those of all machines.
    """
    config = config_for_data(agreed.params)
    dataset = Dataset(parts, params=agreed.params, free_raw_data=False, **fields)
    source = open_data(parts, config, agreed.schema)
    own = Fields(source.num_rows, source.fields | fields, places)
    data = agreed.bins.apply(config, source.num_rows, source.tables(agreed.schema))
    binned = Binned(data, agreed.schema, bin_options(config, own))
    dataset._keep(replace(binned, params=agreed.params), own)
    dataset._has_fixed_bins = True
    return dataset
