"""Images and H.264 video with each face's box and label drawn in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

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
        pen.rectangle(box_of(face), outline=ink, width=max(2, face.box[2] // 60))
    captions = place_captions(moment.faces, image.size, numbered)
    for (text, font, area), ink in zip(captions, inks, strict=True):
        pen.rectangle(area, ink)
        pen.text((area.left + font.size / 4, area.top), text, "black", font)
    return image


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
    """Images to a container's H.264 stream. Browsers need 4:2:0 colour, and so even sides."""

    def __init__(
        self, file: "OutputContainer", name: Path, options: dict[str, str], period: float = 1 / 24
    ) -> None:
        """`period` is how long the last frame is shown, in seconds."""
        file.metadata["comment"] = DRAWN
        self._file, self._name, self._last = file, name, -1
        ticks = max(1, round(period / _TICK))
        self._stream = file.add_stream("libx264", 1 / (_TICK * ticks), options | _COLOUR)
        self._stream.pix_fmt, self._stream.time_base = "yuv420p", _TICK
        self._stream.codec_context.time_base = _TICK

    def add(self, image: Image.Image, time: float) -> None:
        import av

        even = image.crop((0, 0, image.width + image.width % 2, image.height + image.height % 2))
        if self._last < 0:
            self._stream.width, self._stream.height = even.size
        frame = av.VideoFrame.from_image(even)
        self._last = max(self._last + 1, round(time / _TICK))
        frame.pts, frame.time_base = self._last, _TICK
        try:
            packets = self._stream.encode(frame)
        except av.FFmpegError as error:
            cause = f"cannot hold frames of {even.width} x {even.height}; scale the video down."
            raise MediaError(self._name, cause) from error
        self._file.mux(packets)

    def finish(self) -> None:
        self._file.mux(self._stream.encode())


@contextmanager
def recording(path: Path) -> Iterator[Callable[[Moment], None]]:
    """Each frame keeps its own time."""
    import av

    with writing(path) as draft, av.open(draft, "w", options={"movflags": "faststart"}) as file:
        encoder = Encoder(file, path, {"preset": "veryfast", "crf": "20"})
        yield lambda moment: encoder.add(draw(moment, numbered=True), moment.time)
        encoder.finish()
