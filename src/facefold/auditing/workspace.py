"""Whether a workspace's files are those that gave its records. None of its code is run."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

from facefold.auditing.checks import differences
from facefold.errors import UserError
from facefold.files import read_json
from facefold.models.named import current_digest
from facefold.protocols.registry import CLUSTER_KFOLD, LEARNING_CURVE, training_subjects
from facefold.records import migration
from facefold.records.record import Record
from facefold.records.run import data_sets
from facefold.report.writing import PAGE, drawn_by_this_code, undrawn, write_report
from facefold.settings.params import CrossEntry, Params, SingleEntry, load_params, variants
from facefold.settings.paths import REPORT, RESULTS
from facefold.settings.preparation import Preparation
from facefold.settings.recipe import Recipe, load_recipe


def changed_files(record: Record, root: Path) -> list[str]:
    """Those that its recipe names, such as weights and the user's code, if they are at hand."""
    with chdir(root):
        if record.run["format"] == 1:
            return list(migration.changed_files(record.run))
        files = record.run["code"].get("files", {})
        return [
            name for name, digest in files.items() if current_digest(name) not in (None, digest)
        ]


def check_params(workspace: Path, records: Sequence[Record]) -> Iterator[str]:
    """That each experiment has its records, and that they are of what it now asks for.

    `dvc.lock` cannot vouch for that, as `dvc commit` rewrites it without running anything.
    """
    params = load_params(workspace)
    for name, entry in params.every_experiment.items():
        folder = workspace / RESULTS / name
        own = [record for record in records if record.folder.is_relative_to(folder)]
        found = {_asked_as(record.run["protocol"], entry) for record in own}
        if own and CLUSTER_KFOLD not in own[0].run["protocols"]:
            found.add(CLUSTER_KFOLD)  # It gives way to the others where the faces form no groups.
        for protocol in entry.protocols:
            if protocol not in found:
                yield f"{folder / protocol}: the record is missing."
        used = {dataset for record in own for dataset in _set_names(record, params)}
        if own and (unused := {*entry.train, *entry.test} - used):
            yield f"{folder}: no record is of the data set {min(unused)}."
        try:
            changes = [{**entry.set, **variant} for variant in variants(entry.grid, entry.set)]
            recipes = [load_recipe(entry.method, own_set, workspace) for own_set in changes]
        except UserError as error:
            yield f"{folder}: {error}"
            continue
        if own and len({repr(record.run["recipe"]) for record in own}) < len(recipes):
            yield f"{folder}: a variant of its grid has no record."
        for record in own:
            for key in _changed_settings(record, entry, recipes, params):
                yield f"{record.folder}: {key} is no longer what gave this record."


def check_lock(workspace: Path) -> Iterator[str]:
    """What DVC sees: data, records and reports that differ from `dvc.lock`."""
    from dvc.repo import Repo

    with Repo(str(workspace)) as repo:
        status = repo.status()
    for stage, changes in status.items():
        if not stage.startswith(("faces@", "evaluate@", "cross@", "report")):
            continue
        for change in (change for change in changes if isinstance(change, dict)):
            for name, state in change.get("changed outs", {}).items():
                if state == "modified":
                    yield f"{stage}: {name} differs from dvc.lock."
            for name, state in change.get("changed deps", {}).items():
                if state == "modified" and Path(name).parts[:2] == ("data", "raw"):
                    yield f"{stage}: {name} differs from dvc.lock."


def check_report(workspace: Path, records: list[Record], unchecked: list[str]) -> Iterator[str]:
    """Its figures always. Its wording too, if this very code drew it."""
    folder = workspace / REPORT
    is_ours = drawn_by_this_code(folder / PAGE)
    if not is_ours and (folder / PAGE).is_file():
        unchecked.append(f"{folder / PAGE} was drawn by another version of facefold.")
    for record in records:  # As the stage saw them.
        record.location = record.folder.relative_to(workspace).as_posix()
    with tempfile.TemporaryDirectory() as scratch:
        write_report(records, Path(scratch), load_params(workspace).report, draw=False)
        for fresh in sorted(Path(scratch).glob("*.*")):
            stated = folder / fresh.name
            if not stated.is_file():
                unchecked.append(f"{stated} is not there.")
            elif stated.suffix == ".json":
                yield from differences(str(stated), read_json(stated), read_json(fresh))
            elif is_ours and undrawn(stated.read_text("utf-8")) != fresh.read_text("utf-8"):
                yield f"{stated} is not what the records give."


def _asked_as(protocol: str, entry: SingleEntry | CrossEntry) -> str:
    is_point = training_subjects(protocol) and protocol not in entry.protocols
    return LEARNING_CURVE if is_point else protocol


def _changed_settings(
    record: Record, entry: SingleEntry | CrossEntry, recipes: list[Recipe], params: Params
) -> list[str]:
    """Compared with the variant that is nearest to it."""
    run = record.run
    stated = Recipe.parse(run["recipe"], record.folder).flat()
    clips = all(data["clips"] for data in [run["dataset"], *run["more_datasets"]])
    changed = min(
        (_differing(stated, recipe.resolved(clips).flat()) for recipe in recipes), key=len
    )
    changed += [key for key in ("seeds", "folds") if dict(run)[key] != getattr(entry, key)]
    if entry.threads not in (None, run["threads"]):
        changed.append("threads")
    names = _set_names(record, params)
    if not _is_asked_for(names, entry):
        return [*changed, "dataset"]
    for name, data in zip(names, data_sets(run), strict=True):
        preparation = Preparation.parse(data["preparation"], record.folder)
        if preparation.model_dump() != params.datasets[name].model_dump():
            changed.append(f"datasets.{name}")
    return changed


def _set_names(record: Record, params: Params) -> list[str]:
    """As `params.yaml` has them, with a separate test set last."""
    return [
        data["name"] if data["name"] in params.datasets else Path(data["raw"]).name
        for data in data_sets(record.run)
    ]


def _is_asked_for(names: list[str], entry: SingleEntry | CrossEntry) -> bool:
    if entry.test:
        return names[:-1] == entry.train and names[-1] in entry.test
    return set(names) <= set(entry.train)  # A matrix has records of one set, and of two.


def _differing(stated: dict[str, Any], current: dict[str, Any]) -> list[str]:
    if stated["input.descriptor"] == "pixels":  # What a classifier gets when none is named.
        current["input.descriptor"] = current["input.descriptor"] or "pixels"
    return [key for key in stated if key != "paper" and stated[key] != current[key]]
