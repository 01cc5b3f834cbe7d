import io
import shutil

import av
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from facefold.cli import app

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
TWO = ((0, 90, 100, 100), (1, 290, 100, 80))

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="install Chromium")


@pytest.fixture(scope="module")
def tab(scene, write_video, tmp_path_factory):
    camera = tmp_path_factory.mktemp("camera") / "camera.y4m"
    write_video(camera, [scene(*TWO)] * 2, "wrapped_avframe")
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM, args=flags).new_page()
        loaded, errors = [], []
        tab.on("request", lambda request: loaded.append(request.url.removeprefix("blob:")))
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in loaded)


@pytest.fixture
def page(tab, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visit(tab, server)
    return tab


def visit(page, server):
    page.goto(server.url)
    expect(page.locator("#about")).to_contain_text("viola-jones")


def give(page, *files):
    page.set_input_files("#file", files)
    expect(page.locator("#stop")).to_be_hidden()
    return page.locator(".note").all_inner_texts()


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def predicted(*names):
    return CliRunner().invoke(app, ["predict", "--detector", "viola-jones", *names]).stdout_bytes


def test_it_shows_whatever_predict_reads_and_saves_the_same_rows(page, scene, write_video):
    photo, exif = Image.fromarray(scene(*TWO)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save("turned.webp", exif=exif)
    photo.save("=é, <b>.tiff")
    pillow_heif.from_pillow(photo).save("phone.heic", enc_params={"preset": "ultrafast"})
    later = [Image.fromarray(scene(TWO[0], wall=wall)) for wall in range(200, 204)]
    Image.fromarray(scene()).save("late.gif", save_all=True, append_images=later, duration=500)
    write_video("phone.mov", [scene(*TWO)] * 4, "libx265", preset="ultrafast")
    write_video("empty.flv", [scene()], "flv")
    names = ["turned.webp", "=é, <b>.tiff", "phone.heic", "late.gif", "phone.mov", "empty.flv"]

    assert give(page, *names) == [
        *["2 faces."] * 3,
        "1 face in 5 frames, 2.5 s.",
        "2 faces in 4 frames, 0.4 s.",
        "No face in 1 frame, 1.0 s.",
    ]
    assert page.locator("h2").all_inner_texts() == names
    assert saved(page, "Save all rows") == predicted(*names)
    marked = Image.open(io.BytesIO(saved(page, "Save the marked image of turned.webp")))
    difference = np.abs(np.asarray(marked.resize(photo.size), float) - np.asarray(photo)).mean()
    assert 1 < difference < 15  # It is the upright photo, with something drawn on it.

    panel = page.locator(".face").first
    shares = [int(text[:-1]) for text in panel.locator(".share").all_inner_texts()]
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(100, abs=4)
    expect(page.locator("video").nth(1)).to_have_js_property("videoWidth", 640)


def test_a_fault_names_its_file_and_clears_the_last_result(page, scene, tmp_path):
    Image.fromarray(scene(*TWO)).save("photo.png")
    (tmp_path / "notes.txt").write_text("no image")
    give(page, "photo.png")
    expect(page.get_by_role("status")).to_have_text("photo.png: 2 faces.")
    assert give(page, "notes.txt")[0].startswith("notes.txt is truncated or is no image")
    assert not page.locator("img, .face, article button").count()
    assert give(page, "notes.txt", "photo.png")[1] == "2 faces."
    expect(page.get_by_role("status")).to_have_text("1 of 2 files could not be read: notes.txt.")


def test_a_video_is_sought_replayed_and_saved(page, scene, write_video):
    write_video("talk.flv", [scene(TWO[0])] * 35 + [scene(*TWO)] * 35, "flv", rate=1)
    assert give(page, "talk.flv")[0].endswith(" faces in 70 frames, 1:10.")
    video, strips = page.locator("video"), page.locator(".strip canvas")
    expect(video).to_have_js_property("paused", False)
    video.press("Space")
    expect(video).to_have_js_property("paused", True)
    expect(page.locator(".face")).to_have_count(1)

    strips.last.click(position={"x": 0.98 * strips.last.bounding_box()["width"], "y": 5})
    expect(page.locator(".face")).to_have_count(2)
    video.press("Space")
    expect(video).to_have_js_property("ended", True)
    video.press("Space")
    expect(page.locator(".face")).to_have_count(1)
    video.press("Space")
    video.press("End")
    expect(page.locator(".face")).to_have_count(2)
    assert 69 < video.evaluate("video => video.currentTime") < 70  # Where there is a frame to show.

    painted = "(c, x) => c.getContext('2d').getImageData(x * c.width, 5, 1, 1).data[3] > 0"
    assert [strips.last.evaluate(painted, share) for share in (0.25, 0.75)] == [False, True]
    with av.open(io.BytesIO(saved(page, "Save the marked video"))) as file:
        assert [frame.time for frame in file.decode()] == list(range(70))


def test_a_camera_that_is_stopped_or_lost_says_so(page):
    page.evaluate("""() => {
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wish) => (window.opened = await open(wish));
    }""")
    note, button = page.locator(".note"), page.locator("#camera")
    button.click()
    expect(note).to_contain_text("2 faces,")
    expect(page.get_by_role("status")).to_have_text("The camera is on.")
    button.click()
    expect(note).to_contain_text("Stopped after")
    heading, first = saved(page, "Save the rows").splitlines()[:2]
    assert heading.startswith(b"source,frame,time,track,")
    assert first.startswith(b"camera,0,0.0,")
    assert not page.evaluate("opened.active")

    button.click()
    expect(note).to_contain_text("frames a second")
    page.evaluate("opened.getTracks()[0].stop()")
    expect(note).to_contain_text("The camera has stopped sending images")
    expect(button).to_have_text("Start the camera")


def test_a_server_that_stops_is_named_and_the_results_stay(page, own_server, scene, write_video):
    write_video("long.flv", [scene(TWO[0])] * 900, "flv")
    visit(page, own_server)
    page.set_input_files("#file", "long.flv")
    expect(page.locator(".note")).to_contain_text("of 1:30")
    own_server.process.terminate()
    expect(page.locator(".note")).to_contain_text("Start `facefold serve` again")
    assert saved(page, "Save the rows").count(b"\nlong.flv,") >= 30

    page.locator("#camera").click()
    expect(page.get_by_role("status")).to_contain_text("Camera: The server does not answer")
