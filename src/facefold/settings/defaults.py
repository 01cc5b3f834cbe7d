"""Defaults that `--help` can name without loading a library."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]

SMOOTHING = 0.2  # Seconds over which a face's probabilities are averaged in video.

# Where a fresh workspace's `dvc.yaml`, `params.yaml` and `pipelines/` come from.
# A wheel carries a copy of the repository's own files; a checkout uses them where they lie.
DEFAULTS = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
