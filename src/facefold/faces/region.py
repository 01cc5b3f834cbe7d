"""A turned rectangle of an image, and the warp that cuts it out.

Points are complex numbers, x + iy, so that turning and scaling are one multiplication.
Pixel (row, column) covers [column, column + 1) by [row, row + 1).
"""

import cmath
import math
from dataclasses import dataclass

import cv2
import numpy as np

_LONGEST_WARP = 32_766  # OpenCV's limit, in pixels.


@dataclass(frozen=True)
class Region:
    centre: complex
    across: complex  # From the left edge to the right: its length is the width, its phase the roll.
    aspect: float = 1.0  # Height over width.

    @classmethod
    def of_box(cls, x: float, y: float, width: float, height: float) -> "Region":
        return cls(complex(x + width / 2, y + height / 2), complex(width), height / width)

    @property
    def width(self) -> float:
        return abs(self.across)

    def point(self, offset: complex) -> complex:
        """The point that lies `offset` widths from the centre, along the region's own axes."""
        return self.centre + offset * self.across

    def adjusted(self, shift: complex = 0, scale: float = 1, degrees: float = 0) -> "Region":
        turn = cmath.rect(scale, math.radians(degrees))
        return Region(self.point(shift), self.across * turn, self.aspect)

    def towards(self, other: "Region", share: float) -> "Region":
        centre = self.centre + share * (other.centre - self.centre)
        return Region(centre, self.across * (other.across / self.across) ** share, self.aspect)

    def distance(self, other: "Region") -> float:
        """How far apart the centres are, in widths of the larger region."""
        return abs(self.centre - other.centre) / max(self.width, other.width)

    def cut(
        self, pixels: np.ndarray, columns: int, rows: int | None = None, *, samples: int = 4
    ) -> np.ndarray:
        """The region as a level (rows, columns[, 3]) image. Beyond an edge, the edge repeats.

        A warp only interpolates, so a pixel is the mean of up to `samples` by `samples` points.
        """
        rows = rows or columns
        samples = min(samples, _LONGEST_WARP // max(columns, rows)) or 1
        fine_columns = columns * min(samples, math.ceil(self.width / columns - 1e-6) or 1)
        fine_rows = rows * min(samples, math.ceil(self.width * self.aspect / rows - 1e-6) or 1)
        right = self.across / fine_columns
        down = 1j * self.across * self.aspect / fine_rows
        first = self.locate(0, columns) + (right + down) / 2 - (0.5 + 0.5j)
        warped = cv2.warpAffine(  # It counts from pixel centres, hence the halves above.
            pixels,
            np.array([[right.real, down.real, first.real], [right.imag, down.imag, first.imag]]),
            (fine_columns, fine_rows),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cv2.resize(warped, (columns, rows), interpolation=cv2.INTER_AREA)

    def locate(self, point: complex, columns: int) -> complex:
        """Where a point of the cut-out, `columns` wide, lies in the image."""
        return self.point(point / columns - complex(0.5, 0.5 * self.aspect))

    def place(self, found: "Region", columns: int) -> "Region":
        """Where a square of the cut-out, `columns` wide, lies in the image."""
        return Region(self.locate(found.centre, columns), found.across * self.across / columns)


def to_grey(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
