"""CK+ (Lucey et al. 2010): sequences from neutral to peak, or the unofficial 48-pixel crops."""

from pathlib import Path

import pandas as pd

from facefold.datasets.dataset import Samples, listed
from facefold.datasets.tree import Tree, ending, mostly, parse_names
from facefold.errors import UserError
from facefold.labels import LABELS, canonical_label
from facefold.media import MediaError, read_image

CLIPS_NOTE = "Clips run from neutral to peak; --layout ckplus-stills reads peaks and neutrals."
_EMOTIONS = ("neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
_FRAME = ending(r"(?P<id>(?P<sequence>(?P<subject>S\d{3})_\d{3})_\d{8})")
_LABEL_FILE = ending(r"(?P<sequence>S\d{3}_\d{3})_\d{8}_emotion")


def recognise(tree: Tree) -> bool:
    return mostly(tree.images, _FRAME)


def read(tree: Tree) -> Samples:
    frames = parse_names(tree.images, _FRAME)
    if frames.empty:
        return Samples(frames)
    frames["folder"] = [source.rpartition("/")[0] for source in frames["source"]]
    files = parse_names(tree.files, _LABEL_FILE)
    classes = frames["folder"].map(lambda folder: canonical_label(folder.rpartition("/")[2]))
    # A sequence's folder holds one person; a folder of several is a class of the user's.
    is_sorted = classes.nunique() > 1 and frames.groupby("folder")["subject"].nunique().min() > 1
    if not (classes.isin(LABELS).all() or is_sorted):
        return _read_sequences(tree, frames, files)
    rows = frames.assign(label=classes)[["id", "source", "label", "subject"]]
    notes = ["Frames of one sequence are nearly alike, so only folds by person are sound."]
    return Samples(rows, notes=notes, cropped=_is_small(tree.root / rows["source"].iloc[0]))


def _read_sequences(tree: Tree, frames: pd.DataFrame, files: pd.DataFrame) -> Samples:
    if files.empty:
        raise UserError(
            f"{tree.root} holds CK+ frames but no labels; give the folder that holds both "
            "cohn-kanade-images and Emotion."
        )
    labels = {sequence: _label(tree.root / name) for name, sequence in files.to_numpy()}
    sequences = frames.drop_duplicates(["sequence", "folder"])
    rows = pd.DataFrame(
        {
            "id": sequences["sequence"],
            "source": sequences["folder"],
            "label": sequences["sequence"].map(labels),
            "subject": sequences["subject"],
        }
    )
    notes = listed("Left out as unlabelled sequences", rows["id"][rows["label"].isna()].tolist())
    notes += listed("Labels without frames", sorted(set(labels).difference(rows["id"])))
    notes.append(CLIPS_NOTE)
    return Samples(rows.dropna(), files["source"].tolist(), notes)


def _label(path: Path) -> str:
    try:
        return dict(enumerate(_EMOTIONS))[int(float(path.read_bytes()))]  # As "   3.0000000e+00".
    except (ValueError, KeyError, OverflowError):
        raise UserError(f"{path} holds no code from 0 to 7; download it again.") from None


def _is_small(path: Path) -> bool:
    """People also sort the full frames into class folders; those are no crops."""
    try:
        return read_image(path).shape[:2] == (48, 48)
    except MediaError:
        return False
