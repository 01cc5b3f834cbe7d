"""Tests against real servers on loopback. They run only when named, as `make test-integration`
does, and then a missing program is a failure."""

import os
from pathlib import Path

import pytest


def pytest_ignore_collect(config):
    named = (Path(argument.partition("::")[0]).resolve() for argument in config.args)
    return None if any(p.is_relative_to(Path(__file__).resolve().parent) for p in named) else True


@pytest.fixture(scope="session", autouse=True)
def _only_our_servers():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "DASK_", "PG", "MLFLOW_", "GIT_", "DVC_", "OPTUNA_")):
                patch.delenv(name)
        patch.delenv("FACEFOLD_SCHEDULER", raising=False)
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, "127.0.0.1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.org")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
        patch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "120")  # A busy machine is no outage.
        yield
