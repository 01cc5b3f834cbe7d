"""Older `params.yaml` files, in today's form."""

from typing import Any


def without_features(params: Any) -> Any:
    """Version 1 listed each input under `features`. The recipes already say as much."""
    if not isinstance(params, dict):
        return params
    params = {section: value for section, value in params.items() if section != "features"}
    for section in ("experiments", "cross"):
        if isinstance(params.get(section), dict):
            params[section] = {name: _entry(entry) for name, entry in params[section].items()}
    return params


def _entry(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return {key: value for key, value in entry.items() if key != "features"}
