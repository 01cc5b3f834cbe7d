import os
import shutil

import pytest
from PIL import Image

from facefold.datasets.opening import open_raw
from facefold.errors import UserError
from facefold.faces.weights import FILE_NAME
from facefold.progress import LOGGED
from facefold.settings.preparation import Preparation


@pytest.fixture
def images(scene, tmp_path):
    """A folder of two classes, with so many whole photos, face crops and empty walls."""

    def write(photos=0, crops=0, walls=0):
        photo = scene((4, 200, 100, 80))
        every = [photo] * photos + [photo[58:142, 158:242]] * crops + [scene()] * walls
        for number, pixels in enumerate(every):
            folder = tmp_path / "set" / ("happy", "sad")[number % 2]
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / f"{number}-{chr(97 + number)}.jpg")
        return tmp_path / "set"

    return write


def detector(path, cropped=False, settings=None, **options):
    raw = open_raw(path, Preparation.parse(settings, ""), cropped, LOGGED, **options)
    return raw.preparation.model_dump(exclude_unset=True)["detector"]


def test_the_default_is_written_down(images, caplog):
    assert detector(images(photos=4, walls=1)) == "viola-jones"
    assert "found by Viola-Jones" in caplog.text


def test_the_default_is_yunet_where_it_is_at_hand(images, tmp_path, monkeypatch):
    if "FACEFOLD_YUNET" not in os.environ:
        pytest.skip("set FACEFOLD_YUNET to YuNet's weights")
    shutil.copyfile(os.environ["FACEFOLD_YUNET"], tmp_path / FILE_NAME)
    monkeypatch.setenv("FACEFOLD_WEIGHTS", str(tmp_path))
    path = images(photos=4)
    assert detector(path) == detector(path, default_detector="none") == "yunet"
    assert detector(path, default_detector="viola-jones") == "viola-jones"


def test_crops_are_taken_as_they_are(images):
    assert detector(images(crops=4, walls=2), cropped=True) == "none"


@pytest.mark.parametrize(
    ("contents", "cropped", "message", "named"),
    [
        ({"photos": 4, "walls": 2}, False, "no face in 2 of 6", "viola-jones"),
        ({"crops": 4}, False, "face crops already; pass --cropped", "viola-jones"),
        ({"photos": 2, "walls": 2}, True, "whole photos", "none"),
    ],
)
def test_a_choice_that_does_not_suit_stops_all_but_an_audit_or_a_named_detector(
    images, contents, cropped, message, named, caplog
):
    path = images(**contents)
    with pytest.raises(UserError, match=f"{message}.*--detector {named}"):
        detector(path, cropped)
    assert detector(path, cropped, {"detector": named}) == named
    assert detector(path, cropped, strict=False) == named
    assert message in caplog.text


def test_an_unreadable_file_is_no_missed_face(images):
    path = images(photos=2)
    for name in ("one.jpg", "two.jpg"):
        (path / "sad" / name).write_text("lost")
    assert detector(path) == "viola-jones"


@pytest.mark.parametrize(("name", "cropped"), [("london", False), ("ravdess", True)])
def test_real_sets_pass_as_what_they_are(real_data, name, cropped):
    assert detector(real_data / name, cropped) == ("none" if cropped else "viola-jones")
    with pytest.raises(UserError, match="already" if cropped else "whole photos"):
        detector(real_data / name, not cropped)


@pytest.mark.parametrize("settings", [{"detector": "yunet"}, {"detector_weights": "a.onnx"}])
def test_crops_take_no_detector(images, settings):
    with pytest.raises(UserError, match="need no detector"):
        detector(images(crops=2), True, settings)


def test_the_demo_is_known_to_hold_crops(drawn):
    assert detector(drawn) == "none"
