"""Bundles in MLflow's model registry."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import catch_warnings

from facefold.inference.bundle import CARD, load_bundle
from facefold.progress import Progress
from facefold.tracking import contents
from facefold.tracking.ledger import LEVEL
from facefold.tracking.store import Store
from facefold.tracking.writer import Writer

_DIGEST = "facefold.bundle"


def register(folder: Path, workspace: Path, progress: Progress) -> str | None:
    """The URI of the bundle's version, added unless it is there; None if MLflow is out of reach."""
    store = Store(workspace)
    try:
        with store.lock():
            return _register(store, folder)
    except Exception as error:  # Every database driver and artifact store has its own.
        progress.notice(f"{store.failure(error)}; the bundle is kept, but is not registered.")
        return None


def _register(store: Store, folder: Path) -> str:
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec

    bundle = load_bundle(folder)
    name = contents.safe(bundle.description.name)
    experiment, client = Writer(store).experiment_id, store.connect()
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    for known in client.search_model_versions(f"name = '{name}'"):
        if known.tags.get(_DIGEST) == bundle.digest:
            return f"models:/{name}/{known.version}"

    tags = {LEVEL: "bundle", _DIGEST: bundle.digest}
    run = client.create_run(experiment, tags=tags, run_name=f"bundle {name}").info
    with TemporaryDirectory() as scratch, catch_warnings(action="ignore"):  # It wants an example.
        pyfunc.save_model(
            Path(scratch, "model"),
            loader_module="facefold.inference.pyfunc",
            data_path=str(folder.resolve()),
            signature=ModelSignature(params=ParamSchema([ParamSpec("cropped", "boolean", False)])),
            pip_requirements=[f"facefold=={version('facefold')}"],
        )
        client.log_artifacts(run.run_id, scratch)
    client.set_terminated(run.run_id)
    added = client.create_model_version(
        name,
        f"{run.artifact_uri}/model",
        run.run_id,
        {_DIGEST: bundle.digest},
        description=(folder / CARD).read_text("utf-8")[:5000],
    )
    return f"models:/{name}/{added.version}"
