"""What the server of DVC's stages imports, so that its forks need not."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from facefold.settings.defaults import PACKAGE
from facefold.settings.paths import RESULTS, workspace_root
from facefold.tracking import Tracker, worker

_ALWAYS = ("facefold.cli.commands", "facefold.workspace.stages", "facefold.report.tables")
_DATA = ("facefold.datasets.cropping", "facefold.datasets.opening", "pyarrow.parquet")
_FITS = ("facefold.workspace.experiments", "sklearn.model_selection", "sklearn.svm")
_PLOTS = ("matplotlib.figure", "matplotlib.style", "matplotlib.backends.backend_svg")
_NETWORKS = ("torch", "pytorch_lightning", "facefold.models.neural.training")
# A library may start a GPU's driver as it is imported, after which no fork can use that GPU.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_STAGES = {
    "faces": _DATA,
    "audit": (*_DATA, "facefold.auditing.findings"),
    "features": (*_DATA, "facefold.datasets.load"),
    "evaluate": (*_DATA, *_FITS, *_PLOTS),
    "report": (*_PLOTS, "facefold.report.page"),
}


class Preloader:
    """It imports only what a stage is about to, or else what all but certainly follows."""

    def __init__(self) -> None:
        self._started = self._sources()
        self._ahead: list[str] = []
        for module in _ALWAYS:
            import_module(module)

    def is_stale(self) -> bool:
        """Whether facefold was edited. A fit's key would then describe code that did not run."""
        return self._sources() != self._started

    def load_for(self, arguments: list[str]) -> None:
        stage, *entry = arguments
        if stage != "publish":  # It runs even where nothing is new.
            Tracker(workspace_root()).prepare()
        needed = list(_STAGES.get(stage, ()))
        self._ahead = []
        if stage == "evaluate" and set(entry) & _network_experiments():
            needed += _NETWORKS
        if stage in ("generate", "faces", "audit", "features"):
            self._ahead += _STAGES["evaluate"]
            if not all((RESULTS / name).exists() for name in _network_experiments()):
                self._ahead += _NETWORKS
        if stage == "evaluate":
            self._ahead += _STAGES["report"]
        for module in needed:
            import_module(module)

    def load_ahead(self) -> bool:
        """One more module while a stage runs, as the next stage waits for it. False if none."""
        if not self._ahead:
            return False
        with suppress(Exception):  # It is for the stage that needs the module to say so.
            import_module(self._ahead.pop(0))
        return True

    def pass_on(self) -> None:
        """To be called in the fork."""
        worker.inherit()

    def _sources(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in PACKAGE.rglob("*.py")}


@cache
def _network_experiments() -> set[str]:
    """Those to import torch for. A user's class may be of any kind, and so does not count."""
    from facefold.settings.params import load_params
    from facefold.workspace.plan import recipes_of

    if any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return set()
    return {
        name
        for name, entry in load_params(Path()).every_experiment.items()
        for recipe, _ in recipes_of(entry)
        if recipe.model.name != "svm" and not recipe.model.class_
    }
