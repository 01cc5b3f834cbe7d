"""The experiments that an entry of `params.yaml` stands for."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from facefold.datasets.load import stored
from facefold.evaluation.expanding import arrangements, check_request, folder_name, variant_name
from facefold.evaluation.experiment import Experiment, refuse_idle_device
from facefold.evaluation.method import labelled, load_method
from facefold.settings.params import Params, variants
from facefold.settings.paths import RESULTS
from facefold.settings.schema import dotted


def experiments_of(params: Params, name: str) -> Iterator[tuple[Path, Experiment]]:
    """Each with the folder of its records. Those of a grid or a matrix lie a level deeper."""
    entry = params.every_experiment[name]
    check_request(len(entry.train), len(entry.test), entry.protocols, validation_only=False)
    train, tests = list(map(stored, entry.train)), list(map(stored, entry.test))
    stage = f"{'cross' if name in params.cross else 'evaluate'}@{name}"
    # A name such as `jaffe-convnet-tpe` says more than the method does.
    own_name = name.removeprefix(f"{entry.train[0]}-")
    is_variant = entry.set and (name in params.experiments or own_name.startswith(entry.method))
    label = own_name if is_variant else entry.method
    for variant in variants(entry.grid, entry.set):
        method_for = cache(partial(load_method, entry.method, {**dotted(entry.set), **variant}))
        several = list(arrangements(train, tests, entry.protocols, method_for))
        for arrangement in several:
            part = folder_name(arrangement.name if len(several) > 1 else "", variant_name(variant))
            experiment = Experiment(
                f"{name}/{part}" if part else name,
                labelled(label, variant),
                method_for(arrangement.clips),
                *arrangement,
                entry,
                stage=stage,
            )
            refuse_idle_device([experiment], entry.device)
            yield RESULTS / name / part, experiment
