"""Recognising a layout, and reading a data set in it."""

from dataclasses import replace
from os.path import abspath
from pathlib import Path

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
    label_files,
    patterns,
    pixels,
    rafdb,
    ravdess,
    table,
)
from facefold.datasets.archives import is_archive
from facefold.datasets.assembling import make_dataset
from facefold.datasets.dataset import RawData
from facefold.datasets.evidence import unread_labels
from facefold.datasets.readings import (
    Reader,
    Reading,
    by_layout,
    by_pattern,
    class_folders,
    refusal,
)
from facefold.datasets.tree import Tree
from facefold.errors import UserError
from facefold.media import is_media
from facefold.settings.layouts import check_layout

# In the order in which they are tried: the user's own table first, plain folders last.
LAYOUTS: dict[str, Reader] = {
    "table": table,
    "ferplus": ferplus,
    "ferplus-disputed": ferplus.WithDisputed(),
    "pixels": pixels,
    "fer2013-relabelled": pixels,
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
_OF_TABLES = ("table", "pixels", "fer2013", "fer2013-relabelled", "ferplus", "ferplus-disputed")


def read_dataset(
    path: Path,
    *,
    pattern: str | None = None,
    layout: str | None = None,
    images: Path | None = None,
    cache: Path | None = None,
    doubt_pattern: bool = False,
) -> RawData:
    """Read a folder or a table, in the named layout or else the one that is recognised.

    `images` is the folder in which the paths of a table start.
    With a `cache` folder, a compressed table of pixels is decompressed only once.
    A pattern is obeyed, unless `doubt_pattern` says that it was written for another set.
    """
    check_layout(layout)
    if pattern is not None and layout not in (None, "pattern"):
        raise UserError(f"A pattern does not go with the layout '{layout}'; give only one.")
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path.")
    if path.is_file() and (is_archive(path) or is_media(path) or pattern is not None):
        raise UserError(f"{path} is a single file; give the folder that holds the data, unpacked.")
    path = Path(abspath(path))  # noqa: PTH100 (keeps links)
    trees = [replace(Tree.of(path), cache=cache)]
    may_be_table = pattern is None and layout in (None, "table")
    while inner := trees[-1].inner():
        if may_be_table and label_files.has_list_on_top(trees[-1]):
            break
        trees.append(inner)
    if images is not None:
        if pattern is not None or layout not in (None, "table"):
            raise UserError("--images says where the paths of a table start; drop it here.")
        layout, trees = "table", [replace(tree, base=images) for tree in trees]
    named = layout is not None
    layout = "pattern" if pattern is not None else layout or _recognise(trees)
    if trees[0].chosen and layout not in _OF_TABLES:
        raise UserError(
            f"The layout '{layout}' is a folder, but {path} is a file; give the folder."
        )
    reading = by_pattern(pattern, trees) if layout == "pattern" else _read(layout, trees, named)
    if reading is None:
        asked = f"the layout '{layout}'" if pattern is None else f"the pattern '{pattern}'"
        raise _nothing_found(trees, f"no sample that fits {asked}")
    if reading.doubt and layout != "pattern":
        cure = "move the files, or list them with their labels in labels.csv"
        raise refusal(f"In {reading.tree.root}, {reading.doubt}", cure, trees, reading)
    if reading.doubt and doubt_pattern:
        raise UserError(f"With the pattern '{pattern}', {reading.doubt}.")
    if layout == "table" and not named and not trees[0].chosen:
        label_files.refuse_contradiction(reading.tree, reading.samples)
    return make_dataset(reading.samples.layout or layout, reading.tree, reading.samples)


def _read(layout: str, trees: list[Tree], named: bool) -> Reading | None:
    try:
        return by_layout(layout, LAYOUTS[layout], trees, named)
    except UserError as error:
        # The names of a published set may be all that is left of it.
        is_guess = not named and layout != "folders" and not trees[0].chosen
        if is_guess and (reading := class_folders(trees)):
            raise UserError(f"{error} Or read the class folders:\n  {reading.offer()}") from None
        raise


def _recognise(trees: list[Tree]) -> str:
    tree = trees[-1]
    if tree.chosen:
        return next((n for n in ("ferplus", "pixels") if LAYOUTS[n].recognise(tree)), "table")
    layout = next((name for name, reader in LAYOUTS.items() if reader.recognise(tree)), None)
    if layout in (None, "folders"):
        label_files.refuse_faulty(tree)
    if layout is None:
        raise _nothing_found(trees, "no known data set, label table or class folders")
    return layout


def _nothing_found(trees: list[Tree], what: str) -> UserError:
    tree = trees[0]
    if tree.chosen:
        return UserError(f"{tree.root / tree.chosen} holds {what}; check the file.")
    if tree.media:
        cure = f"describe paths like '{tree.media[0]}' with --pattern, or list them in labels.csv"
        if file := unread_labels(tree, []):
            cure = f"{file} may hold labels, but in no known form, so list them in labels.csv"
        return refusal(f"{tree.root} holds {what}", cure, trees)
    if archives := [file for file in tree.files if is_archive(Path(file))]:
        cure = f"unpack {archives[0]} first"
    else:
        cure = "it has no images or videos, so check the path"
    return UserError(f"{tree.root} holds {what}; {cure}.")
