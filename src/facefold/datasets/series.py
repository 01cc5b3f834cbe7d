"""Whether folders of numbered images hold the frames of a clip, or separate photos."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import ExifTags

from facefold.datasets.columns import SPLITS
from facefold.datasets.roles import common_role, role
from facefold.datasets.tree import Tree, spread
from facefold.media import MediaError
from facefold.media.images import open_image

# What cameras, phones, webcam programs and file managers call a photo. Video tools write img_001.
_PHOTO = re.compile(
    r"IMG_?E?\d+|(_MG_|CIMG|IMGP|PICT|SAM_|GOPR|DJI_|P\d{3}|\d{3}_)\d{4}"
    r"|(?i:_?DSC[NF_]?\d{4,5}|IMG-\d{8}-WA\d+|(photo|selfie|screen ?shot|snapshot).*)"
    r"|\D*(19|20)\d\d-?\d\d-?\d\d[-_ T]\d\d[-_.]?\d\d[-_.]?\d{2,5}\D*"
    r"|.* \(\d+\)"
)
_FEW = 12  # Images.
_FOLDERS, _IMAGES = 8, 4  # How many are looked at.
# Correlations of thumbnails. Every tenth frame of a RAVDESS clip gives 0.99 with the next, two
# photos of one person in the London set give 0.76, and crops of two people 0.61.
_ALIKE, _NEARLY_EQUAL = 0.8, 0.9


def clip_folders(tree: Tree, folders: Sequence[str]) -> list[str]:
    """The numbered series among `folders`, but for those that a camera plainly shot one by one."""
    series = [folder for folder in folders if folder in tree.series]
    series = [folder for folder in series if folder.rpartition("/")[2].lower() not in SPLITS]
    series = [folder for folder in series if not _PHOTO.fullmatch(_stem(tree, folder))]
    shot = [_names_a_camera(tree.root / f / tree.series[f][0]) for f in spread(series, _FOLDERS)]
    return [] if 2 * sum(shot) > len(shot) else series


def look_like_photos(tree: Tree, clips: Sequence[str]) -> bool:
    """Whether images that no name calls frames are a person's few, or change too much."""
    names = {folder: folder.rpartition("/")[2] for folder in clips}
    unsure = [
        folder
        for folder, name in names.items()
        if role(name) != "recordings" and "frame" not in f"{name} {_stem(tree, folder)}".lower()
    ]
    looked_at = spread(unsure, _FOLDERS)
    if looked_at and all(_may_be_a_sitting(tree, folder) for folder in looked_at):
        people = {name for name in names.values() if not name.isdigit()}
        if common_role(people) == "people":
            return True
    likeness = [value for folder in looked_at for value in _likeness(tree, folder)]
    if not likeness:
        return False
    # A name that recurs in each class is likely a person's, and a person's photos are alike too.
    recurs = max(Counter(names.values()).values()) > 1
    padded = all(re.search(r"(?<!\d)0\d", _stem(tree, folder)) for folder in looked_at)
    return bool(np.median(likeness) < (_NEARLY_EQUAL if recurs and not padded else _ALIKE))


def _may_be_a_sitting(tree: Tree, folder: str) -> bool:
    """A few photos of one sitting are as alike as frames. Video tools number as in 0001.png."""
    return len(tree.series[folder]) <= _FEW and not re.fullmatch(r"0\d+", _stem(tree, folder))


def _stem(tree: Tree, folder: str) -> str:
    return tree.series[folder][0].rpartition(".")[0]


def _names_a_camera(path: Path) -> bool:
    with suppress(MediaError), open_image(path) as image:
        return ExifTags.Base.Model in image.getexif()
    return False


def _likeness(tree: Tree, folder: str) -> list[float]:
    """How each of the first images correlates with the next. Blank ones tell nothing."""
    thumbnails = []
    for name in tree.series[folder][:_IMAGES]:
        with suppress(MediaError), open_image(tree.root / folder / name) as image:
            image.draft("L", (64, 64))
            thumbnails.append(np.asarray(image.convert("L").resize((16, 16)), float).ravel())
    varied = [pixels for pixels in thumbnails if pixels.std() > 1]
    return [np.corrcoef(first, second)[0, 1] for first, second in pairwise(varied)]
