"""CREMA-D (Cao et al. 2014): 91 actors, in videos named like 1001_DFA_ANG_XX.flv."""

from facefold.datasets.dataset import Samples, listed
from facefold.datasets.tables import read_table
from facefold.datasets.tree import Tree, ending, mostly, parse_names

_CODES = {
    "ANG": "anger",
    "DIS": "disgust",
    "FEA": "fear",
    "HAP": "happiness",
    "SAD": "sadness",
    "NEU": "neutral",
}
# Older releases have one name that ends in a single X.
_LEVELS = {"LO": "low", "MD": "medium", "HI": "high", "XX": "unspecified", "X": "unspecified"}
_NAME = ending(
    rf"(?P<id>(?P<subject>1\d{{3}})_(?P<sentence>[A-Z]{{3}})_(?P<label>{'|'.join(_CODES)})"
    rf"_(?P<intensity>{'|'.join(_LEVELS)}))"
)
_FAULTY = ("1064_IEO_DIS_MD", "1064_TIE_SAD_XX", "1076_MTI_NEU_XX", "1076_MTI_SAD_XX")
_ATTRIBUTES = ["age", "sex", "race", "ethnicity"]


def recognise(tree: Tree) -> bool:
    return mostly(tree.videos, _NAME)


def read(tree: Tree) -> Samples:
    rows = parse_names(tree.videos, _NAME)
    rows["label"] = rows["label"].str.upper().map(_CODES)
    rows["intensity"] = rows["intensity"].str.upper().map(_LEVELS)
    tables = tree.named("VideoDemographics.csv")[:1]
    if tables:
        actors = read_table(tree.root / tables[0], ["actorid", *_ATTRIBUTES])
        actors = actors.drop_duplicates("actorid").set_index("actorid")[_ATTRIBUTES]
        rows = rows.join(actors, on="subject").fillna("")
        rows["sex"] = rows["sex"].str.lower()
    faulty = rows["id"][rows["id"].isin(_FAULTY)].tolist()
    return Samples(rows, tables, listed("Kept, but faulty according to the owners", faulty))
