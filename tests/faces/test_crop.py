import cv2
import numpy as np
import pytest

from facefold.faces import Face, crop_face, load_detector
from facefold.faces.crop import EYE_DISTANCE, EYE_HEIGHT
from facefold.faces.sheet import contact_sheet

NOISE = np.random.default_rng(0).integers(0, 256, (60, 90, 3), np.uint8)


def test_a_box_on_whole_pixels_is_copied_exactly():
    crop = crop_face(NOISE, Face((10, 5, 40, 40), None, 1), 40)
    assert np.array_equal(crop, NOISE[5:45, 10:50])


def test_edges_repeat_beyond_the_image():
    crop = crop_face(NOISE[..., 0], Face((-10, 30, 40, 40), None, 1), 40)
    assert np.array_equal(crop, np.pad(NOISE[30:, :30, 0], ((0, 10), (10, 0)), "edge"))


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (1000, 500))
    crop = crop_face(stripes, Face((3.3, 7.7, 930, 930), None, 1), 48)
    assert np.abs(crop - 127.5).max() < 10


def test_no_detector_only_resizes():
    (face,) = load_detector("none").detect(NOISE)
    assert face.box == (0, 0, 90, 60)
    upright = np.repeat(NOISE[:45], 2, axis=0)[:, :45]
    (face,) = load_detector("none").detect(upright)
    assert np.array_equal(crop_face(upright, face, 45), NOISE[:45, :45])


@pytest.mark.parametrize("eyes", [((80, 90), (120, 90)), ((70, 110), (125, 80))])
def test_alignment_puts_the_eyes_in_their_places(eyes):
    pixels = np.zeros((200, 200), np.uint8)
    for x, y in eyes:
        pixels[y - 2 : y + 2, x - 2 : x + 2] = 255
    face = Face((50, 50, 100, 100), eyes, 1)
    crop = crop_face(pixels, face, 100)
    for half, x in zip(
        np.hsplit(crop, 2), (50 - 50 * EYE_DISTANCE, 50 * EYE_DISTANCE), strict=True
    ):
        moments = cv2.moments(half)
        centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
        assert centre == pytest.approx([x, 100 * EYE_HEIGHT], abs=0.15)
    assert np.array_equal(crop_face(pixels, face, 100, align=False), pixels[50:150, 50:150])


def test_contact_sheet_shows_every_crop():
    crops = [np.full((48, 48), 10 + i, np.uint8) for i in range(11)] + [NOISE]
    sheet = contact_sheet(crops, ["a/very/long/path\n" * 20, *"abcdefghij", "顔"])
    counts = np.bincount(np.asarray(sheet)[..., 0].ravel())
    assert (counts[10:21] >= 112 * 112).all()
