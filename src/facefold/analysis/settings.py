"""The settings that gave a record's score, for every view of it."""

import json
from collections import Counter
from typing import Any

from facefold.features.descriptors import DESCRIPTORS
from facefold.protocols.registry import counts_folds
from facefold.records.record import Record
from facefold.records.run import Head
from facefold.settings.preparation import Preparation


def applied(record: Record) -> dict[str, Any]:
    """Under dotted keys, only those that acted, with the searched ones as they were chosen.

    Where fits chose differently, the value is a text such as `0.01 (20 of 24), 0.1 (4 of 24)`.
    """
    fits = record.run["fits"]
    settings = stated(record.run)
    for key in fits[0]["chosen"] if fits else ():
        settings[key] = _summary([fit["chosen"][key] for fit in fits])
    if settings.get("model.solver") == "auto":
        solvers = [fit["ran"]["solver"] for fit in fits if "ran" in fit]
        settings["model.solver"] = solvers[0] if solvers else "auto"
    return settings


def stated(head: Head) -> dict[str, Any]:
    """Those that are known before any fit."""
    settings = dict(head["settings"])
    data = head["dataset"]
    preparation = Preparation.parse(data["preparation"], data["name"])
    idle = {"align"} if preparation.detector == "none" else set()
    idle |= set() if data["clips"] else {"frames"}
    for key, value in preparation.model_dump(exclude=idle, exclude_none=True).items():
        settings[f"preparation.{key}"] = value
    settings |= _limited_input(head)
    if head["made"] != "bundle":
        settings["seeds"] = head["seeds"]
    if counts_folds(head["protocol"]):
        settings["folds"] = head["folds"]
    return settings


def _limited_input(head: Head) -> dict[str, int]:
    """No input has more frames than the crops, and a descriptor does not enlarge them."""
    asked, sets = head["settings"], [head["dataset"], *head["more_datasets"]]
    limits = {"input.frames": [data["preparation"].get("frames") for data in sets]}
    if asked.get("input.descriptor") in DESCRIPTORS:
        limits["input.size"] = [data.get("crop_size") for data in sets]
    return {key: min([asked[key], *filter(None, limits[key])]) for key in limits if key in asked}


def _summary(values: list[Any]) -> Any:
    counts = Counter(value if isinstance(value, str) else json.dumps(value) for value in values)
    if len(counts) == 1:
        return values[0]
    return ", ".join(f"{value} ({count} of {len(values)})" for value, count in counts.most_common())
