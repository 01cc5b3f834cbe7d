"""Patterns that may describe a set's paths. They are tried before any is suggested."""

import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from facefold.datasets.roles import common_role, expression_in, expressiveness, folder_of
from facefold.datasets.series import clip_folders, look_like_photos
from facefold.datasets.tree import Tree, spread

# Sets are also sorted by sex, age, pose, light and manner. Such folders are no subjects.
_CONDITIONS = {
    *("male", "female", "men", "women", "young", "old", "left", "right", "front", "frontal"),
    *("strong", "weak", "dark", "ni", "vl", "indoor", "outdoor", "posed", "spontaneous"),
}


def likely_patterns(tree: Tree) -> Iterator[str]:
    """The likeliest first."""
    folders = sorted({folder_of(file) for file in tree.media})
    clips = clip_folders(tree, folders)
    has_frames = 2 * len(clips) > len(folders)
    frames_first = has_frames and not look_like_photos(tree, clips)
    for pattern in _patterns_of_files(tree):
        folder, _, file = pattern.rpartition("/")
        if not has_frames or file != "*":
            yield pattern
        else:
            yield from (folder, pattern) if frames_first else (pattern, folder)


def _patterns_of_files(tree: Tree) -> Iterator[str]:
    paths = [file.rpartition(".")[0] for file in spread(tree.media)]
    parts, joints = _cut(paths, "/")
    labels = _label_places(parts, joints)
    names = set(parts[labels[0]]) if labels else set()
    expressions = {expression_in(name) for name in names} - {None}
    # Names are cut into words where no whole name is the label, as in `anna_happy`.
    if not labels or 0 < len(expressions) < sum(1 for name in names if expression_in(name)):
        yield from _patterns_of_parts(*_cut(paths, "/_. -"))
    yield from _patterns_of_parts(parts, joints)


def _patterns_of_parts(parts: pd.DataFrame, joints: tuple[str, ...]) -> Iterator[str]:
    split, labels = _place_of(parts, "splits"), _label_places(parts, joints)
    subjects = [_subject_place(parts, joints, label) for label in labels]
    for label, subject in zip(labels, subjects, strict=True):
        yield _write({split: "split", subject: "subject", label: "label"}, joints)
    for label, subject in zip(labels, subjects, strict=True):
        if subject is not None and common_role(parts[subject].unique()) != "people":
            yield _write({split: "split", label: "label"}, joints)


def _cut(paths: list[str], separators: str) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The paths of the commonest form, a column for each part, and the separators between."""
    pieces = [re.split(f"([{separators}])", path) for path in paths]
    joints = Counter(tuple(piece[1::2]) for piece in pieces).most_common(1)[0][0]
    return pd.DataFrame([piece[::2] for piece in pieces if tuple(piece[1::2]) == joints]), joints


def _label_places(parts: pd.DataFrame, joints: tuple[str, ...]) -> list[int]:
    """The parts that name expressions, or else those whose names might be classes."""
    names = {place: parts[place].unique() for place in parts if parts[place].nunique() > 1}
    scores = {place: expressiveness(found) for place, found in names.items()}
    if expressive := [place for place in names if scores[place]]:
        return sorted(expressive, key=lambda place: -scores[place])
    # A name of its own for each file, or a number within a name, is no class.
    unknown = [
        place
        for place, found in names.items()
        if not common_role(found)
        and 2 * len(found) <= len(parts)
        and (_is_folder(place, joints) or all(map(str.isalpha, found)))
    ]
    return sorted(unknown, key=lambda place: (len(names[place]), not names[place][0].isdigit()))


def _is_folder(place: int, joints: tuple[str, ...]) -> bool:
    return ("/", *joints, "")[place : place + 2] == ("/", "/")


def _place_of(parts: pd.DataFrame, role: str) -> int | None:
    varied = (place for place in parts if parts[place].nunique() > 1)
    return next((place for place in varied if common_role(parts[place].unique()) == role), None)


def _subject_place(parts: pd.DataFrame, joints: tuple[str, ...], label: int) -> int | None:
    """Names like P01, or else the most varied words. Below the label they must recur in each."""
    ranked = []
    for place in parts.columns.drop(label):
        names = parts[place].unique()
        role = common_role(names)
        recurs = (parts.groupby(place)[label].nunique() > 1).mean() > 0.5
        is_last = place == parts.columns[-1]
        has_digits = parts[place].str.contains(r"\d").all()
        is_inner = place > label or not _is_folder(place, joints)
        if has_digits and is_inner and (role is None or (is_last and names[0].isdigit())):
            continue  # The number of a take, a frame or a day.
        if any(name.lower() in _CONDITIONS for name in names):
            continue
        if len(names) > 1 and role in ("people", None) and (place < label or recurs):
            ranked.append((role == "people", not is_last, len(names), place))
    return max(ranked)[-1] if ranked else None


def _write(fields: dict[int | None, str], joints: tuple[str, ...]) -> str:
    cells = [f"{{{fields[place]}}}" if place in fields else "*" for place in range(len(joints) + 1)]
    pattern = "".join(cell + joint for cell, joint in zip(cells, [*joints, ""], strict=True))
    return re.sub(r"(?<![^/])\*([_. -]\*)+(?![^/])", "*", pattern)
