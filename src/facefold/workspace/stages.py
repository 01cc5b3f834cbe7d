"""What each stage of `dvc.yaml` reads and writes. The work itself is shared with the commands."""

from pathlib import Path

from facefold import cache
from facefold.datasets.store import Dataset
from facefold.devices import computing_on
from facefold.errors import UserError
from facefold.files import write_json
from facefold.progress import Progress
from facefold.settings.params import load_params
from facefold.settings.paths import (
    AUDIT,
    FACES,
    FEATURES,
    FITS,
    RAW,
    REPORT,
    workspace_root,
)
from facefold.workspace.plan import recipes_of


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
    if outside := [file for file in sources["file"] if file.startswith("../")]:
        raise UserError(
            f"{RAW / name} lists {outside[0]}, where DVC would miss a change; use `facefold add`."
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
    """Of the data set `name`. Each experiment gets a file of its own to depend on, so that a new
    input reruns no other."""
    from facefold.datasets.load import stored
    from facefold.models.registry import build_estimator

    data, kept = stored(name), []
    for path in (FEATURES / name).glob("*.json"):
        path.unlink()
    for key, entry in load_params(Path()).experiments.items():
        if entry.dataset == name:
            estimators = [build_estimator(r.resolved(data.clips)) for r, _ in recipes_of(entry)]
            with computing_on(entry.device):
                own = [
                    data.tensors(each.recipe.extraction, progress=progress) for each in estimators
                ]
            write_json(FEATURES / name / f"{key}.json", [each.info["digest"] for each in own])
            kept += [each.folder for each in own]
    cache.keep(FEATURES / name, kept)


def evaluate(name: str, progress: Progress) -> None:
    from facefold.tracking import Tracker
    from facefold.workspace.experiments import experiments_of

    tracker, fits = Tracker(workspace_root(), progress), []
    tracker.prepare()
    for folder, experiment in list(experiments_of(load_params(Path()), name)):
        records = experiment.run(folder, tracker, progress)
        tracker.sync(records)
        fits += [fit["key"] for record in records for fit in record.run["fits"]]
    cache.keep(FITS / name, [cache.find("fits", key) for key in fits])


def export(name: str, progress: Progress) -> None:
    from facefold.deploy.export import export

    export(name, progress=progress)


def report() -> None:
    from facefold.records.finding import planned_records
    from facefold.records.record import Record
    from facefold.report.writing import write_report
    from facefold.workspace.reporting import report_settings

    write_report([Record(path) for path in planned_records(Path())], REPORT, report_settings())


def publish(progress: Progress) -> str:
    """Runs every time, as DVC cannot know what MLflow holds. Returns the closing table."""
    from facefold.records.finding import planned_records
    from facefold.records.record import Record
    from facefold.report.tables import comparison
    from facefold.report.writing import PAGE
    from facefold.workspace import reporting

    records = [Record(path) for path in planned_records(Path())]
    if not records:
        return "There are no experiments yet; add a data set with `facefold add PATH`."
    page, settings = REPORT / PAGE, reporting.report_settings()
    reporting.publish(records, settings, progress, page.read_text("utf-8"))
    table = comparison(records, "text", settings.metric)
    return f"{table}\nReport: {page.as_posix()}    MLflow: facefold ui"
