import numpy as np
import pandas as pd
import pytest
from PIL import Image

from facefold.datasets.cropping import cached_faces
from facefold.datasets.memory import raw_from_arrays, raw_from_frame
from facefold.datasets.opening import open_raw
from facefold.errors import UserError
from facefold.settings.preparation import Preparation

CLIPS = np.random.default_rng(0).integers(0, 256, (3, 5, 16, 16, 3), np.uint8)
COLOUR, GREY = CLIPS[:, 0], CLIPS[:, 0, ..., 0]
LABELS = ["happy", "sad", "Happy"]


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("images", "faces"),
    [
        (GREY, GREY[:, None, ..., None]),
        (GREY[..., None].astype(int), GREY[:, None, ..., None]),
        (COLOUR, COLOUR[:, None]),
        ([Image.fromarray(image) for image in COLOUR], COLOUR[:, None]),
        (np.concatenate([COLOUR, np.full((3, 16, 16, 1), 255)], axis=3), COLOUR[:, None]),
        (CLIPS, CLIPS[:, ::2]),
    ],
)
def test_arrays_become_the_crops(images, faces):
    raw = raw_from_arrays(
        images, LABELS, [7, "007", "NA"], {"Age": [1, 2, 3]}, Preparation(frames=3)
    )
    store = cached_faces(raw)
    np.testing.assert_array_equal(store.faces, faces)
    assert store.manifest[["label", "subject", "age"]].to_dict("list") == {
        "label": ["happiness", "sadness", "happiness"],
        "subject": ["007", "007", "NA"],
        "age": ["1", "2", "3"],
    }


def test_other_pixels_or_labels_are_another_data_set():
    sets = [(GREY, LABELS), (GREY.copy(), LABELS), (255 - GREY, LABELS), (GREY, sorted(LABELS))]
    digests = [cached_faces(raw_from_arrays(*pair)).info["raw_digest"] for pair in sets]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


def test_a_choice_of_samples_takes_their_pixels_along():
    settings = Preparation(labels=["sad", "happy"], where={"label": ["sad"]})
    raw = raw_from_arrays(GREY, np.array([1.0, 0.0, 1.0]), preparation=settings)
    np.testing.assert_array_equal(cached_faces(raw).faces[:, 0, ..., 0], GREY[1:2])


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (COLOUR / 255, LABELS, "float64.*uint8"),
        (np.moveaxis(COLOUR, -1, 1), LABELS, "channels first"),
        (np.moveaxis(CLIPS, -1, 2), LABELS, "channels first"),
        (CLIPS[..., 0], LABELS, "has the shape"),
        (GREY.reshape(3, -1), LABELS, "has the shape"),
        (GREY * np.int32(2), LABELS, "outside 0 to 255"),
        (["a.jpg"] * 3, LABELS, "DataFrame"),
        (GREY, LABELS[:2], "3 images, but 'label'"),
        (GREY, np.eye(3), "one value for each"),
        (GREY, ["sad", None, "sad"], "Sample 1 has no label"),
        (GREY, [0.1, 0.5, -0.3], "continuous"),
    ],
)
def test_unusable_arrays_are_explained(images, labels, message):
    with pytest.raises(UserError, match=message):
        raw_from_arrays(images, labels)


def test_a_dataframe_reads_as_its_csv(lay):
    root = lay("x/a.jpg", "x/b.jpg")
    frame = pd.DataFrame({"File": ["x/b.jpg", root / "x/a.jpg"], "label": [1, 0], "fold": [0, 1]})
    frame.to_csv("labels.csv")
    raw = raw_from_frame(frame, cropped=True)
    pd.testing.assert_frame_equal(raw.manifest, open_raw(root, Preparation(), True).manifest)
    assert cached_faces(raw).manifest["status"].tolist() == ["ok", "ok"]
