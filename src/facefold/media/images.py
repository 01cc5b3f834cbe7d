"""Images, as a viewer would show them: upright, opaque, 8 bits a channel."""

import struct
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from io import BytesIO
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

from facefold.media.frames import MediaError, check_file, check_size, damaged, too_many_pixels

# Content decides the format, whatever the extension says. Pillow knows more, but some of those
# run outside programs. The commonest come first, which spares loading the other plugins.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "HEIF", "TIFF", "WEBP", "AVIF")
# JPEG and HEIF may hold more images too, such as a depth map, but they name one as the photo.
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
_THUMBNAIL = 256  # Pixels a side, at most.
_UNNAMED = Path("The image")
# What sets an image upright, for each EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(path: Path) -> np.ndarray:
    """The image in a file: uint8 (H, W, 3) RGB, or (H, W) if it is stored as grey."""
    with open_image(path) as image:
        return still_pixels(image, path, path.read_bytes)


def decode_image(content: bytes) -> np.ndarray:
    """As `read_image`, for a file's content."""
    with _opened(BytesIO(content), _UNNAMED) as image:
        return still_pixels(image, _UNNAMED, lambda: content)


def is_animated(image: Image.Image) -> bool:
    return image.format in _ANIMATED and getattr(image, "is_animated", False)


def still_pixels(image: Image.Image, path: Path, content: Callable[[], bytes]) -> np.ndarray:
    """The only image of an open file. Of several, Pillow would give the first in silence."""
    if is_animated(image):
        raise MediaError(path, "is an animation; give its frames one by one.")
    if image.format == "TIFF" and _has_more_pages(image):
        raise MediaError(path, "has several pages; save each as a file of its own.")
    return _pixels_of_file(image, content)


def _has_more_pages(tiff: Image.Image) -> bool:
    """Scanners and cameras add smaller copies of a page, and do not always mark them as such."""
    first_side = max(tiff.size)
    for page in islice(ImageSequence.Iterator(tiff), 1, None):
        is_marked = page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
        if not is_marked and not max(page.size) <= _THUMBNAIL < first_side:
            return True
    tiff.seek(0)
    return False


def to_pixels(image: Image.Image) -> np.ndarray:
    """uint8 (H, W, 3) RGB or (H, W) grey, turned as EXIF says, with transparency shown white."""
    image = _upright(image)
    if image.mode == "F":
        raise ValueError("floating-point pixels have no known range")
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits at 255.
        return eight_bits(np.asarray(image))
    paletted = image.mode in ("P", "PA")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    pixels = np.array(image if image.mode == mode else image.convert(mode))
    if paletted and (pixels == pixels[..., :1]).all():
        return pixels[..., 0].copy()
    return pixels


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites every other field, and fails on an unusual one."""
    image.load()  # It turns a TIFF by itself.
    try:
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # Viewers too ignore EXIF that is unreadable.
        return image
    return image if turn is None else image.transpose(turn)


def eight_bits(deep: np.ndarray) -> np.ndarray:
    """Cameras store 10, 12 or 14 bits in 16 and do not say so; the brightest value tells."""
    brightest = int(deep.max())
    depth = next(bits for bits in range(8, 34, 2) if brightest < 2**bits)
    return (deep.clip(0) >> (depth - 8)).astype(np.uint8)


def _pixels_of_file(image: Image.Image, content: Callable[[], bytes]) -> np.ndarray:
    """Of 16-bit colour Pillow keeps only the upper byte, which 14 bits or fewer leave dark."""
    if image.format not in ("PNG", "TIFF", "PPM") or image.mode not in ("RGB", "RGBA"):
        return to_pixels(image)
    sample = np.asarray(image.resize((16, 16), Image.Resampling.NEAREST))
    if sample[..., :3].max() >= 2**6:
        return to_pixels(image)
    import cv2

    deep = cv2.imdecode(np.frombuffer(content(), np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if deep is None or deep.dtype != np.uint16 or deep.max() >= 2**14:
        return to_pixels(image)
    return eight_bits(cv2.cvtColor(deep, cv2.COLOR_BGR2RGB))


def open_image(path: Path) -> AbstractContextManager[Image.Image]:
    """Open an image. Whatever goes wrong while decoding it becomes a MediaError."""
    check_file(path)
    return _opened(path, path)


@contextmanager
def _opened(source: Path | BytesIO, path: Path) -> Iterator[Image.Image]:
    _register_heif()
    try:
        with Image.open(source, formats=_FORMATS) as image:
            check_size(path, *image.size)
            yield image
    except Image.DecompressionBombError:
        raise too_many_pixels(path) from None
    except UnidentifiedImageError:
        kinds = "JPEG or PNG" if path == _UNNAMED else "JPEG or PNG, or a video as .mp4"
        cause = f"is truncated or is no image of a known format; save it as {kinds}."
        raise MediaError(path, cause) from None
    except (MediaError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many types, from EOFError to IndexError.
        raise damaged(path, str(error).strip()) from error


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()
