import io
import os
import shutil
import sys

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from commands import run
from PIL import Image
from typer.testing import CliRunner

from facefold import UserError
from facefold.cli import app

ONE = (0, 90, 100, 100)
PLACE = ["source", "frame", "time", "track", "x", "y", "width", "height", "label"]
LABELS = ["anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral"]


def predict(*arguments):
    arguments = ["predict", *map(str, arguments), "--detector", "viola-jones"]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


@pytest.fixture
def photos(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, people in {"=one/1.png": [ONE], "=one/more/1.jpg": [ONE], "=one/2.png": []}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(scene(*people)).save(name)
    (tmp_path / "=one" / "._1.png").write_bytes(b"junk")
    return "=one"


def test_a_folder_gives_a_row_a_face_in_each_format(photos):
    table = pd.read_csv(io.StringIO(predict(photos, "--annotate", "drawn")))
    assert list(table) == [*PLACE, *LABELS, "detector"]
    assert list(table["source"]) == ["'=one/1.png", "'=one/2.png", "'=one/more/1.jpg"]
    assert list(table["label"].isna()) == [False, True, False]
    assert set(table["detector"]) == {"viola-jones"}
    for name in ("1.jpg", "2.jpg", "1-2.jpg"):
        assert Image.open(f"drawn/{name}").size == (400, 200)

    predict(photos, "--out", "rows.parquet")
    predict(photos, "--out", "rows.jsonl")
    for other in (pd.read_parquet("rows.parquet"), pd.read_json("rows.jsonl", lines=True)):
        assert other["source"][0] == "=one/1.png"
        pd.testing.assert_frame_equal(other[LABELS], table[LABELS])


def test_an_unreadable_file_is_named_and_is_no_row_without_a_face(photos, tmp_path):
    (tmp_path / photos / "empty.jpg").touch()
    done = run("facefold", "predict", photos, "--cropped", "--out", "r.csv", cwd=tmp_path, status=2)
    assert "empty.jpg is empty" in done.stderr
    assert "1 of 4 files" in done.stderr
    assert len(pd.read_csv("r.csv")) == 3


def test_no_odd_file_costs_the_others(photos):
    Image.new("L", (70_000, 40)).save("=one/panorama.png")
    first, second = (Image.new("L", (17_000, 2), shade) for shade in (0, 99))
    first.save("=one/0.gif", save_all=True, append_images=[second])  # Too wide for H.264.
    with pytest.raises(UserError, match="2 of 5 files"):
        predict(photos, "--out", "rows.csv", "--annotate", "drawn")
    assert pd.read_csv("rows.csv")["label"].count() == 2


def test_a_second_run_replaces_its_own_drawings_and_does_not_read_them(photos):
    assert predict(photos, "--annotate", "=one/out") == predict(photos, "--annotate", "=one/out")
    for name in ("drawn.png", "drawn.webp") * 2:
        predict("=one/1.png", "--annotate", name)


def test_a_run_that_reads_nothing_keeps_the_earlier_table(photos, tmp_path):
    predict(photos, "--out", "rows.csv")
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(UserError, match="2 of 2 files"):
        predict("empty.jpg", "empty.jpg", "--out", "rows.csv")
    assert len(pd.read_csv("rows.csv")) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_utf8_is_escaped(photos):
    shutil.copyfile("=one/1.png", name := os.fsdecode(b"caf\xe9.png"))
    predict(name, "--out", "rows.parquet")
    assert pd.read_parquet("rows.parquet")["source"][0] == r"caf\xe9.png"


def test_an_annotated_video_keeps_its_times_in_a_form_that_browsers_play(scene, film, tmp_path):
    times = [0, 40, 80, 300, 340, 380]
    video = film([scene(ONE)] * 4 + [scene()] * 2, times)
    outputs = ["--annotate", tmp_path / "drawn.mp4", "--timeline", tmp_path / "plot.svg"]
    predict(video, *outputs, "--seconds", 0.01)
    table = pd.read_csv(io.StringIO(predict(video, *outputs)))
    assert list(table["time"]) == [time / 1000 for time in times]
    assert list(table["label"].notna()[2:]) == [True, True, False, False]
    with av.open(tmp_path / "drawn.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert [round(1000 * frame.time) for frame in file.decode()] == times
    assert "face 1" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_camera_that_ends_keeps_its_results(scene, tmp_path, monkeypatch, is_lost):
    class Camera:
        frames = iter([scene(ONE)[..., ::-1]] * 4 + [np.full((100, 50, 3), 255, np.uint8)])
        __init__ = set = release = lambda *arguments: None

        def read(self):
            if (frame := next(self.frames, None)) is None and not is_lost:
                raise KeyboardInterrupt
            return frame is not None, frame

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    outputs = ["--out", f"{tmp_path}/rows.csv", "--annotate", f"{tmp_path}/drawn.mp4"]
    done = CliRunner().invoke(app, ["predict", "camera", "--detector", "viola-jones", *outputs])
    assert (done.exit_code, "has stopped sending" in done.stderr) == (0, is_lost)
    assert list(pd.read_csv(tmp_path / "rows.csv")["frame"]) == [0, 1, 2, 3, 4]
    with av.open(tmp_path / "drawn.mp4") as file:
        frames = [frame.to_ndarray(format="gray") for frame in file.decode()]
    assert len(frames) == 5
    assert (frames[-1] > 128).sum(axis=1).tolist() == [100] * 200  # The tall one is not stretched.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["=one/1.png", "--annotate", "=one/1.png"], "would be replaced"),
        (["=one/1.png", "--annotate", "=one/2.png"], "would be replaced"),
        (["=one/1.png", "--annotate", "=one/more"], "would be replaced"),
        (["=one", "--annotate", "one.png"], "a folder for them"),
        (["=one/1.png", "--annotate", "one.mp4"], "annotated image is saved as"),
        (["=one", "--out", "rows.xlsx"], "use .csv"),
        (["=one", "--timeline", "plot.png"], "one video"),
        (["=one", "--model", "=one"], "is no bundle"),
        (["nowhere.jpg"], "does not exist"),
        (["camera:99"], "gives no image"),
    ],
)
def test_mistakes_are_explained(arguments, message, photos):
    with pytest.raises(UserError, match=message):
        predict(*arguments)
