"""FER+ (Barsoum et al. 2016): ten raters' votes on each image of FER-2013."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from facefold.datasets.columns import SPLITS
from facefold.datasets.dataset import Samples
from facefold.datasets.pixels import VOTES_TABLE, find_tables, read_tables
from facefold.datasets.tables import read_headless, read_numbered
from facefold.datasets.tree import Tree, ending, mostly, parse_names
from facefold.errors import UserError

_EMOTIONS = ["neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear", "contempt"]
_VOTES = [*_EMOTIONS, "unknown", "nf"]
_LIST = ending("FER2013(?P<split>Train|Valid|Test)/label")
_PNG = ending(r"FER2013(?:Train|Valid|Test)/fer\d{7}")


def recognise(tree: Tree) -> bool:
    if tree.chosen:
        return tree.chosen.lower() == VOTES_TABLE
    votes_alone = bool(tree.named(VOTES_TABLE)) and not tree.media
    return mostly(tree.images, _PNG) or (votes_alone and not find_tables(tree))


def read(tree: Tree, disputed: bool = False) -> Samples:
    samples, votes = _from_folders(tree) if mostly(tree.images, _PNG) else _from_tables(tree)
    # The authors' rule: single votes are outliers, and the winner needs over half of the rest.
    counted = np.where(votes > 1, votes, 0)
    winner = counted.argmax(axis=1)
    majority = 2 * counted.max(axis=1) > counted.sum(axis=1)
    keep = majority & (winner < len(_EMOTIONS))
    emotions = votes[:, : len(_EMOTIONS)]
    kept_anyway = np.zeros_like(keep)
    if disputed:
        is_training = (samples.rows["split"] == "train").to_numpy()
        kept_anyway = ~majority & is_training & (2 * emotions.sum(axis=1) > votes.sum(axis=1))
    rows = samples.rows.assign(label=np.array(_EMOTIONS)[emotions.argmax(axis=1)])
    rows[[f"votes.{label}" for label in _EMOTIONS]] = emotions
    note = (
        f"Left out by FER+'s majority rule: {(~majority & ~kept_anyway).sum():,} without a "
        f"majority, {(majority & ~keep).sum():,} voted unknown or not a face."
    )
    keep |= kept_anyway
    pixels = None if samples.pixels is None else samples.pixels[keep]
    return Samples(rows[keep], samples.tables, [note], cropped=True, pixels=pixels)


class WithDisputed:
    """Also the training images on which raters disagree: their votes still teach, and many are
    for the rare classes. Validation and test are FER+'s own."""

    def recognise(self, tree: Tree) -> bool:
        return False

    def read(self, tree: Tree) -> Samples:
        return read(tree, disputed=True)


def _from_tables(tree: Tree) -> tuple[Samples, np.ndarray]:
    tables = tree.named(VOTES_TABLE)
    images = find_tables(replace(tree, chosen=None) if recognise(tree) else tree)
    if not tables or not images:
        raise UserError(
            f"FER+ needs the votes in {VOTES_TABLE} and the images in fer2013.csv; "
            f"put both in {tree.root}."
        )
    path = tree.root / tables[0]
    table = read_numbered(path, ["usage", *_VOTES])
    samples = read_tables(tree, images)
    # Rows correspond by position. The number in an image's name is not its row.
    if table["usage"].str.lower().map(SPLITS).tolist() != list(samples.rows.get("split", [])):
        raise UserError(
            f"{path} ({len(table):,} rows) does not match {images[0]} ({len(samples.rows):,} "
            "rows) row for row; use both files whole and unsorted."
        )
    return replace(samples, tables=tables[:1]), _counts(path, table)


def _from_folders(tree: Tree) -> tuple[Samples, np.ndarray]:
    """The PNG files that the authors' script writes, with a label.csv in each folder."""
    lists = parse_names(tree.named("label.csv"), _LIST)
    if lists.empty:
        raise UserError(f"{tree.root} lacks FER2013Train/label.csv; copy it from FER+'s data/.")
    parts, votes = [], []
    for name, split in lists.itertuples(index=False):
        table = read_headless(tree.root / name, ["name", "box", *_VOTES])
        sources = name.rpartition("/")[0] + "/" + table["name"]
        parts.append(pd.DataFrame({"source": sources, "split": SPLITS[split.lower()]}))
        votes.append(_counts(tree.root / name, table))
    rows = pd.concat(parts, ignore_index=True)
    return Samples(rows, lists["source"].tolist()), np.concatenate(votes)


def _counts(path: Path, table: pd.DataFrame) -> np.ndarray:
    valid = table[_VOTES].apply(lambda column: column.str.fullmatch("[0-9]{1,6}")).all(axis=1)
    if not valid.all():
        raise UserError(f"{path}, row {valid.idxmin()} lacks a count of votes; download it again.")
    return table[_VOTES].astype(int).to_numpy()
