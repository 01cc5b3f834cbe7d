import cv2
import numpy as np
import pytest
from PIL import Image

import facefold
from facefold.auditing.shortcuts import column_aucs, find_shortcuts

pytestmark = pytest.mark.usefixtures("desk")


def cues(data):
    found = find_shortcuts(data, data.manifest, data.manifest.get("subject"))
    return {shortcut["cue"]: shortcut["classes"] for shortcut in found}


def framed(image):
    return cv2.copyMakeBorder(image[3:-3, 3:-3], 3, 3, 3, 3, cv2.BORDER_CONSTANT, value=(0, 0, 0))


EDITS = {
    "resolution": lambda image: cv2.resize(image, (40, 40), interpolation=cv2.INTER_AREA),
    "sharpness": lambda image: cv2.GaussianBlur(image, (0, 0), 1.2),
    "brightness": lambda image: image // 3,
    "colour": lambda image: image[..., [1, 1, 1]],
    "border": framed,
    "file format": lambda image: image,
}


def saved(folder, images, table, suffixes):
    paths = [str(folder / f"{number}{suffix}") for number, suffix in enumerate(suffixes)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    return facefold.load(table.assign(path=paths), detector="none")


def test_a_sound_set_has_none(sitters):
    assert cues(facefold.load(sitters[1], detector="none")) == {}


@pytest.mark.parametrize("cue", EDITS)
def test_a_planted_one_is_named_with_its_class_even_under_random_labels(sitters, tmp_path, cue):
    images, table = sitters
    table = table.assign(label=np.random.default_rng(0).permutation(table["label"]))
    marked = (table["label"] == "fear").to_numpy()
    images = [
        EDITS[cue](image) if own else image for image, own in zip(images, marked, strict=True)
    ]
    suffixes = np.where(marked & (cue == "file format"), ".jpg", ".png")
    found = cues(saved(tmp_path, images, table, suffixes))
    assert found[cue] == ["fear"]
    if cue == "file format":
        assert found["file size"] == ["fear"]


def test_formats_that_are_mixed_at_random_are_no_shortcut(sitters, tmp_path):
    suffixes = np.random.default_rng(0).choice([".jpg", ".png", ".bmp"], len(sitters[1]))
    assert cues(saved(tmp_path, *sitters, suffixes)) == {}


def test_the_light_of_each_take_is_no_shortcut_across_subjects(sitters):
    images, table = sitters
    takes = table.groupby(["subject", "label"]).ngroup()
    light = np.random.default_rng(0).uniform(0.3, 1, takes.max() + 1)[takes]
    frames = np.repeat(images * light[:, None, None, None], 2, axis=0).astype(np.uint8)
    frames[::2, 0, 0] += 1
    assert cues(facefold.load(frames, *(table[c].repeat(2) for c in ("label", "subject")))) == {}


def test_one_sitter_with_a_light_for_each_class_has_one(sitters):
    images, table = sitters
    images = np.where(
        (table["label"] == "fear").to_numpy()[:, None, None, None], images // 3, images
    )
    found = cues(facefold.load(images, table["label"], ["me"] * len(table)))
    assert found["brightness"] == ["fear"]


def test_aucs_are_scikit_learns():
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    scores, members = rng.integers(0, 5, (40, 3)), rng.random((40, 3)) < 0.3
    expected = roc_auc_score(members, scores, average=None)
    assert column_aucs(scores, members) == pytest.approx(expected)
