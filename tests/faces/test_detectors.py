import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from facefold.errors import UserError
from facefold.faces import crop_face, follow_largest, load_detector


def centre(face):
    return face.box[0] + face.box[2] / 2, face.box[1] + face.box[3] / 2


@pytest.mark.parametrize("name", ["viola_jones", "yunet", "dlib"])
@pytest.mark.parametrize("grey", [False, True])
def test_faces_come_largest_first_in_the_common_framing(name, grey, scene, request):
    pixels = scene((0, 80, 90, 60), (4, 280, 100, 100))
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if grey else pixels
    large, small = (face.region() for face in request.getfixturevalue(name).detect(pixels))
    assert large.centre == pytest.approx(280 + 100j, abs=4)
    assert large.across == pytest.approx(100, rel=0.12)
    assert small.centre == pytest.approx(80 + 90j, abs=4)


@pytest.mark.parametrize("name", ["viola_jones", "yunet"])
@pytest.mark.parametrize("degrees", [-30, 15])
def test_tilted_heads_are_levelled(name, degrees, scene, request):
    (face,) = request.getfixturevalue(name).detect(scene((4, 200, 100, 100), degrees=degrees))
    assert np.angle(face.region().across, deg=True) == pytest.approx(degrees, abs=3)


def test_a_twelve_megapixel_photo_gives_the_same_face(viola_jones, scene):
    pixels = cv2.resize(scene((4, 200, 100, 100)), None, fx=12, fy=12)
    assert centre(viola_jones.largest(pixels)) == pytest.approx((2400, 1200), abs=50)


@pytest.mark.parametrize("shape", [(1, 1), (3, 500, 3), (500, 30), (120, 160, 3)])
def test_noise_of_any_shape_holds_no_face(viola_jones, shape):
    assert viola_jones.detect(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []


@pytest.mark.parametrize("name", ["viola_jones", "yunet"])
@pytest.mark.parametrize("shape", [(20, 17_000), (32_000, 30)])
def test_a_long_strip_holds_no_face(name, shape, request):
    assert request.getfixturevalue(name).detect(np.full(shape, 50, np.uint8)) == []


@pytest.mark.parametrize("name", ["viola_jones", "yunet", "dlib"])
def test_threads_do_not_disturb_each_other(name, scene, request):
    detector = request.getfixturevalue(name)
    images = [scene((4, x, 100, 100)) for x in range(100, 300, 25)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(detector.largest, images))
    assert all(together)
    assert together == [detector.largest(pixels) for pixels in images]


def test_following_keeps_to_one_person(viola_jones, scene):
    frames = [
        scene(),
        scene((4, 110, 100, 80), (0, 310, 100, 60)),
        scene((4, 170, 100, 80), (0, 310, 100, 100)),  # Has jumped, and is no longer the largest.
        scene((0, 280, 100, 100)),  # Has gone, and the other is within reach.
        scene((4, 160, 100, 80), (0, 310, 100, 100)),
    ]
    places = [face and centre(face)[0] for face in follow_largest(viola_jones, frames)]
    assert places == pytest.approx([None, 110, 170, None, 160], abs=5)


def test_no_detector_follows_the_whole_image(scene):
    faces = follow_largest(load_detector("none"), [scene(), scene()])
    assert [face.box for face in faces] == [(0, 0, 400, 200)] * 2


@pytest.mark.parametrize(
    ("name", "weights", "message"),
    [
        ("yunnet", None, "did you mean 'yunet'"),
        ("yunet", "absent", "check the path"),
        ("yunet", "text", "not a YuNet model"),
        ("yunet", "empty", "not a YuNet model"),
        ("dlib", None, "shape_predictor_68"),
        ("dlib", "text", "dlib"),
        ("viola-jones", "text", "takes no weights"),
    ],
)
def test_mistakes_name_their_cure(name, weights, message, tmp_path):
    (tmp_path / "text").write_text("version 1\noid sha256:0\n")
    (tmp_path / "empty").touch()
    with pytest.raises(UserError, match=message):
        load_detector(name, weights and tmp_path / weights)


def test_unreachable_weights_are_an_error_not_another_detector():
    with pytest.raises(UserError, match="could not be downloaded"):
        load_detector("yunet")


@pytest.mark.parametrize("degrees", [90, 135, 180, 225, 270])
def test_a_turned_face_is_set_upright_or_not_found(yunet, real_data, degrees):
    paths = sorted((real_data / "london" / "happy").glob("*.jpg"))[:8]
    images = [np.array(Image.open(path).rotate(degrees)) for path in paths]
    faces = [face for pixels in images for face in yunet.detect(pixels)]
    assert len(faces) >= 4
    for face in faces:
        error = face.region().adjusted(degrees=degrees).across
        assert abs(np.angle(error, deg=True)) < 10


def test_a_clip_that_turns_over_gives_upright_crops(yunet, scene):
    upright = scene((4, 200, 100, 100))
    frames = [upright, np.ascontiguousarray(upright[::-1, ::-1])]
    faces = follow_largest(yunet, frames)
    for align in (True, False):
        first, second = (crop_face(*each, 48, align) for each in zip(frames, faces, strict=True))
        assert np.abs(first.astype(int) - second).mean() < 12


def test_importing_loads_no_heavy_library():
    code = "import sys, facefold.faces.tracking; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "cv2" in loaded
    assert not {"PIL", "av", "dlib", "huggingface_hub", "scipy", "torch"} & set(loaded)


def test_viola_jones_finds_the_london_faces(viola_jones, real_data):
    paths = sorted((real_data / "london").glob("*/*"))
    faces = [viola_jones.largest(cv2.imread(path, cv2.IMREAD_GRAYSCALE)) for path in paths]
    assert len(paths) == 204
    assert np.mean([face is not None and face.eyes is not None for face in faces]) >= 0.99
