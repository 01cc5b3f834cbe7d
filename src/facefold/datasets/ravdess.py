"""RAVDESS (Livingstone and Russo 2018): 24 actors, in videos named by seven two-digit codes."""

from facefold.datasets.dataset import Samples
from facefold.datasets.tree import Tree, ending, mostly, parse_names

_NAME = ending(
    r"(?P<modality>0[12])-(?P<id>(?P<channel>0[12])-(?P<label>0[1-8])-(?P<intensity>0[12])"
    r"-(?P<statement>0[12])-0[12]-(?P<subject>\d\d))"
)
_MEANINGS = {
    "channel": ("speech", "song"),
    "label": ("neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise"),
    "intensity": ("normal", "strong"),
    "statement": ("kids", "dogs"),
}


def recognise(tree: Tree) -> bool:
    return mostly(tree.videos, _NAME)


def read(tree: Tree) -> Samples:
    rows = parse_names(tree.videos, _NAME).sort_values("modality", kind="stable")
    for column, meanings in _MEANINGS.items():
        rows[column] = [meanings[int(code) - 1] for code in rows[column]]
    rows["sex"] = ["male" if int(actor) % 2 else "female" for actor in rows["subject"]]
    # Each trial is published with sound (modality 01) and without (02): the same images.
    return Samples(rows.drop(columns="modality"), repeats="second copies of a trial")
