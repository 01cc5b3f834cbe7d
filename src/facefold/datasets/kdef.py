"""KDEF (Lundqvist et al. 1998): 70 people in two sessions, in files named like AF01ANFL.JPG."""

from facefold.datasets.dataset import Samples, listed
from facefold.datasets.tree import Tree, ending, mostly, parse_names

_CODES = {
    "AN": "anger",
    "DI": "disgust",
    "AF": "fear",
    "HA": "happiness",
    "SA": "sadness",
    "SU": "surprise",
    "NE": "neutral",
}
_ANGLES = {
    "FL": "full left",
    "HL": "half left",
    "S": "straight",
    "HR": "half right",
    "FR": "full right",
}
_MISNAMED = {"AF31V": "AF31SAHL", "AM31H": "AM31SUHR"}
_BLANK = (
    *("AF01SUFR", "AF10AFFR", "AF11NEHL", "AF20DIHL", "AM25DIFL"),
    *("AM34DIFR", "BF13NEHR", "BM21DIFL", "BM22DIHL", "BM24DIFL"),
)
_NAME = ending(
    rf"(?P<id>[AB][FM]\d\d(?:{'|'.join(_CODES)})(?:{'|'.join(_ANGLES)})|{'|'.join(_MISNAMED)})"
)


def recognise(tree: Tree) -> bool:
    return mostly(tree.images, _NAME)


def read(tree: Tree) -> Samples:
    rows = parse_names(tree.images, _NAME)
    found = rows["id"].str.upper()
    names = found.replace(_MISNAMED)
    rows = rows.assign(
        id=names,
        label=names.str[4:6].map(_CODES),
        subject=names.str[1:4],  # AF01 and BF01 are one woman in two sessions.
        session=names.str[0],
        sex=names.str[1].map({"F": "female", "M": "male"}),
        angle=names.str[6:].map(_ANGLES),
    )
    notes = listed("Misnamed files read as intended", found[found != names].tolist())
    notes += listed("Kept, but blank in the official release", names[names.isin(_BLANK)].tolist())
    profiles = rows["id"][rows["angle"].isin(["full left", "full right"])].tolist()
    return Samples(
        rows, notes=notes + listed("Profiles, which face detectors often miss", profiles)
    )
