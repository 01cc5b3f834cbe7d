import shutil

import av
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
TWO = ((0, 90, 100, 100), (1, 290, 100, 80))


def write_video(path, pixels, codec, count):
    with av.open(path, "w") as file:
        stream = file.add_stream(codec, rate=10, width=400, height=200, pix_fmt="yuv420p")
        for _ in range(count):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        file.mux(stream.encode())
    return path


@pytest.mark.skipif(CHROMIUM is None, reason="install Chromium")
def test_the_page_shows_a_camera_a_photo_and_a_video(server, scene, tmp_path):
    camera = write_video(tmp_path / "camera.y4m", scene(*TWO), "wrapped_avframe", 2)
    Image.fromarray(scene(TWO[0])).save(tmp_path / "photo.png")
    (tmp_path / "broken.png").write_text("no picture")
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={camera}",
    ]
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=flags).new_page()
        loaded, errors = [], []
        page.on("request", lambda request: loaded.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server)
        expect(page.locator("#about")).to_contain_text("viola-jones")

        page.get_by_text("Start the camera", exact=True).click()
        expect(page.get_by_role("status").first).to_contain_text("2 faces,")
        expect(page.locator(".bar")).to_have_count(14)

        page.set_input_files("#file", tmp_path / "photo.png")
        expect(page.locator("#status")).to_have_text("1 face")
        expect(page.locator("#camera")).to_have_text("Start the camera")
        shares = [int(text[:-1]) for text in page.locator("output").all_inner_texts()]
        assert sum(shares) == pytest.approx(100, abs=4)

        page.set_input_files("#file", tmp_path / "broken.png")
        expect(page.locator("#status")).to_contain_text("no picture of a known format")

        page.set_input_files("#file", write_video(tmp_path / "v.mp4", scene(*TWO), "libx264", 100))
        expect(page.locator("#status")).to_contain_text("2 faces,")
    assert not errors
    assert all(url.removeprefix("blob:").startswith(server) for url in loaded)
