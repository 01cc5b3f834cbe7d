"""Recognising a layout, and making a data set of what its reader finds."""

from collections import Counter
from dataclasses import replace
from os.path import abspath
from pathlib import Path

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
    label_files,
    patterns,
    pixels,
    rafdb,
    ravdess,
    table,
)
from facefold.datasets.archives import is_archive
from facefold.datasets.dataset import MARKER, RawData, Samples, listed
from facefold.datasets.evidence import unread_labels
from facefold.datasets.names import check_names
from facefold.datasets.readings import (
    Reader,
    Reading,
    by_layout,
    by_pattern,
    class_folders,
    refusal,
)
from facefold.datasets.roles import folder_of, split_folders
from facefold.datasets.tree import Tree, composed
from facefold.errors import UserError
from facefold.media import is_clip, is_media
from facefold.media.kinds import frame_files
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
RESTRICTED = ("affectnet", "rafdb", "ckplus", "jaffe", "kdef", "afew")
_OF_TABLES = ("table", "pixels", "fer2013", "fer2013-relabelled", "ferplus", "ferplus-disputed")
_FIRST_COLUMNS = ("id", "source", "label", "subject", "split", "start", "end")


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
        is_guess = not named and layout not in ("table", "folders") and not trees[0].chosen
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
        cure = "it has no pictures or videos, so check the path"
    return UserError(f"{tree.root} holds {what}; {cure}.")


def make_dataset(layout: str, tree: Tree, samples: Samples) -> RawData:
    rows, merged = check_names(samples.rows.set_axis(samples.rows["source"].to_numpy()))
    samples = replace(samples, rows=rows, notes=samples.notes + merged)
    manifest = _manifest(samples)
    if (repeated := manifest["id"].duplicated()).any():
        name = manifest["id"][repeated.idxmax()]
        raise UserError(f"{tree.root} holds the sample {name} twice; keep one.")
    sources, known = manifest["source"].unique().tolist(), set(tree.files)
    used, missing, moving = set(samples.tables), [], []
    for source in sources:
        if source in known or (tree.root / source).is_file():
            used.add(source)
            if _may_move(source) and is_clip(tree.root / source):
                moving.append(source)
        elif (tree.root / source).is_dir():
            used.update(f"{source}/{file.name}" for file in frame_files(tree.root / source))
            moving.append(source)
        elif samples.pixels is None:
            missing.append(source)
    clips, mixed = _kind(manifest["source"], moving, missing)
    notes = samples.notes + mixed + listed("Listed but missing", missing)
    splits = split_folders(set(map(folder_of, sources))) if "split" not in manifest else {}
    if len(set(splits.values())) > 1:
        notes.append("The split folders are not used; give a split column, or a pattern's {split}.")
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
        restricted=samples.restricted
        or any(name == layout or LAYOUTS[name].recognise(contents) for name in RESTRICTED),
        movable=samples.movable,
        notes=tuple(notes),
        files=tuple(tree.root / file for file in sorted(used, key=composed)),
        unused=tuple(unused),
    )


def _kind(sources: pd.Series, moving: list[str], missing: list[str]) -> tuple[bool, list[str]]:
    """Whether the set is one of clips, as most of its samples are, and a note on the others."""
    present = sources[~sources.isin(missing)]
    moves = present.isin(moving)
    if moves.any() and moves.mean() >= 0.5:
        return True, listed("Stills among clips, each taken as a clip", present[~moves].tolist())
    return False, listed("Clips among stills, each taken by its middle frame", moving)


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
