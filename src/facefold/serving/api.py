"""The HTTP API, and the page that uses it."""

import json
import mimetypes
import threading
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles

from facefold import __version__
from facefold.errors import UserError
from facefold.inference.annotation import colour
from facefold.inference.predictor import Moment, Predictor
from facefold.inference.stream import Expression, Stream
from facefold.media import MediaError, decode_image
from facefold.serving import schema
from facefold.serving.guards import OwnSiteOnly
from facefold.serving.showing import Event, file_events, image_event
from facefold.serving.uploads import HOW, MAX_FILE, image_bytes, saved_file

_STREAMS = 32  # The least recently used is forgotten, and starts afresh if it returns.
_AT_ONCE = 2  # Images being decoded, each of which may take hundreds of megabytes.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}

Body = Annotated[bytes, Depends(image_bytes)]


class _Reader:
    """A predictor that requests take turns at, with the streams that they have named."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.turn = threading.Semaphore(_AT_ONCE)
        self._stream_named = lru_cache(_STREAMS)(self._new_stream)

    def faces(self, pixels: np.ndarray, stream: str | None, time: float | None) -> list[Expression]:
        if stream is None or time is None:
            return self.predictor(pixels)
        video, lock = self._stream_named(stream)
        with lock:
            return video.update(pixels, time)

    def _new_stream(self, name: str) -> tuple[Stream, threading.Lock]:
        return self.predictor.stream(), threading.Lock()


def application(predictor: Predictor) -> FastAPI:
    # The interactive documentation pages are off, as they load scripts from the internet.
    app = FastAPI(
        title="facefold",
        version=__version__,
        description=schema.INTRODUCTION,
        docs_url=None,
        redoc_url=None,
        exception_handlers={UserError: _refuse},
    )
    app.add_middleware(OwnSiteOnly)
    reader = _Reader(predictor)
    _add_api(app, reader)
    _add_page(app, reader)
    return app


async def _refuse(request: Request, error: UserError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 400)


def _add_api(app: FastAPI, reader: _Reader) -> None:
    predictor = reader.predictor

    @app.get("/api/model")
    def model() -> schema.About:
        """The model's labels, and the detector in use."""
        return schema.About(
            name=predictor.bundle.description.name,
            labels=predictor.labels,
            colours=[colour(predictor.labels, label) for label in predictor.labels],
            detector=predictor.detector.name,
        )

    @app.post("/api/predict", openapi_extra=schema.IMAGE_BODY, responses=schema.RESPONSES)
    def predict(
        request: Request,
        body: Body,
        stream: Annotated[str | None, schema.STREAM] = None,
        time: Annotated[float | None, schema.TIME] = None,
    ) -> schema.Answer:
        """The faces of one image, or of a video's next frame. Nothing is stored.

        Send the frames of a video or an animation one by one, with `stream` and `time`.
        """
        if (stream is None) != (time is None):
            raise HTTPException(400, "A frame of a video needs both `stream` and `time`.")
        if unknown := sorted(request.query_params.keys() - {"stream", "time"}):
            raise HTTPException(400, f"`{unknown[0]}` has no effect; leave it out of the address.")
        with reader.turn:
            pixels = _decoded(body)
            found = reader.faces(pixels, stream, time)
        height, width = pixels.shape[:2]
        faces = [schema.Expression(**vars(face)) for face in found]
        detector = predictor.detector.name
        return schema.Answer(width=width, height=height, detector=detector, faces=faces)

    @app.api_route("/api/predict", methods=["GET", "PUT"], include_in_schema=False)
    def wrong_method() -> None:
        raise HTTPException(405, f"This address takes a POST; {HOW}", {"Allow": "POST"})


def _decoded(body: bytes) -> np.ndarray:
    try:
        return decode_image(body)
    except MediaError as error:  # A sound file may have been sent wrongly, as by `curl -d`.
        raise HTTPException(400, f"{error} In each request, {HOW}") from None


def _add_page(app: FastAPI, reader: _Reader) -> None:
    """The page's own requests are no part of the API, and change with the page."""

    def opened(path: Annotated[Path, Depends(saved_file)], name: str) -> Iterator[Iterator[Event]]:
        with closing(file_events(reader.predictor, path, name)) as events:
            yield events  # Closed before its file is removed, also if the client hangs up.

    @app.get("/page/limits", include_in_schema=False)
    def limits() -> dict[str, int]:
        return {"file": MAX_FILE}

    @app.post("/page/file", include_in_schema=False)
    def file(events: Annotated[Iterator[Event], Depends(opened)]) -> StreamingResponse:
        def next_line() -> str:
            with reader.turn:
                event = next(events, None)
            return f"{json.dumps(event)}\n" if event else ""

        return StreamingResponse(iter(next_line, ""), media_type="application/jsonl")

    @app.post("/page/camera", include_in_schema=False)
    def camera(
        body: Body,
        stream: Annotated[str, schema.STREAM],
        time: Annotated[float, schema.TIME],
        frame: int,
    ) -> JSONResponse:
        with reader.turn:
            pixels = decode_image(body)
            moment = Moment(frame, time, reader.faces(pixels, stream, time), pixels)
            return JSONResponse(image_event(reader.predictor, "camera", moment, live=True))

    for suffix, kind in _TYPES.items():  # Windows' registry may say otherwise, such as text/plain.
        mimetypes.add_type(kind, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
