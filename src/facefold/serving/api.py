"""The HTTP API, and the page that uses it."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Query
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from facefold import __version__
from facefold.errors import UserError
from facefold.inference.annotation import colour
from facefold.inference.predictor import Predictor
from facefold.inference.stream import Expression, Stream
from facefold.media import decode_image
from facefold.serving.guards import MAX_UPLOAD, limited_body, own_site_only

_STREAMS = 32  # The least recently used is forgotten, and starts afresh if it returns.
_AT_ONCE = 2  # Pictures being decoded, each of which may take hundreds of megabytes.
_PICTURE = {
    "requestBody": {
        "required": True,
        "description": f"The bytes of a picture file, up to {MAX_UPLOAD // 2**20} MB.",
        "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class About(BaseModel):
    name: str
    labels: list[str]
    colours: list[str]
    detector: str


class Answer(BaseModel):
    width: int
    height: int
    detector: str
    faces: list[Expression]


def application(predictor: Predictor) -> FastAPI:
    # The interactive documentation pages are off, as they load scripts from the internet.
    app = FastAPI(title="facefold", version=__version__, docs_url=None, redoc_url=None)
    app.middleware("http")(own_site_only)
    turn = threading.Semaphore(_AT_ONCE)

    @lru_cache(_STREAMS)
    def stream_named(name: str) -> tuple[Stream, threading.Lock]:
        return predictor.stream(), threading.Lock()

    @app.get("/api/model")
    def model() -> About:
        """The model's labels, and the detector in use."""
        return About(
            name=predictor.bundle.description.name,
            labels=predictor.labels,
            colours=[colour(predictor.labels, label) for label in predictor.labels],
            detector=predictor.detector.name,
        )

    @app.post(
        "/api/predict",
        openapi_extra=_PICTURE,
        responses={400: {"description": "No picture"}, 413: {"description": "Too large"}},
    )
    def predict(
        body: Annotated[bytes, Depends(limited_body)],
        stream: Annotated[
            str | None,
            Query(max_length=64, description="Any name: frames that share it are one video."),
        ] = None,
        time: Annotated[
            float | None, Query(ge=0, lt=1e12, description="The frame's time, in seconds.")
        ] = None,
    ) -> Answer:
        """The faces of a picture, or of a video's next frame. Nothing is stored."""
        if (stream is None) != (time is None):
            raise HTTPException(400, "A frame of a video needs both `stream` and `time`.")
        try:
            with turn:
                pixels = decode_image(body)
                if stream is None or time is None:
                    faces = predictor(pixels)
                else:
                    video, lock = stream_named(stream)
                    with lock:
                        faces = video.update(pixels, time)
        except UserError as error:
            raise HTTPException(400, str(error)) from None
        height, width = pixels.shape[:2]
        return Answer(width=width, height=height, detector=predictor.detector.name, faces=faces)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
