"""The check that every reading passes: do the paths themselves suggest another?

Each function returns its doubt as a clause, or None.
"""

from collections import defaultdict
from contextlib import suppress

from facefold.datasets.dataset import Samples, first_few
from facefold.datasets.evidence import Evidence, unread_labels
from facefold.datasets.roles import (
    common_role,
    expression_in,
    expressiveness,
    folder_of,
    role,
    split_of,
    words,
)
from facefold.datasets.series import clip_folders, look_like_photos
from facefold.datasets.tree import Tree, spread
from facefold.labels import LABELS, canonical_label
from facefold.outputs import is_drawing

_MOST_CLASSES = 30  # The largest sets of compound expressions have fewer.
_DEGREES = {"low", "mid", "medium", "high", "mild", "slight", "weak", "normal", "strong", "very"}


def doubt(tree: Tree, layout: str, samples: Samples, named: bool = False) -> str | None:
    """Why the reading may be wrong. A layout that the user `named` settles all but the plainest."""
    if layout == "table" or samples.pixels is not None:
        return None  # The labels do not come from the paths.
    case = Evidence(tree, samples)
    if named:
        is_plain = layout == "folders" and not case.expressiveness
        return _expressions_in_other_folders(case, least=0.5) if is_plain else None
    checks = [
        _expressions_in_other_folders,
        _expressions_in_file_names,
        _labels_in_other_files,
        _classes_that_are_none,
        _classes_that_repeat_an_expression,
        _classes_that_facefold_drew,
    ]
    if layout == "pattern":
        checks += [_subjects_that_are_none, _camera_photos_as_frames]
    elif layout == "folders":
        checks += [_two_levels_that_cross, _class_folders_left_out]
        checks += [_photos_as_frames, classes_that_are_people]
    else:
        checks += [_folders_that_contradict_names, _class_folders_left_out]
    return next(filter(None, (check(case) for check in checks)), None)


def _expressions_in_other_folders(case: Evidence, least: float = 0) -> str | None:
    """In `anna/bored/1.jpg` the first folder is a person."""
    own = case.expressiveness
    if own == 1:
        return None
    for level in case.levels:
        names = sorted(level["folder"].unique())
        found = [name for name in names if expression_in(name)]
        is_plain = any(canonical_label(name) in LABELS for name in found)
        if expressiveness(names) > max(own, least) and (len(found) > 1 or is_plain):
            return (
                f"{case.would_be}, but other folders are "
                f"named after expressions ({first_few(found)})"
            )
    return None


def _expressions_in_file_names(case: Evidence) -> str | None:
    """In `anna/happy_1.jpg` too."""
    if case.expressiveness:
        return None
    pairs = zip(spread(case.sources), spread(case.samples.rows["label"].tolist()), strict=True)
    found = [(expression_in(source.rpartition("/")[2]), label) for source, label in pairs]
    said = {(word, label) for word, label in found if word}
    is_mixed = len(said) > len({label for _, label in said})  # `3/happy_1.jpg` agrees with itself.
    if is_mixed and 2 * sum(1 for word, _ in found if word) > len(found):
        return (
            f"{case.would_be}, but the files are named after "
            f"expressions ({first_few(sorted({word for word, _ in said}))})"
        )
    return None


def _labels_in_other_files(case: Evidence) -> str | None:
    if not case.expressiveness and (file := unread_labels(case.tree, case.samples.tables)):
        return f"{case.would_be}, but {file} seems to hold labels"
    return None


def _classes_that_are_none(case: Evidence) -> str | None:
    classes = case.classes
    if found := common_role(classes):
        return f"{case.would_be}, which look like {found}"
    for name in classes:
        if role(name) in ("kinds of file", "splits"):
            return f"the folder '{name}' would be a class"
    if len(classes) == 1 and not case.expressiveness:
        return f"'{classes[0]}' would be the only class"
    are_lone = len(classes) > 3 and case.samples.rows["label"].value_counts().median() == 1
    if (len(classes) > _MOST_CLASSES or are_lone) and case.expressiveness < 0.1:
        return f"{len(case.samples.rows):,} samples would have {len(classes):,} classes"
    return None


def _classes_that_repeat_an_expression(case: Evidence) -> str | None:
    """`anna_happy` and `train_happy` are no classes, though `happy_low` is one."""
    rests: dict[str, dict[str, str]] = defaultdict(dict)  # By expression and class.
    for name in case.classes:
        if (word := expression_in(name)) and not _DEGREES.intersection(words(name)):
            rests[word][name] = " ".join(w for w in words(name) if canonical_label(w) != word)
    is_regular = len(rests) > 1 and all(len(variants) > 2 for variants in rests.values())
    for variants in rests.values():
        if len(variants) > 1 and (is_regular or common_role(variants.values())):
            return f"{first_few(list(variants))} would each be a class"
    return None


def _classes_that_facefold_drew(case: Evidence) -> str | None:
    """`predict --annotate` may have written its folder among the class folders."""
    firsts = case.samples.rows.drop_duplicates("label")
    for name, source in firsts[["label", "source"]].to_numpy()[:_MOST_CLASSES]:
        with suppress(OSError):  # A folder of frames, or a file that is named in its turn.
            if not expression_in(name) and is_drawing(case.tree.root / source):
                return f"the folder '{name}', which `facefold predict` drew, would be a class"
    return None


def classes_that_are_people(case: Evidence) -> str | None:
    """No list holds every name, so of classes with unknown names the faces are compared."""
    if case.expressiveness:
        return None
    from facefold.datasets.portraits import one_person_a_class

    if one_person_a_class(case.tree.root, case.samples.rows):
        return f"{case.would_be}, but each seems to show one person"
    return None


def _subjects_that_are_none(case: Evidence) -> str | None:
    names = sorted(case.samples.rows["subject"].unique()) if "subject" in case.samples.rows else []
    are_splits = any(split_of(name) in ("train", "test") for name in names)  # Val is a name too.
    are_files = common_role(names) in ("recordings", "kinds of file")
    if are_splits or are_files or expressiveness(names) >= 0.5:
        return f"the subjects would be {first_few(names)}"
    return None


def _two_levels_that_cross(case: Evidence) -> str | None:
    """Nothing tells `anna/wince/1.jpg` from `wince/anna/1.jpg`."""
    if case.expressiveness:
        return None
    for level in case.levels:
        classes = level.groupby("folder")["label"].nunique()
        names = classes.index.tolist()
        if len(names) > 1 and (classes > 1).mean() > 0.5 and not common_role(names):
            return f"the classes may be {first_few(case.classes)} or {first_few(names)}"
    return None


def _class_folders_left_out(case: Evidence) -> str | None:
    """Such as `holdout/happy/1.jpg` beside the splits, or a renamed file among published ones."""
    sources, classes = set(case.sources), set(case.classes)
    left = [
        file for file in case.tree.media if file not in sources and folder_of(file) not in sources
    ]
    filled = set() if case.samples.tables else set(case.folders)

    def holds_samples(folder: str) -> bool:
        name = folder.rpartition("/")[2]
        in_split = folder in filled and "splits" in map(role, folder.split("/"))
        return name in classes or bool(expression_in(name)) or in_split

    folders = set(filter(holds_samples, set(map(folder_of, left))))
    # Some downloads hold the whole set a second time, in a folder beside the splits.
    left = [f for f in left if folder_of(f) in folders and f.partition("/")[2] not in sources]
    return f"{first_few(left)} ({len(left):,} in all) would be left out" if left else None


def _camera_photos_as_frames(case: Evidence) -> str | None:
    photos = sorted(set(case.clips).difference(clip_folders(case.tree, case.clips)))
    return f"the photos in {first_few(photos)} would become clips" if photos else None


def _photos_as_frames(case: Evidence) -> str | None:
    if look_like_photos(case.tree, case.clips):
        return f"the numbered images in {first_few(case.clips)} may be frames of a clip or photos"
    return None


def _folders_that_contradict_names(case: Evidence) -> str | None:
    """Files of a published set that the user has sorted into classes of their own."""
    for level in case.levels:
        names = sorted(level["folder"].unique())
        meant = level["folder"].map({name: canonical_label(name) for name in names})
        if len(moved := level[meant.isin(LABELS) & (meant != level["label"])]):
            source, label = moved[["source", "label"]].iloc[0]
            return f"{source} was published as {label}, but lies in another class's folder"
        if expressiveness(names):
            known = ["label"]
        elif case.samples.tables or common_role(names):
            continue
        else:  # Folders may also sort by what the names tell, such as the person or the angle.
            known = [name for name in level if name not in ("id", "source", "folder")]
            known = [name for name in known if level[name].nunique() > 1]
        values = level.groupby("folder")[known].nunique()
        if len(values) > 1 and known and not (values.max() == 1).any():
            return f"the folders {first_few(names)} sort the files otherwise than their names do"
    return None
