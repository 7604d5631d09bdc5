"""The life of a Dataset: from raw data to bins, and to other bins when an option needs them."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, Concatenate

import numpy as np
from numpy.typing import NDArray

from leafwise import _core, dataset_file
from leafwise._paths import is_path, is_paths
from leafwise._split_rules import SPLIT_RULES
from leafwise.batches import is_batches, open_data
from leafwise.binning import Binned, apply_bins, bin_options, find_bins
from leafwise.errors import LightGBMError, warn
from leafwise.fields import FIELD_NAMES, Fields
from leafwise.parameters import PARAMETERS, checked, main_name, overridden, with_roles
from leafwise.schema import Schema, columns_in_parameter
from leafwise.sources import Source, take_rows, weak_reference

KEEP_RAW_DATA = "make the Dataset with free_raw_data=False"


@dataclass(frozen=True)
class RawRows:
    """A Dataset's raw data, which lives at least as long as this does."""

    open: Callable[[Schema], Source]
    rows: NDArray[np.int64] | None = None  # Of a subset.

    def predict(
        self, schema: Schema, predict: Callable[[_core.Table], NDArray[Any]]
    ) -> NDArray[Any]:
        """What `predict`, which gives a result per row of a table, gives for all the rows."""
        results = np.concatenate([*map(predict, self.open(schema).tables(schema, by_row=True))])
        return results if self.rows is None else results[self.rows]


def _one_thread_at_a_time[**P, R](
    method: Callable[Concatenate[DatasetState, P], R],
) -> Callable[Concatenate[DatasetState, P], R]:
    @wraps(method)
    def locked(self: DatasetState, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self._lock:
            return method(self, *args, **kwargs)

    return locked


class DatasetState:
    """The part of a Dataset that a Booster uses. See `Dataset` for the public attributes."""

    data: Any
    label: Any
    weight: Any
    group: Any
    init_score: Any
    position: Any
    reference: DatasetState | None
    categorical_feature: Any
    params: dict[str, Any] | None
    free_raw_data: bool
    version = 0

    _given_names: Any = "auto"
    _whole: DatasetState | None = None  # What this is a subset of.
    _given_rows: NDArray[Any] | None = None  # Of that.
    _binned: Binned | None = None
    _has_fixed_bins = False  # They were agreed with the other parts of the data.
    _fields: Fields | None = None
    # A new object whenever a field changes.
    _metadata: _core.Metadata
    # Under `free_raw_data`, what is left of `data` once it is binned.
    _weak_data: Callable[[], Any] | None = None
    # How a file was read, so that it is read the same way again.
    _file_params: Mapping[str, Any] | None = None

    def __init__(self) -> None:
        self._lock = threading.RLock()  # The threads of a search may share a Dataset.

    @cached_property
    def used_indices(self) -> list[int] | None:
        """The rows of a subset. A list of them takes longer to make than the subset does."""
        return None if self._given_rows is None else sorted(self._given_rows.tolist())

    def __getstate__(self) -> dict[str, Any]:
        left_out = ("_lock", "_metadata", "_weak_data")
        return {name: value for name, value in vars(self).items() if name not in left_out}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())
        if self._fields is not None:
            self._metadata = self._fields.metadata

    @_one_thread_at_a_time
    def _for_training(self, params: Mapping[str, Any] | None, base: Schema | None = None) -> Binned:
        """Bins that honour `params`, and that extend `base` if a model is being continued.

        With `params` of None, any bins that there are already will do.
        """
        if self._binned is not None and (params is None or self._has_fixed_bins):
            return self._binned
        if self._whole is not None:
            wanted = None if params is None else overridden(self.params, params)
            return self._take_subset(self._whole._for_training(wanted, base), params)
        if self.reference is not None:
            return self._for_validation(self.reference._for_training(params, base), params)

        wanted = overridden(self.params, params)
        config = config_for_data(wanted)
        if self._binned is None and not self._load_if_saved():
            return self._bin_anew(self._open(self.data, wanted, base), wanted, config, base)
        assert self._binned is not None
        assert self._fields is not None
        self._refuse_another_layout(params)
        binned = self._binned
        schema = binned.schema if base is None else base.merged(binned.schema)
        options = bin_options(config, self._fields)
        if options != binned.options or schema is None:
            unmet = binned.unmet(config, options)
            # A mere return to a default must not strand a validation set.
            may_change = all(follower._has_raw_data() for follower in binned.followers)
            if (unmet or schema is None or may_change) and (source := self._reopen(base)):
                return self._bin_anew(source, wanted, config, base)
            if unmet:
                raise _raw_data_is_gone(f"change {unmet[0]} of a constructed Dataset")
            if schema is None:
                raise _raw_data_is_gone("match the Dataset's columns and categories to init_model")
        return binned if schema is binned.schema else replace(binned, schema=schema)

    @_one_thread_at_a_time
    def _for_validation(self, like: Binned, params: Mapping[str, Any] | None = None) -> Binned:
        """This data in the bins of `like`. `params` may set the threads and a file's layout."""
        if self._whole is not None:
            if self._binned is not None and self._binned.follows(like):
                return self._keep(replace(like, data=self._binned.data))
            return self._take_subset(self._whole._for_validation(like, params), params)

        wanted = overridden(like.params, overridden(params, self.params))
        if self._binned is None and not self._load_if_saved():
            source: Source | None = self._open(self.data, wanted, like.schema)
        elif self._binned is not None and self._binned.follows(like):
            like.followers.add(self)
            return self._keep(replace(like, data=self._binned.data))
        else:
            source = self._reopen(like.schema)
        if source is None:
            raise _raw_data_is_gone("give this Dataset the bins of its reference")

        config = config_for_data(wanted)
        fields = self._fields or self._own_fields(source.num_rows, source.fields)
        unmet = like.unmet(config_for_data(self.params), bin_options(config, fields))
        if not like.has_categorical(listed_unless_auto(self.categorical_feature) or ()):
            unmet.append("categorical_feature")
        if unmet:
            warn(
                "This Dataset takes the bins of its reference, so these parameters of its own are "
                f"overridden: {', '.join(unmet)}"
            )
        like.followers.add(self)
        return self._keep(apply_bins(source, like, config), fields)

    @_one_thread_at_a_time
    def _raw_rows(self) -> RawRows | None:
        """The raw data, unless it is gone. Ask before binning, which may let go of it."""
        if self._whole is not None:
            whole = self._whole._raw_rows()
            if whole is None:
                return None
            rows = self._subset_rows()
            return RawRows(whole.open, rows if whole.rows is None else whole.rows[rows])
        if self._binned is None and self._has_raw_data():
            data = self.data
            return RawRows(
                lambda schema: self._open(data, self._file_params or self.params, schema)
            )
        source = self._reopen(None)
        return None if source is None else RawRows(lambda schema: source)

    def _bin_anew(
        self, source: Source, params: dict[str, Any], config: _core.Config, base: Schema | None
    ) -> Binned:
        fields = self._fields or self._own_fields(source.num_rows, source.fields)
        outline = source.outline(base)
        schema = outline.schema()
        if (names := listed_unless_auto(self._given_names)) is not None:
            schema = schema.renamed(names)
        declared = listed_unless_auto(self.categorical_feature)
        binned = find_bins(source, outline, schema, declared, config, fields)
        return self._keep(replace(binned, params=params), fields)

    def _take_subset(self, whole: Binned, params: Mapping[str, Any] | None) -> Binned:
        assert self._whole is not None
        assert self._whole._fields is not None
        if self._binned is not None and self._binned.follows(whole):
            return self._keep(replace(whole, data=self._binned.data))
        rows = self._subset_rows()
        data = whole.data.subset(config_for_data(overridden(self.params, params)), rows)
        fields = self._fields or self._own_fields(len(rows), self._whole._fields.of_rows(rows))
        if not self.free_raw_data:
            self._take_raw_subset()
        return self._keep(replace(whole, data=data), fields)

    def _take_raw_subset(self) -> None:
        """Rows in files or batches stay there."""
        if self.data is None and self._whole is not None and (data := self._whole.data) is not None:
            stays = is_paths(data) or is_batches(data)
            self.data = data if stays else take_rows(data, self._subset_rows())

    def _subset_rows(self) -> NDArray[np.int64]:
        rows = np.asarray(vars(self).get("used_indices", self._given_rows))
        are_whole = rows.dtype.kind in "iu" or (rows.dtype.kind != "b" and not (rows % 1).any())
        if rows.size and (rows.ndim != 1 or not are_whole):
            raise LightGBMError("used_indices must be a list of row numbers")
        return np.sort(rows.astype(np.int64), kind="stable")  # Quick on rows that are in order.

    def _keep(self, binned: Binned, fields: Fields | None = None) -> Binned:
        if fields is not None and fields is not self._fields:
            self._set_fields(fields)
        self._binned = binned
        if self.free_raw_data and self.data is not None:
            self._weak_data, self.data = weak_reference(self.data), None
        return binned

    def _own_fields(self, num_rows: int, defaults: Mapping[str, Any]) -> Fields:
        checked(_for_data(self.params))
        given = {name: value for name in FIELD_NAMES if (value := getattr(self, name)) is not None}
        return Fields(num_rows, {**defaults, **given})

    def _set_fields(self, fields: Fields) -> None:
        self._fields, self._metadata = fields, fields.metadata
        for name in FIELD_NAMES:
            setattr(self, name, fields.arrays.get(name))
        self.version += 1

    def _open(self, data: Any, params: Mapping[str, Any] | None, schema: Schema | None) -> Source:
        if not is_paths(data):
            for name, value in with_roles(params, "file").items():
                if name != "header" and str(value):
                    warn(
                        f"{name} applies only to a data file, so it is ignored. Give the Dataset "
                        "just the features as data, and label, weight and group as arguments"
                    )
            return open_data(data, config_for_data(params), schema)
        from leafwise.files import open_file

        self._file_params = params
        declared = listed_unless_auto(self.categorical_feature) or []
        return open_file(data, config_for_data(params), schema, declared)

    def _refuse_another_layout(self, params: Mapping[str, Any] | None) -> None:
        if self._file_params is None:
            return
        used, wanted = config_for_data(self._file_params), config_for_data(params)
        for name in with_roles(params, "file"):
            if wanted.text(name) != used.text(name):
                raise LightGBMError(f"Cannot change {name} after the Dataset has read its file")

    def _load_if_saved(self) -> bool:
        if not (is_path(self.data) and dataset_file.is_dataset_file(self.data)):
            return False
        binned, saved_fields = dataset_file.load(self.data)
        if (names := listed_unless_auto(self._given_names)) is not None:
            binned = replace(binned, schema=binned.schema.renamed(names))
        declared = listed_unless_auto(self.categorical_feature) or []
        if not binned.has_categorical(declared):
            raise _raw_data_is_gone("change the categorical_feature of a saved Dataset")
        self._keep(binned, self._own_fields(binned.data.num_rows, saved_fields))
        return True

    def _raw_data(self) -> Any:
        return self._weak_data() if self.data is None and self._weak_data else self.data

    def _has_raw_data(self) -> bool:
        data = self._raw_data()
        return data is not None and not (is_path(data) and dataset_file.is_dataset_file(data))

    def _reopen(self, schema: Schema | None) -> Source | None:
        """The raw data, if it is still there and still what was binned."""
        data, binned = self._raw_data(), self._binned
        if binned is None or not self._has_raw_data():
            return None
        try:
            source = self._open(data, self._file_params, schema or binned.schema)
            again = apply_bins(source, binned, config_for_data(binned.params))
        except LightGBMError:
            return None
        return source if again.data.has_rows_of(binned.data) else None


def listed_unless_auto(features: Any) -> list[Any] | None:
    """A list of the given names or indices, or None for "auto"."""
    if features is None or (isinstance(features, str) and features == "auto"):
        return None
    if isinstance(features, str):
        return columns_in_parameter(features)
    return list(features) if np.iterable(features) else [features]


def _for_data(params: Mapping[str, Any] | None) -> dict[str, Any]:
    """Leaves out what concerns only training, which may be incomplete until then."""
    return {
        name: value
        for name, value in (params or {}).items()
        if (row := PARAMETERS.get(main_name(name))) is None
        or row.role in ("bins", "file", "refused")
        or row.name in ("num_threads", "verbosity", "two_round", *SPLIT_RULES)
        or row.name in ("device_type", "gpu_device_id")
    }


def config_for_data(params: Mapping[str, Any] | None) -> _core.Config:
    """The Config of those parameters that concern a Dataset."""
    return _core.Config(_for_data(params))


def _raw_data_is_gone(action: str) -> LightGBMError:
    return LightGBMError(
        f"Cannot {action}: that needs the raw data, which has been freed or changed, or was not "
        f"saved. Keep the data, or {KEEP_RAW_DATA}"
    )
