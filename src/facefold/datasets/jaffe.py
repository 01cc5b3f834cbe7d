"""JAFFE (Lyons et al. 1998): ten women, in files named like KA.AN1.39.tiff."""

from facefold.datasets.dataset import Samples
from facefold.datasets.tree import Tree, ending, mostly, parse_names

_CODES = {
    "AN": "anger",
    "DI": "disgust",
    "FE": "fear",
    "HA": "happiness",
    "SA": "sadness",
    "SU": "surprise",
    "NE": "neutral",
}
_NAME = ending(rf"(?P<id>(?P<subject>[A-Z]{{2}})\.(?P<label>{'|'.join(_CODES)})\d\.\d+)")


def recognise(tree: Tree) -> bool:
    return mostly(tree.images, _NAME)


def read(tree: Tree) -> Samples:
    rows = parse_names(tree.images, _NAME)
    labels = rows["label"].str.upper().map(_CODES)
    return Samples(rows.assign(label=labels, subject=rows["subject"].str.upper()))
