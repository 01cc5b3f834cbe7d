"""What each stage of `dvc.yaml` reads and writes. The work itself is shared with the commands."""

from functools import partial
from pathlib import Path

from facefold.errors import UserError
from facefold.files import atomic
from facefold.progress import Progress
from facefold.settings.params import CrossExperiment, load_params
from facefold.workflow import resuming
from facefold.workflow.plan import recipe_of
from facefold.workflow.stores import FaceStore
from facefold.workflow.workspace import AUDIT, FACES, FEATURES, RAW, REPORT, RESULTS, workspace_root


def generate(name: str, progress: Progress) -> None:
    from facefold.datasets import demo

    demo.generate(RAW / name, **load_params(Path()).generated[name].model_dump())


def faces(name: str, progress: Progress) -> None:
    from facefold.workflow.cache import cache_folder
    from facefold.workflow.faces import hash_sources, open_dataset, prepare_faces

    preparation = load_params(Path()).datasets[name]
    dataset = open_dataset(RAW / name, preparation, cache_folder())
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
    from facefold.workflow.findings import audit_faces

    audit_faces(FaceStore(FACES / name), AUDIT / name, progress)


def features(name: str, progress: Progress) -> None:
    from facefold.workflow.features import extract_features, extraction_name

    params = load_params(Path())
    store = FaceStore(FACES / params.features[name].dataset)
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
    from facefold.tracking import Tracker
    from facefold.workflow.cache import cache_folder, cached_features
    from facefold.workflow.experiment import Experiment
    from facefold.workflow.materials import features_folder, in_workspace

    tracker = Tracker(workspace_root(), progress)
    entry = load_params(Path()).every_experiment[name]
    store = FaceStore(FACES / entry.dataset)
    recipe = recipe_of(entry).resolved(store.info["clips"])
    train, test = in_workspace(entry.dataset, features_folder(entry, recipe.extraction)), None
    if isinstance(entry, CrossExperiment):
        other = FaceStore(FACES / entry.test)
        test = in_workspace(entry.test, cached_features(other, recipe.extraction, progress, store))
    label = name.removeprefix(f"{entry.dataset}-") if entry.set else entry.method
    experiment = Experiment(name, entry.method, label, recipe, entry, train, test)
    later = partial(resuming.discard_later, name)
    records = experiment.run(RESULTS / name, cache_folder(), None, tracker.watch, progress, later)
    tracker.sync(records)


def export(name: str, progress: Progress) -> None:
    from facefold.tracking.registry import register
    from facefold.workflow import export

    folder = export.export(name, {}, None, progress)
    register(folder, workspace_root(), progress)


def report() -> None:
    from facefold.evaluation.record import Record
    from facefold.workflow.reporting import face_policy, planned_records, write_report

    write_report([Record(path) for path in planned_records(Path())], REPORT, face_policy())


def publish(progress: Progress) -> str:
    """Runs every time, as DVC cannot know what MLflow holds. Returns the closing table."""
    from facefold.evaluation.record import Record
    from facefold.report.tables import comparison
    from facefold.workflow import reporting

    resuming.settle()
    records = [Record(path) for path in reporting.planned_records(Path())]
    if not records:
        return "There are no experiments yet; add a data set with `facefold add PATH`."
    page = REPORT / reporting.PAGE
    reporting.publish(records, reporting.face_policy(), progress, page.read_text("utf-8"))
    return f"{comparison(records, 'text')}\nReport: {page.as_posix()}    MLflow: facefold ui"
