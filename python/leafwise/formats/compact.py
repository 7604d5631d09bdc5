"""The form in which a model is pickled: exact, small, and made of plain Python values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leafwise import _core
from leafwise._trees import ARRAY_NAMES, offsets_of
from leafwise.errors import LightGBMError
from leafwise.formats.saved_model import FORMAT_VERSION, TRAINING_STATE, check_version

_HEADER = ("features", "num_class", "objective", "average_output", *TRAINING_STATE)
_NARROW_TYPES = ("i1", "<i2", "<i4")


def pack(model: _core.Model) -> dict[str, Any]:
    """What `unpack` takes."""
    arrays = {}
    for name in ARRAY_NAMES:
        values, offsets = model.tree_array(name)
        arrays[name] = _narrowed(values), _narrowed(np.diff(offsets))
    header = {name: getattr(model, name) for name in _HEADER}
    return {"version": FORMAT_VERSION, "header": header, "arrays": arrays}


def unpack(packed: dict[str, Any]) -> _core.Model:
    """Pickles name this function, so it cannot move."""
    try:
        check_version(packed["version"])
    except LightGBMError as error:
        raise LightGBMError(f"Cannot load the model: {error}") from None
    arrays = {
        name: (np.frombuffer(*values).astype(np.float64), offsets_of(np.frombuffer(*sizes)))
        for name, (values, sizes) in packed["arrays"].items()
    }
    return _core.Model.from_trees(_core.trees_from_arrays(arrays), **packed["header"])


def _narrowed(values: NDArray[Any]) -> tuple[bytes, str]:
    """The bytes of the smallest type that keeps every bit, and that type."""
    wide = values.astype("<f8").tobytes()
    for dtype in _NARROW_TYPES:
        with np.errstate(invalid="ignore"):
            narrow = values.astype(dtype)
        if np.array_equal(narrow, values) and narrow.astype("<f8").tobytes() == wide:
            return narrow.tobytes(), dtype
    return wide, "<f8"
