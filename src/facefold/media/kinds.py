"""Telling stills, clips and junk apart."""

import re
from collections.abc import Iterable
from pathlib import Path

from facefold.media.frames import MediaError
from facefold.media.images import is_animated, open_image

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".apng", ".bmp", ".gif", ".tif", ".tiff"),
    *(".webp", ".heic", ".heif", ".avif", ".pgm", ".ppm"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv"),
    *(".wmv", ".mpg", ".mpeg", ".mts", ".m2ts", ".ogv"),
)
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden, or a leftover of a file manager or a spreadsheet."""
    return name.startswith((".", "~$")) or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def is_media(path: Path) -> bool:
    """Whether a file is an image or a video, going by its name."""
    return path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES and not is_junk(path.name)


def media_files(folder: Path) -> list[Path]:
    """The images and videos at any depth, in order, but for those in hidden folders."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if is_media(file) and not file.is_dir()
        if not any(map(is_junk, file.relative_to(folder).parts))
    ]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_animation(path: Path) -> bool:
    """By its content, as a GIF from the web is often named like a photo."""
    try:
        with open_image(path) as image:
            return is_animated(image)
    except MediaError:
        return False  # Reading it will name the fault.


def is_clip(path: Path) -> bool:
    """Whether a path is a video, an animation, or a folder of numbered frames."""
    if path.is_dir():
        return len(frame_files(path)) > 1
    return is_video(path) or is_animation(path)


def frame_files(folder: Path) -> list[Path]:
    """The frames in a folder, in order; none unless its media are one numbered series."""
    names = (path.name for path in folder.iterdir() if is_media(path))
    return [folder / name for name in numbered_series(names)]


def numbered_series(names: Iterable[str]) -> list[str]:
    """Names of images that differ only in their last number, by that number; or else none."""
    series, numbers = set(), {}
    for name in names:
        match = _NUMBERED.fullmatch(name.rpartition(".")[0])
        if not match or not name.lower().endswith(IMAGE_SUFFIXES) or int(match[2]) in numbers:
            return []
        series.add((match[1], match[3]))
        numbers[int(match[2])] = name
    return [numbers[number] for number in sorted(numbers)] if len(series) == 1 else []
