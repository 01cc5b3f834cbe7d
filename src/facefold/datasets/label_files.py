"""Which files of a data set give its labels, and whether its class folders agree with them."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath

import pandas as pd

from facefold.datasets import rafdb
from facefold.datasets.answers import PREDICTED, PROBABILITY
from facefold.datasets.columns import LABEL
from facefold.datasets.dataset import Samples
from facefold.datasets.lists import LIST_SUFFIXES, first_paths, read_list
from facefold.datasets.matching import NAMING, PATH, without_extension
from facefold.datasets.names import code_of, label_key
from facefold.datasets.roles import common_role, expression_in, folder_of, splits_in
from facefold.datasets.shards import image_column, without_shard_number
from facefold.datasets.tables import (
    PREDICT_COLUMNS,
    TABLE_SUFFIXES,
    has_columns,
    header_of,
    read_numbered,
)
from facefold.datasets.tree import Tree
from facefold.errors import UserError
from facefold.labels import LABELS
from facefold.media import is_media

ONE_HOT = "_classes.csv"  # Roboflow's: a column of 0 and 1 for each class.
# A contest's sample_submission.csv has the form of a label table, and made-up labels.
_DOCUMENT = re.compile(r"(.*/)?((readme|licen[cs]e)[^/]*\.txt|[^/]*submission[^/]*)", re.IGNORECASE)
_ANSWERS = re.compile("pred|result|output|answer|inference", re.IGNORECASE)  # In a file's name.
_DEEPEST = 3  # Folders above a label table.
_MOST_TEXTS = 100  # Beyond this, text files describe a sample each, and none is a list.


def label_files(tree: Tree) -> list[str]:
    """The tables at the top, or else those in the folders nearest to it. Lists come second."""
    if tree.chosen:
        return [tree.chosen]
    names = _candidates(tree)
    for depth in range(_DEEPEST + 1):
        level = [name for name in names if name.count("/") == depth]
        tables = [name for name in level if _is_label_table(tree.root / name)]
        # Predictions often repeat the true labels, but of some samples only.
        if len(tables) > 1:
            tables = [name for name in tables if not _has_predictions(tree.root / name)] or tables
        if found := tables or [name for name in level if is_list(tree, name)]:
            return found
    return []


def has_list_on_top(tree: Tree) -> bool:
    return any(is_list(tree, name) for name in _candidates(tree) if "/" not in name)


def is_list(tree: Tree, name: str) -> bool:
    """Whether a file lists samples without a header. `0 anger` beside a folder 0 is a legend."""
    path = tree.root / name
    paths = [PurePosixPath(text.replace("\\", "/")) for text in first_paths(path)]
    if not paths or paths[0].name.lower() in NAMING + LABEL:
        return False
    if is_media(Path(paths[0].name)):
        return True
    if tree.chosen:
        return len(paths[0].parts) > 1 or paths[0].name.isdigit()
    names = {part for file in tree.media for part in without_extension(file).split("/")[-2:]}
    if not all(listed.name in names for listed in paths[:3]):
        return False
    return len(paths[0].parts) > 1 or read_list(path)["label"].duplicated().any()


def split_of_table(name: str) -> str | None:
    """As in train.csv, set_1_train.txt, train/metadata.csv or train-00000-of-00002.parquet."""
    for part in reversed(without_shard_number(name).split("/")):
        if splits := splits_in(part):
            return splits.pop() if len(splits) == 1 else None
    return None


def refuse_several(tree: Tree, names: list[str]) -> None:
    """Tables are joined only as one for each split, or as the parts of one."""
    wholes = {without_shard_number(name) for name in names}
    splits = [split_of_table(name) for name in wholes]
    one_a_split = all(splits) and len(set(splits)) == len(splits)
    one_a_folder = {Path(name).stem for name in wholes} == {"metadata"}
    if len(wholes) > 1 and not one_a_split and not one_a_folder:
        shown = ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")
        raise UserError(f"{tree.root} holds several label tables ({shown}); give the path of one.")


def refuse_faulty(tree: Tree) -> None:
    """Raise the fault of a table that was meant to give the labels, so it is not passed over."""
    for name in _candidates(tree):
        path = tree.root / name
        if "/" in name or not name.lower().endswith(TABLE_SUFFIXES):
            continue
        try:
            header = header_of(path, [PATH])
            if _is_output(header):
                continue
            if path.stem.lower() == "labels" or set(header).difference(NAMING, [""]):
                read_numbered(path, [PATH, LABEL])
        except UserError as error:
            raise UserError(f"{error} To read class folders instead: --layout folders.") from None


def refuse_contradiction(tree: Tree, samples: Samples) -> None:
    """A table that was merely found does not overrule the class folders in which its files lie."""
    rows, name = samples.rows, samples.tables[0]
    labels = rows["label"].map({label: label_key(label) for label in rows["label"].unique()})
    folders = _class_folders(rows, labels)
    if folders is None and _ANSWERS.search(PurePosixPath(name).name):
        folders = _innermost_folders(rows)
    pick = "give --layout table to use the table, or --layout folders to use the folders."
    if folders is not None and len(differing := _contradicted(folders, labels)):
        first = rows.loc[differing[0]]
        raise UserError(
            f"{tree.root / name} contradicts the class folders on {len(differing):,} of "
            f"{len(rows):,} samples ({first['source']} has the label '{first['label']}'); {pick}"
        )
    if samples.pixels is not None:
        return
    named = set(rows["source"])
    unlisted = [file for file in tree.media if named.isdisjoint([file, folder_of(file)])]
    may_be_stray = "/" in name or not name.lower().endswith(TABLE_SUFFIXES)
    lists_few = 2 * len(unlisted) > len(tree.media) and (folders is not None or may_be_stray)
    if lists_few or (folders is None and _lie_in_class_folders(unlisted, labels)):
        raise UserError(
            f"{tree.root / name} lists only {len(tree.media) - len(unlisted):,} of the "
            f"{len(tree.media):,} files here; {pick}"
        )


def _innermost_folders(rows: pd.DataFrame) -> pd.Series | None:
    """Classes of any name, such as 0 and 1, unless the folders are splits or all one."""
    names = rows["source"].map(lambda source: folder_of(source).rpartition("/")[2])
    distinct = names.unique().tolist()
    return names.map(label_key) if len(distinct) > 1 and not common_role(distinct) else None


def _lie_in_class_folders(files: list[str], labels: pd.Series) -> bool:
    """As a contest's train/ does, beside a table of somebody's answers for test/."""
    names = {name for folder in set(map(folder_of, files)) for name in folder.split("/")}
    classes = {label for label in labels.unique() if not code_of(label)}
    return sum(label_key(name) in classes or bool(expression_in(name)) for name in names) > 1


def _contradicted(folders: pd.Series, labels: pd.Series) -> pd.Index:
    """Codes, or another language, may stand for the folders' names one to one."""
    pairs = pd.DataFrame({"folder": folders, "label": labels}).dropna()
    differing = pairs[pairs["folder"] != pairs["label"]]
    distinct = pairs.drop_duplicates()
    one_to_one = distinct["folder"].is_unique and distinct["label"].is_unique
    swapped = differing["label"].isin([*LABELS, *distinct["folder"]]).any()
    return differing.index if swapped or not one_to_one else differing.index[:0]


def _class_folders(rows: pd.DataFrame, labels: pd.Series) -> pd.Series | None:
    """Each row's folder at the level, if any, where most folders are named like classes."""
    classes = {*LABELS, *labels.unique()}
    levels = rows["source"].str.rpartition("/")[0].str.split("/", expand=True)
    found = []
    for _, names in levels.items():
        keys = {name: label_key(name) for name in names.dropna().unique() if name}
        alike = [key for key in keys.values() if key in classes]
        if not alike or 2 * len(alike) < len(keys):
            continue
        if all(map(code_of, alike)):  # Subjects and sessions are numbered too.
            by_subject = "subject" in rows and names.groupby(rows["subject"]).nunique().max() == 1
            if by_subject or len(alike) < max(len(keys), 2):
                continue
        found.append(names.map(keys))
    return max(found, key=lambda folders: (folders == labels).sum(), default=None)


def _candidates(tree: Tree) -> list[str]:
    suffixes = TABLE_SUFFIXES + LIST_SUFFIXES
    names = [file for file in tree.files if file.lower().endswith(suffixes)]
    names = [name for name in names if not _DOCUMENT.fullmatch(name)]
    depths = Counter(name.count("/") for name in names if not name.lower().endswith(".parquet"))
    names = [name for name in names if "/" not in name or depths[name.count("/")] <= _MOST_TEXTS]
    own = [name for name in names if rafdb.is_own_table(name)]
    return [name for name in names if name not in own] if own and rafdb.recognise(tree) else names


def _is_label_table(path: Path) -> bool:
    try:
        if path.name == ONE_HOT:
            return bool(header_of(path, [PATH]))
        header = header_of(path, [LABEL] if image_column(path) else [PATH, LABEL])
    except UserError:
        return path.name != without_shard_number(path.name)  # For others, see refuse_faulty.
    return bool(header) and not PREDICT_COLUMNS.issubset(header) and "finding" not in header


def _has_predictions(path: Path) -> bool:
    """One split's table may have such a column, and is needed all the same."""
    return not split_of_table(path.name) and has_columns(path, [PREDICTED])


def _is_output(header: list[str]) -> bool:
    """Whether a table holds predictions or an audit's findings."""
    scored = [name for name in header if label_key(re.sub(f"^{PROBABILITY}", "", name)) in LABELS]
    marked = not set(header).isdisjoint([*PREDICTED, "finding"])
    return marked or len(scored) > 1 or PREDICT_COLUMNS.issubset(header)
