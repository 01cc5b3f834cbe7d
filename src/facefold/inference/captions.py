"""Where each face's caption goes, so that it is whole and hides no other face or caption."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from PIL import ImageFont

from facefold.inference.stream import Expression

_SMALLEST, _USUAL = 8, 12  # Heights of the font, in pixels.


class Rectangle(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Rectangle") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


class Caption(NamedTuple):
    text: str
    font: Any
    area: Rectangle


def box_of(face: Expression) -> Rectangle:
    x, y, width, height = face.box
    return Rectangle(x, y, x + width, y + height)


def place_captions(faces: list[Expression], size: tuple[int, int], numbered: bool) -> list[Caption]:
    """A caption for each face in an image of `size`: the fullest for which there is room."""
    boxes = [box_of(face) for face in faces]
    captions: list[Caption] = []
    for index, face in enumerate(faces):
        taken = [*boxes[:index], *boxes[index + 1 :], *(caption.area for caption in captions)]
        for caption in _candidates(face, size, numbered):
            if caption.area.right <= size[0] and not any(map(caption.area.overlaps, taken)):
                break
        captions.append(caption)
    return captions


def _candidates(face: Expression, size: tuple[int, int], numbered: bool) -> Iterator[Caption]:
    """The best first. The last is a number within the box, which other captions keep clear of."""
    box, (width, height) = box_of(face), size
    legible = max(_USUAL, max(size) // 70)  # Also once the image is scaled to fit a screen.
    number = f"{face.track} " if numbered else ""
    full = f"{number}{face.label} {face.probabilities[face.label]:.0%}"
    ample = min(max(legible, face.box[2] // 9), 2 * legible)  # A face may fill the image.
    texts = [(full, ample), (number + face.label, legible)]
    for text, points in texts if numbered else [*texts, (face.label, _SMALLEST)]:
        wide, high = _extent(text, points)
        left = max(0, min(box.left, width - wide))
        tops = [top for top in (box.top - high, box.bottom) if 0 <= top <= height - high]
        for top in tops or [box.top]:
            yield Caption(text, _font(points), Rectangle(left, top, left + wide, top + high))
    if numbered:
        text = str(face.track)
        wide, high = _extent(text, legible)
        for top in (max(0, box.top - high), box.top):
            yield Caption(
                text, _font(legible), Rectangle(box.left, top, box.left + wide, top + high)
            )


def _extent(text: str, points: int) -> tuple[float, float]:
    return _font(points).getlength(text) + points / 2, 1.35 * points


@cache
def _font(points: int) -> Any:
    return ImageFont.load_default(points)
