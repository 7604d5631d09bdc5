"""Reads LightGBM's text format, whoever wrote it."""

import json
from typing import Any

from leafwise import _core
from leafwise.errors import LightGBMError
from leafwise.formats.saved_model import SavedModel, assemble, check_version
from leafwise.formats.text_writer import EXTRAS_PREFIX, LABELS_PREFIX, VERSION_KEY, plain_names
from leafwise.parameters import PARAMETERS


def from_text(text: str) -> SavedModel:
    """The model in `text`."""
    if not text.startswith("tree"):
        raise LightGBMError("it is neither LightGBM's text format nor a JSON dump")
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if (end := text.rfind("\nend of trees")) < 0:
        raise _truncated("end of trees")
    head, footer = text[: text.find("\nTree=") if "\nTree=" in text else end], text[end:]
    header: dict[str, Any] = dict(line.partition("=")[::2] for line in head.split("\n"))
    header["average_output"] = "average_output" in header
    if VERSION_KEY in header:
        check_version(int(header[VERSION_KEY]))
    extras, labels = _json_line(footer, EXTRAS_PREFIX), _json_line(footer, LABELS_PREFIX)
    if VERSION_KEY in header and (extras is None or f"\n{LABELS_PREFIX}" not in footer):
        raise _truncated(EXTRAS_PREFIX if extras is None else LABELS_PREFIX)

    names = _words(header["feature_names"])
    trees, sizes = _core.trees_from_text(text)
    saved = assemble(
        header,
        names,
        [_feature_info(word) for word in _words(header["feature_infos"])],
        trees,
        extras=extras,
        params=_parameters(footer, header) if extras is None else {},
        pandas_categorical=labels,
    )
    if "tree_sizes" in header and sizes != list(map(int, _words(header["tree_sizes"]))):
        raise LightGBMError("the trees do not have the sizes that tree_sizes gives")
    if extras is not None and plain_names(saved.schema.names) != names:
        raise LightGBMError(f"feature_names does not match the line {EXTRAS_PREFIX!r}")
    return saved


def _truncated(marker: str) -> LightGBMError:
    return LightGBMError(f"it is truncated, or has lost its line {marker!r}")


def _words(line: str) -> list[str]:
    return [word for word in line.split(" ") if word]


def _json_line(footer: str, prefix: str) -> Any:
    _, found, rest = footer.rpartition(f"\n{prefix}")
    try:
        return json.loads(rest.partition("\n")[0]) if found else None
    except json.JSONDecodeError as error:
        raise LightGBMError(f"the line {prefix!r} is truncated or corrupt: {error}") from None


def _feature_info(word: str) -> tuple[bool, float, float, list[int]]:
    if word == "none":
        return False, 0.0, 0.0, []
    if word.startswith("["):
        low, high = word[1:-1].split(":")
        return True, float(low), float(high), []
    categories = list(map(int, word.split(":")))
    return True, min(categories), max(categories), categories


def _parameters(footer: str, header: dict[str, Any]) -> dict[str, Any]:
    _, found, rest = footer.partition("\nparameters:")
    block, ended, _ = rest.partition("\nend of parameters")
    if found and not ended:
        raise _truncated("end of parameters")
    texts = {"monotone_constraints": ",".join(_words(header.get("monotone_constraints", "")))}
    for line in block.split("\n"):
        name, _, text = line[1:-1].partition(": ")
        texts[name] = text or texts.get(name, "")
    params = {
        name: _core.parameter_value(name, text)
        for name, text in texts.items()
        if text and name in PARAMETERS
    }
    columns = params.get("categorical_feature", "").split(",")
    if all(column.isdecimal() for column in columns):
        params["categorical_feature"] = list(map(int, columns))
    return params
