from itertools import permutations

import pytest

from facefold.inference.captions import box_of, place_captions
from facefold.inference.stream import Expression


def faces_at(*boxes):
    return [Expression(n, box, "happiness", {"happiness": 1}) for n, box in enumerate(boxes, 1)]


@pytest.mark.parametrize(("side", "rows"), [(24, 1), (24, 3), (60, 1), (60, 3), (300, 2)])
def test_no_caption_in_a_crowd_hides_another(side, rows):
    places = [(side * x, side * y, side, side) for y in range(rows) for x in range(10)]
    faces = faces_at(*places)
    captions = place_captions(faces, (10 * side, rows * side), numbered=True)
    assert [int(caption.text.split()[0]) for caption in captions] == [f.track for f in faces]
    for (one, _), (other, face) in permutations(zip(captions, faces, strict=True), 2):
        assert not one.area.overlaps(other.area)
        assert not one.area.overlaps(box_of(face))


@pytest.mark.parametrize(("side", "text"), [(48, "happiness"), (200, "happiness 100%")])
def test_the_caption_of_a_crop_is_whole(side, text):
    (caption,) = place_captions(faces_at((0, 0, side, side)), (side, side), numbered=False)
    assert caption.text == text
    assert 0 <= min(caption.area) < max(caption.area) <= side


def test_the_caption_of_an_enlarged_crop_leaves_its_face_clear():
    (caption,) = place_captions(faces_at((0, 0, 640, 640)), (640, 640), numbered=False)
    assert caption.area.bottom < 640 / 16
