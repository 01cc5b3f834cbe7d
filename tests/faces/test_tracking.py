from collections import defaultdict

import av
import numpy as np
import pytest

from facefold.faces import load_detector
from facefold.faces.tracking import FaceTracker


def track(detector, frames, rate=10):
    """For each frame, track numbers and the centres of their faces."""
    tracker = FaceTracker(detector)
    return [
        {number: face.region().centre for number, face in tracker.update(pixels, index / rate)}
        for index, pixels in enumerate(frames)
    ]


def track_file(detector, path):
    tracker, paths = FaceTracker(detector), defaultdict(list)
    with av.open(path) as video:
        for frame in video.decode(video=0):
            for number, face in tracker.update(frame.to_ndarray(format="rgb24"), frame.time):
                paths[number].append(face.region())
    return list(paths.values())


def test_moving_people_keep_their_numbers(viola_jones, scene):
    frames = [scene((4, 70 + 3 * i, 100, 80), (0, 330 - 2 * i, 90 + i, 60)) for i in range(25)]
    for i, faces in enumerate(track(viola_jones, frames)):
        expected = {1: complex(70 + 3 * i, 100), 2: complex(330 - 2 * i, 90 + i)}
        assert faces == pytest.approx(expected, abs=4)


def test_passing_in_front_swaps_no_numbers(viola_jones, scene):
    frames = [scene((0, 200, 100, 60), (4, x, 100, 80)) for x in range(70, 335, 6)]
    results = track(viola_jones, frames, rate=30)
    assert [faces[1].real for faces in results] == pytest.approx(range(70, 335, 6), abs=5)
    assert results[-1].keys() == {1, 2}
    assert results[-1][2] == pytest.approx(200 + 100j, abs=4)


def test_a_still_face_has_a_still_box_under_noise(viola_jones, scene):
    rng, pixels = np.random.default_rng(0), scene((4, 200, 100, 100))
    frames = [(pixels + rng.normal(0, 4, pixels.shape)).clip(0, 255) for _ in range(20)]
    results = track(viola_jones, [frame.astype(np.uint8) for frame in frames], rate=5)
    assert np.abs(np.diff([faces[1] for faces in results])).max() < 0.5


def test_a_newcomer_is_found_within_a_second(viola_jones, scene):
    frames = [scene((4, 100, 100, 80))] * 3 + [scene((4, 100, 100, 80), (0, 300, 100, 60))] * 11
    results = track(viola_jones, frames)
    assert (results[0].keys(), results[-1].keys()) == ({1}, {1, 2})


@pytest.mark.parametrize(("away", "number"), [(5, 1), (30, 2)])
def test_a_number_survives_only_a_short_absence(viola_jones, scene, away, number):
    there = [scene((4, 200, 100, 60))] * 5
    results = track(viola_jones, there + [scene()] * away + there)
    assert not any(results[5:-5])
    assert results[-1].keys() == {number}


def test_a_cut_starts_new_tracks_at_once(viola_jones, scene):
    frames = [scene((4, 200, 100, 80), wall=250)] * 2 + [scene((0, 200, 100, 80), wall=30)] * 2
    assert [list(faces) for faces in track(viola_jones, frames)] == [[1], [1], [2], [2]]


def test_frames_may_change_size(viola_jones, scene):
    pixels = scene((4, 200, 100, 80))
    results = track(viola_jones, [pixels, pixels[:, 100:], pixels[:4, :4]])
    assert results[1:] == [pytest.approx({2: 100 + 100j}, abs=4), {}]


def test_no_detector_gives_the_whole_frame(scene):
    assert track(load_detector("none"), [scene()] * 2) == [{1: 200 + 100j}] * 2


def test_bottles_are_no_faces(viola_jones, real_data):
    assert track_file(viola_jones, real_data / "wild" / "bottle-detection.mp4") == []


@pytest.mark.parametrize(
    ("name", "people", "frames"),
    [("classroom.gif", 4, 45), ("head-pose-face-detection-female-and-male.gif", 2, 56)],
)
def test_yunet_follows_everybody(yunet, real_data, name, people, frames):
    paths = track_file(yunet, real_data / "wild" / name)
    assert len(paths) == people
    assert sum(map(len, paths)) >= 0.9 * people * frames
    assert all(path[0].distance(region) < 1 for path in paths for region in path)
