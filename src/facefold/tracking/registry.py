"""Bundles in MLflow's model registry."""

from pathlib import Path
from tempfile import TemporaryDirectory

from facefold.inference.bundle import CARD, load_bundle
from facefold.progress import Progress
from facefold.tracking import contents
from facefold.tracking.client import Client
from facefold.tracking.packaging import save_model
from facefold.tracking.process import mlflow_settings
from facefold.tracking.runs import DESCRIPTION, FAMILY, LEVEL
from facefold.tracking.store import Store

_DIGEST = "facefold.bundle"
_HAS_CODE = "facefold.code"  # A version without it requires the package, and is superseded.


def register(folder: Path, workspace: Path, progress: Progress) -> str | None:
    """The URI of the bundle's version, added unless it is there; None if MLflow is out of reach."""
    store = Store(workspace)
    try:
        with mlflow_settings(), store.lock():
            return _register(store, folder)
    except Exception as error:  # Every database driver and artifact store has its own.
        progress.notice(f"{store.failure(error)}; the bundle is kept, but is not registered.")
        return None


def _register(store: Store, folder: Path) -> str:
    bundle = load_bundle(folder)
    name = contents.safe(bundle.description.name)
    client = Client(store)
    if not client.mlflow.search_registered_models(f"name = '{name}'"):
        client.mlflow.create_registered_model(name)
    for known in client.mlflow.search_model_versions(f"name = '{name}'"):
        if known.tags.get(_DIGEST) == bundle.digest and _HAS_CODE in known.tags:
            return f"models:/{name}/{known.version}"

    about = f"The registered model `{name}`. Its page under **Model registry** has its card."
    tags = {FAMILY: bundle.digest, LEVEL: "bundle", _DIGEST: bundle.digest, DESCRIPTION: about}
    run = client.create(f"bundle {name}", tags)
    with TemporaryDirectory() as scratch:
        save_model(folder, Path(scratch, "model"))
        client.mlflow.log_artifacts(run.id, scratch)
    client.end(run)
    added = client.mlflow.create_model_version(
        name,
        f"{run.artifacts}/model",
        run.id,
        {_DIGEST: bundle.digest, _HAS_CODE: "included"},
        description=(folder / CARD).read_text("utf-8")[:5000],
    )
    store.follow_move()  # Gives the new version a location that outlasts a move.
    return f"models:/{name}/{added.version}"
