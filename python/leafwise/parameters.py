"""Dictionaries of parameters, whose keys may be aliases. The table itself is the core's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from leafwise import _core
from leafwise.errors import warn


class Parameter(NamedTuple):
    """A row of the parameter table."""

    name: str
    type: str
    role: str  # training, bins, file, run, prediction, hint or refused
    domain: str
    aliases: tuple[str, ...]
    section: str
    help: str


PARAMETERS = {row[0]: Parameter(*row) for row in _core.parameter_table()}

_NOT_OF_TRAINING = [
    name
    for name, row in PARAMETERS.items()
    if row.section in ("Prediction", "LightGBM's command line")
]

# For each spelling: the main name, and its rank when several spellings are given.
_SPELLINGS = {
    spelling: (row.name, rank)
    for row in PARAMETERS.values()
    for rank, spelling in enumerate((row.name, *row.aliases))
}


def main_name(name: str) -> str:
    """The name that `name` is an alias of, or else itself."""
    return _SPELLINGS.get(name, (name, 0))[0]


def by_main_name(params: Mapping[str, Any] | None) -> dict[str, Any]:
    """The values that the core would take, under their main names. None is left out."""
    values: dict[str, Any] = {}
    ranks: dict[str, int] = {}
    for spelling, value in params.items() if params else ():
        name, rank = _SPELLINGS.get(spelling) or (spelling, 0)
        if value is not None and rank <= ranks.get(name, rank):
            values[name], ranks[name] = value, rank
    return values


def overridden(base: Mapping[str, Any] | None, changes: Mapping[str, Any] | None) -> dict[str, Any]:
    """`base` without any spelling of what `changes` sets, and then `changes`."""
    changed = by_main_name(changes)
    kept = {name: value for name, value in (base or {}).items() if main_name(name) not in changed}
    return kept | {k: v for k, v in (changes or {}).items() if v is not None or k not in kept}


def with_roles(params: Mapping[str, Any] | None, *roles: str) -> dict[str, Any]:
    """The known parameters that have one of `roles`, under their main names."""
    return {
        name: value
        for name, value in by_main_name(params).items()
        if name in PARAMETERS and PARAMETERS[name].role in roles
    }


def checked(params: Mapping[str, Any] | None) -> _core.Config:
    """Parses what the user gave, and warns of what in it is doubtful."""
    config = _core.Config(params)
    for message in config.warnings:
        warn(message)
    return config


def values_in_effect(params: Mapping[str, Any]) -> dict[str, Any]:
    """What a model file lists: each parameter of training that has a value, set or not."""
    config = _core.Config(params)
    values = config.values()
    for name in _NOT_OF_TRAINING:
        if name in values and not config.is_set(name):
            del values[name]
    values["objective"] = _core.canonical_objective(config.objective)
    values["metric"] = config.metrics_to_evaluate() or ["None"]
    if all(item.isdecimal() for item in config.categorical_feature.split(",")):
        values["categorical_feature"] = [*map(int, config.categorical_feature.split(","))]
    return values
