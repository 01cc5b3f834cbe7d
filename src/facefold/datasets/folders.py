"""A folder for each class, perhaps under train/, validation/ and test/."""

import pandas as pd

from facefold.datasets.columns import SPLITS, tidy
from facefold.datasets.dataset import Samples, listed
from facefold.datasets.tree import Tree
from facefold.errors import UserError
from facefold.labels import LABELS, canonical_label


def recognise(tree: Tree) -> bool:
    return any("/" in file for file in tree.media)


def read(tree: Tree) -> Samples:
    paths = [file.split("/") for file in tree.media if "/" in file]
    has_splits = any(parts[0].lower() in SPLITS for parts in paths)
    depth = int(has_splits)  # Of the class folders.
    paths = [parts for parts in paths if len(parts) > depth + 1]
    if has_splits:
        paths = [parts for parts in paths if parts[0].lower() in SPLITS]
    _refuse_deeper_labels(tree, paths, depth)
    found, clips = {}, set()
    for parts in paths:
        source, folder = "/".join(parts), "/".join(parts[:-1])
        if len(parts) > depth + 2 and folder in tree.series:
            clips.add(source := folder)
        found[source] = (source, parts[depth], parts[0])
    rows = pd.DataFrame(list(found.values()), list(found), ["source", "label", "split"], dtype=str)
    if rows.empty:
        return Samples(rows)
    rows, notes = tidy(rows if has_splits else rows.drop(columns="split"))
    what = "Folders of numbered pictures read as one clip each (--pattern reads them as stills)"
    return Samples(rows, notes=notes + listed(what, sorted(clips)))


def _refuse_deeper_labels(tree: Tree, paths: list[list[str]], depth: int) -> None:
    """In `anna/happy/1.jpg` the first folder is a person, not a class."""
    folders = sorted({tuple(parts[depth:-1]) for parts in paths})
    if any(canonical_label(names[0]) in LABELS for names in folders):
        return
    for names in folders:
        for level, name in enumerate(names):
            if canonical_label(name) in LABELS:
                pattern = "{split}/" * depth + "*/" * (level - 1) + "{subject}/{label}/*"
                raise UserError(
                    f"In {tree.root} the expressions lie below other folders ({'/'.join(names)}); "
                    f"say what each level means, as in --pattern '{pattern}'."
                )
