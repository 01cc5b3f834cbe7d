"""MLflow's UI inside this process: one import, no workers, and no child to leave behind."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from facefold.errors import UserError
from facefold.loopback import listen
from facefold.tracking import view
from facefold.tracking.client import Client
from facefold.tracking.store import Store


def serve(store: Store, port: int, on_ready: Callable[[str], None]) -> None:
    listener, url = listen(port)
    with listener, suppress(KeyboardInterrupt):
        try:
            with store.lock():
                experiment = Client(store).experiment_id
        except Exception as error:
            raise UserError(f"{store.failure(error)}; mend it or MLFLOW_TRACKING_URI.") from None

        import uvicorn
        from mlflow import server as mlflow_server
        from mlflow.server import constants
        from starlette.requests import Request
        from starlette.responses import HTMLResponse
        from starlette.routing import Route

        os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = store.uri
        os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = store.new_artifact_root or ""
        with warnings.catch_warnings(action="ignore"):  # Of its own dependencies.
            from mlflow.server.fastapi_app import app

        index = Path(mlflow_server.app.static_folder or "", "index.html").read_text("utf-8")

        def root(request: Request) -> HTMLResponse:
            script = view.script(experiment, view.comparison(store.experiment_runs()))
            page = index.replace("</head>", f"{script}</head>")
            return HTMLResponse(page, headers={"Cache-Control": "no-store"})

        app.routes.insert(0, Route("/", root))
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))
        on_ready(url)
        server.run([listener])
