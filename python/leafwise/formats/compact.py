"""The form in which a model is pickled: exact, small, and made of plain Python values."""

from typing import Any

from leafwise import _core
from leafwise._trees import ARRAY_NAMES
from leafwise.errors import LightGBMError
from leafwise.formats.saved_model import FORMAT_VERSION, TRAINING_STATE, check_version

_HEADER = ("features", "num_class", "objective", "average_output", *TRAINING_STATE)
_TYPE_OF_WIDTH = {1: "i1", 2: "<i2", 4: "<i4", 8: "<f8"}
_WIDTH_OF_TYPE = {dtype: width for width, dtype in _TYPE_OF_WIDTH.items()}


def pack(model: _core.Model) -> dict[str, Any]:
    """What `unpack` takes."""
    arrays = {
        name: tuple([(content, _TYPE_OF_WIDTH[width]) for content, width in array])
        for name, array in zip(ARRAY_NAMES, model.packed_trees(), strict=True)
    }
    header = {name: getattr(model, name) for name in _HEADER}
    return {"version": FORMAT_VERSION, "header": header, "arrays": arrays}


def unpack(packed: dict[str, Any]) -> _core.Model:
    """Pickles name this function, so it cannot move."""
    try:
        check_version(packed["version"])
    except LightGBMError as error:
        raise LightGBMError(f"Cannot load the model: {error}") from None
    arrays = [
        [(content, _WIDTH_OF_TYPE[dtype]) for content, dtype in packed["arrays"][name]]
        for name in ARRAY_NAMES
    ]
    return _core.Model.from_trees(_core.unpack_trees(arrays), **packed["header"])
