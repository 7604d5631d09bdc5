from collections.abc import Iterable, Mapping
from typing import Any, final

def canonical_objective(name: str) -> str: ...
def task_of_objective(name: str) -> str:
    """regression, binary, cross_entropy, multiclass, ranking or custom."""

def parameter_table() -> list[tuple[str, str, str, str, tuple[str, ...], str, str]]:
    """The fields of `leafwise.parameters.Parameter`, for each parameter."""

@final
class Config:
    """Checked parameters. Each is an attribute under its main name, set or not.

    None counts as not set, and a function as the objective "custom".
    """

    def __init__(self, params: Mapping[str, Any] | None = None) -> None: ...
    def __getattr__(self, name: str) -> Any: ...
    def values(self) -> dict[str, Any]:
        """Every parameter but those that are empty."""
    def text(self, name: str) -> str:
        """The value as a model file has it."""
    def is_set(self, name: str) -> bool: ...
    def set_preferences(self, splits: Iterable[tuple[int, float, float]]) -> None:
        """Gives the core `preferred_splits`: a feature's index, a threshold and a weight each."""
    def metrics_to_evaluate(self) -> list[str]:
        """The main names of `metric`, or of the objective's own."""
    @property
    def warnings(self) -> list[str]:
        """Unknown names, aliases that disagree and the like. Making a Config reports none."""
