"""What some rows show of their columns. The outlines of parts merge into that of the whole."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from leafwise.chunks import Chunked
from leafwise.columns import Column, Label, Labelled, as_labelled
from leafwise.errors import LightGBMError, warn
from leafwise.schema import Schema

_NO_CODES = np.empty(0, np.int8)


@dataclass(frozen=True)
class Outline:
    """All that a Schema is made from, with none of the rows."""

    # The schema of a model that is being continued, or else just the data's names.
    start: Schema
    continues: bool
    is_frame: bool = False
    # The columns of categories, without their codes.
    labelled: Mapping[int, Labelled] = field(default_factory=dict)
    # A column that is neither here nor has a label is all missing, and so fits either kind.
    numeric: frozenset[int] = frozenset()
    # Whether a file's reader has looked for numbers among the text already.
    is_checked: bool = False

    @classmethod
    def of_columns(
        cls, start: Schema, continues: bool, columns: Sequence[Column | None], is_checked: bool
    ) -> Outline:
        """The outline of a frame, which has a column or None for each feature of `start`."""
        start = start.placed_by(columns)
        labelled, numeric = {}, set()
        for feature, column in enumerate(columns):
            if column is None:
                continue
            if isinstance(column, Labelled) or feature in start.labels:
                labelled[feature] = replace(as_labelled(column), codes=_NO_CODES)
            elif _has_numbers(column):
                numeric.add(feature)
        return cls(start, continues, True, labelled, frozenset(numeric), is_checked)

    def merged(self, later: Outline) -> Outline:
        """The outline of these rows and then some later ones. Refuses columns that disagree."""
        if self.is_frame != later.is_frame:
            raise LightGBMError("Some parts of the data are frames, and others are not")
        features = self._features_of(later)
        labelled = dict(self.labelled)
        for at, column in later.labelled.items():
            feature = features[at]
            name = self.start.names[feature]
            labelled[feature] = _merged_labels(name, labelled.get(feature, column), column)
        numeric = self.numeric | {features[at] for at in later.numeric}
        for feature in numeric & labelled.keys():
            if labels := labelled.pop(feature).labels:
                raise LightGBMError(
                    f"Column {self.start.names[feature]!r} holds numbers in one part of the data, "
                    f"and categories such as {labels[0]!r} in another"
                )
        return replace(self, labelled=labelled, numeric=numeric)

    def schema(self) -> Schema:
        """The schema that the rows have, or that they give a model that is being continued."""
        if not self.is_frame:
            return self.start
        if self.continues:
            return self.start.extended([*map(self.labelled.get, range(self.start.num_features))])
        columns = sorted(self.labelled.items())
        for feature, column in columns:
            if column.is_text and not self.is_checked:
                _warn_of_stray_words(self.start.names[feature], column.labels)
        return replace(self.start, labels={feature: column.labels for feature, column in columns})

    def categorical_features(self, schema: Schema, only_text: bool) -> set[int]:
        """The features that are categorical by their type."""

        def is_categorical(column: Labelled | None) -> bool:
            if column is None:
                return self.is_frame and not only_text
            return column.is_text or not (only_text or column.is_ordered)

        return {feature for feature in schema.labels if is_categorical(self.labelled.get(feature))}

    def _features_of(self, later: Outline) -> Sequence[int]:
        """Which of these features each of the later ones is."""
        ours, theirs = self.start.column_names or [], later.start.column_names or []
        if self.start.num_features != later.start.num_features and not (ours and theirs):
            raise LightGBMError(
                f"One part of the data has {self.start.num_features} columns, and another "
                f"{later.start.num_features}"
            )
        if ours == theirs:
            return range(self.start.num_features)
        if odd := {*ours} ^ {*theirs}:
            raise LightGBMError(f"Only some parts of the data have the column {min(odd)!r}")
        features = {name: feature for feature, name in enumerate(ours)}
        return [features[name] for name in theirs]


def _has_numbers(column: Column) -> bool:
    values = np.asarray(column.head() if isinstance(column, Chunked) else column)
    return bool(values[0] == values[0]) or not np.isnan(column).all()  # type: ignore[arg-type]


def _merged_labels(name: str, ours: Labelled, theirs: Labelled) -> Labelled:
    """Parts that list the same labels keep their order. Others are sorted, as a whole column is."""
    if not (ours.labels and theirs.labels):
        return ours if ours.labels else theirs
    is_text = ours.is_text or theirs.is_text
    if ours.labels == theirs.labels and ours.is_ordered == theirs.is_ordered:
        return replace(ours, is_text=is_text)
    if ours.is_ordered or theirs.is_ordered:
        raise LightGBMError(
            f"Column {name!r} has ordered categories, so every part of the data must list them "
            "all, in one order"
        )
    try:
        return Labelled(_NO_CODES, sorted(dict.fromkeys(ours.labels + theirs.labels)), is_text)
    except TypeError:
        raise LightGBMError(
            f"Column {name!r} has categories such as {ours.labels[0]!r} in one part of the data, "
            f"and such as {theirs.labels[0]!r} in another"
        ) from None


def _warn_of_stray_words(name: str, labels: list[Label]) -> None:
    """Warns if a column of text looks like numbers that a few words have spoilt."""
    words = []
    for label in labels:
        if not re.fullmatch(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*", str(label)):
            words.append(label)
            if len(words) > len(labels) // 5:
                return
    if words:
        warn(
            f"Column {name!r} holds numbers as text, and also {words[0]!r}, so it is taken as "
            "categories. Convert it to numbers, or to a categorical type if that is what it is"
        )
