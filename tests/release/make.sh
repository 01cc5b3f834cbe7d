#!/usr/bin/env bash
# Makes a workspace with the facefold on the PATH, and packs it as $1. Run it once for each release:
#   tests/release/make.sh "$PWD/tests/release/f54b63a.tar.xz"
set -euo pipefail
cd "$(mktemp -d)"
python - <<'PYTHON'
from pathlib import Path

import pandas as pd

from facefold.datasets.demo import generate

for seed, folder in enumerate(map(Path, ("one", "two"))):
    generate(folder, people=5, takes=1, size=32, seed=seed)
    table = pd.read_csv(folder / "labels.csv")
    kept = table["label"].isin(["anger", "happiness", "neutral"])
    for path in table["path"][~kept]:
        (folder / path).unlink()
    table[kept].to_csv(folder / "labels.csv", index=False)
PYTHON

facefold init study --no-demo
cd study
find pipelines -name '*.yaml' ! -name hog-svm.yaml -delete
facefold add ../one --cropped --method hog-svm --protocol holdout --protocol loso
facefold add ../two --cropped --method hog-svm --protocol holdout
echo 'model: {class: "my_net:Net"}' >pipelines/mine.yaml
cat >my_net.py <<'PYTHON'
from torch import nn


class Net(nn.Sequential):
    def __init__(self, channels, classes):
        super().__init__(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(16 * channels, classes))
PYTHON
python - <<'PYTHON'
from pathlib import Path


def edit(name, changes):
    text = Path(name).read_text()
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, new)
    Path(name).write_text(text)


MINE = """
  # The user's own comment.
  one-mine:
    dataset: one
    method: mine
    features: one-grey
    threads: 1
    set: {input.size: 32, input.probes: 0, training.epochs: 2} # And another.
"""
COUNT = """
  # The user's own stage.
  count:
    cmd: python -c "print(4)" > count.txt
    deps:
      - results/one-hog-svm
    outs:
      - count.txt:
          cache: false
"""
edit(
    "params.yaml",
    {
        "\nfeatures:\n": "\nfeatures:\n  one-grey: {dataset: one}\n",
        "\nexperiments:\n": f"\nexperiments:{MINE}",
        "    features: two-hog\n": "    features: two-hog\n    set: {training.epochs: 5}\n",
        "cross: {}": "cross:\n  one-to-two: {dataset: one, test: two, method: hog-svm, features: one-hog}",
        "exports: {}": "exports:\n  one-hog-svm: {}",
    },
)
edit("dvc.yaml", {"\n  publish:\n": f"{COUNT}\n  publish:\n"})
PYTHON

dvc repro
facefold evaluate data/raw/two --cropped --model everyday
facefold verify
tar --create --xz --file "$1" --owner=0 --group=0 --numeric-owner \
  --exclude={.git,.facefold,__pycache__,.dvc/cache,.dvc/tmp} .
