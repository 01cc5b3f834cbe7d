"""A bundle as an MLflow model that carries its code.

facefold is on no package index, so a requirement of that name would install a stranger's package.
"""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import catch_warnings
from zipfile import ZIP_DEFLATED, ZipFile

_LOADER = Path(__file__).with_name("facefold_model.py")
_PACKAGE = Path(__file__).parents[1]
# What prediction imports.
LIBRARIES = (
    "av",
    "filelock",
    "huggingface-hub",
    "numpy",
    "onnxruntime",
    "opencv-python-headless",
    "pandas",
    "pillow",
    "pillow-heif",
    "platformdirs",
)


def save_model(bundle: Path, target: Path) -> None:
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec

    params = [ParamSpec("cropped", "boolean", False), ParamSpec("centre_on", "string", "")]
    with TemporaryDirectory() as scratch, catch_warnings(action="ignore"):  # It wants an example.
        code = Path(scratch, "facefold.zip")
        with ZipFile(code, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
            for module in sorted(_PACKAGE.rglob("*.py")):
                archive.write(module, module.relative_to(_PACKAGE.parent))
        pyfunc.save_model(
            target,
            loader_module=_LOADER.stem,
            code_paths=[str(_LOADER), str(code)],
            data_path=str(bundle.resolve()),
            signature=ModelSignature(params=ParamSchema(params)),
            pip_requirements=[f"{name}=={version(name)}" for name in LIBRARIES],
        )
