"""Pictures and H.264 video with each face's box and label drawn in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, ImageDraw, ImageFont

from facefold.errors import UserError
from facefold.inference.predictor import Moment
from facefold.media import MediaError
from facefold.outputs import DRAWN, writing

PICTURES, VIDEOS = (".jpg", ".jpeg", ".png", ".webp"), (".mp4",)
# Okabe and Ito's, which colour-blind people tell apart, in the order of the usual labels.
COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#f0e442", "#56b4e9", "#e69f00", "#bbbbbb", "#3d95d1")
_TICK = Fraction(1, 90_000)


def colour(labels: list[str], label: str) -> str:
    return COLOURS[labels.index(label) % len(COLOURS)]


def draw(moment: Moment, numbered: bool) -> Image.Image:
    image = Image.fromarray(moment.pixels).convert("RGB")
    pen = ImageDraw.Draw(image)
    for face in moment.faces:
        x, y, width, height = face.box
        ink, size = colour(list(face.probabilities), face.label), max(12, width // 9)
        pen.rectangle((x, y, x + width, y + height), outline=ink, width=max(2, width // 60))
        text = f"{face.track} " * numbered + f"{face.label} {face.probabilities[face.label]:.0%}"
        wide, high = _font(size).getlength(text) + size / 2, 1.35 * size
        left, top = max(0, min(x, image.width - wide)), max(0, y - high)
        pen.rectangle((left, top, left + wide, top + high), ink)
        pen.text((left + size / 4, top), text, "black", _font(size))
    return image


def check_suffix(path: Path, video: bool) -> None:
    suffixes = VIDEOS if video else PICTURES
    if path.suffix.lower() not in suffixes:
        kind = "video" if video else "picture"
        raise UserError(f"An annotated {kind} is saved as {', '.join(suffixes)}; rename {path}.")


def save_picture(moment: Moment, path: Path) -> None:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = DRAWN
    with writing(path) as draft:
        image = draw(moment, numbered=len(moment.faces) > 1)
        image.save(draft, quality=92, exif=exif)


@contextmanager
def recording(path: Path) -> Iterator[Callable[[Moment], None]]:
    """Each frame keeps its own time. Browsers need 4:2:0 colour, and so even sides."""
    import av

    with writing(path) as draft, av.open(draft, "w", options={"movflags": "faststart"}) as file:
        file.metadata["comment"] = DRAWN
        stream = file.add_stream("libx264", options={"preset": "veryfast", "crf": "20"})
        stream.pix_fmt, stream.time_base = "yuv420p", _TICK
        stream.codec_context.time_base = _TICK
        last = -1

        def add(moment: Moment) -> None:
            nonlocal last
            image = draw(moment, numbered=True)
            even = image.crop(
                (0, 0, image.width + image.width % 2, image.height + image.height % 2)
            )
            if last < 0:
                stream.width, stream.height = even.size
            frame = av.VideoFrame.from_image(even)
            last = max(last + 1, round(moment.time / _TICK))
            frame.pts, frame.time_base = last, _TICK
            try:
                packets = stream.encode(frame)
            except av.FFmpegError as error:
                cause = f"cannot hold frames of {even.width} x {even.height}; scale the video down."
                raise MediaError(path, cause) from error
            file.mux(packets)

        yield add
        file.mux(stream.encode())


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
