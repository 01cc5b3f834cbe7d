"""Facial expression recognition, with the accuracy that holds on new faces."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from facefold.analysis.results import results
    from facefold.auditing.audit import audit
    from facefold.auditing.verify import verify
    from facefold.datasets.load import load
    from facefold.deploy.export import export
    from facefold.errors import UserError
    from facefold.evaluation.evaluate import evaluate
    from facefold.inference.predictor import Predictor
    from facefold.report.figures import figures
    from facefold.search.sampler import KGMOSampler

__version__ = "0.1.0"
__all__ = [
    "KGMOSampler",
    "Predictor",
    "UserError",
    "audit",
    "evaluate",
    "export",
    "figures",
    "load",
    "results",
    "verify",
]

# Loaded on first use, so that `facefold --help` imports no heavy library.
_HOMES = {
    "KGMOSampler": "facefold.search.sampler",
    "Predictor": "facefold.inference.predictor",
    "UserError": "facefold.errors",
    "audit": "facefold.auditing.audit",
    "evaluate": "facefold.evaluation.evaluate",
    "export": "facefold.deploy.export",
    "figures": "facefold.report.figures",
    "load": "facefold.datasets.load",
    "results": "facefold.analysis.results",
    "verify": "facefold.auditing.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'facefold' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
