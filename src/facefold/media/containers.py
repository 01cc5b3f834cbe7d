"""Opening a video file with PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer

from facefold.media.frames import MediaError, check_size, damaged

_OPTIONS = {
    # No playlists: FFmpeg would follow them to other files.
    "format_whitelist": "mov,matroska,avi,flv,asf,mpeg,mpegts,mpegvideo,ogg,gif",
    "merge_pmt_versions": "1",  # Joined transport streams may number their tracks differently.
}
INDEXED = {"mov", "matroska", "flv"}  # They record their duration, and index their keyframes.
BROADCAST = {"mpeg", "mpegts", "mpegvideo"}  # They record no end, and their clocks may jump.


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Whatever goes wrong while reading it becomes a MediaError."""
    name = str(path.absolute())  # Or FFmpeg would take a name such as "take:2.mp4" for a protocol.
    try:
        with av.open(name, container_options=_OPTIONS, metadata_errors="replace") as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise MediaError(path, "holds no video that can be decoded; convert it to H.264.")
            check_size(path, stream.width, stream.height)
            yield container, stream
    except av.FFmpegError as error:
        raise damaged(path, error.strerror) from error
    except (MediaError, MemoryError):
        raise
    except Exception as error:  # PyAV raises Python's own types too, as for a track that appears.
        raise damaged(path, error) from error


def format_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def stamp_of(packet: av.Packet, container_format: str) -> int | None:
    """When a packet is shown; in AVI, which does not record that, when it is decoded."""
    return packet.dts if packet.pts is None or container_format == "avi" else packet.pts
