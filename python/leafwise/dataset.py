"""Dataset: features in bins, with their labels and other fields."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leafwise import _core, dataset_file
from leafwise._dataset_state import KEEP_RAW_DATA, DatasetState, listed_unless_auto
from leafwise.binning import Binned, feature_indices
from leafwise.columns import Label
from leafwise.errors import LightGBMError
from leafwise.fields import FIELD_NAMES, Fields
from leafwise.log import log_warning
from leafwise.parameters import PARAMETERS, main_name, overridden, with_roles
from leafwise.sources import Sequence, side_by_side

__all__ = ["Dataset", "Sequence"]

# Beside those for bins and files, LightGBM counts these among a Dataset's parameters.
_STORAGE_PARAMETERS = (
    "enable_bundle",
    "is_enable_sparse",
    "max_conflict_rate",
    "pre_partition",
    "precise_float_parser",
    "two_round",
)


class Dataset(DatasetState):
    """Rows to train or validate on. They are binned when first needed, or by `construct`.

    Args:
        data: A 2-D array, a pandas, polars or Arrow frame, a SciPy sparse matrix, a `Sequence`,
            or the path of a CSV, TSV, Parquet, LibSVM or saved Dataset file. For data larger
            than memory: a list of files, a folder of Parquet files, a function that yields
            batches, or any other source of batches that can be iterated again. A batch is an
            array, a frame or a sparse matrix, a tuple of that with its label and maybe its
            weight, or a dict of "data" and any fields, with "query" to name each row's query.
        label: The target of each row.
        reference: The Dataset whose bins and categories to use, as validation data must.
        weight: How much each row counts. A row of weight zero has no effect at all.
        group: For ranking, the number of rows in each query, in order.
        init_score: The raw score that each row starts from, with a column per class.
        feature_name: The features' names. "auto" takes those of a frame or of a file's header.
        categorical_feature: The indices or names of the categorical features. "auto" takes a
            frame's unordered categories. Columns of text are categorical either way.
        params: Parameters for the bins and for reading a file. Those of `train` come first.
        free_raw_data: Keep only a weak reference to `data` once it is binned. While the caller
            keeps the data, the Dataset can still bin it again for other parameters.
        position: For ranking, where each row was shown.

    Example:
        >>> Dataset([[1.0], [2.0]], label=[0, 1]).construct().num_data()
        2
    """

    reference: Dataset | None

    def __init__(
        self,
        data: Any,
        label: Any = None,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Iterable[str] | str = "auto",
        categorical_feature: Iterable[str | int] | str = "auto",
        params: dict[str, Any] | None = None,
        free_raw_data: bool = True,
        position: Any = None,
    ) -> None:
        if not isinstance(reference, Dataset | None):
            raise TypeError(f"reference must be a Dataset or None, not {type(reference).__name__}")
        super().__init__()
        self.data = data
        self.label = label
        self.reference = reference
        self.weight = weight
        self.group = group
        self.init_score = init_score
        self._given_names = feature_name
        self.categorical_feature = categorical_feature
        self.params = None if params is None else dict(params)
        self.free_raw_data = free_raw_data
        self.position = position

    @property
    def feature_name(self) -> Any:
        """The names as they were given, and once constructed as they are."""
        return self._given_names if self._binned is None else self.get_feature_name()

    @feature_name.setter
    def feature_name(self, names: Any) -> None:
        self.set_feature_name(names)

    @property
    def pandas_categorical(self) -> list[list[Label]] | None:
        """The labels of each column of categories, once constructed from a frame."""
        return None if self._binned is None else self._binned.schema.pandas_categorical

    def construct(self) -> Self:
        """Bins the data now, unless that has been done."""
        self._for_training(None)
        return self

    def create_valid(
        self,
        data: Any,
        label: Any = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        params: dict[str, Any] | None = None,
        position: Any = None,
    ) -> Dataset:
        """A Dataset that has this one as its reference."""
        return Dataset(
            data,
            label,
            self,
            weight,
            group,
            init_score,
            params=params,
            free_raw_data=self.free_raw_data,
            position=position,
        )

    def subset(self, used_indices: Iterable[int], params: dict[str, Any] | None = None) -> Dataset:
        """The given rows, in ascending order, under the same bins. It needs no raw data."""
        subset = self.create_valid(None, params=self.params if params is None else params)
        subset.categorical_feature = self.categorical_feature
        subset._given_names = self._given_names
        subset._whole = self
        is_array = isinstance(used_indices, np.ndarray)
        subset._given_rows = np.array(used_indices if is_array else [*used_indices])
        return subset

    def save_binary(self, filename: str | os.PathLike[str]) -> Self:
        """Saves the bins, names, categories and fields but `init_score`, for `Dataset(path)`."""
        dataset_file.save(filename, self._for_training(None), self._built_fields("save"))
        return self

    def add_features_from(self, other: Dataset) -> Self:
        """Appends the features of `other`, which has the same rows. Both must be constructed."""
        ours, theirs = self._binned, other._binned
        if ours is None or theirs is None:
            raise ValueError(
                "add_features_from needs two constructed Datasets: call construct() on each"
            )
        data = ours.data.joined(theirs.data)
        schema = ours.schema.joined(theirs.schema)
        joined = side_by_side(self.data, other.data)
        if joined is None and self.data is not None:
            log_warning(
                f"Raw data of the types {type(self.data).__name__} and {type(other.data).__name__} "
                "cannot be joined, so it is freed and only the bins are kept"
            )
        self.data, self._weak_data = joined, None
        self.reference = self._whole = None
        self._given_names = schema.names
        self.categorical_feature = data.categorical_features() or "auto"
        self._binned = Binned(data, schema, ours.options, ours.params)
        return self

    def num_data(self) -> int:
        """The number of rows."""
        return self._built("num_data").data.num_rows

    def num_feature(self) -> int:
        """The number of columns."""
        return self._built("num_feature").data.num_features

    def feature_num_bin(self, feature: int | str) -> int:
        """The number of bins of a feature, by index or name; 0 if it can never be split."""
        binned = self._built("feature_num_bin")
        index = binned.schema.names.index(feature) if isinstance(feature, str) else feature
        num_bins, largest_leaf_limit, _ = binned.data.feature(index)
        limits = with_roles(binned.params, "bins", "training")
        config = _core.Config(
            {k: limits.get(k) for k in ("feature_pre_filter", "min_data_in_leaf")}
        )
        is_filtered = config.feature_pre_filter and config.min_data_in_leaf > largest_leaf_limit
        return 0 if num_bins == 1 or is_filtered else num_bins

    def get_feature_name(self) -> list[str]:
        """The name of each feature."""
        return list(self._built("feature_name").schema.names)

    def set_feature_name(self, feature_name: Iterable[str] | str) -> Self:
        """Names the features. "auto" changes nothing."""
        names = listed_unless_auto(feature_name)
        if names is not None:
            if self._binned is not None:
                self._binned = replace(self._binned, schema=self._binned.schema.renamed(names))
            self._given_names = names
        return self

    def set_categorical_feature(self, categorical_feature: Iterable[str | int] | str) -> Self:
        """Says which features are categorical. Once constructed, a change needs the raw data."""
        features = listed_unless_auto(categorical_feature)
        if features is None or features == listed_unless_auto(self.categorical_feature):
            return self
        if (binned := self._binned) is not None:
            wanted = feature_indices(features, binned.schema)
            if wanted != set(binned.data.categorical_features()):
                self._start_again("categorical_feature")
        self.categorical_feature = features
        return self

    def set_reference(self, reference: Dataset) -> Self:
        """Takes the bins of `reference` from now on. Other bins than its own need the raw data."""
        if self.get_ref_chain() & reference.get_ref_chain():
            return self
        ours, theirs = self._binned, reference._binned
        if ours is not None and (theirs is None or not ours.follows(theirs)):
            self._start_again("reference")
        self.reference = reference
        return self

    def get_ref_chain(self, ref_limit: int = 100) -> set[Dataset]:
        """This Dataset, its reference, that one's reference and so on, up to `ref_limit` in all."""
        chain: set[Dataset] = set()
        link: Dataset | None = self
        while link is not None and link not in chain and len(chain) < ref_limit:
            chain.add(link)
            link = link.reference
        return chain

    def get_params(self) -> dict[str, Any]:
        """The parameters that concern a Dataset: its own, and those that it was last binned by."""
        binned = self._binned
        params = {
            name: value
            for name, value in overridden(self.params, binned.params if binned else None).items()
            if (row := PARAMETERS.get(main_name(name)))
            and (row.role in ("bins", "file") or row.name in _STORAGE_PARAMETERS)
            and row.name != "seed"
        }
        if binned is not None and (categorical := binned.data.categorical_features()):
            return overridden({"categorical_column": categorical}, params)
        return params

    def get_data(self) -> Any:
        """The raw data, which needs `free_raw_data=False`."""
        if self._binned is None:
            raise LightGBMError("get_data needs a constructed Dataset: call construct() first")
        self._take_raw_subset()
        if self.data is None and self.free_raw_data:
            raise LightGBMError(
                f"get_data needs the raw data, which has been freed: {KEEP_RAW_DATA}"
            )
        return self.data

    def get_field(self, field_name: str) -> NDArray[Any] | None:
        """A copy of a field of a constructed Dataset. "group" gives the queries' boundaries."""
        array = self._built_fields(f"get {field_name}").arrays.get(_checked_name(field_name))
        if array is not None and field_name == "group":
            return np.cumsum(np.insert(array, 0, 0), dtype=np.int32)
        return None if array is None else array.copy("K")

    def set_field(self, field_name: str, data: Any) -> Self:
        """Sets a field of a constructed Dataset, or with None removes it."""
        fields = self._built_fields(f"set {field_name}")
        if field_name == "label" and data is None:
            raise LightGBMError("The label cannot be removed from a constructed Dataset")
        arrays = fields.arrays | {_checked_name(field_name): data}
        self._set_fields(Fields(fields.num_rows, arrays, fields.places))
        return self

    def get_label(self) -> Any:
        """The labels: once constructed, an array of float32 if that is exact, else of float64."""
        return self._get("label")

    def get_weight(self) -> Any:
        """The weights, in the form of the labels; None if they are all 1."""
        return self._get("weight")

    def get_init_score(self) -> Any:
        """The initial scores, with a column per class if there are several."""
        return self._get("init_score")

    def get_group(self) -> Any:
        """The number of rows in each query."""
        return self._get("group")

    def get_position(self) -> Any:
        """Where each row was shown."""
        return self._get("position")

    def set_label(self, label: Any) -> Self:
        """Sets the target of each row."""
        return self._set("label", label)

    def set_weight(self, weight: Any) -> Self:
        """Sets the weight of each row."""
        return self._set("weight", weight)

    def set_init_score(self, init_score: Any) -> Self:
        """Sets the raw score that each row starts from."""
        return self._set("init_score", init_score)

    def set_group(self, group: Any) -> Self:
        """Sets the number of rows in each query."""
        return self._set("group", group)

    def set_position(self, position: Any) -> Self:
        """Sets where each row was shown."""
        return self._set("position", position)

    def _get(self, name: str) -> Any:
        value = getattr(self, name)
        return self.get_field(name) if value is None else value

    def _set(self, name: str, value: Any) -> Self:
        if self._fields is not None:
            return self.set_field(name, value)
        setattr(self, name, value)
        return self

    def _built(self, what: str) -> Binned:
        if self._binned is None:
            raise LightGBMError(
                f"{what} is known only of a constructed Dataset: call construct() first"
            )
        return self._binned

    def _built_fields(self, action: str) -> Fields:
        if self._fields is None:
            raise LightGBMError(
                f"To {action}, the Dataset must be constructed: call construct() first"
            )
        return self._fields

    def _start_again(self, what: str) -> None:
        """Drops the bins, and holds on to the raw data until there are new ones."""
        data = self._raw_data()
        if self._whole is not None or self._reopen(None) is None:
            raise LightGBMError(
                f"A new {what} needs the raw data, which has been freed: {KEEP_RAW_DATA}"
            )
        self.data, self._binned = data, None


def _checked_name(field_name: str) -> str:
    if field_name not in FIELD_NAMES:
        raise LightGBMError(f"There is no field {field_name!r}. The fields are {FIELD_NAMES}")
    return field_name
