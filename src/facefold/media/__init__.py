"""Files to frames. A still is a clip of one frame."""

from facefold.media.frames import Frame, MediaError
from facefold.media.images import decode_image, read_image, to_pixels
from facefold.media.kinds import is_clip, is_media
from facefold.media.reading import iter_frames, read_frames

__all__ = [
    "Frame",
    "MediaError",
    "decode_image",
    "is_clip",
    "is_media",
    "iter_frames",
    "read_frames",
    "read_image",
    "to_pixels",
]
