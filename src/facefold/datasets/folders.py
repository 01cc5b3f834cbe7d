"""A folder for each class, perhaps under or above train/, validation/ and test/."""

import pandas as pd

from facefold.datasets.columns import tidy
from facefold.datasets.dataset import Samples, first_few, listed
from facefold.datasets.names import label_key
from facefold.datasets.roles import (
    common_role,
    expression_in,
    folder_of,
    role,
    split_folders,
    split_of,
)
from facefold.datasets.series import clip_folders
from facefold.datasets.tree import Tree


def recognise(tree: Tree) -> bool:
    return any("/" in file for file in tree.media)


def read(tree: Tree) -> Samples:
    folders = sorted({folder_of(file) for file in tree.media} - {""})
    splits = split_folders(folders)
    names = _without_unlabelled_test(_from_the_class_down(folders, splits), splits)
    if not names and set(splits.values()) == {"test"}:  # It lies beside the class folders.
        names, splits = _from_the_class_down([f for f in folders if f not in splits], {}), {}
    clips = clip_folders(tree, [folder for folder in names if len(names[folder]) > 1])
    whole, found = set(clips), {}
    for file in tree.media:
        if (folder := folder_of(file)) in names:
            source = folder if folder in whole else file
            found[source] = (source, names[folder][0], splits.get(folder, ""))
    rows = pd.DataFrame(list(found.values()), list(found), ["source", "label", "split"], dtype=str)
    if rows.empty:
        return Samples(rows)
    rows, notes = tidy(rows if splits else rows.drop(columns="split"))
    if clips:
        stills = _pattern(clips[0], names[clips[0]][0], bool(splits))
        notes += listed("Folders of numbered images, read as one clip each", clips)
        notes.append(f"If they are separate photos, give --pattern '{stills}'.")
    below = sorted({parts[1] for parts in names.values() if len(parts) > 1})
    if common_role(below) == "people" and not below[0].isdigit():
        notes.append(f"If {first_few(below)} are people, say so by {{subject}} in a --pattern.")
    return Samples(rows, notes=notes)


def _from_the_class_down(folders: list[str], splits: dict[str, str]) -> dict[str, list[str]]:
    """The names in each folder's path, less its split and the likes of `images` above a class."""
    names = {}
    for folder in splits or folders:
        parts = folder.split("/")
        if splits:  # Archives unpack to train/train.
            split = next(name for name in parts if split_of(name) == splits[folder])
            parts = [name for name in parts if name.lower() != split.lower()]
        names[folder] = parts
    names = {folder: parts for folder, parts in names.items() if parts}
    while _share_a_container(list(names.values())):
        names = {folder: parts[1:] for folder, parts in names.items() if parts[1:]}
    return names


def _without_unlabelled_test(
    names: dict[str, list[str]], splits: dict[str, str]
) -> dict[str, list[str]]:
    """Keras and torchvision want a folder even for no class, as in `test/unknown/1.jpg`."""
    others = {folder: parts for folder, parts in names.items() if splits.get(folder) != "test"}
    tested = {parts[0] for folder, parts in names.items() if folder not in others}
    classes = {label_key(parts[0]) for parts in others.values()}
    if len(tested) != 1 or len(classes) < 2:
        return names
    (name,) = tested
    return names if label_key(name) in classes or expression_in(name) else others


def _share_a_container(paths: list[list[str]]) -> bool:
    firsts = {parts[0] for parts in paths}
    has_more = any(len(parts) > 1 for parts in paths)
    return has_more and len(firsts) == 1 and role(firsts.pop()) == "kinds of file"


def _pattern(folder: str, label: str, has_splits: bool) -> str:
    """The pattern that reads each image in such a folder as a still."""
    parts = folder.split("/")
    fields = ["*"] * len(parts)
    if has_splits:
        fields[next(at for at, name in enumerate(parts) if split_of(name))] = "{split}"
    fields[parts.index(label)] = "{label}"
    return "/".join([*fields, "*"])
