from typing import Any

from leafwise._bindings.model import Model, UncheckedTrees

def trees_to_text(model: Model) -> list[str]:
    """Each tree's block of a model file."""

def trees_from_text(text: str) -> tuple[UncheckedTrees, list[int]]:
    """The trees of a model file, and the sizes of their blocks in bytes."""

def parameter_value(name: str, text: str) -> Any:
    """What `text` means as the value of a known parameter."""
