"""FER-2013 (Goodfellow et al. 2013): the contest's CSV, or its repackaging as JPEG folders."""

from facefold.datasets import pixels
from facefold.datasets.columns import SPLITS
from facefold.datasets.dataset import Samples
from facefold.datasets.fer2013_codes import with_names
from facefold.datasets.tree import Tree, ending, mostly, parse_names
from facefold.labels import canonical_label

# The folder test/ pools both test splits; only the file's name tells them apart.
_JPEG = ending(r"(?P<label>[^/]+)/(?P<split>Training|PublicTest|PrivateTest)_\d+")


def recognise(tree: Tree) -> bool:
    """The table is recognised as one of `pixels`, which then looks at its content."""
    return not tree.chosen and mostly(tree.images, _JPEG)


def read(tree: Tree) -> Samples:
    if pixels.recognise(tree):
        samples = pixels.read(tree)
        if samples.layout == "fer2013":
            return samples
        samples.notes.append(
            "These are not FER-2013's rows, but the layout 'fer2013' names their codes as that set "
            "does; with the layout 'pixels', --labels names them."
        )
        return with_names(samples)
    rows = parse_names(tree.images, _JPEG)
    rows["label"] = rows["label"].map(canonical_label)
    rows["split"] = rows["split"].str.lower().map(SPLITS)
    note = "This is the JPEG edition, whose pixels differ slightly from those of fer2013.csv."
    return Samples(rows, notes=[note], cropped=True)
