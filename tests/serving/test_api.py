import io
import json
import time
from http.client import HTTPConnection

import pytest
from PIL import Image

from facefold import Predictor
from facefold.serving.uploads import MAX_FILE, MAX_UPLOAD

ONE = (0, 90, 100, 100)


def send(server, path, body=None, **headers):
    connection = HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, body, headers)
    return connection


def request(server, path, body=None, **headers):
    response = send(server, path, body, **headers).getresponse()
    return response.status, json.load(response)


def post_form(server, *parts):
    """Each part is what follows `name=` in its header, and its content."""
    head = b"--edge\r\nContent-Disposition: form-data; name=%b\r\n\r\n%b\r\n"
    body = b"".join(head % part for part in parts) + b"--edge--\r\n"
    return request(server, "/api/predict", body, Content_Type="multipart/form-data; boundary=edge")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_the_api_answers_as_python_does(server, scene):
    status, answer = request(server, "/api/predict", png(scene(ONE)), Origin=server.url)
    (face,) = Predictor(detector="viola-jones")(scene(ONE))
    assert (status, answer["width"], answer["detector"]) == (200, 400, "viola-jones")
    assert answer["faces"] == [vars(face) | {"box": list(face.box)}]

    described = request(server, "/openapi.json")[1]["paths"]["/api/predict"]["post"]["responses"]
    example = described["200"]["content"]["application/json"]["example"]
    assert (example.keys(), example["faces"][0].keys()) == (answer.keys(), vars(face).keys())
    assert {"400", "403", "413"} <= described.keys()


def test_a_form_is_read_or_told_its_fault(server, scene):
    photo = b'"file"; filename="photo.png"', png(scene(ONE))
    assert post_form(server, photo) == request(server, "/api/predict", photo[1])
    for parts, cause in [
        ([(b'"file"', b"photo.png")], "holds no files"),
        ([photo, photo], "holds 2 files"),
        ([photo, (b'"time"', b"1")], "go in the address"),
        ([photo, (b'"cropped"', b"true")], "`cropped` has no effect"),
    ]:
        status, answer = post_form(server, *parts)
        assert status == 400
        assert cause in answer["detail"]
    assert request(server, "/api/predict", b"x", Content_Type="multipart/form-data")[0] == 400


def test_no_part_of_a_request_is_passed_over(server, scene):
    frames = [Image.fromarray(scene()), Image.fromarray(scene(ONE))]
    for kind, cause in [("gif", "is an animation"), ("tiff", "has several pages")]:
        frames[0].save(file := io.BytesIO(), kind, save_all=True, append_images=frames[1:])
        status, answer = request(server, "/api/predict", file.getvalue())
        assert status == 400
        assert cause in answer["detail"]
    status, answer = request(server, "/api/predict?cropped=true", png(scene(ONE)))
    assert (status, answer["detail"].split(";")[0]) == (400, "`cropped` has no effect")
    status, answer = request(server, "/api/predict")
    assert (status, answer["detail"].split(";")[0]) == (405, "This address takes a POST")


def test_each_stream_follows_its_own_people(server, scene):
    def tracks(name, seconds, *people):
        path = f"/api/predict?stream={name}&time={seconds}"
        return [face["track"] for face in request(server, path, png(scene(*people)))[1]["faces"]]

    other = (1, 300, 100, 100)
    assert [tracks("a", n / 10, ONE) for n in range(3)][-1] == [1]
    assert [tracks("a", 1 + n / 10, other) for n in range(3)][-1] == [2]
    assert [tracks("b", 1 + n / 10, other) for n in range(3)][-1] == [1]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost.example.org"}, 403),
        ({"Origin": "https://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content_Length": MAX_UPLOAD + 1}, 413),
        ({}, 400),
    ],
)
def test_foreign_oversized_and_broken_requests_are_refused(server, headers, status):
    assert request(server, "/api/predict", b"no image", **headers)[0] == status


def test_an_upload_of_unstated_length_is_cut_off(server):
    assert request(server, "/api/predict", iter([bytes(MAX_UPLOAD), b"x"]))[0] == 413


def test_the_page_takes_no_oversized_file_and_none_from_other_sites(server):
    path = "/page/file?name=a.mp4"
    assert request(server, path, b"x", Content_Length=MAX_FILE + 1)[0] == 413
    assert request(server, path, b"x", Origin="https://example.org")[0] == 403


def test_a_name_is_only_text(server):
    response = send(server, "/page/file?name=../%00.%2Fmp4", b"no image").getresponse()
    fault, end = map(json.loads, response)
    assert fault["message"].startswith("../\0./mp4 is truncated or is no image")
    assert end == {"kind": "end"}


def test_a_client_that_hangs_up_leaves_nothing(server, scene, write_video, tmp_path):
    send(server, "/api/predict", b"half", Content_Length=8).close()
    uploading = send(server, "/page/file?name=a.mp4", b"half", Content_Length=8)
    wait_until(server.uploads)
    uploading.close()
    wait_until(lambda: not server.uploads())

    video = write_video(tmp_path / "a.flv", [scene(ONE)] * 200, "flv")
    reading = send(server, "/page/file?name=a.flv", video.read_bytes())
    assert json.loads(reading.getresponse().readline())["duration"] == pytest.approx(20)
    assert server.uploads()
    reading.close()
    wait_until(lambda: not server.uploads())
