import io
import json
from http.client import HTTPConnection

import pytest
from PIL import Image

from facefold import Predictor
from facefold.serving.guards import MAX_UPLOAD

ONE = (0, 90, 100, 100)


def request(server, path, body=None, **headers):
    connection = HTTPConnection(server.removeprefix("http://"), timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    return response.status, json.load(response)


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_the_api_answers_as_python_does(server, scene):
    status, answer = request(server, "/api/predict", png(scene(ONE)), Origin=server)
    (face,) = Predictor(detector="viola-jones")(scene(ONE))
    assert (status, answer["width"], answer["detector"]) == (200, 400, "viola-jones")
    assert answer["faces"] == [vars(face) | {"box": list(face.box)}]
    assert "/api/predict" in request(server, "/openapi.json")[1]["paths"]


def test_each_stream_follows_its_own_people(server, scene):
    def tracks(name, time, *people):
        path = f"/api/predict?stream={name}&time={time}"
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
    assert request(server, "/api/predict", b"no picture", **headers)[0] == status


def test_an_upload_of_unstated_length_is_cut_off(server):
    assert request(server, "/api/predict", iter([bytes(MAX_UPLOAD), b"x"]))[0] == 413
