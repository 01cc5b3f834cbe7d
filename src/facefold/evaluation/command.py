"""The command that gives a record's predictions again."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from facefold.datasets.store import Dataset
from facefold.protocols.registry import counts_folds
from facefold.settings.preparation import DETECTOR_KEYS, Preparation
from facefold.settings.schema import dotted, load_yaml

if TYPE_CHECKING:
    from facefold.evaluation.experiment import Experiment


def reproducing_command(experiment: "Experiment", protocol: str, threads: int) -> str | None:
    """None where a model or a data set came from Python."""
    method, study = experiment.method, experiment.study
    words = reading_words(experiment.train, experiment.test)
    if words is None or method.source is None:
        return experiment.stage and shlex.join(["dvc", "repro", experiment.stage])
    if method.estimator.labels:
        words += ["--model", method.source]
    else:
        words += ["--method", method.source, "--protocol", protocol]
        words += _assignments("--set", dotted(method.changes))
        if study.seeds != [0]:
            words += [word for seed in study.seeds for word in ("--seed", str(seed))]
        if study.folds != 5 and counts_folds(protocol):
            words += ["--folds", str(study.folds)]
        if method.estimator.validates:  # A network's result depends on them.
            words += ["--threads", str(threads)]
    if experiment.validation_only:
        words.append("--validation-only")
    return shlex.join(["facefold", "evaluate", *words])


def reading_words(train: Sequence[Dataset], test: Dataset | None) -> list[str] | None:
    """The paths and options that read these sets. None if no one command can."""
    sets = [*train, test] if test else list(train)
    if not all(data.path for data in sets):
        return None
    first, *others = (Preparation.parse(data.info["preparation"], data.name) for data in sets)
    detecting = [own for own in (first, *others) if own.detector != "none"]
    wanted = [first] * (len(train) - 1) + ([first.for_another_set()] if test else [])
    for own, expected in zip(others, wanted, strict=True):
        differing = {key for key, value in own if value != getattr(expected, key)}
        # Another set's layout is recognised again, and face crops need no detector.
        differing.discard("layout")
        if "none" in (own.detector, first.detector):
            differing -= DETECTOR_KEYS
        if differing:
            return None
    if len({own.detector == "none" for own in (first, *others)[: len(train)]}) > 1:
        return None

    words = [_path(data) for data in train]
    settings = first.model_dump(exclude_defaults=True, exclude=DETECTOR_KEYS)
    if len(train) > 1:
        settings.pop("layout", None)
    if first.detector == "none" and detecting:
        words.append("--cropped")
    detector = (detecting or [first])[0]
    words += ["--detector", detector.detector]
    if detector.detector_weights:
        words += ["--detector-weights", detector.detector_weights]
    words += _assignments("--preparation", settings)
    if test:
        words += ["--test", _path(test)]
        if others[-1].detector == "none" and detecting:
            words.append("--test-cropped")
    return words


def _path(data: Dataset) -> str:
    path = data.archive["file"] if data.archive else data.path
    return f"./{path}" if path.startswith("-") else path


def _assignments(option: str, settings: Mapping[str, Any]) -> list[str]:
    return [word for key, value in settings.items() for word in (option, f"{key}={_yaml(value)}")]


def _yaml(value: Any) -> str:
    is_word = isinstance(value, str) and value.replace("-", "").replace(".", "").isalnum()
    if is_word and load_yaml(value) == value:
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
