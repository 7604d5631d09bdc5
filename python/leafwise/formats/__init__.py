"""Model files: LightGBM's text format and its JSON dump, both ways."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leafwise.errors import LightGBMError, cause_of
from leafwise.formats.dump import from_dump, to_dump, to_json
from leafwise.formats.saved_model import SavedModel
from leafwise.formats.text_reader import from_text
from leafwise.formats.text_writer import to_text

__all__ = ["SavedModel", "load", "load_file", "read_file", "to_dump", "to_json", "to_text"]

# What reading raises on meeting a value of the wrong type or size.
_SYMPTOMS = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)


def load(source: str | Mapping[str, Any]) -> SavedModel:
    """Reads model text, JSON text, or what `to_dump` returns."""
    if not isinstance(source, (str, Mapping)):
        raise TypeError(f"A model must be given as a str or a dict, not {type(source).__name__}")
    try:
        if isinstance(source, Mapping):
            return from_dump(source)
        text = source.lstrip("\ufeff \t\r\n")
        return from_dump(json.loads(text)) if text.startswith("{") else from_text(text)
    except _SYMPTOMS as error:
        raise LightGBMError(f"Cannot load the model: {cause_of(error)}") from None


def read_file(path: str | os.PathLike[str]) -> str:
    """The text of a model file."""
    try:
        return Path(path).read_bytes().decode()
    except OSError as error:
        raise LightGBMError(
            f"Cannot read the model file {os.fspath(path)}: {error.strerror}"
        ) from error
    except UnicodeDecodeError:
        raise LightGBMError(f"{os.fspath(path)} is not a model file: it is not UTF-8") from None


def load_file(path: str | os.PathLike[str]) -> SavedModel:
    """Reads a file in either format."""
    return load(read_file(path))
