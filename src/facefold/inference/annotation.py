"""Images and H.264 video with each face's box and label drawn in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageDraw

from facefold.errors import UserError
from facefold.inference.captions import box_of, place_captions
from facefold.inference.predictor import Moment
from facefold.media import MediaError
from facefold.outputs import DRAWN, writing

if TYPE_CHECKING:
    from av.container import OutputContainer

IMAGES, VIDEOS = (".jpg", ".jpeg", ".png", ".webp"), (".mp4",)
# Okabe and Ito's, which colour-blind people tell apart, in the order of the usual labels.
COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#f0e442", "#56b4e9", "#e69f00", "#bbbbbb", "#3d95d1")
_TICK = Fraction(1, 90_000)
# sRGB is converted by BT.601's matrix. Untold, a player takes large frames for BT.709.
_COLOUR = {"x264-params": "colormatrix=smpte170m:colorprim=bt709:transfer=iec61966-2-1"}


def colour(labels: list[str], label: str) -> str:
    return COLOURS[labels.index(label) % len(COLOURS)]


def draw(moment: Moment, numbered: bool) -> Image.Image:
    image = Image.fromarray(moment.pixels).convert("RGB")
    pen = ImageDraw.Draw(image)
    inks = [colour(list(face.probabilities), face.label) for face in moment.faces]
    for face, ink in zip(moment.faces, inks, strict=True):
        line = max(2, face.box[2] // 60)
        # The dark edge shows a pale box on a pale wall.
        pen.rectangle(box_of(face), outline="black", width=line + max(1, line // 3))
        pen.rectangle(box_of(face), outline=ink, width=line)
    captions = place_captions(moment.faces, image.size, numbered)
    for (text, font, area), ink in zip(captions, inks, strict=True):
        pen.rectangle(area, ink)
        pen.text((area.left + font.size / 4, area.top), text, "black", font)
    return image


def fitted(moment: Moment, size: tuple[int, int]) -> Moment:
    """Scaled to `size`, with its boxes. Black bars keep its shape, as when a phone is turned."""
    height, width = moment.pixels.shape[:2]
    if (width, height) == size:
        return moment
    zoom = min(size[0] / width, size[1] / height)
    wide, high = max(1, round(zoom * width)), max(1, round(zoom * height))
    left, top = (size[0] - wide) // 2, (size[1] - high) // 2
    method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    pixels = np.zeros((size[1], size[0], *moment.pixels.shape[2:]), np.uint8)
    pixels[top : top + high, left : left + wide] = cv2.resize(
        moment.pixels, (wide, high), interpolation=method
    )
    faces = []
    for face in moment.faces:
        x, y, across, down = (round(zoom * value) for value in face.box)
        faces.append(replace(face, box=(left + x, top + y, across, down)))
    return replace(moment, faces=faces, pixels=pixels)


def check_suffix(path: Path, video: bool) -> None:
    suffixes = VIDEOS if video else IMAGES
    if path.suffix.lower() not in suffixes:
        kind = "video" if video else "image"
        raise UserError(f"An annotated {kind} is saved as {', '.join(suffixes)}; rename {path}.")


def save_image(moment: Moment, path: Path) -> None:
    with writing(path) as draft:
        write_image(draw(moment, numbered=len(moment.faces) > 1), draft)


def write_image(image: Image.Image, file: Path | BinaryIO, kind: str | None = None) -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = DRAWN
    image.save(file, kind, quality=92, exif=exif)


class Encoder:
    """Marked frames to an H.264 stream. Browsers need 4:2:0 colour, and so even sides."""

    def __init__(
        self, file: "OutputContainer", name: Path, options: dict[str, str], period: float = 1 / 24
    ) -> None:
        """`period` is how long the last frame is shown, in seconds."""
        file.metadata["comment"] = DRAWN
        self._file, self._name, self._last = file, name, -1
        self._size: tuple[int, int] | None = None
        ticks = max(1, round(period / _TICK))
        self._stream = file.add_stream("libx264", 1 / (_TICK * ticks), options | _COLOUR)
        self._stream.pix_fmt, self._stream.time_base = "yuv420p", _TICK
        self._stream.codec_context.time_base = _TICK

    def add(self, moment: Moment, size: tuple[int, int] | None = None) -> Moment:
        """The first frame sets the video's size: `size`, or its own. Returns the frame as shown."""
        import av

        height, width = moment.pixels.shape[:2]
        self._size = self._size or size or (width, height)
        shown = fitted(moment, self._size)
        image = draw(shown, numbered=True)
        even = image.crop((0, 0, image.width + image.width % 2, image.height + image.height % 2))
        if self._last < 0:
            self._stream.width, self._stream.height = even.size
        frame = av.VideoFrame.from_image(even)
        self._last = max(self._last + 1, round(moment.time / _TICK))
        frame.pts, frame.time_base = self._last, _TICK
        try:
            packets = self._stream.encode(frame)
        except av.FFmpegError as error:
            cause = f"cannot hold frames of {even.width} x {even.height}; scale the video down."
            raise MediaError(self._name, cause) from error
        self._file.mux(packets)
        return shown

    def finish(self) -> None:
        self._file.mux(self._stream.encode())


@contextmanager
def recording(path: Path) -> Iterator[Callable[[Moment], object]]:
    """Each frame keeps its own time."""
    import av

    with writing(path) as draft, av.open(draft, "w", options={"movflags": "faststart"}) as file:
        encoder = Encoder(file, path, {"preset": "veryfast", "crf": "20"})
        yield encoder.add
        encoder.finish()
