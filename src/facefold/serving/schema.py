"""What the API takes and gives, as `/openapi.json` describes it."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel, Field

from facefold.serving.uploads import MAX_UPLOAD

INTRODUCTION = """\
Names the expression of each face in an image, for programs on this machine.

    curl -F file=@photo.jpg http://127.0.0.1:8000/api/predict
"""

STREAM = Query(max_length=64, description="Any name: frames that share it are one video.")
TIME = Query(ge=0, lt=1e12, description="The frame's time, in seconds. It needs `stream`.")


class About(BaseModel):
    name: str
    labels: list[str]
    colours: Annotated[list[str], Field(description="In which each label is drawn.")]
    detector: str


class Expression(BaseModel):
    track: int = Field(
        description="From 1. In an image, the face's place by size, the largest first. "
        "In a stream, a number that stays with the person."
    )
    box: tuple[int, int, int, int] = Field(
        description="x, y, width and height, in pixels, from the top left corner of the image "
        "once it is turned upright as its EXIF says."
    )
    label: str = Field(description="The likeliest expression.")
    probabilities: dict[str, float] = Field(
        description="Of each label; they sum to 1. In a stream they are smoothed over time."
    )


class Answer(BaseModel):
    width: int = Field(description="Of the upright image, in pixels.")
    height: int
    detector: str = Field(description="What found the faces.")
    faces: list[Expression] = Field(description="Empty if there is no face.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and the cure.")


_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
_FACE = {
    "track": 1,
    "box": [212, 96, 180, 180],
    "label": "happiness",
    "probabilities": {"happiness": 0.91, "neutral": 0.07, "surprise": 0.02},
}
_EXAMPLE = {"width": 640, "height": 480, "detector": "yunet", "faces": [_FACE]}
_REFUSALS = {
    400: "The body is empty, is no image, is damaged, or has too many pixels or several frames or "
    "pages; a form holds anything but one file; the address has an unknown parameter; or only one "
    "of `stream` and `time` is given.",
    403: "The `Host` is not 127.0.0.1 or localhost, or the `Origin` is another site.",
    413: f"The body is over {MAX_UPLOAD // 2**20} MB.",
}

IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "description": "An image file, as the body or as a form's one file.",
        "content": {"image/*": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}},
    }
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "The faces.", "content": {"application/json": {"example": _EXAMPLE}}},
    **{code: {"model": Refusal, "description": cause} for code, cause in _REFUSALS.items()},
}
