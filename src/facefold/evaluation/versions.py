"""The libraries on which a fit's result depends."""

from importlib.metadata import version

_LIBRARIES = ("facefold", "numpy", "scikit-learn", "torch", "pytorch-lightning", "timm", "optuna")


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}
