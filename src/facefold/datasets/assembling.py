"""Making a data set of what a reader finds, with notes on all that it leaves aside."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from facefold.datasets import afew, affectnet, ckplus, jaffe, kdef, rafdb
from facefold.datasets.arranging import with_folder_splits
from facefold.datasets.dataset import MARKER, UNCROPPED, RawData, Samples, listed
from facefold.datasets.names import check_names
from facefold.datasets.tree import Tree, composed
from facefold.errors import UserError
from facefold.media import is_clip
from facefold.media.kinds import VIDEO_SUFFIXES, frame_files

# The sets that are for research only, and whose faces may not be republished.
RESTRICTED = {
    "affectnet": affectnet,
    "rafdb": rafdb,
    "ckplus": ckplus,
    "jaffe": jaffe,
    "kdef": kdef,
    "afew": afew,
}
_FIRST_COLUMNS = ("id", "source", "label", "subject", "split", "start", "end")


def make_dataset(layout: str, tree: Tree, samples: Samples) -> RawData:
    rows, merged = check_names(samples.rows.set_axis(samples.rows["source"].to_numpy()))
    rows, split = with_folder_splits(rows, adopt=layout != "pattern")
    samples = replace(samples, rows=rows, notes=samples.notes + merged + split)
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
    unused = []
    if not tree.chosen and samples.pixels is None:
        unused = [file for file in tree.media if file not in used]
        notes += listed("Images or videos not used", unused) + _unread(tree, used)
    marker = tree.root / MARKER
    if marker.is_file():
        used.add(marker.name)
    is_drawn_cropped = marker.is_file() and UNCROPPED.encode() not in marker.read_bytes()
    # A restricted set stays restricted when it is read by a table or a pattern.
    contents = Tree(tree.root, sorted(used))
    return RawData(
        layout=layout,
        root=tree.root,
        manifest=manifest,
        pixels=samples.pixels,
        cropped=samples.cropped or is_drawn_cropped,
        clips=clips,
        synthetic=marker.name in used,
        restricted=samples.restricted
        or layout in RESTRICTED
        or any(reader.recognise(contents) for reader in RESTRICTED.values()),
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
    """Spares stills a call to the file system each."""
    return source.lower().endswith((*VIDEO_SUFFIXES, ".gif", ".webp", ".avif", ".apng"))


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
