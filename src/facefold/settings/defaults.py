"""Where the files of a fresh workspace are: `dvc.yaml`, `params.yaml` and `pipelines/`."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]

# A wheel carries a copy of the repository's own files; a checkout uses them where they lie.
DEFAULTS = PACKAGE / "workspace" if (PACKAGE / "workspace").is_dir() else PACKAGE.parents[1]
