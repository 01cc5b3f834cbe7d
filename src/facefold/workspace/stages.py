"""What each stage of `dvc.yaml` reads and writes. The work itself is shared with the commands."""

from functools import partial
from pathlib import Path

from facefold.datasets.store import Dataset
from facefold.errors import UserError
from facefold.evaluation import resuming
from facefold.files import atomic
from facefold.progress import Progress
from facefold.settings.params import CrossExperiment, load_params
from facefold.settings.paths import AUDIT, FACES, FEATURES, RAW, REPORT, RESULTS, workspace_root
from facefold.workspace.plan import recipe_of


def generate(name: str, progress: Progress) -> None:
    from facefold.datasets import demo

    demo.generate(RAW / name, **load_params(Path()).generated[name].model_dump())


def faces(name: str, progress: Progress) -> None:
    from facefold.datasets.cropping import hash_sources, prepare_faces
    from facefold.datasets.opening import open_raw

    preparation = load_params(Path()).datasets[name]
    # Stored params name their detector, even by leaving it out.
    preparation = preparation.model_copy(update={"detector": preparation.detector})
    dataset = open_raw(RAW / name, preparation, progress=progress)
    sources = hash_sources(dataset, RAW / name, progress)
    for file in sources["file"][sources["file"].str.startswith("../")]:
        raise UserError(
            f"{RAW / name} lists {file}, where DVC would miss a change; use `facefold add`."
        )
    store = prepare_faces(dataset, sources, preparation, FACES / name, progress)
    if missing := int((store.manifest["status"] != "ok").sum()):
        progress.notice(
            f"{name}: {missing} of {len(store.manifest)} samples have no face or cannot be read; "
            f"see {store.folder / 'contact-sheet.jpg'}."
        )


def audit(name: str, progress: Progress) -> None:
    from facefold.auditing.findings import audit_faces

    audit_faces(Dataset(FACES / name), AUDIT / name, progress)


def features(name: str, progress: Progress) -> None:
    from facefold.datasets.tensors import extract_features, extraction_name

    params = load_params(Path())
    store = Dataset(FACES / params.features[name].dataset)
    extractions = {
        recipe_of(experiment).resolved(store.info["clips"]).extraction
        for experiment in params.every_experiment.values()
        if experiment.features == name
    }
    with atomic(FEATURES / name) as draft:
        draft.mkdir()
        for extraction in extractions:
            extract_features(store, extraction, draft / extraction_name(extraction), progress)


def evaluate(name: str, progress: Progress) -> None:
    from facefold.cache import cache_folder
    from facefold.evaluation.cached import cached_features
    from facefold.evaluation.experiment import Experiment
    from facefold.evaluation.materials import features_folder, in_workspace
    from facefold.tracking import Tracker

    tracker = Tracker(workspace_root(), progress)
    entry = load_params(Path()).every_experiment[name]
    store = Dataset(FACES / entry.dataset)
    recipe = recipe_of(entry).resolved(store.info["clips"])
    train, test = in_workspace(entry.dataset, features_folder(entry, recipe.extraction)), None
    if isinstance(entry, CrossExperiment):
        other = Dataset(FACES / entry.test)
        test = in_workspace(entry.test, cached_features(other, recipe.extraction, progress, store))
    label = name.removeprefix(f"{entry.dataset}-") if entry.set else entry.method
    experiment = Experiment(name, entry.method, label, recipe, entry, train, test)
    later = partial(resuming.discard_later, name)
    records = experiment.run(RESULTS / name, cache_folder(), None, tracker.watch, progress, later)
    tracker.sync(records)


def export(name: str, progress: Progress) -> None:
    from facefold.deploy import export
    from facefold.tracking.registry import register

    folder = export.export(name, {}, None, progress)
    register(folder, workspace_root(), progress)


def report() -> None:
    from facefold.records.finding import planned_records
    from facefold.records.record import Record
    from facefold.report.writing import write_report
    from facefold.workspace.reporting import face_policy

    write_report([Record(path) for path in planned_records(Path())], REPORT, face_policy())


def publish(progress: Progress) -> str:
    """Runs every time, as DVC cannot know what MLflow holds. Returns the closing table."""
    from facefold.records.finding import planned_records
    from facefold.records.record import Record
    from facefold.report.tables import comparison
    from facefold.report.writing import PAGE
    from facefold.workspace import reporting

    resuming.settle()
    records = [Record(path) for path in planned_records(Path())]
    if not records:
        return "There are no experiments yet; add a data set with `facefold add PATH`."
    page = REPORT / PAGE
    reporting.publish(records, reporting.face_policy(), progress, page.read_text("utf-8"))
    return f"{comparison(records, 'text')}\nReport: {page.as_posix()}    MLflow: facefold ui"
