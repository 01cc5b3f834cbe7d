"""Which of a recipe's settings act. Only those are shown, and no other can be set."""

from collections.abc import Collection
from typing import Any

from facefold.errors import UserError
from facefold.models.estimator import Estimator
from facefold.settings.recipe import Recipe

_OWN = ("model.", "training.")  # What an estimator answers for.
_RULE_LIMITS = {"training.epochs.least_steps", "training.epochs.most_samples"}


def acting_settings(estimator: Estimator, clips: bool) -> dict[str, Any]:
    """Under dotted keys, without those that are searched or left empty."""
    recipe = estimator.recipe
    searched = {key for candidate in recipe.candidates() for key in candidate}
    settings: dict[str, Any] = {}
    for key, value in _acting(estimator, clips).items():
        if key in searched:
            continue
        if isinstance(value, dict) and key.startswith(_OWN):
            settings |= {f"{key}.{name}": item for name, item in value.items()}
        elif value not in (None, {}, []):
            settings[key] = value
    if not searched:
        del settings["search.sampler"]
    return {key: value for key, value in settings.items() if key not in searched}


def taken_settings(estimator: Estimator) -> dict[str, Any]:
    """Those that this kind of estimator reads. All others reach it through its features."""
    settings = estimator.recipe.flat()
    taken = {k: v for k, v in settings.items() if k.startswith(_OWN) and estimator.takes(k)}
    if not estimator.takes_vectors:  # Images are stored small, and enlarged batch by batch.
        taken["input.size"] = settings["input.size"]
    return taken


def refuse_idle_settings(estimator: Estimator, changed: Collection[str], clips: bool) -> None:
    recipe = estimator.recipe
    model = recipe.model.class_ or recipe.model.name
    acting = _acting(estimator, clips)
    for key in (key for changes in (*recipe.candidates(), _proxy(estimator)) for key in changes):
        if _setting_of(key, recipe.flat()) not in acting:
            raise UserError(
                f"A search over {key} has no effect on {model}; take it out of the search, or set "
                "search.sampler to none."
            )
    if recipe.training.steps and (limits := _RULE_LIMITS.intersection(changed)):
        raise UserError(
            f"training.steps fixes the length of an epoch, so {min(limits)} cannot; remove one."
        )
    for candidate in recipe.candidates():
        limits = _RULE_LIMITS.intersection(candidate)
        if limits and recipe.changed(recipe.trial(candidate)).training.steps:
            raise UserError(
                "training.steps fixes the length of a trial's epochs, so a search over "
                f"{min(limits)} has no effect; set the steps to null, also in search.proxy."
            )
    if idle := idle_settings(estimator, changed, clips):
        raise UserError(
            f"{idle[0]} has no effect on {model}, with this recipe and data; remove it."
        )


def idle_settings(estimator: Estimator, changed: Collection[str], clips: bool) -> list[str]:
    """What was `changed` to no effect, and what the recipe holds but this kind never reads.

    A recipe's file may hold a setting that waits for another, as `search.trials` does.
    """
    settings, defaults = estimator.recipe.flat(), Recipe().flat()
    acting = _acting(estimator, clips)
    idle = [
        key
        for key in changed
        if _setting_of(key, settings) not in (*acting, None)
        and not _is_cleared(key, settings, defaults)
    ]
    for key, value in settings.items():
        is_unread = key.startswith(_OWN) and key != "model.name" and not estimator.takes(key)
        if is_unread and value != defaults[key] and key not in idle:
            idle.append(key)
    return idle


def _setting_of(key: str, settings: dict[str, Any]) -> str | None:
    """`model.args` for `model.args.width`."""
    return next((name for name in settings if f"{key}.".startswith(f"{name}.")), None)


def _proxy(estimator: Estimator) -> dict[str, Any]:
    search = estimator.recipe.search
    return search.proxy if search.sampler != "none" and estimator.validates else {}


def _is_cleared(key: str, settings: dict[str, Any], defaults: dict[str, Any]) -> bool:
    """Emptying a setting is how a change takes it out of the recipe's file."""
    return key in settings and not settings[key] and not defaults[key]


def _acting(estimator: Estimator, clips: bool) -> dict[str, Any]:
    recipe = estimator.recipe
    trials = [estimator, *map(estimator.with_settings, recipe.candidates())]
    others = _conditions(estimator, clips)
    return {
        key: value
        for key, value in recipe.flat().items()
        if (
            any(trial.acts(key, clips) for trial in trials)
            if key.startswith(_OWN)
            else others.get(key, True)
        )
    }


def _conditions(estimator: Estimator, clips: bool) -> dict[str, bool]:
    """Whether each setting of `input` and `search` acts, unless it always does."""
    from facefold.features.extract import idle_inputs

    descriptor, sampler = estimator.recipe.input.descriptor, estimator.recipe.search.sampler
    samples = sampler not in ("none", "grid")
    conditions = {
        "paper": False,
        **{f"input.{key}": False for key in idle_inputs(descriptor, clips)},
        "search.space": sampler != "none",
        "search.trials": samples,
        "search.proxy": sampler != "none" and estimator.validates,
        "search.prune": samples and estimator.validates,
    }
    if estimator.labels:  # A finished model brings its own preprocessing.
        conditions |= dict.fromkeys(estimator.recipe.input.flat("input."), False)
    return conditions
