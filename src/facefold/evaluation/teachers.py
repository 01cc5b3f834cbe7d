"""What `training.teacher` names: a finished model, or a recipe to fit within each fold."""

from dataclasses import dataclass
from pathlib import Path

from facefold.auditing.workspace import changed_files
from facefold.datasets.joining import Selection
from facefold.errors import UserError
from facefold.files import weights_digest
from facefold.inference.bundle import (
    DESCRIPTION,
    SHIPPED,
    Bundle,
    Description,
    find_bundle,
    load_bundle,
)
from facefold.models.acting import refuse_idle_settings
from facefold.models.named import teacher_recipe
from facefold.models.registry import build_estimator
from facefold.protocols.protocol import Fold
from facefold.records.record import RUN, Record, record_folders
from facefold.settings.recipe import Recipe


@dataclass(frozen=True)
class FoldTeacher:
    """Each fold fits it on its own training samples.

    A record's predictions could not stand in for that: those for one fold's training samples come
    from the other folds' models, which were trained on this fold's test subjects.
    """

    recipe: Recipe
    seed: int = 0
    record: Record | None = None  # It kept its weights, which spare a fold that they fit within.

    def is_kept_within(self, fold: Fold, selection: Selection) -> bool:
        """Whether the record's model has seen no more than one fitted on `fold` would."""
        if self.record is None:
            return False
        ours, theirs = selection.manifest["digest"], self.record.table("samples")["digest"]
        kept = self.record.folds[0]
        return bool(
            theirs.iloc[kept.train].isin(ours.iloc[fold.train]).all()
            and theirs.iloc[kept.validation].isin(ours.iloc[fold.development]).all()
        )


def open_teacher(student: Recipe, selection: Selection) -> Bundle | Record | FoldTeacher:
    """A bundle and a record of other data teach as they are."""
    if recipe := teacher_recipe(student):
        recipe = _checked(recipe, student, selection)
        _refuse_centring(recipe)
        return FoldTeacher(recipe)
    folder = teacher_folder(str(student.training.teacher))
    if (folder / DESCRIPTION).is_file():
        bundle = load_bundle(folder)
        _refuse_centring(bundle.description)
        return bundle
    return _open_record(folder, selection)


def _refuse_centring(teacher: Recipe | Description) -> None:
    if teacher.centre_on:
        raise UserError("training.teacher adapts to each subject; name one without centre_on.")


def _open_record(folder: Path, selection: Selection) -> Record | FoldTeacher:
    record = Record(folder)
    run = record.run
    if run["made"] != "trained":
        raise UserError(f"facefold trained no model for {folder}; name a bundle as the teacher.")
    if "object" in run["code"]:
        raise UserError(f"{folder} is of a Python object; export it, and name that as the teacher.")
    if changed := changed_files(record, Path()):
        raise UserError(f"{changed[0]} changed after the teacher {folder} was made; run it again.")
    recipe = Recipe.parse(run["recipe"], folder)
    _refuse_centring(recipe)
    has_weights = kept_weights(record).name in run["files"]
    if _shares_training_data(record, selection):
        return FoldTeacher(recipe, run["seeds"][0], record if has_weights else None)
    if not has_weights:
        raise UserError(
            f"{folder} is of other data and kept no model; run `facefold export` on it, and name "
            "the bundle as the teacher."
        )
    return record


def _checked(recipe: Recipe, student: Recipe, selection: Selection) -> Recipe:
    """A teacher's recipe as it runs, with no setting that would be passed over."""
    clips = all(data.clips for data in selection.sets)
    recipe = recipe.resolved(clips)
    try:
        refuse_idle_settings(build_estimator(recipe), [], clips)
    except UserError as error:
        raise UserError(f"The teacher {student.training.teacher}: {error}") from None
    if recipe.classes and set(recipe.classes) != set(selection.manifest["label"]):
        raise UserError(
            f"The teacher {student.training.teacher} learns the student's classes; remove its own."
        )
    return recipe


def teacher_files(student: Recipe) -> dict[str, str | None]:
    """The hash of its teacher's bundle or record, by its folder."""
    if recipe := teacher_recipe(student):
        return teacher_files(recipe)
    if not (name := student.training.teacher):
        return {}
    folder = teacher_folder(name)
    return {name if folder == SHIPPED else folder.as_posix(): weights_digest(str(folder))}


def teacher_folder(name: str) -> Path:
    """That of a bundle, or of one record."""
    folder = find_bundle(name)
    if (folder / DESCRIPTION).is_file() or (folder / RUN).is_file():
        return folder
    records = record_folders(folder)
    if len(records) > 1:
        raise UserError(f"training.teacher: {name} has several records; name one, as {records[0]}.")
    if not records:
        raise UserError(
            f"training.teacher: {name} is no bundle or record; name the folder of one, or a "
            "recipe's file such as pipelines/best.yaml."
        )
    return records[0]


def kept_weights(record: Record) -> Path:
    return record.folder / f"weights-{record.run['seeds'][0]}.safetensors"


def _shares_training_data(record: Record, selection: Selection) -> bool:
    trained = selection.sets[:-1] if selection.has_test_set else selection.sets
    theirs = {data["raw_digest"] for data in [record.run["dataset"], *record.run["more_datasets"]]}
    if not theirs <= {data.info["raw_digest"] for data in trained}:
        return False
    # `--where` can take parts of one set that have nothing in common.
    return bool(record.table("samples")["digest"].isin(selection.manifest["digest"]).any())
