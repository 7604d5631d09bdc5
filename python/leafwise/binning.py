"""From opened raw data to bins, and when those must be found again."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._split_rules import exact_thresholds, inline_rules
from leafwise.errors import LightGBMError, cause_of
from leafwise.fields import Fields
from leafwise.outline import Outline
from leafwise.parameters import PARAMETERS
from leafwise.schema import Schema, columns_in_parameter
from leafwise.sources import GpuSource, Source, WholeSource

# These never change the bins themselves: one is for the learner, the others act through others.
_NOT_FOR_BINS = ("feature_pre_filter", "seed", "tree_method", "sketch_eps")
_BIN_PARAMETERS = [
    name for name, row in PARAMETERS.items() if row.role == "bins" and name not in _NOT_FOR_BINS
]


@dataclass(frozen=True)
class Binned:
    """Binned features, and how they were made."""

    data: _core.BinnedData
    schema: Schema
    options: dict[str, str]  # See `bin_options`.
    params: dict[str, Any] = field(default_factory=dict)  # As the user spelt them.
    # The Datasets that took these bins, and would have to follow a change.
    followers: WeakSet[Any] = field(default_factory=WeakSet)

    def __reduce__(self) -> tuple[Any, ...]:
        return Binned, (self.data, self.schema, self.options, self.params)

    def follows(self, other: Binned) -> bool:
        """Whether a value has the same bin here as in `other`."""
        return self.data.has_bins_of(other.data) and other.schema.merged(self.schema) is not None

    def has_categorical(self, features: Iterable[object]) -> bool:
        """Whether all of `features`, given by index or name, are categorical."""
        return feature_indices(features, self.schema) <= set(self.data.categorical_features())

    def unmet(self, config: _core.Config, options: Mapping[str, str]) -> list[str]:
        """The parameters that were set in `config`, and that these bins do not honour."""
        changed = [name for name in _BIN_PARAMETERS if options[name] != self.options.get(name)]
        unmet = [name for name in changed if config.is_set(name)]
        declared = columns_in_parameter(config.categorical_feature)
        if "categorical_feature" in unmet and self.has_categorical(declared):
            unmet.remove("categorical_feature")
        if "linear_tree" in unmet and not config.linear_tree:
            unmet.remove("linear_tree")
        if config.tree_method == "exact" and "keeps_values" not in self.options:
            unmet.append("tree_method")
        if config.tree_method == "approx" and "max_bin" in changed and config.is_set("sketch_eps"):
            unmet += ["sketch_eps"] * (config.max_bin > int(self.options.get("max_bin", 0)))
        return unmet


def bin_options(config: _core.Config, fields: Fields) -> dict[str, str]:
    """Everything beside the features that decides the bins, as text."""
    options = {name: config.text(name) for name in _BIN_PARAMETERS}
    if fields.num_rows <= config.bin_construct_sample_cnt:
        options |= {"bin_construct_sample_cnt": "all rows", "data_random_seed": "unused"}
    options["may_merge_all"] = str(config.is_set("min_data_in_bin"))
    if config.tree_method == "exact":
        options["keeps_values"] = "True"
    options |= inline_rules(config)
    weight = fields.arrays.get("weight")
    if weight is not None and not weight.all():
        options["zero_weights"] = str(zlib.crc32(np.packbits(weight == 0).tobytes()))
    return options


def feature_indices(features: Iterable[object], schema: Schema) -> set[int]:
    """The indices of categorical features that are given by index or name."""
    indices: set[int] = set()
    by_name: dict[str, int] = {}
    for feature in features:
        if isinstance(feature, Integral) and not isinstance(feature, bool):
            if 0 <= int(feature) < schema.num_features:
                indices.add(int(feature))
                continue
            if str(feature) not in (schema.column_names or ()):
                raise LightGBMError(
                    f"categorical_feature has the index {feature}, but the data has "
                    f"{schema.num_features} columns"
                )
        if not by_name:
            for names in (schema.column_names or [], schema.names):
                by_name |= {name: at for at, name in enumerate(names)}
        if str(feature) not in by_name:
            raise TypeError(
                f"categorical_feature has the {type(feature).__name__} {feature!r}, which is "
                "neither the name nor the index of a column"
            )
        indices.add(by_name[str(feature)])
    return indices


def find_bins(
    source: Source,
    outline: Outline,
    schema: Schema,
    declared: list[Any] | None,
    config: _core.Config,
    fields: Fields,
) -> Binned:
    """Bins `source` on its own. `declared` lists the categorical features, unless it is None."""
    rows, population = _core.choose_sample(config, source.num_rows, fields.metadata)
    sample, places, tables = source.sample_and_tables(schema, config, rows)
    bins = bins_of_sample(sample, places, population, outline, schema, declared, config)
    del sample  # To make room for the bins.
    return Binned(
        _bin_rows(bins, source, tables, schema, config), schema, bin_options(config, fields)
    )


def bins_of_sample(
    table: _core.Table,
    rows: NDArray[np.uint32] | None,
    population: int,
    outline: Outline,
    schema: Schema,
    declared: list[Any] | None,
    config: _core.Config,
) -> _core.Bins:
    """The bins of `population` rows, from their sample: `rows` of `table`, or all of it."""
    in_parameter = columns_in_parameter(config.categorical_feature)
    categorical = feature_indices([*(declared or ()), *in_parameter], schema)
    categorical |= outline.categorical_features(schema, only_text=declared is not None)
    rows = np.arange(table.num_rows, dtype=np.uint32) if rows is None else rows
    forced = _read_forced_bounds(config.forcedbins_filename)
    exact = exact_thresholds(config, schema)
    return _core.Bins.find(config, table, rows, population, sorted(categorical), forced, exact)


def apply_bins(source: Source, like: Binned, config: _core.Config) -> Binned:
    """Bins `source` as `like` was."""
    tables = source.tables(like.schema)
    return replace(like, data=_bin_rows(like.data.bins, source, tables, like.schema, config))


def _bin_rows(
    bins: _core.Bins,
    source: Source,
    tables: Iterable[_core.Table],
    schema: Schema,
    config: _core.Config,
) -> _core.BinnedData:
    """On the GPU where the data is or training will be, if that suits the bins."""
    data = None
    if isinstance(source, GpuSource) and source.num_columns == schema.num_features:
        data = _core.bin_on_device(bins, config, source.array)
    elif isinstance(source, WholeSource) and config.device_type != "cpu":
        tables = [*tables]
        data = None if tables[0].is_sparse else _core.bin_on_device(bins, config, tables[0])
    return data or bins.apply(config, source.num_rows, tables)


def _read_forced_bounds(path: str) -> dict[int, list[float]]:
    if not path:
        return {}
    forced: dict[int, list[float]] = {}
    try:
        with open(path, "rb") as file:
            for entry in json.load(file):
                feature = entry["feature"]
                if type(feature) is not int or not 0 <= feature < 2**31:
                    raise ValueError(f"{feature!r} is not the index of a feature")
                forced.setdefault(feature, []).extend(map(float, entry["bin_upper_bound"]))
    except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise LightGBMError(
            f"Cannot read forcedbins_filename {path!r}, which must list objects with 'feature' "
            f"and 'bin_upper_bound': {cause_of(error)}"
        ) from None
    return forced
