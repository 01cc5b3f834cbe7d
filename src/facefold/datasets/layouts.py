"""Recognising a layout, and making a data set of what its reader finds."""

from collections import Counter
from dataclasses import replace
from os.path import abspath
from pathlib import Path
from typing import Protocol

import pandas as pd

from facefold.datasets import (
    afew,
    affectnet,
    ckplus,
    ckplus_stills,
    cremad,
    fer2013,
    ferplus,
    folders,
    jaffe,
    kdef,
    patterns,
    rafdb,
    ravdess,
    table,
)
from facefold.datasets.archives import is_archive
from facefold.datasets.dataset import MARKER, RawData, Samples, listed
from facefold.datasets.tree import Tree, composed
from facefold.errors import UserError
from facefold.media import is_clip, is_media
from facefold.media.kinds import frame_files
from facefold.settings.layouts import check_layout


class Reader(Protocol):
    def recognise(self, tree: Tree) -> bool: ...

    def read(self, tree: Tree) -> Samples: ...


# In the order in which they are tried: the user's own table first, plain folders last.
LAYOUTS: dict[str, Reader] = {
    "table": table,
    "ferplus": ferplus,
    "ferplus-disputed": ferplus.WithDisputed(),
    "fer2013": fer2013,
    "affectnet": affectnet,
    "rafdb": rafdb,
    "ckplus": ckplus,
    "ckplus-stills": ckplus_stills,
    "jaffe": jaffe,
    "kdef": kdef,
    "ravdess": ravdess,
    "cremad": cremad,
    "afew": afew,
    "pattern": patterns,
    "folders": folders,
}
RESTRICTED = ("affectnet", "rafdb", "ckplus", "jaffe", "kdef", "afew")
_FIRST_COLUMNS = ("id", "source", "label", "subject", "split", "start", "end")


def read_dataset(
    path: Path,
    *,
    pattern: str | None = None,
    layout: str | None = None,
    images: Path | None = None,
    cache: Path | None = None,
) -> RawData:
    """Read a folder or a table, in the named layout or else the one that is recognised.

    `images` is the folder in which the paths of a table start.
    With a `cache` folder, a compressed table of pixels is decompressed only once.
    """
    check_layout(layout)
    if pattern is not None and layout not in (None, "pattern"):
        raise UserError(f"A pattern does not go with the layout '{layout}'; give only one.")
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path.")
    if path.is_file() and (is_archive(path) or is_media(path) or pattern is not None):
        raise UserError(f"{path} is a single file; give the folder that holds the data, unpacked.")
    path = Path(abspath(path))  # noqa: PTH100 (keeps links)
    trees = [replace(Tree.of(path), pattern=pattern, cache=cache)]
    while inner := trees[-1].inner():
        trees.append(inner)
    if images is not None:
        if pattern is not None or layout not in (None, "table"):
            raise UserError("--images says where the paths of a table start; drop it here.")
        layout, trees = "table", [replace(tree, base=images) for tree in trees]
    layout = "pattern" if pattern is not None else layout or _recognise(trees[-1])
    if trees[0].chosen and layout not in ("table", "fer2013", "ferplus", "ferplus-disputed"):
        raise UserError(
            f"The layout '{layout}' is a folder, but {path} is a file; give the folder."
        )
    # A pattern may or may not spell out the folders that wrap the data.
    for tree in trees if layout == "pattern" else trees[::-1]:
        samples = LAYOUTS[layout].read(tree)
        if len(samples.rows):
            return make_dataset(layout, tree, samples)
    asked = f"the layout '{layout}'" if pattern is None else f"the pattern '{pattern}'"
    raise _nothing_found(trees[0], f"no sample that fits {asked}")


def _recognise(tree: Tree) -> str:
    if tree.chosen:
        return next((n for n in ("ferplus", "fer2013") if LAYOUTS[n].recognise(tree)), "table")
    layout = next((name for name, reader in LAYOUTS.items() if reader.recognise(tree)), None)
    if layout in (None, "folders"):
        table.refuse_faulty(tree)
    if layout is None:
        raise _nothing_found(tree, "no known data set, label table or class folders")
    return layout


def _nothing_found(tree: Tree, what: str) -> UserError:
    if tree.chosen:
        return UserError(f"{tree.root / tree.chosen} holds {what}; check the file.")
    if tree.media:
        cure = f"describe paths like '{tree.media[0]}' with --pattern, or list them in labels.csv"
    elif archives := [file for file in tree.files if is_archive(Path(file))]:
        cure = f"unpack {archives[0]} first"
    else:
        cure = "it has no pictures or videos, so check the path"
    return UserError(f"{tree.root} holds {what}; {cure}.")


def make_dataset(layout: str, tree: Tree, samples: Samples) -> RawData:
    manifest = _manifest(samples)
    if (repeated := manifest["id"].duplicated()).any():
        name = manifest["id"][repeated.idxmax()]
        raise UserError(f"{tree.root} holds the sample {name} twice; keep one.")
    sources, known = manifest["source"].unique().tolist(), set(tree.files)
    used, missing, clips = set(samples.tables), [], False
    for source in sources:
        if source in known or (tree.root / source).is_file():
            used.add(source)
            clips = clips or (_may_move(source) and is_clip(tree.root / source))
        elif (tree.root / source).is_dir():
            used.update(f"{source}/{file.name}" for file in frame_files(tree.root / source))
            clips = True
        elif samples.pixels is None:
            missing.append(source)
    notes = samples.notes + listed("Listed but missing", missing)
    unused = []
    if not tree.chosen and samples.pixels is None:
        unused = [file for file in tree.media if file not in used]
        notes += listed("Pictures or videos not used", unused) + _unread(tree, used)
    marker = tree.root / MARKER
    if marker.is_file():
        used.add(marker.name)
    # A restricted set stays restricted when it is read by a table or a pattern.
    contents = Tree(tree.root, sorted(used))
    return RawData(
        layout=layout,
        root=tree.root,
        manifest=manifest,
        pixels=samples.pixels,
        cropped=samples.cropped,
        clips=clips,
        synthetic=marker.name in used,
        restricted=any(name == layout or LAYOUTS[name].recognise(contents) for name in RESTRICTED),
        movable=samples.movable,
        notes=tuple(notes),
        files=tuple(tree.root / file for file in sorted(used, key=composed)),
        unused=tuple(unused),
    )


def _may_move(source: str) -> bool:
    """Spares the commonest stills a call to the file system each."""
    return not source.lower().endswith((".jpg", ".png"))


def _manifest(samples: Samples) -> pd.DataFrame:
    rows = samples.rows
    rows = rows.assign(id=rows.get("id", rows["source"]).map(composed))
    if samples.pixels is None:
        rows = rows.sort_values("id")
    first = [name for name in _FIRST_COLUMNS if name in rows]
    return rows[first + [name for name in rows if name not in first]].reset_index(drop=True)


def _unread(tree: Tree, used: set[str]) -> list[str]:
    """A note on the files that play no part, other than media and documents."""
    media = set(tree.media)
    unread = [file for file in tree.files if file not in used]
    kinds = Counter(
        file.rpartition(".")[2].lower()
        for file in unread
        if file not in media and "." in file.rpartition("/")[2]
    )
    counts = [
        f"{count:,} .{kind}"
        for kind, count in kinds.most_common()
        if kind not in ("txt", "md", "pdf")
    ]
    return [f"Other files not read: {', '.join(counts)}."] if counts else []
