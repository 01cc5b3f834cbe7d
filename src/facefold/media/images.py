"""Pictures, as a viewer would show them: upright, opaque, 8 bits a channel."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from facefold.media.frames import MAX_PIXELS, MediaError, check_file, damaged, too_many_pixels

# Content decides the format, whatever the extension says. Pillow knows more, but some of those
# run outside programs. The commonest come first, which spares loading the other plugins.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "HEIF", "TIFF", "WEBP", "AVIF")


def read_image(path: Path) -> np.ndarray:
    """The picture in a file: uint8 (H, W, 3) RGB, or (H, W) if it is stored as grey."""
    with open_image(path) as image:
        return to_pixels(image)


def decode_image(content: bytes) -> np.ndarray:
    """As `read_image`, for a file's content."""
    with _opened(BytesIO(content), Path("The picture")) as image:
        return to_pixels(image)


def to_pixels(image: Image.Image) -> np.ndarray:
    """uint8 (H, W, 3) RGB or (H, W) grey, turned as EXIF says, with transparency shown white."""
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        raise ValueError("floating-point pixels have no known range")
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits at 255.
        deep = np.asarray(image).clip(0, 65535)
        return (deep >> 8 if deep.max() > 255 else deep).astype(np.uint8)
    paletted = image.mode in ("P", "PA")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    pixels = np.array(image if image.mode == mode else image.convert(mode))
    if paletted and (pixels == pixels[..., :1]).all():
        return pixels[..., 0].copy()
    return pixels


def open_image(path: Path) -> AbstractContextManager[Image.Image]:
    """Open a picture. Whatever goes wrong while decoding it becomes a MediaError."""
    check_file(path)
    return _opened(path, path)


@contextmanager
def _opened(source: Path | BytesIO, path: Path) -> Iterator[Image.Image]:
    _register_heif()
    try:
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_many_pixels(path)
            yield image
    except Image.DecompressionBombError:
        raise too_many_pixels(path) from None
    except UnidentifiedImageError:
        cause = "is truncated or is no picture of a known format; save it as JPEG or PNG."
        raise MediaError(path, cause) from None
    except (MediaError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many types, from EOFError to IndexError.
        raise damaged(path, str(error).strip()) from error


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()
