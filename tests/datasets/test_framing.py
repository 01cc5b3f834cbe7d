import numpy as np
import pytest

from facefold.datasets.framing import Framing, portrait_shape
from facefold.faces import load_detector

SHAPE = (762, 562)
FRONT, PROFILE = Framing(SHAPE, 300), Framing(SHAPE, None)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ([FRONT, PROFILE], SHAPE),
        ([FRONT, PROFILE, None], SHAPE),
        ([FRONT], None),
        ([PROFILE], None),
        ([FRONT] * 20 + [PROFILE], None),  # Too few misses to know what they hold.
        ([FRONT, FRONT, PROFILE, PROFILE, Framing(SHAPE, 40)], None),
        ([FRONT, PROFILE, Framing((480, 640), 300)], None),
    ],
)
def test_only_large_faces_and_misses_in_photos_of_one_size_are_portraits(kinds, expected):
    assert portrait_shape(lambda number: kinds[number % len(kinds)], 600) == expected


def test_a_detector_for_portraits_finds_the_same_large_face_and_no_small_one(scene):
    detector = load_detector("viola-jones")
    large, small = scene((4, 200, 100, 100)), np.vstack([scene((4, 200, 100, 44)), scene()])
    assert detector.for_portraits().largest(large) == detector.largest(large) is not None
    assert detector.for_portraits().largest(small) is None
    assert detector.largest(small) is not None
