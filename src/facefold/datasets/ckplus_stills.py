"""CK+ as stills: the peak of each labelled sequence, and one neutral frame of each person."""

import pandas as pd

from facefold.datasets import ckplus
from facefold.datasets.dataset import Samples
from facefold.datasets.tree import Tree
from facefold.media.sequences import FrameFolder


def recognise(tree: Tree) -> bool:
    return False  # Only on request: the files are those of ckplus.


def read(tree: Tree) -> Samples:
    clips = ckplus.read(tree)
    rows, seen = [], set()
    for clip in clips.rows.itertuples():
        if not (tree.root / clip.source).is_dir():
            return clips  # The 48-pixel edition is stills already.
        frames = FrameFolder(tree.root / clip.source).files
        # No label file says neutral, but every sequence starts so.
        labels = {-1: clip.label} if clip.subject in seen else {-1: clip.label, 0: "neutral"}
        seen.add(clip.subject)
        for at, label in labels.items():
            rows.append((frames[at].stem, f"{clip.source}/{frames[at].name}", label, clip.subject))
    stills = pd.DataFrame(rows, columns=["id", "source", "label", "subject"])
    return Samples(
        stills, clips.tables, [note for note in clips.notes if note != ckplus.CLIPS_NOTE]
    )
