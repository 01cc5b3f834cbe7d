"""A finished bundle as a method."""

from collections.abc import Collection
from typing import Any

from facefold.errors import UserError
from facefold.evaluation.method import Method
from facefold.inference.bundle import Bundle
from facefold.labels import ordered
from facefold.models.registry import build_estimator
from facefold.settings.recipe import Recipe


def framing(bundle: Bundle) -> dict[str, Any]:
    """The settings under which a data set's faces are cropped as the bundle's were."""
    crops = bundle.crops
    return {"size": crops.size, "align": crops.align} | (
        {"frames": crops.frames} if crops.frames > 1 else {}
    )


def bundle_method(
    bundle: Bundle, source: str, labels: Collection[str], frames: int, clips: bool
) -> Method:
    """It is scored on those of the data's `labels` that it knows."""
    if bundle.description.centre_on:
        raise UserError(
            f"{bundle.description.name} adapts to one person at a time; to score it on another "
            "set, evaluate its recipe with that set in --test."
        )
    shared = ordered(set(labels).intersection(bundle.labels))
    if len(shared) < 2:
        raise UserError(
            f"The model knows {', '.join(bundle.labels)}, but the data has "
            f"{', '.join(ordered(labels))}; they need two labels in common."
        )
    name = bundle.description.name
    recipe = {
        "classes": None if len(shared) == len(set(labels)) else shared,
        "input": {"size": bundle.crops.size, "frames": frames, "grey": False},  # The crops as such.
        "model": {"name": name},
    }
    return Method(name, build_estimator(Recipe.parse(recipe, ""), bundle), clips, source, {})
