"""RAF-DB, basic emotions (Li et al. 2017): the official release and its common repackagings."""

import pandas as pd

from facefold.datasets.dataset import Samples
from facefold.datasets.tables import read_headless, read_table
from facefold.datasets.tree import Tree, ending, mostly, parse_names
from facefold.errors import UserError
from facefold.labels import canonical_label

TABLES = {"train_labels.csv", "test_labels.csv"}
_LIST = "list_patition_label.txt"  # The owners' spelling.
_EMOTIONS = ("surprise", "fear", "disgust", "happiness", "sadness", "anger", "neutral")
_CODES = {str(code): label for code, label in enumerate(_EMOTIONS, 1)}
_ID = r"(?P<id>train_\d{5}|test_\d{4})"
_ALIGNED, _ORIGINAL = ending(f"{_ID}_aligned"), ending(_ID)


def is_own_table(file: str) -> bool:
    name = file.rpartition("/")[2].lower()
    return name in TABLES or name == _LIST


def recognise(tree: Tree) -> bool:
    return bool(tree.named(_LIST)) or mostly(tree.images, _ALIGNED)


def read(tree: Tree) -> Samples:
    images = parse_names(tree.images, _ALIGNED)
    cropped = not images.empty
    images = images if cropped else parse_names(tree.images, _ORIGINAL)
    if images.empty:
        return Samples(images)
    if tables := tree.named(_LIST)[:1]:
        rows = read_headless(tree.root / tables[0], ["image", "label"], r"\s+")
    elif tables := tree.named(*TABLES):
        rows = pd.concat(read_table(tree.root / name, ["image", "label"]) for name in tables)
    else:
        folders = [f"/{source}".split("/")[-2] for source in images["source"]]
        rows = images.assign(image=images["id"], label=folders)
    ids = rows["image"].str.extract(_ID, expand=False)
    labels = rows["label"].replace(_CODES).map(canonical_label)
    if len(faulty := rows[ids.isna() | ~labels.isin(_EMOTIONS)]):
        raise UserError(
            f"In {tree.root}, {faulty['image'].iloc[0]} has no label from 1 to 7; "
            f"add the basic set's EmoLabel/{_LIST}."
        )
    splits = ids.str.replace(r"_\d+", "", regex=True)
    found = pd.DataFrame({"id": ids, "label": labels, "split": splits})
    if not tables:
        return Samples(found.assign(source=images["source"]), cropped=cropped)
    found = found.drop_duplicates().merge(images, on="id", how="left")
    # A listed image that is missing keeps its row, under the name that it should have.
    source, example = images.iloc[0]
    expected = found["id"].map(lambda name: source.replace(example, name))
    return Samples(found.assign(source=found["source"].fillna(expected)), tables, cropped=cropped)
