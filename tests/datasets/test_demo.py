import csv
from collections import Counter

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from skimage.feature import hog
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_score
from sklearn.svm import SVC

from facefold.cli.workspace import draw
from facefold.datasets.demo import generate
from facefold.errors import UserError
from facefold.faces import load_detector


def table(folder):
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    generate(folder)
    return folder


def test_everybody_makes_every_expression(demo):
    rows = table(demo)
    assert Counter(Counter((row["subject"], row["label"]) for row in rows).values()) == {2: 70}
    assert rows[0]["subject"] == "P01"
    assert len({(demo / row["path"]).read_bytes() for row in rows}) == 140
    assert (demo / "SYNTHETIC.txt").read_text().count("\n") == 1


def test_known_faces_are_easier_than_new_ones(demo):
    rows = table(demo)
    greys = (cv2.imread(demo / row["path"], cv2.IMREAD_GRAYSCALE) for row in rows)
    features = np.array([hog(cv2.equalizeHist(grey), cells_per_block=(2, 2)) for grey in greys])
    labels, subjects = ([row[column] for row in rows] for column in ("label", "subject"))
    svm, gram = SVC(kernel="precomputed"), features @ features.T
    known = cross_val_score(svm, gram, labels, cv=StratifiedKFold(shuffle=True, random_state=42))
    new = cross_val_score(svm, gram, labels, groups=subjects, cv=LeaveOneGroupOut())
    assert 0.4 < new.mean() < known.mean() - 0.05 < 0.93


@pytest.mark.parametrize("frames", [1, 3])
def test_the_seed_decides_every_byte(tmp_path, frames):
    for name, seed in (("first", 0), ("again", 0), ("other", 1)):
        generate(tmp_path / name, people=1, takes=1, frames=frames, seed=seed, size=48)
    assert contents(tmp_path / "first") == contents(tmp_path / "again")
    assert contents(tmp_path / "first") != contents(tmp_path / "other")


def test_clips_go_from_rest_to_the_apex(tmp_path):
    generate(tmp_path, people=1, takes=1, frames=5)
    with av.open(tmp_path / "P01" / "surprise-1.mp4") as video:
        assert video.streams.video[0].codec_context.name == "h264"
        clip = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode()], float)
    assert clip.shape == (5, 96, 96, 3)
    assert (np.diff(np.abs(clip - clip[0]).mean(axis=(1, 2, 3))) > 0).all()


def test_a_margin_gives_faces_that_viola_jones_finds(tmp_path):
    generate(tmp_path, people=4, takes=1, margin=0.5)
    detector = load_detector("viola-jones")
    for row in table(tmp_path):
        face = detector.largest(np.asarray(Image.open(tmp_path / row["path"])))
        assert face.region().centre == pytest.approx(96 + 96j, abs=7)


def test_only_an_earlier_demo_set_is_replaced(tmp_path):
    generate(tmp_path / "demo", people=2, takes=1, size=16)
    generate(tmp_path / "demo", people=1, takes=1, size=16)
    assert not (tmp_path / "demo" / "P02").exists()
    with pytest.raises(UserError, match="name a new folder"):
        generate(tmp_path)


@pytest.mark.parametrize("settings", [{"people": 0}, {"seed": -1}, {"frames": 2, "size": 47}])
def test_impossible_settings_are_refused(tmp_path, settings):
    with pytest.raises(UserError, match=r"needs?"):
        generate(tmp_path, **settings)


def test_the_draw_command_replaces_nothing(tmp_path):
    draw(tmp_path / "faces", people=1, takes=1)
    table = tmp_path / "faces/labels.csv"
    assert len(table.read_text().splitlines()) == 1 + 7
    table.write_text("edited")
    with pytest.raises(UserError, match="exists already"):
        draw(tmp_path / "faces", people=1, takes=1)
    assert table.read_text() == "edited"
