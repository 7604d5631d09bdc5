"""Arrays on an NVIDIA GPU, from CuPy, PyTorch or any other library that speaks DLPack."""

import sys
from typing import Any

import numpy as np

from leafwise import _core

# DLPack's numbers for CUDA's own and managed memory.
_CUDA_MEMORY = (2, 13)


def is_on_gpu(data: Any) -> bool:
    """Whether `data` is such an array."""
    if type(data) is np.ndarray or not hasattr(type(data), "__dlpack_device__"):
        return False
    try:
        return data.__dlpack_device__()[0] in _CUDA_MEMORY
    except TypeError, BufferError:  # An Arrow array of text, say, has no place in DLPack.
        return False


def view_on_gpu(array: Any) -> _core.DeviceArray:
    """The array as the core reads it. PyTorch hands over no tensor that tracks gradients."""
    return _core.DeviceArray(array.detach() if getattr(array, "requires_grad", False) else array)


def on_host(values: Any) -> Any:
    """A NumPy copy of an array on a GPU, and anything else as it is."""
    return view_on_gpu(values).to_host() if is_on_gpu(values) else values


def in_library_of(array: Any, result: Any) -> Any:
    """A result that is on a GPU, as an array of the library that `array` is from."""
    if not isinstance(result, _core.DeviceResult):
        return result
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__().from_dlpack(result)
    for kind in type(array).__mro__:
        library = sys.modules.get(kind.__module__.partition(".")[0])
        if library and hasattr(library, "from_dlpack"):
            return library.from_dlpack(result)
    return result
