"""The library's exception and warnings."""

import os
import warnings

_PACKAGE = os.path.dirname(__file__) + os.sep


class LightGBMError(ValueError):
    """Data, parameters or a model file cannot be used. The message says why."""


class LGBMDeprecationWarning(FutureWarning):
    """An argument that LightGBM has deprecated was used."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issues a Python warning at the line that called into the library."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE,))


def cause_of(error: Exception) -> str:
    """Why a file could not be read, where Python's own words would not tell."""
    if isinstance(error, RecursionError):
        return "JSON that is nested so deeply cannot be read"
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)
