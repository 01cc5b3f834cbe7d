import json
import shutil
import sys

import numpy as np
import pytest
from commands import run
from PIL import Image

from facefold import Predictor, UserError
from facefold.inference.bundle import SHIPPED

TWO = ((0, 90, 100, 100), (1, 290, 100, 80))


@pytest.fixture(scope="module")
def predictor():
    return Predictor(detector="viola-jones")


def test_a_path_an_array_and_an_image_give_one_answer(predictor, scene, tmp_path):
    image = Image.fromarray(pixels := scene(*TWO))
    image.save(tmp_path / "two.png")
    faces = predictor(pixels)
    assert faces == predictor(image) == predictor(str(tmp_path / "two.png"))
    assert [(face.track, face.box[0] < 200) for face in faces] == [(1, True), (2, False)]
    for face in faces:
        assert sum(face.probabilities.values()) == pytest.approx(1)
        assert face.label == max(face.probabilities, key=face.probabilities.get)


def test_a_photo_turned_by_exif_gives_the_upright_answer(predictor, scene, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scene(*TWO))).save(tmp_path / "Ñandú 顔.PNG", exif=exif)
    assert predictor(tmp_path / "Ñandú 顔.PNG") == predictor(scene(*TWO))


def test_a_face_cut_by_the_border_has_a_box_within_the_image(predictor, scene):
    (face,) = predictor(scene(TWO[0])[:, 46:200])
    assert face.box[0] == 0


def test_answers_do_not_depend_on_the_batch(predictor):
    faces = np.random.default_rng(0).integers(0, 256, (33, 1, 48, 48, 3), np.uint8)
    alone = np.concatenate([predictor.bundle.probabilities(face[None]) for face in faces])
    np.testing.assert_allclose(predictor.bundle.probabilities(faces), alone, atol=1e-6)


@pytest.mark.parametrize("pixels", [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8)])
def test_an_array_of_another_kind_is_refused(predictor, pixels):
    with pytest.raises(UserError, match="uint8 array"):
        predictor(pixels)


def test_people_keep_their_numbers_and_frames_their_times(predictor, scene, film):
    times = [0, 40, 80, 200, 230, 500, 540, 580]
    frames = [scene((0, 90 + 3 * n, 100, 100), (1, 290 - 3 * n, 100, 80)) for n in range(8)]
    moments = list(predictor.frames(film(frames, times)))
    assert [round(1000 * moment.time) for moment in moments] == times
    sides = {(face.track, face.box[0] < 200) for moment in moments for face in moment.faces}
    assert len(sides) == len(moments[-1].faces) == 2


def test_a_file_read_in_runs_answers_as_a_stream_of_single_frames(predictor, scene, film):
    three = [(0, 70, 100, 90), (1, 200, 100, 80), (2, 330, 100, 80)]
    frames = [scene(*three)] * 10 + [scene()] * 9 + [scene(three[1])] * 5
    moments = list(predictor.frames(film(frames, range(0, 40 * len(frames), 40))))
    assert [len(moments[n].faces) for n in (9, 18, 23)] == [3, 0, 1]
    stream = predictor.stream()
    for moment in moments:
        alone = stream.update(moment.pixels, moment.time)
        for face, expected in zip(moment.faces, alone, strict=True):
            assert (face.track, face.box) == (expected.track, expected.box)
            assert face.probabilities == pytest.approx(expected.probabilities, abs=1e-6)


def test_smoothing_counts_seconds_and_not_frames():
    before, after = np.random.default_rng(0).integers(0, 256, (2, 48, 48), np.uint8)
    predictor = Predictor(cropped=True, smoothing=0.5)
    start, end = (np.array(list(predictor(p)[0].probabilities.values())) for p in (before, after))
    assert abs(start - end).max() > 0.001
    for steps in (2, 10):
        stream = predictor.stream()
        stream.update(before, 0)
        for time in np.linspace(0, 0.5, steps + 1)[1:]:
            (face,) = stream.update(after, time)
        np.testing.assert_allclose(list(face.probabilities.values()), end + (start - end) / np.e)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"format": 99}, "newer facefold"),
        ({"model_sha256": ""}, "not the model"),
        ({"crops": 3}, "damaged"),
    ],
)
def test_a_faulty_bundle_is_explained(edit, message, tmp_path):
    path = shutil.copytree(SHIPPED, tmp_path / "bundle") / "bundle.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(UserError, match=message):
        Predictor(path.parent, cropped=True)


def test_predicting_loads_no_heavy_library(tmp_path):
    script = """
import sys, numpy, facefold.deploy.predict, facefold.cli
facefold.Predictor(cropped=True)(numpy.zeros((48, 48), "uint8"))
print(sorted({"torch", "pandas", "pydantic", "mlflow", "scipy", "av"} & set(sys.modules)))
"""
    assert run(sys.executable, "-c", script, cwd=tmp_path).stdout.strip() == "[]"


def test_the_shipped_model_is_under_eight_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 8_000_000


def test_the_shipped_model_tells_a_persons_smile_from_their_neutral_face(predictor, real_data):
    smiling, neutral = (
        [predictor(photo)[0].probabilities["happiness"] for photo in sorted(folder.glob("*"))[:20]]
        for folder in (real_data / "london" / "happy", real_data / "london" / "neutral")
    )
    assert np.greater(smiling, neutral).sum() >= 18
